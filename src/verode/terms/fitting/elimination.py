"""Backward elimination. It finds terms that help only together, which a forward search misses."""

from collections.abc import Iterator

import numpy as np

from verode.regression.subset_selection import BackwardElimination
from verode.terms.fitting.beam import Subset
from verode.terms.fitting.regression import TermRegression

# Of unit columns. It keeps nearly collinear monomials invertible.
_DAMPING = 1e-8
# The weight of the saved penalty in the choice of a column, so that the fit decides more than the prior.
_PENALTY_WEIGHT = 0.5


def generate_polynomial_seeds(regression: TermRegression) -> Iterator[Subset]:
    """From all monomials up to each degree, the small subsets that remain as the least useful are dropped."""
    degrees = regression.compute_degrees()
    max_count = min(regression.settings.max_elimination_column_count, len(regression.problem.target) // 2)
    for degree in (1, 2, 3, 5):
        columns = sorted({*np.flatnonzero(degrees <= degree).tolist(), *regression.required})
        if len(columns) > max_count:
            return
        if (degrees == degree).any():
            yield from _eliminate_columns(regression, columns)


def _eliminate_columns(regression: TermRegression, columns: list[int]) -> Iterator[Subset]:
    problem = regression.problem
    fit = BackwardElimination(regression.columns[columns].T, problem.target, _DAMPING)
    savings = np.where(np.isin(columns, regression.required), -np.inf, regression.penalties[columns])
    for size in range(len(columns), len(regression.required), -1):
        if size <= regression.settings.max_term_count:
            yield tuple(np.array(columns)[fit.is_kept].tolist())
        scores = problem.compute_deviance(fit.rss + fit.compute_increases()) - _PENALTY_WEIGHT * savings
        fit.drop_column(int(np.argmin(np.where(fit.is_kept, scores, np.inf))))
