"""Screen measurements for cells and columns that do not measure the states."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verode.arrays import Flags, Floats
from verode.data.noise import NoiseStructure, estimate_noise
from verode.data.noise_columns import find_noise_columns
from verode.data.noise_model import DiscountedCell, DiscountReason
from verode.data.outliers import find_outliers
from verode.data.repeated_values import find_clip_limit, find_dropouts
from verode.data.runs import concatenate_times, get_run_indices, replace_states
from verode.data.settings import NoiseSettings
from verode.data.trajectories import Trajectories

# Outliers inflate the first estimate of the noise, and so hide smaller ones.
_MAX_PASS_COUNT = 3


@dataclass(frozen=True, eq=False)
class Measurements:
    """Trajectories with what is known of their errors before any fit.

    Attributes:
        bounded_data: NaN in place of outliers and dropouts. Clipped cells keep their values.
        noise_columns: the headers of the columns that were left out.
    """

    bounded_data: Trajectories
    structure: NoiseStructure
    discounted_cells: tuple[DiscountedCell, ...] = ()
    noise_columns: tuple[str, ...] = ()

    @classmethod
    def from_trajectories(cls, data: Trajectories) -> "Measurements":
        """Take every cell at its value."""
        return cls(data, NoiseStructure.create_plain(len(data.symbols.states)))

    @cached_property
    def data(self) -> Trajectories:
        """NaN in place of every discounted cell."""
        return self.structure.mask_clipped_cells(self.bounded_data)

    def discount_cells(self, is_discounted: Flags, reason: DiscountReason) -> "Measurements":
        """`is_discounted` is (samples, states)."""
        if not is_discounted.any():
            return self
        data, (rows, states) = self.bounded_data, np.nonzero(is_discounted)
        cells = (
            DiscountedCell(data.runs[run_index].name, time, data.symbols.states[state], value, reason)
            for run_index, time, state, value in zip(
                get_run_indices(data.runs)[rows],
                concatenate_times(data.runs)[rows].tolist(),
                states,
                data.x[is_discounted].tolist(),
                strict=True,
            )
        )
        if reason != "clipped":
            data = replace_states(data, np.where(is_discounted, np.nan, data.x))
        return replace(self, bounded_data=data, discounted_cells=(*self.discounted_cells, *cells))


def screen_measurements(data: Trajectories, settings: NoiseSettings) -> Measurements:
    """Discount dropouts, outliers and clipped values."""
    measurements = Measurements.from_trajectories(data)
    if not settings.enabled:
        return measurements
    t, run_indices, can_rest = (
        concatenate_times(data.runs),
        get_run_indices(data.runs),
        bool(data.symbols.inputs),
    )
    is_dropout = np.zeros(data.x.shape, bool)
    for state, column in enumerate(data.x.T):
        is_known = np.isfinite(column)
        is_dropout[is_known, state] = find_dropouts(column[is_known], run_indices[is_known], can_rest)
    measurements = measurements.discount_cells(is_dropout, "dropout")
    for _ in range(_MAX_PASS_COUNT):
        limits = _find_clip_limits(measurements.bounded_data, can_rest)
        measurements = replace(measurements, structure=replace(measurements.structure, clip_limits=limits))
        x, noise = measurements.data.x, estimate_noise(measurements.data.runs)
        with np.errstate(all="ignore"):
            is_outlier = find_outliers(t, x, run_indices, noise, settings.outlier_rate)
        if not is_outlier.any():
            break
        measurements = measurements.discount_cells(is_outlier, "outlier")
    is_clipped = measurements.structure.compute_censoring(measurements.bounded_data.x) != 0
    return measurements.discount_cells(is_clipped, "clipped")


def drop_noise_columns(
    measurements: Measurements, settings: NoiseSettings, required_states: Collection[str] = ()
) -> Measurements:
    """Leave out the columns that hold only noise, unless they are `required_states` or no other is left."""
    data, states = measurements.bounded_data, measurements.data.symbols.states
    inputs = np.concatenate([run.inputs for run in data.runs])
    is_noise = find_noise_columns(
        concatenate_times(data.runs), measurements.data.x, inputs, settings.column_significance
    )
    is_kept = ~is_noise | np.array([state in required_states for state in states])
    if not settings.enabled or is_kept.all() or is_noise.all():
        return measurements
    dropped = [state for state, is_state in zip(states, is_kept, strict=True) if not is_state]
    data = replace(
        replace_states(data, data.x[:, is_kept]),
        symbols=replace(data.symbols, states=tuple(state for state in states if state not in dropped)),
        labels={symbol: label for symbol, label in data.labels.items() if symbol not in dropped},
    )
    return Measurements(
        data,
        measurements.structure.select_states(is_kept),
        tuple(cell for cell in measurements.discounted_cells if cell.state not in dropped),
        tuple(measurements.data.labels.get(state, state) for state in dropped),
    )


def _find_clip_limits(data: Trajectories, can_rest: bool) -> Floats:
    """(2, states): the lower and the upper limit of each state, infinite where it has none."""
    run_indices, limits = get_run_indices(data.runs), np.empty((2, data.x.shape[1]))
    for state, column in enumerate(data.x.T):
        is_known = np.isfinite(column)
        limits[:, state] = [
            sign * find_clip_limit(sign * column[is_known], run_indices[is_known], can_rest)
            for sign in (-1, 1)
        ]
    return limits
