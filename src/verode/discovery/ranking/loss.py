"""Rank systems by their rollout loss, with the constants as proposed (Eq. 5 of the paper)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.candidates.score import Score
from verode.discovery.pool import build_pool, record_losses, sort_pool
from verode.discovery.ranking.base import Progress
from verode.discovery.settings import Settings
from verode.equations import System
from verode.propose.problem import DiscoveryProblem
from verode.rollout.solver import Solver
from verode.search.probes import Probes
from verode.verifiers.base import Verifier
from verode.verifiers.limit_cycle.local import LocalFieldVerifier


@dataclass(frozen=True)
class RankByLoss:
    settings: Settings
    solver: Solver

    def rank_proposals(
        self,
        problem: DiscoveryProblem,
        proposals: Sequence[Proposal],
        verifiers: Sequence[Verifier],
        progress: Progress,
    ) -> "LossRanking":
        pool = build_pool(proposals, lambda proposal: proposal.system.compute_canonical_key())
        record_losses(pool, problem.windows, self.settings.threads)
        for candidate in pool:
            if candidate.fate != Fate.DUPLICATE:
                candidate.score = Score(candidate.loss)
                candidate.fate = Fate.OUTRANKED if candidate.loss < math.inf else Fate.DIVERGED
        return LossRanking(sort_pool(pool), problem, self.settings, self.solver)


@dataclass(frozen=True)
class LossRanking:
    pool: list[ScoredCandidate]
    problem: DiscoveryProblem
    settings: Settings
    solver: Solver

    @cached_property
    def probes(self) -> Probes:
        length = len(self.problem.windows[0])
        return Probes(self.problem.estimation_data, length, self.solver, self.settings.rival_probe_settings)

    def build_verifiers(self, shortlist: Sequence[ScoredCandidate]) -> list[Verifier]:
        systems = [candidate.system for candidate in shortlist]
        return [LocalFieldVerifier(self.problem.windows, systems, self.settings.verifiers)]

    def score_refinement(self, refinement: ScoredCandidate) -> Score:
        return Score(refinement.loss)

    def is_equally_good(self, candidate: ScoredCandidate, selected: ScoredCandidate) -> bool:
        return candidate.loss < self.settings.selection.rival_loss_ratio * selected.loss

    def simplify_candidate(self, candidate: ScoredCandidate) -> None:
        """A loss has no noise level, by which a term would be needed or not."""

    def seek_alternatives(
        self, selected: ScoredCandidate, measure_disagreement: Callable[[System], float]
    ) -> None:
        """Without fits there is no linearised problem to search."""
