"""The Move interface."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.refine.shooting import FitResult
from verode.search.context import ScoringContext
from verode.search.linearisation import Linearisation, linearise_fit
from verode.search.settings import SearchSettings
from verode.terms.additive import AdditiveModel
from verode.terms.fitting.regression import LinearProblem, TermRegression

REVISION_SOURCE = "revision"
# One entry of a regression's matrix takes about as long as this many of the solver's operations.
_OPERATIONS_PER_MATRIX_ENTRY = 100


@dataclass(frozen=True)
class MoveContext:
    """What the moves on one parent share.

    Attributes:
        get_active_models: returns the ranked additive models, best first, with the earlier moves' results.
    """

    scoring: ScoringContext
    settings: SearchSettings
    parent_fit: FitResult
    get_active_models: Callable[[], Sequence[AdditiveModel]]

    @cached_property
    def linearisation(self) -> Linearisation | None:
        """Of the parent's fit."""
        sample_size = self.scoring.effective_sample_size * self.scoring.problem.data.measured_count
        return linearise_fit(self.parent_fit, sample_size, self.scoring.constant_penalty)

    def build_regression(
        self, problem: LinearProblem, model: AdditiveModel, is_polynomial: bool
    ) -> TermRegression:
        """The regression for one equation of `model`. Its size counts towards the search's work budget."""
        other_terms = [
            term
            for state_index, equation in model.free_equations
            if state_index != problem.state_index
            for term in equation.terms
        ]
        regression = TermRegression(problem, self.scoring.prior, other_terms, is_polynomial=is_polynomial)
        if not is_polynomial:
            regression.include_terms(regression.find_related_terms(other_terms))
        operation_count = self.scoring.problem.solver.operation_count
        operation_count[0] += _OPERATIONS_PER_MATRIX_ENTRY * regression.columns.size
        return regression


class Move(Protocol):
    """An edit of a fitted additive model."""

    @property
    def max_fit_count(self) -> int:
        """How many of its neighbours are fitted, among those whose structure has not been tried."""
        ...

    def propose_neighbors(self, parent: ScoredCandidate, context: MoveContext) -> Iterable[Proposal]:
        """The most promising first. `parent` has a fit and an additive model."""
        ...
