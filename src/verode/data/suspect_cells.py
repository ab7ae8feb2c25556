"""Cells that the data alone cannot classify: a glitch looks like a narrow peak, a transient or a pulse."""

from dataclasses import replace

import numpy as np

from verode.arrays import Flags, Floats
from verode.data.noise import estimate_noise
from verode.data.outliers import find_deviant_cells
from verode.data.runs import concatenate_times, get_run_indices, replace_states
from verode.data.screening import Measurements
from verode.data.settings import NoiseSettings
from verode.data.trajectories import Trajectories

# Each running median isolates bursts of under half its length.
_MEDIAN_WINDOWS = (7, 31)
_LISTED_TIME_COUNT = 5


def discount_suspect_cells(measurements: Measurements, settings: NoiseSettings) -> Measurements:
    """Discount the deviant cells of the states, and interpolate the inputs. Unchanged if there are none."""
    measurements = measurements.discount_cells(_find_suspect_cells(measurements.data, settings), "outlier")
    data = measurements.bounded_data
    for index, symbol in enumerate(data.symbols.inputs):
        signal = data.with_runs(replace(run, x=run.inputs[:, [index]]) for run in data.runs)
        if (is_suspect := _find_suspect_cells(signal, settings)[:, 0]).any():
            times = concatenate_times(data.runs)[is_suspect]
            listed = ", ".join(f"{time:.6g}" for time in times[:_LISTED_TIME_COUNT])
            data = _interpolate_input(data, index, is_suspect).with_notes(
                f"{len(times)} value(s) of the input {data.labels.get(symbol, symbol)} were deviant "
                f"and were interpolated, at t = {listed}{', ...' * (len(times) > _LISTED_TIME_COUNT)}."
            )
    return measurements if data is measurements.bounded_data else replace(measurements, bounded_data=data)


def _find_suspect_cells(data: Trajectories, settings: NoiseSettings) -> Flags:
    """(samples, states). A state has none if they would be more than `max_suspect_fraction` of its cells."""
    t, x, run_indices = concatenate_times(data.runs), data.x, get_run_indices(data.runs)
    # In a short record one spike is in most differences, and would pass for noise.
    noise = estimate_noise(replace_states(data, _mask_sharpest_cells(x)).runs)
    is_suspect = np.zeros(x.shape, bool)
    for window in _MEDIAN_WINDOWS:
        remaining = np.where(is_suspect, np.nan, x)
        candidates = is_suspect | find_deviant_cells(
            t, remaining, run_indices, noise, settings.suspect_rate, window
        )
        is_few = candidates.sum(axis=0) <= settings.max_suspect_fraction * np.isfinite(x).sum(axis=0)
        is_suspect[:, is_few] = candidates[:, is_few]
    return is_suspect


def _mask_sharpest_cells(x: Floats) -> Floats:
    """NaN in place of each column's cell that is furthest from the median of itself and its neighbours."""
    from scipy.ndimage import median_filter

    x = x.copy()
    for column in x.T:
        rows = np.flatnonzero(np.isfinite(column))
        column[rows[np.abs(column[rows] - median_filter(column[rows], 3, mode="mirror")).argmax()]] = np.nan
    return x


def _interpolate_input(data: Trajectories, index: int, is_replaced: Flags) -> Trajectories:
    runs = []
    for run, is_bad in zip(
        data.runs, np.split(is_replaced, np.cumsum([len(r) for r in data.runs])), strict=False
    ):
        inputs = run.inputs.copy()
        inputs[is_bad, index] = np.interp(run.t[is_bad], run.t[~is_bad], inputs[~is_bad, index])
        runs.append(replace(run, inputs=inputs))
    return data.with_runs(runs)
