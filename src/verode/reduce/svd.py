"""The leading right singular vectors of A = (snapshots - mean) x scale, which may not fit in memory."""

from collections.abc import Sequence

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Snapshots
from verode.reduce.blocks import ArrayTuple, map_blocks, sum_blocks

# Up to these sizes A is held whole in double precision, and its Gram matrix is decomposed exactly.
_MAX_EXACT_VALUES = 36_000_000
_MAX_EXACT_SIDE = 1500
_OVERSAMPLING = 16
_MAX_PASSES = 10
# A Gram matrix in double precision resolves energies down to about this fraction of the largest.
_MIN_RELATIVE_ENERGY = 1e-13


def compute_leading_directions(
    stacks: Sequence[Snapshots], mean: np.ndarray, scale: np.ndarray, rank: int, total_energy: float
) -> tuple[Floats, np.ndarray]:
    """Squared singular values, largest first, and at most `rank` orthonormal rows of (cells,).

    mean, scale: (cells,), with scale 0 in masked cells. `total_energy` is the squared norm of A.
    """
    shape = (sum(map(len, stacks)), len(mean))
    if shape[0] * shape[1] <= _MAX_EXACT_VALUES and min(shape) <= max(_MAX_EXACT_SIDE, rank):
        return _decompose_exactly(map_blocks(centre_and_scale, stacks, mean.astype(np.float64), scale), rank)
    return _decompose_iteratively(stacks, mean, scale, min(rank, *shape), total_energy)


def centre_and_scale(block: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    rows = block - mean
    rows[:, np.flatnonzero(scale == 0)] = 0
    rows *= scale
    return rows


def _decompose_gram(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    resolved_indices = np.flatnonzero(values > _MIN_RELATIVE_ENERGY * values[-1])[::-1]
    return values[resolved_indices], vectors[:, resolved_indices].T


def _decompose_exactly(matrix: Floats, rank: int) -> tuple[Floats, Floats]:
    if len(matrix) > matrix.shape[1]:
        energies, directions = _decompose_gram(matrix.T @ matrix)
        # Not these vectors themselves: a product with the matrix keeps the digits of lightly weighted cells.
        return energies, (matrix @ (directions[:rank].T / energies[:rank])).T @ matrix
    energies, left_vectors = _decompose_gram(matrix @ matrix.T)
    return energies, (left_vectors[:rank] / np.sqrt(energies[:rank, None])) @ matrix


def _decompose_iteratively(
    stacks: Sequence[Snapshots], mean: np.ndarray, scale: np.ndarray, rank: int, total_energy: float
) -> tuple[Floats, np.ndarray]:
    """Subspace iteration from a fixed random start, with one pass over the data per iteration."""
    basis: np.ndarray = np.random.default_rng(0).standard_normal(
        (rank + _OVERSAMPLING, len(mean)), np.float32
    )
    captured_energy = np.inf
    for _ in range(_MAX_PASSES):
        gram, image = sum_blocks(_compute_block_products, stacks, mean, scale, basis.astype(mean.dtype))
        energies, left_vectors = _decompose_gram(gram)
        projected = (left_vectors / np.sqrt(energies[:, None])) @ image
        energies, basis = _decompose_exactly(projected, len(energies))
        previous_energy, captured_energy = captured_energy, energies[:rank].sum()
        tolerance = 1e-4 * abs(total_energy - captured_energy) + 1e-7 * total_energy
        if abs(captured_energy - previous_energy) <= tolerance:
            break
    return energies[:rank], basis[:rank]


def _compute_block_products(
    block: np.ndarray, mean: np.ndarray, scale: np.ndarray, basis: np.ndarray
) -> ArrayTuple:
    rows = centre_and_scale(block, mean, scale)
    projected = basis @ rows.T
    projected_double = projected.astype(np.float64)
    return projected_double @ projected_double.T, projected @ rows
