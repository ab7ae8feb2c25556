"""Edits of a model that its data may not tell from it, whether or not they would rank first.

The stepwise search fits only the neighbours that could win. A rival need only fit as well, so these are
chosen by their likelihood, and an edit that makes the model no longer is not held to its prior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats
from verode.regression.subset_selection import SubsetProjector
from verode.search.moves.base import MoveContext
from verode.terms.additive import AdditiveModel, Term
from verode.terms.fitting.regression import ScoredEquation, TermRegression
from verode.terms.fitting.variable_projection import fit_variable_projection

# Below this squared norm, what a unit column adds to a subset is rounding error.
_MIN_SQUARED_NORM = 1e-10
# Pairs of terms are replaced in equations of up to this many terms, since their number is quadratic.
_MAX_PAIR_DROP_TERM_COUNT = 5


@dataclass(frozen=True)
class Margins:
    """The nats within which the data cannot tell a candidate from a reference.

    Attributes:
        score: on the whole score, for a candidate with no more constants than the reference.
        data_fit: on the data fit alone, for such a candidate. Either margin is enough.
        longer_score: on the whole score, for a candidate with more constants.
    """

    score: float
    data_fit: float
    longer_score: float

    def compute_excess(
        self, score_increase: Floats | float, data_fit_increase: Floats | float, is_longer: Flags | bool
    ) -> Floats:
        """Nats beyond the margins. It is negative for a candidate that is as good as the reference."""
        excess = np.minimum(score_increase - self.score, data_fit_increase - self.data_fit)
        return np.where(is_longer, score_increase - self.longer_score, excess)


class _Replacement(NamedTuple):
    """The columns of an equation with one new term, last, and their excess over the margins."""

    excess: float
    columns: list[int]


def propose_alternatives(
    model: AdditiveModel, state_index: int, context: MoveContext, margins: Margins
) -> list[tuple[float, AdditiveModel]]:
    """Edits of one equation that the linearised problem puts within `margins`, with their score increases.

    They are its per-capita form, each term dropped, and one new term in place of none, one or two.
    """
    assert context.linearisation
    problem = context.linearisation.build_problem(state_index)
    regression = context.build_regression(problem, model, is_polynomial=False)
    terms = dict(model.free_equations)[state_index].terms
    regression.include_terms(regression.find_related_terms(terms))
    reference = fit_variable_projection(regression, terms)
    edits = (*_list_edits(regression, terms, margins, context), *_list_per_capita_form(regression, terms))
    alternatives = []
    for edited_terms in edits:
        scored = fit_variable_projection(regression, edited_terms)
        if not np.isfinite(increase := scored.score - reference.score):
            continue
        alternative = model.replace_equation(state_index, scored.equation)
        penalty_increase = _compute_penalty(regression, scored) - _compute_penalty(regression, reference)
        is_longer = len(alternative.system.constants) > len(model.system.constants)
        if margins.compute_excess(increase, increase - penalty_increase, is_longer) < 0:
            alternatives.append((increase, alternative))
    return sorted(alternatives, key=itemgetter(0))


def _compute_penalty(regression: TermRegression, scored: ScoredEquation) -> float:
    """The score without its deviance, up to a constant."""
    return regression.score_equation(*scored.equation, rss=0.0).score


def _list_edits(
    regression: TermRegression, terms: Sequence[Term], margins: Margins, context: MoveContext
) -> Iterator[list[Term]]:
    settings = context.settings
    optional = [column for column in regression.include_terms(terms) if column not in regression.required]
    current = [*regression.required, *optional]
    for dropped in optional:
        yield [regression.get_term(column) for column in current if column != dropped]
    replacements = _rank_replacements(regression, current, optional, margins, settings.max_rival_edit_count)
    within = [replacement for replacement in replacements if replacement.excess < 0]
    # On precise data a grid misses the right nonlinear parameters by far, so the closest misses are fitted.
    misses = [r for r in replacements[len(within) :] if regression.constant_counts[r.columns[-1]] > 1]
    for replacement in within[: settings.max_rival_edit_count] + misses[: settings.max_rival_miss_count]:
        yield [regression.get_term(column) for column in replacement.columns]


def _rank_replacements(
    regression: TermRegression, current: list[int], optional: list[int], margins: Margins, count: int
) -> list[_Replacement]:
    """The best `count` new terms for each set of dropped ones, which one projection scores all at once."""
    problem, penalties, groups = regression.problem, regression.penalties, regression.groups
    projector = SubsetProjector(regression.columns, problem.target)
    reference_deviance = problem.compute_deviance(projector.project_subsets(np.array([current], np.int64))[0])
    is_unused = ~np.isin(groups, groups[current])
    max_dropped_count = 2 if len(optional) <= _MAX_PAIR_DROP_TERM_COUNT else 1
    replacements = []
    for dropped in (list(c) for size in range(max_dropped_count + 1) for c in combinations(optional, size)):
        kept = [column for column in current if column not in dropped]
        (rss,), (products,), (squared_norms,) = projector.project_subsets(np.array([kept], np.int64))
        columns = np.flatnonzero(is_unused & (squared_norms > _MIN_SQUARED_NORM))
        extended_rss = np.maximum(rss - products[columns] ** 2 / squared_norms[columns], 0)
        increases = problem.compute_deviance(extended_rss) - reference_deviance
        is_longer = regression.constant_counts[columns] > regression.constant_counts[dropped].sum()
        score_increases = increases + penalties[columns] - penalties[dropped].sum()
        excesses = margins.compute_excess(score_increases, increases, is_longer)
        order = np.argsort(excesses, kind="stable")
        # Near misses that are longer are left to the stepwise search, whose margin covers them.
        order = order[~is_longer[order] | (excesses[order] < 0)]
        first_of_each_term = np.sort(np.unique(groups[columns[order]], return_index=True)[1])
        replacements += [
            _Replacement(excesses[i], [*kept, columns[i]]) for i in order[first_of_each_term[:count]]
        ]
    return sorted(replacements, key=attrgetter("excess"))


def _list_per_capita_form(regression: TermRegression, terms: Sequence[Term]) -> Iterator[list[Term]]:
    """Each term that lacks the equation's own state is multiplied by it, if the library offers the result."""
    state_index = regression.problem.state_index
    scaled_terms = [
        term._replace(powers=tuple(sorted(({state_index: 1} | dict(term.powers)).items()))) for term in terms
    ]
    offered = regression.prior.get_term_costs(state_index)
    if scaled_terms != list(terms) and all(term.structure in offered for term in scaled_terms):
        yield list(dict.fromkeys(scaled_terms))
