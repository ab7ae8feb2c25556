"""Ridge regression: minimise |columns @ c - target|^2 + |damping * c|^2."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgels, dgeqrf, dormqr

from verode.arrays import Floats

# Of unit columns. It keeps columns that repeat each other from giving huge coefficients, and does no more.
_MIN_DAMPING = 1e-11
# The same for a Gram matrix, relative to its diagonal. It must exceed the rounding error of that matrix.
_MIN_RELATIVE_PENALTY = 1e-11


class RidgeFactorisation(NamedTuple):
    """triangle @ c = projected_target solves the problem, and its leading blocks solve the nested ones.

    Attributes:
        triangle: (columns, columns), upper triangular.
        projected_target: (columns,) or (columns, targets).
        rss: the objective at its minimum, summed over the targets.
    """

    triangle: Floats
    projected_target: Floats
    rss: float


def solve_least_squares(columns: Floats, target: Floats) -> tuple[Floats, float]:
    """The coefficients and the residual sum of squares, by QR with a negligible damping.

    columns: (rows, k). target: (rows,). The sum is infinite if there are too few rows, or a column is 0 or
    not finite.
    """
    count = columns.shape[1]
    if not count:
        return np.empty(0), float(target @ target)
    norms = np.sqrt(np.einsum("rk,rk->k", columns, columns))
    if count >= len(target) or not 0 < norms.min() <= norms.max() < np.inf:
        return np.zeros(count), np.inf
    solution = dgels(*_append_damping(columns / norms, target, _MIN_DAMPING))[1]
    return solution[:count] / norms, float(solution[count:] @ solution[count:])


def factorise_ridge(columns: Floats, target: Floats, damping: Floats | float) -> RidgeFactorisation:
    """columns: (rows, k). target: (rows,) or (rows, targets). damping: (k,) or one value."""
    count = columns.shape[1]
    if target.ndim == 2 and count:
        return _factorise_for_many_targets(*_append_damping(columns, target, damping))
    factor = np.asarray(np.linalg.qr(np.column_stack(_append_damping(columns, target, damping)), mode="r"))
    projected = factor[:count, count:].reshape(count, *target.shape[1:])
    return RidgeFactorisation(factor[:count, :count], projected, float(np.sum(factor[count:, count:] ** 2)))


def solve_ridge(gram: Floats, moments: Floats, penalty: Floats | float) -> Floats:
    """The coefficients from the normal equations, for a Gram matrix that is accumulated or reused.

    gram: (k, k). moments: (k,) or (k, targets). penalty: the squared damping, (k,) or one value.
    """
    return np.asarray(np.linalg.solve(gram + penalty * np.eye(len(gram)), moments), np.float64)


def solve_normal_equations(columns: Floats, target: Floats) -> Floats:
    """Least squares with a negligible penalty: faster than `solve_least_squares`, with half its precision.

    columns: (rows, k). target: (rows,) or (rows, targets).
    """
    gram = columns.T @ columns
    return solve_ridge(gram, columns.T @ target, _MIN_RELATIVE_PENALTY * np.diag(gram) + 1e-300)


def _factorise_for_many_targets(columns: Floats, targets: Floats) -> RidgeFactorisation:
    """Apply the columns' reflectors to the targets, which need no factorisation of their own."""
    count, workspace_size = columns.shape[1], 64 * (columns.shape[1] + targets.shape[1] + 65)
    reflectors, scales, _, _ = dgeqrf(columns, workspace_size)
    rotated = dormqr("L", "T", reflectors, scales, targets, workspace_size)[0]
    return RidgeFactorisation(
        np.triu(reflectors[:count]), rotated[:count], float(np.sum(rotated[count:] ** 2))
    )


def _append_damping(columns: Floats, target: Floats, damping: Floats | float) -> tuple[Floats, Floats]:
    count = columns.shape[1]
    zeros = np.zeros((count, *target.shape[1:]))
    return np.concatenate([columns, damping * np.eye(count)]), np.concatenate([target, zeros])
