"""Rank systems by their probability given the data, after fitting constants and revising terms."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.proposal import GIVEN_SOURCE, Proposal
from verode.candidates.score import Score
from verode.discovery.pool import build_pool, record_losses, sort_pool
from verode.discovery.ranking.base import Alternative, Progress
from verode.discovery.ranking.neighborhood import NeighborhoodSearch
from verode.discovery.settings import Settings
from verode.equations import System
from verode.propose.problem import DiscoveryProblem
from verode.propose.terms import build_zero_model
from verode.refine.shooting import Estimator, FitResult
from verode.search.adaptation import increase_step_budget
from verode.search.context import ScoringContext
from verode.search.moves.base import REVISION_SOURCE
from verode.search.probes import Probes
from verode.search.ranker import CandidateRanker
from verode.search.schedules import Schedule
from verode.search.settings import SearchSettings
from verode.search.simplification import simplify_model
from verode.search.stepwise import StepwiseSearch
from verode.verifiers.base import Verifier
from verode.verifiers.chance.verifier import BaselineVerifier
from verode.verifiers.fit.suite import build_fit_verifiers


@dataclass(frozen=True)
class RankByEvidence:
    """`build_schedule` takes the indices of the unknown equations.

    With `restarts_from_zero`, the search starts from the system without terms if every proposal diverges.
    """

    settings: Settings
    estimator: Estimator
    build_schedule: Callable[[Sequence[int], SearchSettings], Schedule]
    restarts_from_zero: bool

    def rank_proposals(
        self,
        problem: DiscoveryProblem,
        proposals: Sequence[Proposal],
        verifiers: Sequence[Verifier],
        progress: Progress,
    ) -> "EvidenceRanking":
        settings, pool = self.settings, build_pool(proposals, _get_duplicate_key)
        progress(f"Rolling out {len(pool)} candidate{'s' * (len(pool) > 1)}")
        ranker = CandidateRanker(
            self._build_context(problem, proposals),
            settings.search,
            lambda candidate: any(verifier.verify(candidate, problem.data).failed for verifier in verifiers),
            settings.fits_constants,
        )
        ranker.add_candidates([candidate for candidate in pool if candidate.fate != Fate.DUPLICATE])
        if ranker.best_candidate is None and self.restarts_from_zero:
            zero_proposal = Proposal.from_additive_model(build_zero_model(problem.prior), REVISION_SOURCE)
            ranker.add_candidates([ScoredCandidate(zero_proposal)])
        ranker.adapt_context()
        if settings.fits_constants:
            schedule = self.build_schedule(problem.prior.unknown_states, settings.search)
            StepwiseSearch(ranker, schedule, settings.rounds, progress).run()
        pool = list(dict.fromkeys(pool + ranker.candidates))
        record_losses(pool, problem.windows, settings.threads)
        best_fit = ranker.best_candidate.fit if ranker.best_candidate else None
        return EvidenceRanking(sort_pool(pool), ranker.context, best_fit, settings, problem)

    def _build_context(self, problem: DiscoveryProblem, proposals: Sequence[Proposal]) -> ScoringContext:
        """Its step budget suffices for every given system, and for each proposer's first."""
        shooting_problem = self.estimator.build_problem(problem.estimation_data)
        context = ScoringContext.from_problem(shooting_problem, problem.prior, self.settings.scoring)
        given = [proposal for proposal in proposals if proposal.source == GIVEN_SOURCE]
        first_by_source = {p.source: p for p in reversed(proposals) if p.source != GIVEN_SOURCE}
        for proposal in (*given, *first_by_source.values()):
            context = increase_step_budget(context, proposal.system, self.settings.search)
        return context


def _get_duplicate_key(proposal: Proposal) -> Hashable:
    """Additive models with the same terms are duplicates, since their constants will be fitted."""
    model = proposal.additive_model
    return model.structure if model else proposal.system.compute_canonical_key()


@dataclass(frozen=True)
class EvidenceRanking:
    pool: list[ScoredCandidate]
    context: ScoringContext
    best_fit: FitResult | None
    settings: Settings
    problem: DiscoveryProblem

    @property
    def probes(self) -> Probes:
        problem = self.context.problem
        return Probes(
            problem.data, problem.segment_length, problem.solver, self.settings.rival_probe_settings
        )

    def build_verifiers(self, shortlist: Sequence[ScoredCandidate]) -> list[Verifier]:
        """Absolute tests of the fit, on the segments and with the noise that the ranking ended with."""
        if self.best_fit is None:
            return []
        arguments = (
            self.context.problem,
            self.best_fit.x,
            self.settings.verifiers,
            self.settings.fits_constants,
        )
        return [*build_fit_verifiers(*arguments), BaselineVerifier(*arguments, self.context.prior)]

    def score_refinement(self, refinement: ScoredCandidate) -> Score:
        """A refinement is fitted on other segments, so only its parent's score compares with the pool's."""
        assert refinement.parent
        return refinement.parent.score

    def is_equally_good(self, candidate: ScoredCandidate, selected: ScoredCandidate) -> bool:
        score, reference = candidate.score, selected.score
        excess = self.settings.selection.margins.compute_excess(
            score.total - reference.total,
            score.data_fit - reference.data_fit,
            len(candidate.system.constants) > len(selected.system.constants),
        )
        return bool(excess < 0)

    def simplify_candidate(self, candidate: ScoredCandidate) -> ScoredCandidate | None:
        parent = candidate.parent or candidate
        if not (
            self.settings.rounds and self.settings.fits_constants and parent.additive_model and parent.fit
        ):
            return None
        # A refinement by Nelder-Mead has no fit of its own.
        fit = candidate.fit or parent.fit
        model = parent.additive_model.with_constants(fit.system.constants)
        if (simplified := simplify_model(model, fit, self.context, self.settings.search)) is None:
            return None
        ranker = CandidateRanker(self.context, self.settings.search)
        ranker.add_candidates(
            [ScoredCandidate(Proposal.from_additive_model(simplified, REVISION_SOURCE))], parent.fit.x
        )
        return ranker.best_candidate

    def seek_alternatives(
        self, selected: ScoredCandidate, measure_disagreement: Callable[[System], float]
    ) -> Iterator[Alternative] | None:
        """A selected expression that is not made of terms has the best candidate that is as its origin."""
        selected = selected.parent or selected
        origins = (c for c in (selected, *self.pool) if c.additive_model and c.score.total < math.inf)
        if not self.settings.fits_constants or (origin := next(origins, None)) is None:
            return None
        return self._search_neighborhood(selected, origin, measure_disagreement)

    def _search_neighborhood(
        self,
        selected: ScoredCandidate,
        origin: ScoredCandidate,
        measure_disagreement: Callable[[System], float],
    ) -> Iterator[Alternative]:
        settings, context = self.settings, self.context
        if settings.max_degree:
            context = replace(context, prior=replace(self.problem, max_degree=None).prior)
        search = NeighborhoodSearch(context, settings, measure_disagreement)
        selected, origin = search.rescore_candidate(selected), search.rescore_candidate(origin)
        revisions = search.revise_candidate(origin) if settings.is_search_narrowed else []
        ranked = (c for c in (*self.pool, *revisions) if c.score.total < math.inf)
        known_structures = {c.additive_model.structure for c in ranked if c.additive_model}
        for candidate in chain(revisions, search.fit_alternatives(origin, known_structures)):
            if self.is_equally_good(candidate, selected):
                gain = min(
                    selected.score.total - candidate.score.total,
                    selected.score.data_fit - candidate.score.data_fit,
                )
                yield Alternative(candidate, is_better=gain > settings.selection.rival_margin)
