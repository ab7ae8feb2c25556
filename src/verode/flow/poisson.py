"""Solve -L p = w with p = 0 around the grid: a sine transform in y, and a tridiagonal solve in x.

A spectrum is (2, rows, ny / 2): the modes that are even about the centre line, then the odd ones.
Splitting them halves the work of each transform.
"""

import numpy as np

from verode.compiled import compile_fastmath_kernel

# Keeps decaying modes out of the subnormal range, where some processors are a hundred times slower.
_SUBNORMAL_GUARD = np.float32(1e-25)


class DirichletSolver:
    """The Poisson solver for a grid of `nx` by `ny` nodes, in single precision. `ny` must be even."""

    def __init__(self, nx: int, ny: int) -> None:
        angles = np.pi * np.arange(1, ny + 1).reshape(-1, 2).T / (ny + 1)
        sines = np.sqrt(2 / (ny + 1)) * np.sin(np.arange(1, ny // 2 + 1)[:, None] * angles[:, None, :])
        self._to_modes = np.ascontiguousarray(sines, np.float32)
        self._to_nodes = np.ascontiguousarray(sines.mT, np.float32)
        self._first_node = np.ascontiguousarray(self._to_modes[:, 0])
        pivots = np.zeros((2, nx, ny // 2))
        for i in range(nx):
            pivots[:, i] = 1 / (4 - 2 * np.cos(angles) - pivots[:, i - 1])
        self._pivots = pivots.astype(np.float32)
        self._scratch = np.empty_like(self._pivots)

    def to_spectrum(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Transform `values` (rows, ny) to a spectrum."""
        folded = self._scratch[:, : len(values)]
        _split_by_parity(values, folded[0], folded[1])
        return np.matmul(folded, self._to_modes, out=out)

    def to_values(self, spectrum: np.ndarray, out: np.ndarray, margin: int = 0) -> None:
        """Transform `spectrum` to values (rows, ny), written inside a `margin` of `out`."""
        folded = np.matmul(spectrum, self._to_nodes, out=self._scratch[:, : spectrum.shape[1]])
        _merge_parities(folded[0], folded[1], out, margin)

    def evaluate_edges(self, spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at the lowest and at the highest y: (nx,) each."""
        even, odd = np.matmul(spectrum, self._first_node[..., None])[..., 0]
        return even + odd, even - odd

    def solve(self, spectrum: np.ndarray, below: np.ndarray, above: np.ndarray, out: np.ndarray) -> None:
        """Write the spectrum of p to `out`, given the `spectrum` of w.

        `below` and `above` (nx,) are the values of p on the lines just outside the grid.
        """
        for parity, boundary in enumerate((below + above, below - above)):
            _solve_tridiagonal(
                spectrum[parity], boundary, self._first_node[parity], self._pivots[parity], out[parity]
            )


@compile_fastmath_kernel
def _split_by_parity(values: np.ndarray, even: np.ndarray, odd: np.ndarray) -> None:
    half = even.shape[1]
    for i in range(len(values)):
        row, last = values[i], np.uint64(2 * half - 1)
        for j in range(half):
            low, high = row[j], row[last - np.uint64(j)]
            even[i, j], odd[i, j] = low + high, low - high


@compile_fastmath_kernel
def _merge_parities(even: np.ndarray, odd: np.ndarray, out: np.ndarray, margin: int) -> None:
    half = even.shape[1]
    for i in range(len(even)):
        row, last = out[i + margin, margin:], np.uint64(2 * half - 1)
        for j in range(half):
            row[j] = even[i, j] + odd[i, j]
        for j in range(half):
            row[last - np.uint64(j)] = even[i, j] - odd[i, j]


@compile_fastmath_kernel
def _solve_tridiagonal(
    source: np.ndarray, boundary: np.ndarray, boundary_modes: np.ndarray, pivots: np.ndarray, out: np.ndarray
) -> None:
    """The Thomas algorithm along x, for all modes at once. `pivots` holds the pivots' reciprocals."""
    previous = np.zeros(source.shape[1], np.float32)
    for i in range(len(source)):
        for k in range(len(previous)):
            previous[k] = (
                source[i, k] + boundary[i] * boundary_modes[k] + _SUBNORMAL_GUARD + previous[k]
            ) * pivots[i, k]
            out[i, k] = previous[k]
    previous[:] = 0
    for i in range(len(source) - 1, -1, -1):
        row, pivot = out[i], pivots[i]
        for k in range(len(previous)):
            previous[k] = row[k] + pivot[k] * previous[k]
            row[k] = previous[k]
