"""Propose from each of several windows alone, as the paper does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from verode.candidates.proposal import Proposal
from verode.data.windows import select_evenly_spaced_indices
from verode.errors import InputError
from verode.propose.base import Proposer, run_proposer
from verode.propose.problem import DiscoveryProblem


@dataclass(frozen=True)
class PerWindowProposer:
    """Runs `proposers` on the windows of `decoded`: their indices, or how many to spread evenly."""

    proposers: Sequence[Proposer]
    decoded: int | Sequence[int]

    def propose(self, problem: DiscoveryProblem, rng: np.random.Generator) -> Iterator[Proposal]:
        windows, decoded = problem.windows, self.decoded
        indices = select_evenly_spaced_indices(len(windows), decoded) if isinstance(decoded, int) else decoded
        if max(indices, default=0) >= len(windows):
            raise InputError(
                f"`decoded` names window {max(indices)}, but there are {len(windows)}, counted from 0."
            )
        for index in indices:
            window_problem = problem.restrict_to_window(windows[index])
            for proposer in self.proposers:
                yield from run_proposer(proposer, window_problem, rng)
