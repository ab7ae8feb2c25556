"""Reduce large data to a sample budget without losing its dynamics: decimate, then select segments."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from verode import limits
from verode.arrays import Floats, Ints
from verode.data.gaps import find_gaps
from verode.data.inputs import is_piecewise_constant
from verode.data.noise import compute_state_scales, estimate_noise_levels
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices

# The apparent noise that decimation may add, as a fraction of a state's scale: about 20 samples per period.
_MAX_ROUGHNESS = 3e-4
_MAX_INPUT_ROUGHNESS = 0.02
_MIN_AVERAGING_STRIDE = 5
_MIN_STRIDE = 1.5
_STRIDE_REDUCTION_FACTOR = 1.6
_MAX_BUDGET_RATIO = 1.2
_MIN_SEGMENT_COUNT = 4
_MIN_SEGMENT_LENGTH = 50
# A small budget lowers the limit on the number of runs, but not below this.
_MIN_RUN_LIMIT = 24
_MIN_GAP_RATIO = 30.0
_MAX_SCANNED_SAMPLES = 100_000


def downsample_trajectories(data: Trajectories, budget: int) -> Trajectories:
    """Split the runs at long gaps, and reduce them to at most about `budget` samples in total."""
    runs = [segment for run in data.runs for segment in _split_at_gaps(run)]
    runs = [run for run in runs if len(run) >= limits.MIN_RUN_SAMPLES]
    data = data.with_runs(runs or data.runs)
    if data.samples <= budget:
        return data
    max_run_count = max(_MIN_RUN_LIMIT, budget // limits.MIN_SERIES_LENGTH)
    run_indices = select_evenly_spaced_indices(len(data.runs), max_run_count)
    data = _decimate_trajectories(data.with_runs(data.runs[index] for index in run_indices), budget)
    if data.samples <= _MAX_BUDGET_RATIO * budget:
        return data
    return data.with_runs(_select_segments(data.runs, budget))


def _split_at_gaps(run: Run) -> list[Run]:
    """Rows without any value count as part of a gap."""
    has_value = np.isfinite(run.x).any(axis=1)
    if not has_value.all():
        run = run[np.flatnonzero(has_value)]
    starts = np.flatnonzero(find_gaps(run.t, _MIN_GAP_RATIO)) + 1
    return [run[start:stop] for start, stop in pairwise([0, *starts, len(run)])]


def _decimate_trajectories(data: Trajectories, budget: int) -> Trajectories:
    """Start from the stride that meets `budget`, and lower it until the signals stay resolved."""
    scales, noise_std = compute_state_scales(data.x), estimate_noise_levels(data)
    longest_run = max(data.runs, key=len)
    stride = float(min(data.samples / budget, len(longest_run) / _MIN_SEGMENT_LENGTH))
    stride = _limit_stride_by_aliasing(longest_run.x, stride, 0.5 * scales**2 + 3 * noise_std**2)
    is_noisy = bool((noise_std > 0.1 * _MAX_ROUGHNESS * scales).any())
    while stride >= _MIN_STRIDE:
        is_averaged = is_noisy and stride >= _MIN_AVERAGING_STRIDE
        decimated = data.with_runs(
            _decimate_run(run, min(round(stride), len(run) // limits.MIN_SERIES_LENGTH), is_averaged)
            for run in data.runs
        )
        expected_std = 1.3 * noise_std * (1.5 / np.sqrt(stride) if is_averaged else 1.0)
        has_enough_values = np.isfinite(decimated.x).mean(axis=0) >= 0.5 * np.isfinite(data.x).mean(axis=0)
        if (
            has_enough_values.all()
            and (estimate_noise_levels(decimated) <= expected_std + _MAX_ROUGHNESS * scales).all()
            and _has_resolved_inputs(decimated)
        ):
            return decimated
        stride /= _STRIDE_REDUCTION_FACTOR
    return data


def _limit_stride_by_aliasing(x: Floats, stride: float, max_squared_change: Floats) -> float:
    """Return the first lag whose mean squared change exceeds `max_squared_change`, or else `stride`.

    A stride of nearly a whole number of periods would pass the test for smoothness.
    """
    lag = 1
    while lag < stride:
        squared_changes = (x[lag:] - x[:-lag])[:: 1 + len(x) // _MAX_SCANNED_SAMPLES] ** 2
        counts = np.isfinite(squared_changes).sum(axis=0)
        if (np.nansum(squared_changes, axis=0) > max_squared_change * counts).any():
            return lag
        lag *= 2
    return stride


def _has_resolved_inputs(data: Trajectories) -> bool:
    inputs = np.concatenate([run.inputs for run in data.runs])
    continuous_columns = [column for column, u in enumerate(inputs.T) if not is_piecewise_constant(u)]
    if not continuous_columns:
        return True
    signals = data.with_runs(replace(run, x=run.inputs[:, continuous_columns]) for run in data.runs)
    return bool(
        (estimate_noise_levels(signals) <= _MAX_INPUT_ROUGHNESS * compute_state_scales(signals.x)).all()
    )


def _decimate_run(run: Run, stride: int, is_averaged: bool) -> Run:
    """Keep every `stride`-th row, and the rows at which a piecewise constant input switches."""
    if stride < 2:
        return run
    half_width = (stride - 1) // 2 if is_averaged and stride >= _MIN_AVERAGING_STRIDE else 0
    regular_rows = np.arange(half_width, len(run) - half_width, stride)
    switch_rows = [np.flatnonzero(np.diff(u)) + 1 for u in run.inputs.T if is_piecewise_constant(u)]
    rows = np.concatenate([regular_rows, *switch_rows])
    rows = np.unique(rows.clip(half_width, len(run) - half_width - 1))
    if not half_width:
        return run[rows]
    return replace(run[rows], x=_fit_local_quadratics(run, rows, half_width))


def _fit_local_quadratics(run: Run, rows: Ints, half_width: int) -> Floats:
    """(rows, states): the value at each of `rows` of a least-squares parabola through its neighbours.

    This reduces the noise with far less bias than a moving average.
    """
    neighbors = rows[:, None] + np.arange(-half_width, half_width + 1)
    offsets = (run.t[neighbors] - run.t[rows, None]) / np.ptp(run.t[neighbors], axis=1, keepdims=True)
    x = np.full((len(rows), run.x.shape[1]), np.nan)
    for state_index in range(x.shape[1]):
        values = run.x[neighbors, state_index]
        is_known = np.isfinite(values)
        powers = [is_known * 1.0]
        for _ in range(4):
            powers.append(powers[-1] * offsets)
        moments = np.array([power.sum(axis=1) for power in powers]).T
        normal_matrices = moments[:, np.add.outer(range(3), range(3))]
        known_values = np.where(is_known, values, 0.0)
        right_sides = np.array([(power * known_values).sum(axis=1) for power in powers[:3]]).T
        has_both_sides = is_known[:, :half_width].any(axis=1) & is_known[:, -half_width:].any(axis=1)
        is_solvable = has_both_sides & (is_known.sum(axis=1) >= 4)
        coefficients = np.linalg.solve(normal_matrices[is_solvable], right_sides[is_solvable, :, None])
        x[is_solvable, state_index] = coefficients[:, 0, 0]
    return x


def _select_segments(runs: tuple[Run, ...], budget: int) -> list[Run]:
    """Select evenly spaced segments. Each run's first one is at its start, which holds the transient."""
    min_length = min(_MIN_SEGMENT_LENGTH, max(map(len, runs)))
    segment_count = min(max(len(runs), _MIN_SEGMENT_COUNT), max(budget // min_length, 1))
    selected_runs = [runs[index] for index in select_evenly_spaced_indices(len(runs), segment_count)]
    segments_per_run = math.ceil(segment_count / len(selected_runs))
    length = budget // (segments_per_run * len(selected_runs))
    segments = []
    for run in selected_runs:
        if len(run) <= segments_per_run * length:
            segments.append(run)
        else:
            starts = select_evenly_spaced_indices(len(run) - length + 1, segments_per_run)
            segments += [run[start : start + length] for start in starts]
    return segments
