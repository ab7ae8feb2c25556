"""Proper orthogonal decomposition: the linear coordinates that keep the most fluctuation energy."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Fields, Snapshots
from verode.errors import InputError
from verode.reduce.base import Reduction
from verode.reduce.blocks import ArrayTuple, map_blocks, sum_blocks
from verode.reduce.svd import centre_and_scale, compute_leading_directions
from verode.threads import limit_blas_threads

# A cell of zero area, such as a pole, does not affect the modes but is still reconstructed.
_MIN_RELATIVE_AREA = 1e-12
# Temporary arrays of this size stay in the CPU cache.
_VALUES_PER_CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class Pod(Reduction):
    """Proper orthogonal decomposition.

    Attributes:
        mean: (*grid), NaN in masked cells.
        modes: (rank, *grid), orthonormal under the weights `metric**2`.
        metric: (*grid), the square root of each cell's weight, and 0 in masked cells.
        scales: (rank,), the standard deviation of each mode's amplitude.
        spectrum: each mode's fraction of the fluctuation energy, for at least `rank` modes.
        standardise: whether the coordinates are the amplitudes divided by `scales`.
    """

    kind: ClassVar[str] = "pod"
    mean: np.ndarray
    modes: np.ndarray
    metric: np.ndarray
    scales: Floats
    spectrum: Floats
    standardise: bool

    @classmethod
    def fit(
        cls, fields: Fields, *, rank: int = 6, standardise: bool = True, scale_components: bool = True
    ) -> Self:
        """Decompose the fluctuations about the mean of all runs.

        Args:
            fields: the snapshots.
            rank: the number of modes. Fewer are kept where the rest are rounding error.
            standardise: whether the coordinates have unit variance on the fitted data.
            scale_components: whether each component gets the same energy, so that its unit does not matter.
        """
        if not isinstance(rank, int | np.integer) or rank < 1:
            raise InputError(f"The POD rank must be a whole number of at least 1, not {rank!r}.")
        stacks = [run.snapshots for run in fields.runs]
        dtype = np.result_type(*(stack.dtype for stack in stacks))
        mean, variance = _compute_moments(fields)
        rounding_variance = np.nan_to_num(mean**2 + variance) * float(np.finfo(dtype).eps) ** 2
        areas = np.ones(fields.grid) if fields.weights is None else fields.weights
        weights = np.maximum(areas / areas.max(), _MIN_RELATIVE_AREA) * fields.valid
        weights /= weights[fields.valid].mean()
        if (variance <= rounding_variance).all():
            raise InputError("The field does not change in time, so it has no dynamics to find.")
        if scale_components and fields.component_axis is not None:
            weights /= _compute_component_variances(
                weights, variance, rounding_variance, fields.component_axis
            )
        mean, metric = mean.astype(dtype), np.sqrt(weights).astype(dtype)
        total_energy = fields.samples * float(np.sum(weights * variance))
        # BLAS rounds differently on different numbers of threads. Dask gives parallelism that does not.
        with limit_blas_threads():
            energies, directions = compute_leading_directions(
                stacks, mean.ravel(), metric.ravel(), rank, total_energy
            )
        rounding_energy = fields.samples * np.sum(weights * rounding_variance)
        energies = energies[: max(1, np.sum(energies > rounding_energy))]
        directions = directions[: len(energies)]
        # The sign of a mode is fixed by making its largest value positive.
        peaks = np.take_along_axis(directions, np.abs(directions).argmax(axis=1, keepdims=True), axis=1)
        weighted_modes = (directions * np.sign(peaks)).reshape(-1, *fields.grid)
        modes = weighted_modes / np.where(fields.valid, metric, np.inf)
        scales = np.sqrt(energies[: len(modes)] / fields.samples)
        return cls(mean, modes.astype(dtype), metric, scales, energies / total_energy, standardise)

    @property
    def rank(self) -> int:
        return len(self.modes)

    def truncate(self, rank: int) -> Self:
        """The first `rank` modes alone."""
        return replace(self, modes=self.modes[:rank], scales=self.scales[:rank])

    def compress(self, snapshots: Snapshots, parameters: Floats | None = None) -> Floats:
        """A snapshot with missing cells gets the coordinates that best fit the cells that it has."""
        snapshots = snapshots if hasattr(snapshots, "shape") else np.asarray(snapshots, float)
        if snapshots.shape[1:] != self.mean.shape or not len(snapshots):
            raise InputError(
                f"The snapshots have shape {snapshots.shape}, and the reduction needs (samples, "
                f"{', '.join(map(str, self.mean.shape))}). Give them on the grid that it was fitted on."
            )
        directions = (self.modes * self.metric).reshape(self.rank, -1)
        with limit_blas_threads():
            projected = map_blocks(
                _project_block, [snapshots], self.mean.ravel(), self.metric.ravel(), directions
            )
        return projected / (self.scales if self.standardise else 1.0)

    def decompress(self, coordinates: Floats, parameters: Floats | None = None) -> Snapshots:
        amplitudes = np.asarray(coordinates) * (self.scales if self.standardise else 1.0)
        snapshots = np.tensordot(amplitudes.astype(self.modes.dtype), self.modes, 1)
        snapshots += self.mean
        return snapshots


def _compute_moments(fields: Fields) -> tuple[Floats, Floats]:
    """Each cell's mean (NaN where masked) and variance (0 there)."""
    # Sums are taken about a snapshot, or a large offset would cancel the digits of the variance.
    origin = np.asarray(fields.runs[0].snapshots[0], np.float64)
    sums = sum_blocks(_compute_power_sums, [run.snapshots for run in fields.runs], origin.ravel())
    shift, mean_square = (
        np.where(fields.valid, part.reshape(fields.grid), 0) / fields.samples for part in sums
    )
    if nonfinite_count := np.count_nonzero(~np.isfinite(mean_square)):
        raise InputError(
            f"{nonfinite_count:,} cells are NaN or infinite in some snapshots and not in the first. "
            "Fill those values, or mask the cells in every snapshot."
        )
    return np.where(fields.valid, origin + shift, np.nan), np.maximum(mean_square - shift**2, 0)


