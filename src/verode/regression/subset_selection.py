"""The steps of subset selection: what adding or dropping a column does to a least-squares fit.

Callers supply the criterion and the stopping rule. The kernels are plain loops, since numba takes seconds to
compile array expressions.
"""

import numpy as np
from scipy.linalg import solve_triangular

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel
from verode.regression.least_squares import factorise_ridge

# Below this squared norm, what a unit column adds to a subset is rounding error.
_MIN_SQUARED_NORM = 1e-13


class BackwardElimination:
    """A ridge fit from which columns are dropped. columns: (rows, k). target: (rows,).

    Attributes:
        is_kept: (k,).
        rss: the residual sum of squares with the columns that are kept.
    """

    def __init__(self, columns: Floats, target: Floats, damping: Floats | float) -> None:
        triangle, self._projected_target, self.rss = factorise_ridge(columns, target, damping)
        # Each row turns the projected target into one coefficient.
        self._inverse = solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)
        self.is_kept = np.ones(len(triangle), dtype=bool)

    @property
    def coefficients(self) -> Floats:
        """(k,), exactly 0 for a dropped column."""
        return np.where(self.is_kept, self._inverse @ self._projected_target, 0.0)

    def compute_increases(self) -> Floats:
        """(k,): the increase of `rss` on dropping each column alone. 0 for a dropped one."""
        squared_norms = np.einsum("ij,ij->i", self._inverse, self._inverse)
        return self.coefficients**2 / np.where(self.is_kept, squared_norms, 1.0)

    def compute_group_increase(self, indices: Ints) -> float:
        """The increase of `rss` on dropping the kept columns `indices` together."""
        basis = np.linalg.qr(self._inverse[indices].T)[0]
        return float(np.sum((self._projected_target @ basis) ** 2))

    def drop_column(self, index: int) -> None:
        row = self._inverse[index].copy()
        squared_norm = row @ row
        self.rss += float((row @ self._projected_target) ** 2 / squared_norm)
        self._inverse -= np.outer(self._inverse @ row, row / squared_norm)
        self.is_kept[index] = False


class ForwardSelection:
    """A fit to which up to `max_size` columns are added. gram: (k, k). moments: (targets, k).

    Attributes:
        squared_norms: (k,), of each column once the selected ones are projected out.
        products: (targets, k), of each column with each residual.
    """

    def __init__(self, gram: Floats, moments: Floats, max_size: int) -> None:
        self._gram, self._factor, self._size = gram, np.zeros((max_size, len(gram))), 0
        self.squared_norms, self.products = gram.diagonal().copy(), np.array(moments, order="C")

    def compute_decreases(self) -> Floats:
        """(k,): the decrease of the residual sum of squares, over all targets, on adding each column."""
        return np.einsum("tk,tk->k", self.products, self.products) / np.maximum(self.squared_norms, 1e-300)

    def add_column(self, index: int) -> None:
        if self._size == len(self._factor):
            raise ValueError(f"The selection already has max_size={self._size} columns.")
        scale, overlaps = self.squared_norms[index] ** -0.5, self._factor[: self._size, index].copy()
        _extend_factor(
            self._factor, self._size, self._gram[index].copy(), overlaps, scale, self.squared_norms
        )
        self.products -= np.outer(self.products[:, index] * scale, self._factor[self._size])
        self.squared_norms[index] = 0.0
        self._size += 1


class SubsetProjector:
    """Least squares for many subsets at once. columns: (k, rows), of unit norm. target: (rows,).

    It orthogonalises the columns themselves, so residuals below the rounding of a Gram matrix stay exact.
    """

    def __init__(self, columns: Floats, target: Floats) -> None:
        self._columns, self._target = columns, target
        self._gram_rows: dict[int, Floats] = {}

    def project_subsets(self, subsets: Ints) -> tuple[Floats, Floats, Floats]:
        """subsets: (subsets, size). Returns each one's residual sum of squares, and two (subsets, k) arrays:

        each column's product with the residual, and its squared norm once the subset is projected out.
        """
        used, inverse = np.unique(subsets, return_inverse=True)
        if missing := [index for index in used.tolist() if index not in self._gram_rows]:
            self._gram_rows.update(zip(missing, self._columns[missing] @ self._columns.T, strict=True))
        gram_rows = np.array([self._gram_rows[index] for index in used.tolist()])
        residuals, squared_norms = _orthogonalise_subsets(
            self._columns,
            self._target,
            subsets,
            gram_rows.reshape(len(used), len(self._columns)),
            inverse.reshape(subsets.shape),
        )
        return np.einsum("sr,sr->s", residuals, residuals), residuals @ self._columns.T, squared_norms


