"""Verify the best-ranked candidates, select one, refine it, and verify it again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.discovery.pool import record_losses
from verode.discovery.ranking.base import Ranking
from verode.discovery.refinement import Refiner
from verode.discovery.settings import Settings
from verode.discovery.verification import VerifierSuite
from verode.propose.problem import DiscoveryProblem


@dataclass(frozen=True)
class ModelSelector:
    """Selects the best-ranked candidate that passes the verifiers.

    Attributes:
        refiner: None keeps the constants as they are.
        replaces_rejected: verify the next candidate in place of a rejected one, so that it hides no model.
        refines_all_parametric: with parameters, refine every admissible candidate and rank them again.
    """

    settings: Settings
    refiner: Refiner | None
    replaces_rejected: bool = False
    refines_all_parametric: bool = False

    def build_shortlist(self, pool: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
        """The best candidates and, as in the paper, the best of those that depend on a parameter."""
        ranked, size = _filter_ranked(pool), self.settings.shortlist
        parametric = [c for c in ranked if any(map(c.system.depends_on, c.system.symbols.parameters))]
        chosen = {*ranked[:size], *parametric[:size]}
        return [candidate for candidate in ranked if candidate in chosen]

    def verify_shortlist(
        self, shortlist: Sequence[ScoredCandidate], ranking: Ranking, suite: VerifierSuite
    ) -> None:
        for candidate in shortlist:
            suite.run_verifiers(candidate)
        if self.replaces_rejected:
            self._verify_replacements(shortlist, ranking, suite)

    def select_candidate(
        self, problem: DiscoveryProblem, ranking: Ranking, suite: VerifierSuite
    ) -> ScoredCandidate | None:
        """None if no candidate is admissible. A refinement joins the pool beside its parent."""
        finalists = [candidate for candidate in ranking.pool if candidate.is_admissible]
        if not (self.refines_all_parametric and problem.data.symbols.parameters):
            finalists = finalists[:1]
        finalists = [self._refine_finalist(candidate, problem, ranking, suite) for candidate in finalists]
        selected = min(finalists, key=lambda candidate: candidate.score.total, default=None)
        if selected:
            selected = self._simplify_finalist(selected, problem, ranking, suite)
            selected.fate = Fate.SELECTED
        return selected

    def _verify_replacements(
        self, shortlist: Sequence[ScoredCandidate], ranking: Ranking, suite: VerifierSuite
    ) -> None:
        """It stops at candidates that could be neither the selected model nor a rival."""
        remaining = [candidate for candidate in _filter_ranked(ranking.pool) if candidate not in shortlist]
        admissible = [candidate for candidate in shortlist if candidate.is_admissible]
        max_score = ranking.pool[0].score.total + self.settings.scoring.rejection_penalty
        for candidate in remaining[: self.settings.selection.max_extra_shortlists * len(shortlist)]:
            if admissible:
                is_relevant = ranking.is_equally_good(candidate, admissible[0])
            else:
                is_relevant = candidate.score.total <= max_score
            if len(admissible) >= len(shortlist) or not is_relevant:
                return
            suite.run_verifiers(candidate)
            if candidate.is_admissible:
                admissible.append(candidate)

    def _simplify_finalist(
        self, finalist: ScoredCandidate, problem: DiscoveryProblem, ranking: Ranking, suite: VerifierSuite
    ) -> ScoredCandidate:
        """The finalist without the terms that it does not need, if that passes the verifiers too."""
        if (simplified := ranking.simplify_candidate(finalist)) is None:
            return finalist
        suite.run_verifiers(simplified)
        if not simplified.is_admissible:
            return finalist
        record_losses([simplified], problem.windows, threads=1)
        assert simplified.additive_model
        for candidate in ranking.pool:
            if (
                candidate.additive_model
                and candidate.additive_model.structure == simplified.additive_model.structure
            ):
                candidate.fate = Fate.DUPLICATE
        ranking.pool.insert(ranking.pool.index(finalist), simplified)
        return self._refine_finalist(simplified, problem, ranking, suite)

    def _refine_finalist(
        self, candidate: ScoredCandidate, problem: DiscoveryProblem, ranking: Ranking, suite: VerifierSuite
    ) -> ScoredCandidate:
        """Its refinement if that passes the verifiers too, or else the candidate itself."""
        if self.refiner is None or not candidate.system.constants:
            return candidate
        if (refinement := self.refiner.refine_candidate(candidate, problem)) is None:
            return candidate
        record_losses([refinement], problem.windows, threads=1)
        refinement.score = ranking.score_refinement(refinement)
        suite.run_verifiers(refinement)
        index = ranking.pool.index(candidate)
        if not refinement.is_admissible:
            ranking.pool.insert(index + 1, refinement)
            return candidate
        ranking.pool.insert(index, refinement)
        candidate.fate = Fate.REFINED
        return refinement


def _filter_ranked(pool: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
    return [c for c in pool if c.score.total < math.inf and c.fate != Fate.DUPLICATE]