def _compute_power_sums(block: np.ndarray, origin: Floats) -> ArrayTuple:
    sums, square_sums = np.zeros((2, len(origin)))
    row_count = max(1, _VALUES_PER_CHUNK // len(origin))
    for start in range(0, len(block), row_count):
        rows = block[start : start + row_count] - origin
        sums += rows.sum(axis=0)
        square_sums += np.einsum("ij,ij->j", rows, rows)
    return sums, square_sums


def _compute_component_variances(
    weights: Floats, variance: Floats, rounding_variance: Floats, axis: int
) -> Floats:
    spatial_axes = tuple(other for other in range(weights.ndim) if other != axis)
    energy, noise = (
        (weights * part).mean(axis=spatial_axes, keepdims=True) for part in (variance, rounding_variance)
    )
    # A component that is constant but for rounding must not be amplified to the variance of the others.
    is_varying = (energy > 100 * noise) & (energy > 1e-28 * energy.max())
    return np.where(is_varying, energy, energy.max() + noise / _MIN_RELATIVE_AREA**2)


def _project_block(block: np.ndarray, mean: np.ndarray, metric: np.ndarray, directions: np.ndarray) -> Floats:
    rows = centre_and_scale(block, mean, metric)
    projected = (rows @ directions.T).astype(np.float64)
    for i in np.flatnonzero(~np.isfinite(projected).all(axis=1)):
        is_known = np.isfinite(rows[i]) & (metric > 0)
        if np.count_nonzero(is_known) < len(directions):
            raise InputError("A snapshot has fewer finite cells than the reduction has modes. Use another.")
        projected[i] = np.linalg.lstsq(directions[:, is_known].T, rows[i, is_known])[0]
    return projected
