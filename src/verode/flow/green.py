"""The Green's function of the five-point Laplacian on an unbounded lattice: -L G = delta, G(0, 0) = 0."""

from functools import cache

import numpy as np

from verode.arrays import Floats, Ints

# Offsets below this are integrated numerically. The asymptotic expansion covers the others.
_NEAR_FIELD_SIZE = 64


def compute_green_table(row_count: int, column_count: int) -> Floats:
    """G at every offset from (0, 0) up: (row_count, column_count)."""
    m, n = np.ogrid[:row_count, :column_count]
    squared_distance = np.maximum(m * m + n * n, 1).astype(float)
    cos_four_angles = 1 - 8 * (m * n / squared_distance) ** 2
    table = -(
        np.log(8 * squared_distance) / 2 + np.euler_gamma - cos_four_angles / (12 * squared_distance)
    ) / (2 * np.pi)
    table[:_NEAR_FIELD_SIZE, :_NEAR_FIELD_SIZE] = _integrate_near_field()[:row_count, :column_count]
    return table


def compute_green_matrix(targets: Ints, sources: Ints) -> Floats:
    """G between two sets of nodes, each given as (nodes, 2) lattice indices: (targets, sources)."""
    m, n = (np.abs(targets[:, None, axis] - sources[:, axis]) for axis in range(2))
    return compute_green_table(m.max() + 1, n.max() + 1)[m, n]


@cache
def _integrate_near_field() -> Floats:
    nodes, weights = np.polynomial.legendre.leggauss(200)
    k = np.pi * (nodes + 1) / 2
    decay = 2 * np.arcsinh(np.sin(k / 2))
    measure = -weights / (4 * np.sinh(decay))
    index = np.arange(_NEAR_FIELD_SIZE)[:, None]
    table = measure.sum() - (np.exp(-index * decay) * measure) @ np.cos(index * k).T
    # The integrand is smooth where the decaying index is the larger one.
    return np.where(index >= index.T, table, table.T)
