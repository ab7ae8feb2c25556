"""The search for one equation: two passes of beam search, with nonlinear parameters fitted after each."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from operator import attrgetter

import numpy as np

from verode.terms.additive import Term
from verode.terms.fitting.beam import Subset, search_subsets
from verode.terms.fitting.elimination import generate_polynomial_seeds
from verode.terms.fitting.regression import ScoredEquation, TermRegression
from verode.terms.fitting.variable_projection import fit_variable_projection

# The best fit so far for each structure.
_EquationPool = dict[object, ScoredEquation]


def search_equations(
    regression: TermRegression, starting_equations: Sequence[Sequence[Term]] = ()
) -> list[ScoredEquation]:
    """The best equations, best first.

    Args:
        regression: it gains columns for the fitted terms.
        starting_equations: every way to add, drop or swap a term of these is tried. By default they come from
            a first pass.
    """
    pool: _EquationPool = {}
    if not starting_equations:
        _run_pass(regression, list(generate_polynomial_seeds(regression)), pool)
        ranked = sorted(pool.values(), key=attrgetter("score"))
        best_by_size = {len(scored.equation.terms): scored for scored in reversed(ranked)}
        restarts = (*ranked[: regression.settings.restart_count], *best_by_size.values())
        starting_equations = [scored.equation.terms for scored in restarts if scored.score < np.inf]
    starting_terms = [term for terms in reversed(starting_equations) for term in terms]
    regression.include_terms(regression.find_related_terms(starting_terms))
    seeds = [
        subset
        for terms in dict.fromkeys(starting_equations)
        for subset in _generate_subsets(regression, terms)
    ]
    _run_pass(regression, seeds, pool)
    finite = [scored for scored in pool.values() if scored.score < np.inf]
    return sorted(finite, key=attrgetter("score"))[: regression.settings.max_equation_count]


def find_neighbor_equations(
    regression: TermRegression, terms: Sequence[Term], count: int = 2
) -> list[ScoredEquation]:
    """The best `count` equations that add a term to `terms` or swap one, at fixed nonlinear parameters."""
    seeds = [subset for subset in _generate_subsets(regression, terms) if len(subset) >= len(terms) - 1]
    scores = _merge_levels(search_subsets(regression, 2 * count, seeds, starts_from_required=False))
    return [
        fit_variable_projection(regression, [regression.get_term(column) for column in subset], 0)
        for subset in _rank_subsets(scores)[:count]
    ]


def _rank_subsets(scores: dict[Subset, float]) -> list[Subset]:
    return sorted(scores, key=scores.__getitem__)


def _merge_levels(levels: list[dict[Subset, float]]) -> dict[Subset, float]:
    return {subset: score for level in levels for subset, score in level.items()}


def _generate_subsets(regression: TermRegression, terms: Sequence[Term]) -> Iterator[Subset]:
    """The columns of `terms`, then with each one dropped and, in a short equation, with each two dropped."""
    optional = [column for column in regression.include_terms(terms) if column not in regression.required]
    max_dropped_count = min(len(optional), 2 if len(optional) <= 5 else 1)
    for dropped_count in range(max_dropped_count + 1):
        for kept in combinations(optional, len(optional) - dropped_count):
            yield tuple(sorted((*regression.required, *kept)))


def _run_pass(regression: TermRegression, seeds: list[Subset], pool: _EquationPool) -> None:
    """Search from `seeds`, fit the most promising subsets, and keep their equations in `pool`."""
    settings = regression.settings
    levels = search_subsets(regression, settings.beam_width, seeds)
    scores = _merge_levels(levels)
    for subset, iteration_count in _plan_fits(regression, levels, _rank_subsets(scores)).items():
        terms = [regression.get_term(column) for column in subset]
        key = frozenset((term.structure, regression.is_shared(term)) for term in terms), len(terms)
        if key not in pool or scores[subset] < pool[key].score - settings.min_score_gain:
            fitted = fit_variable_projection(regression, terms, iteration_count)
            pool[key] = min(fitted, pool.get(key, fitted), key=attrgetter("score"))


def _plan_fits(
    regression: TermRegression, levels: list[dict[Subset, float]], ranked: list[Subset]
) -> dict[Subset, int]:
    """The subsets to fit, each with its number of iterations on the nonlinear parameters."""
    settings = regression.settings
    nonlinear_fits = ranked[: settings.nonlinear_fit_count]
    for level in levels:
        if len(next(iter(level))) <= len(ranked[0]):
            nonlinear_subsets = (
                subset
                for subset in _rank_subsets(level)
                if any(regression.get_term(column).nonlinear_parameters for column in subset)
            )
            nonlinear_fits += islice(nonlinear_subsets, settings.nonlinear_fit_count)
    linear_fits = dict.fromkeys(ranked[: settings.max_equation_count], 0)
    return linear_fits | dict.fromkeys(nonlinear_fits, settings.nonlinear_iteration_count)
