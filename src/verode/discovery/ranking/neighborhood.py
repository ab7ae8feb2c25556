"""Search around a selected model, in the full term library, for systems that fit as well."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.discovery.settings import Settings
from verode.equations import System
from verode.search.alternatives import propose_alternatives
from verode.search.context import ScoringContext
from verode.search.moves.base import REVISION_SOURCE, MoveContext
from verode.search.ranker import CandidateRanker
from verode.search.schedules import build_full_schedule
from verode.search.score import score_candidate
from verode.search.stepwise import StepwiseSearch
from verode.terms.additive import AdditiveModel, ModelStructure
from verode.terms.prior import Prior


@dataclass(frozen=True)
class NeighborhoodSearch:
    """Its candidates are scored in `context`, and are not verified.

    Attributes:
        measure_disagreement: positive for a system that disagrees with the selected model, by that much.
    """

    context: ScoringContext
    settings: Settings
    measure_disagreement: Callable[[System], float]

    def rescore_candidate(self, candidate: ScoredCandidate) -> ScoredCandidate:
        """A copy of a fitted candidate, as this context's library holds and scores it."""
        assert candidate.fit
        proposal = candidate.proposal
        if model := proposal.additive_model:
            proposal = Proposal.from_additive_model(
                _convert_factors(model, self.context.prior), proposal.source
            )
        score = score_candidate(proposal, candidate.fit, self.context)
        return ScoredCandidate(
            proposal, candidate.fit, score._replace(implausibility=candidate.score.implausibility)
        )

    def revise_candidate(self, origin: ScoredCandidate) -> list[ScoredCandidate]:
        """The candidates of a stepwise search from `origin`, best first."""
        assert origin.fit
        ranker = CandidateRanker(self.context, self.settings.search, adapts_context=False)
        ranker.add_candidates([replace(origin)], origin.fit.x)
        schedule = build_full_schedule(self.context.prior.unknown_states, self.settings.search)
        StepwiseSearch(ranker, schedule, self.settings.selection.rival_rounds).run()
        return ranker.active_candidates

    def fit_alternatives(
        self, origin: ScoredCandidate, known_structures: set[ModelStructure]
    ) -> Iterator[ScoredCandidate]:
        """For each equation, the edits that should fit much better, or fit as well and disagree."""
        assert origin.fit and origin.additive_model
        selection, model = self.settings.selection, origin.additive_model
        context = MoveContext(self.context, self.settings.search, origin.fit, list)
        if context.linearisation is None:
            return
        for state_index, _ in model.free_equations:
            edits = propose_alternatives(model, state_index, context, selection.margins)
            priorities = [
                (self._compute_priority(increase, edit), edit)
                for increase, edit in edits
                if edit.structure not in known_structures
            ]
            ranked = sorted(priorities, key=itemgetter(0), reverse=True)[
                : self.settings.search.max_rival_fit_count
            ]
            proposals = [
                Proposal.from_additive_model(edit, REVISION_SOURCE)
                for priority, edit in ranked
                if priority > 0
            ]
            ranker = CandidateRanker(self.context, self.settings.search)
            ranker.add_candidates(list(map(ScoredCandidate, proposals)), origin.fit.x)
            yield from ranker.active_candidates

    def _compute_priority(self, score_increase: float, edit: AdditiveModel) -> float:
        """Disagreement is at most 1, so an edit that is better by the whole margin comes first."""
        margin = self.settings.selection.rival_margin
        return 1 - score_increase if score_increase < -margin else self.measure_disagreement(edit.system)


def _convert_factors(model: AdditiveModel, prior: Prior) -> AdditiveModel:
    """Factors compare by identity, so those of another library are replaced by their equals in `prior`."""
    for state_index, equation in model.free_equations:
        offered = prior.get_term_costs(state_index)
        if all(term.structure in offered for term in equation.terms):
            continue
        factors = {(factor.family, factor.tree): factor for _, factor in offered if factor}
        terms = tuple(
            term._replace(factor=factors.get((term.factor.family, term.factor.tree), term.factor))
            if term.factor
            else term
            for term in equation.terms
        )
        model = model.replace_equation(state_index, equation._replace(terms=terms))
    return model
