"""The move that changes two equations at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.search.linearisation import Linearisation
from verode.search.moves.base import REVISION_SOURCE, MoveContext
from verode.terms.additive import AdditiveModel, Equation
from verode.terms.fitting.selection import find_neighbor_equations


@dataclass(frozen=True)
class MoveTermBetweenEquations:
    """Drop a term from one equation, and add or swap one in another.

    In coupled states a term can compensate for one that another equation lacks, so no single change gains.
    """

    max_fit_count: int

    def propose_neighbors(self, parent: ScoredCandidate, context: MoveContext) -> Iterable[Proposal]:
        model, settings = parent.additive_model, context.settings
        if model is None or not 1 < len(model.free_equations) <= settings.max_transfer_equation_count:
            return []
        if context.linearisation is None:
            return []
        neighbors = sorted(_score_neighbors(model, context.linearisation, context), key=lambda pair: pair[0])
        return (
            Proposal.from_additive_model(neighbor, REVISION_SOURCE)
            for score, neighbor in neighbors
            if score < parent.score.total + settings.neighbor_margin
        )


def _score_neighbors(
    model: AdditiveModel, linearisation: Linearisation, context: MoveContext
) -> Iterator[tuple[float, AdditiveModel]]:
    """Each neighbour, with the score that the linearised problem predicts for it."""
    for (source_index, source), (target_index, target) in permutations(model.free_equations, 2):
        for term in source.terms:
            problem = linearisation.build_problem(target_index, model.get_slot(source_index, term))
            reduced_model = model.remove_term(source_index, term)
            other_equations = reduced_model.replace_equation(target_index, Equation((), ()))
            other_penalty = context.scoring.prior.compute_cost(other_equations)
            other_penalty += problem.constant_penalty * len(other_equations.system.constants)
            regression = context.build_regression(problem, reduced_model, is_polynomial=True)
            for score, equation in find_neighbor_equations(regression, target.terms):
                yield other_penalty + score, reduced_model.replace_equation(target_index, equation)