@compile_kernel
def select_greedy_paths(
    gram: Floats,
    moments: Floats,
    penalties: Floats,
    rss: float,
    rss_floor: float,
    shape: tuple[int, int],
    min_squared_norm: float,
) -> tuple[Floats, Ints]:
    """Forward selection from each of the first shape[0] columns, for shape[1] steps.

    gram: (k, k). moments and penalties: (k,). A step adds the column of least (rss + rss_floor) * penalty.
    Returns two arrays of `shape`: the residual sums of squares, and the columns that were added.
    """
    sums, paths = np.empty(shape), np.empty(shape, np.int64)
    factor, squared_norms, overlaps = np.empty((shape[1], len(gram))), np.empty(len(gram)), np.empty(shape[1])
    for first in range(shape[0]):
        products, remaining, pivot = moments.copy(), rss, first
        for column in range(len(gram)):
            squared_norms[column] = gram[column, column]
        for size in range(shape[1]):
            scale = squared_norms[pivot] ** -0.5 if squared_norms[pivot] > min_squared_norm else 0.0
            coordinate, lowest = products[pivot] * scale, np.inf
            remaining = max(remaining - coordinate**2, 0.0)
            sums[first, size], paths[first, size] = remaining, pivot
            for earlier in range(size):
                overlaps[earlier] = factor[earlier, pivot]
            _extend_factor(factor, size, gram[pivot], overlaps, scale, squared_norms)
            for column in range(len(gram)):
                products[column] -= coordinate * factor[size, column]
                if squared_norms[column] > min_squared_norm:
                    predicted = max(remaining - products[column] ** 2 / squared_norms[column], 0.0)
                    if (predicted + rss_floor) * penalties[column] < lowest:
                        lowest, pivot = (predicted + rss_floor) * penalties[column], column
    return sums, paths


@compile_kernel
def _extend_factor(
    factor: Floats, size: int, gram_row: Floats, overlaps: Floats, scale: float, squared_norms: Floats
) -> None:
    """One forward step. Row `size` of `factor` becomes every column's product with the new basis vector.

    `overlaps` are the added column's products with the earlier vectors, and `scale` normalises its remainder.
    """
    row = factor[size]
    for column in range(len(row)):
        row[column] = gram_row[column]
    for earlier in range(size):
        overlap, earlier_row = overlaps[earlier], factor[earlier]
        for column in range(len(row)):
            row[column] -= overlap * earlier_row[column]
    for column in range(len(row)):
        row[column] *= scale
        squared_norms[column] -= row[column] ** 2


@compile_kernel
def _orthogonalise_subsets(
    columns: Floats, target: Floats, subsets: Ints, gram_rows: Floats, gram_indices: Ints
) -> tuple[Floats, Floats]:
    """Modified Gram-Schmidt on each subset. Returns the residuals, and the remaining squared norms."""
    (column_count, row_count), subset_size = columns.shape, subsets.shape[1]
    residuals, squared_norms = np.empty((len(subsets), row_count)), np.ones((len(subsets), column_count))
    basis, factor = np.empty((subset_size, row_count)), np.empty((subset_size, column_count))
    overlaps = np.empty(subset_size)
    for index in range(len(subsets)):
        residual = residuals[index]
        for row in range(row_count):
            residual[row] = target[row]
        for size in range(subset_size):
            vector = basis[size]
            for row in range(row_count):
                vector[row] = columns[subsets[index, size], row]
            for earlier in range(size):
                overlaps[earlier] = overlap = np.dot(basis[earlier], vector)
                for row in range(row_count):
                    vector[row] -= overlap * basis[earlier, row]
            squared_norm = np.dot(vector, vector)
            scale = squared_norm**-0.5 if squared_norm > _MIN_SQUARED_NORM else 0.0
            coordinate = np.dot(vector, residual) * scale
            for row in range(row_count):
                vector[row] *= scale
                residual[row] -= coordinate * vector[row]
            _extend_factor(
                factor, size, gram_rows[gram_indices[index, size]], overlaps, scale, squared_norms[index]
            )
    return residuals, squared_norms
