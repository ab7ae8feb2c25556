"""The integral form of x' = f: over an interval, the change of x equals the integral of f.

Regressing changes on integrals needs no derivative of the data, which would amplify its noise. A quadrature
is a sparse (samples, points) matrix whose row i integrates from sample i to sample i + 1. Its first points
are the samples themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from verode.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class IntegralForm:
    """`change @ x` equals `integral @ f` for values at the points. Both are sparse, (intervals, points)."""

    change: sparse.csr_array
    integral: sparse.csr_array

    @classmethod
    def from_intervals(
        cls, quadrature: sparse.csr_array, first_rows: Ints, last_rows: Ints
    ) -> "IntegralForm":
        """Each interval runs from a sample in `first_rows` to a later one of the same run in `last_rows`."""
        count, (sample_count, point_count) = len(first_rows), quadrature.shape
        lengths = last_rows - first_rows
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        steps = np.arange(offsets[-1]) + np.repeat(first_rows - offsets[:-1], lengths)
        membership = sparse.csr_array((np.ones(len(steps)), steps, offsets), (count, sample_count))
        ends = np.column_stack([first_rows, last_rows]).ravel()
        change = sparse.csr_array(
            (np.tile([-1.0, 1.0], count), ends, 2 * np.arange(count + 1)), (count, point_count)
        )
        return cls(change, membership @ quadrature)


def build_polynomial_quadrature(times: Sequence[Floats], node_count: int) -> sparse.csr_array:
    """For runs laid end to end, integrate the polynomial through the nearest `node_count` samples.

    A `node_count` of 2 is the trapezoid rule. The row of a run's last sample is empty.
    """
    return sparse.csr_array(sparse.block_diag([_build_run_quadrature(t, node_count) for t in times], "csr"))


def build_simpson_quadrature(steps: Floats, has_own_ends: bool) -> sparse.csr_array:
    """Simpson's rule. steps: (samples,), the time to the next sample, and 0 at the end of a run.

    The points are the samples, then the midpoint after each. With `has_own_ends`, the end of each step
    follows, for an integrand that jumps at the samples.
    """
    count, rows = len(steps), np.arange(len(steps))
    ends = 2 * count + rows if has_own_ends else np.minimum(rows + 1, count - 1)
    nodes = np.column_stack([rows, count + rows, ends]).ravel()
    weights = np.outer(steps / 6, [1.0, 4.0, 1.0]).ravel()
    return sparse.csr_array((weights, nodes, 3 * np.arange(count + 1)), (count, (2 + has_own_ends) * count))


def _build_run_quadrature(t: Floats, node_count: int) -> sparse.csr_array:
    node_count, steps = min(node_count, len(t)), np.diff(t)
    first_nodes = np.clip(np.arange(len(steps)) - (node_count // 2 - 1), 0, len(t) - node_count)
    nodes = first_nodes[:, None] + np.arange(node_count)
    abscissae = (t[nodes] - t[:-1, None]) / steps[:, None]
    vandermonde = abscissae[:, None, :] ** np.arange(node_count)[:, None]
    weights = np.linalg.solve(vandermonde, 1 / np.arange(1.0, node_count + 1)) * steps[:, None]
    rows = np.repeat(np.arange(len(steps)), node_count)
    return sparse.csr_array((weights.ravel(), (rows, nodes.ravel())), (len(t), len(t)))
