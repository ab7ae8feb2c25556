"""Collect proposals into a pool of candidates."""

import os
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.proposal import GIVEN_SOURCE, Proposal
from verode.data.trajectories import Run
from verode.equations import System
from verode.equations.tree import ZERO
from verode.propose.base import Proposer, run_proposer
from verode.propose.problem import DiscoveryProblem
from verode.rollout import compute_rollout_losses


def collect_proposals(
    problem: DiscoveryProblem, given: Sequence[System], proposers: Sequence[Proposer], seed: int
) -> list[Proposal]:
    """The given systems, then each proposer's. If there are none, the system x' = 0 stands for them."""
    symbols, rng = problem.data.symbols, np.random.default_rng(seed)
    proposals = [Proposal(problem.require_symbols(system), GIVEN_SOURCE) for system in given]
    for proposer in proposers:
        proposals += run_proposer(proposer, problem, rng)
    return proposals or [Proposal(System(symbols, (ZERO,) * len(symbols.states)), "none was proposed")]


def build_pool(
    proposals: Sequence[Proposal], get_key: Callable[[Proposal], Hashable]
) -> list[ScoredCandidate]:
    """A proposal whose key repeats an earlier one's stays in the pool, marked as a duplicate."""
    seen, pool = set(), []
    for proposal in proposals:
        key = get_key(proposal), proposal.has_varying_parameters
        pool.append(ScoredCandidate(proposal, fate=Fate.DUPLICATE if key in seen else Fate.OUTRANKED))
        seen.add(key)
    return pool


def record_losses(candidates: Sequence[ScoredCandidate], windows: Sequence[Run], threads: int | None) -> None:
    """Set each candidate's `loss`. `threads` None takes all cores."""
    systems = [candidate.system for candidate in candidates]
    losses = compute_rollout_losses(systems, windows, threads=threads or os.cpu_count() or 1)
    for candidate, loss in zip(candidates, losses.tolist(), strict=True):
        candidate.loss = loss


def sort_pool(pool: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
    return sorted(pool, key=lambda c: (c.fate == Fate.DUPLICATE, c.score.total, c.loss))
