"""Moves that change the terms of one equation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.search.moves.base import REVISION_SOURCE, MoveContext
from verode.terms.additive import AdditiveModel, Term
from verode.terms.fitting.regression import LinearProblem, ScoredEquation
from verode.terms.fitting.selection import search_equations
from verode.terms.fitting.variable_projection import fit_variable_projection


@dataclass(frozen=True)
class EquationMove(ABC):
    """Replaces equation `state_index` by those that score best in the parent's linearised problem."""

    state_index: int
    max_fit_count: int

    def propose_neighbors(self, parent: ScoredCandidate, context: MoveContext) -> Iterable[Proposal]:
        model = parent.additive_model
        if model is None or not self.is_applicable(model) or context.linearisation is None:
            return []
        ranked = self.rank_equations(context.linearisation.build_problem(self.state_index), model, context)
        return [
            Proposal.from_additive_model(model.replace_equation(self.state_index, equation), REVISION_SOURCE)
            for score, equation in ranked
            if score < ranked[0].score + context.settings.neighbor_margin
        ]

    def is_applicable(self, model: AdditiveModel) -> bool:
        return True

    @abstractmethod
    def rank_equations(
        self, problem: LinearProblem, model: AdditiveModel, context: MoveContext
    ) -> list[ScoredEquation]:
        """Replacements for the equation, best first."""

    def _get_terms(self, model: AdditiveModel) -> tuple[Term, ...]:
        return dict(model.free_equations)[self.state_index].terms


class ReviseTerms(EquationMove):
    """Add, drop and swap terms by beam search, starting from this equation in the best-ranked models."""

    def rank_equations(
        self, problem: LinearProblem, model: AdditiveModel, context: MoveContext
    ) -> list[ScoredEquation]:
        donors = [model, *context.get_active_models()[: context.settings.donor_count]]
        regression = context.build_regression(problem, model, is_polynomial=False)
        return search_equations(regression, [self._get_terms(donor) for donor in donors])


class DropTerm(EquationMove):
    """Drop one term. It adds none, so every term still comes from the proposers."""

    def rank_equations(
        self, problem: LinearProblem, model: AdditiveModel, context: MoveContext
    ) -> list[ScoredEquation]:
        regression = context.build_regression(problem, model, is_polynomial=True)
        required = {regression.get_term(column).structure for column in regression.required}
        terms = self._get_terms(model)
        subsets = [
            [term for term in terms if term != dropped]
            for dropped in terms
            if dropped.structure not in required
        ]
        equations = [fit_variable_projection(regression, subset) for subset in (terms, *subsets)]
        return sorted(equations, key=lambda equation: equation.score)


class ReplaceWithPolynomial(EquationMove):
    """Search polynomials of low degree afresh, since a non-polynomial factor may only imitate one."""

    def is_applicable(self, model: AdditiveModel) -> bool:
        return bool(model.nonlinear_factors)

    def rank_equations(
        self, problem: LinearProblem, model: AdditiveModel, context: MoveContext
    ) -> list[ScoredEquation]:
        return search_equations(context.build_regression(problem, model, is_polynomial=True))
