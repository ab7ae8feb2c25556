"""Which moves the stepwise search applies, and in what order."""

from collections.abc import Sequence
from typing import NamedTuple

from verode.search.moves.base import Move
from verode.search.moves.equation import DropTerm, ReplaceWithPolynomial, ReviseTerms
from verode.search.moves.transfer import MoveTermBetweenEquations
from verode.search.settings import SearchSettings


class Step(NamedTuple):
    """Moves that are applied to one parent in turn. Their best results are then combined.

    With `requires_improvement`, only results that score better than the parent are combined.
    """

    moves: Sequence[Move]
    requires_improvement: bool = True


class Schedule(NamedTuple):
    """`main_step` is one round. `escape_steps` are tried once on a model that it no longer improves."""

    main_step: Step
    escape_steps: Sequence[Step] = ()


def build_full_schedule(state_indices: Sequence[int], settings: SearchSettings) -> Schedule:
    """Add, drop and swap terms in the equations of `state_indices`."""
    fit_count = _count_fits_per_equation(state_indices, settings)
    revisions = [ReviseTerms(index, max(2, fit_count)) for index in state_indices]
    polynomials = [ReplaceWithPolynomial(index, max(2, fit_count // 3)) for index in state_indices]
    transfer = MoveTermBetweenEquations(settings.max_transfer_count)
    # A polynomial system may win although no single polynomial equation does.
    return Schedule(Step(revisions), [Step([transfer]), Step(polynomials, requires_improvement=False)])


def build_pruning_schedule(state_indices: Sequence[int], settings: SearchSettings) -> Schedule:
    """Only drop terms."""
    fit_count = _count_fits_per_equation(state_indices, settings)
    return Schedule(Step([DropTerm(index, max(2, fit_count)) for index in state_indices]))


def _count_fits_per_equation(state_indices: Sequence[int], settings: SearchSettings) -> int:
    return min(settings.max_fits_per_equation, settings.max_fits_per_round // max(len(state_indices), 1))
