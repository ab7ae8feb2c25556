"""The term library of the equation that joint training fits, and the selection of its terms."""

import math

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.regression.monomials import enumerate_factors, evaluate_monomials
from verode.regression.subset_selection import BackwardElimination

MAX_TERMS = 200
# Relative to the trace of the Gram matrix.
_RIDGE_PENALTY = 1e-9


def build_factor_table(variable_count: int, max_degree: int) -> Ints:
    """(monomials, max_degree): each one's factors, by degree. Factor 0 is 1, and variables count from 1."""
    factors = list(enumerate_factors(range(variable_count + 1), max_degree))
    return np.array(factors, dtype=np.int64).reshape(len(factors), max_degree)


def evaluate_factor_table(factors: Ints, points: Floats) -> Floats:
    """(points, variables) to (points, monomials)."""
    exponents = np.sum(factors[:, :, None] == np.arange(1, points.shape[1] + 1), axis=1)
    return evaluate_monomials(exponents, points)


def build_library(state_count: int, parameter_values: Floats, max_degree: int) -> tuple[Ints, Ints]:
    """The factor tables of the states and of the parameters. A term is the product of one row of each.

    parameter_values: (distinct values, parameters). A monomial that depends linearly on earlier ones at those
    values is omitted, and degrees are lowered until there are at most MAX_TERMS terms.
    """
    state_degree = max_degree
    while state_degree > 1 and math.comb(state_count + state_degree, state_degree) > MAX_TERMS // 4:
        state_degree -= 1
    state_factors = build_factor_table(state_count, state_degree)
    parameter_factors = build_factor_table(parameter_values.shape[1], max_degree)
    columns, kept_indices = evaluate_factor_table(parameter_factors, parameter_values), [0]
    for index in range(1, len(parameter_factors)):
        if (len(kept_indices) + 1) * len(state_factors) > MAX_TERMS:
            break
        if np.linalg.matrix_rank(columns[:, [*kept_indices, index]], rtol=1e-6) > len(kept_indices):
            kept_indices.append(index)
    return state_factors, parameter_factors[kept_indices]


def eliminate_groups(columns: Floats, target: Floats, groups: Flags, penalties: Floats) -> Floats:
    """Backward elimination: drop groups of columns while one explains less of the target than its penalty.

    Args:
        columns: (rows, terms).
        target: (rows,).
        groups: (groups, terms), disjoint. A column in no group is dropped.
        penalties: (groups,), in units of the residual sum of squares.

    Returns:
        The coefficients (terms,), exactly zero where dropped.
    """
    is_used = groups.any(axis=0)
    fit = BackwardElimination(
        columns[:, is_used], target, math.sqrt(_RIDGE_PENALTY) * np.linalg.norm(columns)
    )
    remaining = {group: np.flatnonzero(members) for group, members in enumerate(groups[:, is_used])}
    while remaining:
        gains = {
            group: penalties[group] - fit.compute_group_increase(indices)
            for group, indices in remaining.items()
        }
        weakest = max(gains, key=gains.__getitem__)
        if gains[weakest] <= 0:
            break
        for index in remaining.pop(weakest).tolist():
            fit.drop_column(index)
    coefficients = np.zeros(columns.shape[1])
    coefficients[is_used] = fit.coefficients
    return coefficients
