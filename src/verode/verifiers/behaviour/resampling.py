"""Prepare runs for classification: denoised, evenly sampled, scaled and of bounded length."""

from dataclasses import dataclass

import numpy as np

from verode import limits
from verode.arrays import Floats
from verode.data.gaps import find_gaps
from verode.data.smoothing import smooth_trajectories
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.verifiers.long_rollouts import compute_max_magnitudes
from verode.verifiers.settings import VerifierSettings

# A shorter run cannot be denoised, and is skipped.
_MIN_SAMPLE_COUNT = 12
# Short runs are interpolated up to the first count. Long ones are not downsampled below the second.
_MIN_GRID_SIZE, _MIN_DOWNSAMPLED_COUNT = 60, 400
# Downsampling keeps the typical step under this many standard deviations: about 50 samples per period.
_MAX_RELATIVE_STEP = 0.12
# A state's scale is at least its magnitude times this fraction of the largest relative variation.
_MIN_RELATIVE_SCALE = 0.1
# The noise that smoothing leaves, as a fraction of the noise that it removes.
_REMAINING_NOISE_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class ResampledRun:
    """A denoised run on an even grid.

    Attributes:
        raw: the run as measured.
        denoised: the smoothed run, at the measured times.
        t: (samples,), the even grid.
        z: (samples, states), the denoised states at `t`, less `centre` and over `scale`.
        noise: (states,), the standard deviation of the noise that may be left in `z`.
    """

    raw: Run
    denoised: Run
    t: Floats
    z: Floats
    centre: Floats
    scale: Floats
    noise: Floats

    def __len__(self) -> int:
        return len(self.t)

    @property
    def step(self) -> float:
        return float(self.t[1] - self.t[0])

    def to_scaled(self, x: Floats) -> Floats:
        return (x - self.centre) / self.scale

    def to_unscaled(self, z: Floats) -> Floats:
        return self.centre + self.scale * z

    def estimate_state(self, row: int) -> tuple[float, Floats]:
        """The last measured time not after `t[row]`, and the denoised state, (states,), at that time."""
        index = max(int(np.searchsorted(self.raw.t, self.t[row], side="right")) - 1, 0)
        # Where a state is tiny, a smoother's ripple can exceed it and change its sign.
        neighbors = self.raw.x[max(index - 3, 0) : index + 4]
        low, high = np.fmin.reduce(neighbors), np.fmax.reduce(neighbors)
        return float(self.raw.t[index]), np.fmin(np.fmax(self.denoised.x[index], low), high)


def resample_runs(data: Trajectories, settings: VerifierSettings) -> list[ResampledRun]:
    """At most `settings.max_run_count` runs that are long enough, spread over their parameters and ranges."""
    min_length = min(max(map(len, data.runs)), limits.MIN_SERIES_LENGTH)
    runs = [run for run in data.runs if len(run) >= min_length]
    if len(runs) > settings.max_run_count:
        runs.sort(key=lambda run: (*run.parameters, _compute_first_state_range(run)))
    indices = select_evenly_spaced_indices(len(runs), settings.max_run_count)
    runs = [_select_gapless_interval(runs[index], settings.min_gap_ratio) for index in indices]
    runs = [run for run in runs if len(run) >= _MIN_SAMPLE_COUNT and np.isfinite(run.x).any(axis=0).all()]
    if not runs:
        return []
    max_magnitudes = compute_max_magnitudes(data)
    denoised_runs = smooth_trajectories(data.with_runs(runs)).runs
    return [
        _resample_run(raw, denoised, max_magnitudes, settings.max_sample_count)
        for raw, denoised in zip(runs, denoised_runs, strict=True)
    ]


def _compute_first_state_range(run: Run) -> float:
    """It orders runs the same way in any units."""
    return float(np.nan_to_num(np.fmax.reduce(run.x[:, 0]) - np.fmin.reduce(run.x[:, 0])))


def _select_gapless_interval(run: Run, min_gap_ratio: float) -> Run:
    """The interval with the most samples in which no state has a gap."""
    is_gap = np.zeros(len(run) - 1, dtype=bool)
    is_observed = np.isfinite(run.x)
    for column in is_observed.T[:1] if is_observed.all() else is_observed.T:
        rows = np.flatnonzero(column)
        if len(rows) < limits.MIN_RUN_SAMPLES:
            continue
        for gap in np.flatnonzero(find_gaps(run.t[rows], min_gap_ratio)):
            is_gap[rows[gap] : rows[gap + 1]] = True
        is_gap[: rows[0]] = is_gap[rows[-1] :] = True
    offsets = np.concatenate([[0], np.flatnonzero(is_gap) + 1, [len(run)]])
    longest = np.diff(offsets).argmax()
    return run[offsets[longest] : offsets[longest + 1]]


def _resample_run(raw: Run, denoised: Run, max_magnitudes: Floats, max_sample_count: int) -> ResampledRun:
    stride = _select_stride(raw, denoised)
    tail = slice(max(len(raw) - stride * max_sample_count, 0), None)
    raw, denoised = raw[tail], denoised[tail]
    t = np.linspace(raw.t[0], raw.t[-1], max(len(raw) // stride, _MIN_GRID_SIZE))
    x = np.column_stack([np.interp(t, denoised.t, column) for column in denoised.x.T])
    noise = _REMAINING_NOISE_FRACTION * _estimate_noise(raw, denoised) / stride**0.25
    scale = np.maximum(_compute_scales(x, max_magnitudes), 2 * noise)
    centre = x.mean(axis=0)
    return ResampledRun(raw, denoised, t, (x - centre) / scale, centre, scale, noise / scale)


def _estimate_noise(raw: Run, denoised: Run) -> Floats:
    """(states,). Noise may grow with the signal, and the last third of a run matters most."""
    squared_residuals = np.ma.masked_invalid(raw.x - denoised.x) ** 2
    variance = squared_residuals.mean(axis=0).filled(0)
    final_variance = squared_residuals[-len(raw) // 3 :].mean(axis=0).filled(0)
    return np.sqrt(np.fmax(variance, final_variance))


def _compute_scales(x: Floats, max_magnitudes: Floats) -> Floats:
    """Each state's standard deviation. One that varies far less than others is scaled by its magnitude."""
    std, magnitude = x.std(axis=0), np.abs(x).max(axis=0)
    magnitude = np.where(magnitude > 0, magnitude, max_magnitudes)
    max_variation = (std / magnitude).max()
    return np.maximum(std, magnitude * _MIN_RELATIVE_SCALE * (max_variation if max_variation > 1e-9 else 1))


def _select_stride(raw: Run, denoised: Run) -> int:
    """The largest power of two by which the run can be downsampled and stay well resolved."""
    values = np.hstack([denoised.x, denoised.inputs])
    variance = values.var(axis=0)
    # A state that is all noise needs no resolving.
    variance[: raw.x.shape[1]] += 4 * np.ma.masked_invalid(raw.x - denoised.x).var(axis=0).filled(0)
    max_squared_steps = _MAX_RELATIVE_STEP**2 * variance + 1e-18 * values[0] ** 2
    stride = 1
    while len(raw) // (2 * stride) >= _MIN_DOWNSAMPLED_COUNT:
        squared_steps = np.mean(np.diff(values[:: 2 * stride], axis=0) ** 2, axis=0)
        if (squared_steps > max_squared_steps).any():
            break
        stride *= 2
    return stride
