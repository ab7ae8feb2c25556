"""Estimate measurement noise from the data alone: an additive part, and one that grows with the signal."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from verode.arrays import Flags, Floats, Ints
from verode.data.runs import concatenate_times, flag_zero_runs, replace_states
from verode.data.trajectories import Run, Trajectories

# The lower bound of the noise, as a fraction of a state's scale. It is about the solver's tolerance.
_MIN_RELATIVE_STD = 1e-7
_DIFFERENCE_ORDER = 6
_MAX_DIFFERENCE_COUNT = 20_000
_EM_ITERATION_COUNT = 4
# Candidates for the additive fraction of the variance at the signal's RMS, by the power of the signal in the
# other part: proportional noise, proportional noise over many decades, and counts.
_PROPORTIONAL_FRACTIONS = (0.3, 0.1, 0.02, 3e-3, 1e-4)
_WIDE_RANGE_FRACTIONS = (1e-6, 1e-8, 1e-10, 1e-12)
_COUNT_FRACTIONS = (0.1, 0.02, 3e-3)
# Anscombe's offset, in counts, which allows for the skewed noise of a low count.
_COUNT_OFFSET = 3 / 8
# The decrease in deviance that a part which grows with the signal must achieve.
_GROWING_NOISE_PENALTY = 4.0
# Student's t keeps a fast transient, which differences cannot remove, from counting as noise.
_DEGREES_OF_FREEDOM = 5.0
# The median of a squared standard normal variable.
_CHI_SQUARE_MEDIAN = 0.455
# The variance of Gaussian noise, over the squared scale of the t distribution that is fitted to it.
_GAUSSIAN_CONSISTENCY_FACTOR = 1.36


@dataclass(frozen=True)
class Noise:
    """Measurement noise with the variance `additive**2 + dispersion * abs(value) + (relative * value)**2`.

    Attributes:
        additive: (states,), the standard deviation at a value of zero.
        relative: (states,), the standard deviation per unit of the value.
        dispersion: (states,), the variance per unit of the value. It is 1 for Poisson counts.
    """

    additive: Floats
    relative: Floats
    dispersion: Floats | float = 0.0

    def compute_std(self, x: Floats) -> Floats:
        """Compute the noise's standard deviation for the values `x`, (..., states)."""
        return np.hypot(np.hypot(self.additive, self.relative * x), np.sqrt(self.dispersion * np.abs(x)))

    def select_state(self, index: int) -> "Noise":
        dispersion = np.broadcast_to(self.dispersion, self.additive.shape)
        return Noise(self.additive[index], self.relative[index], dispersion[index])


@dataclass(frozen=True)
class NoiseStructure:
    """The properties of the noise that hold at any sampling of the data.

    Attributes:
        clip_limits: (2, states), the lowest and highest value that a sensor reports. Infinite if unlimited.
        correlation_times: (states,), the lag at which the autocorrelation is 1/e. 0 for white noise.
        is_log_normal: (states,), whether the errors are Gaussian in the logarithm.
    """

    clip_limits: Floats
    correlation_times: Floats
    is_log_normal: Flags

    @classmethod
    def create_plain(cls, state_count: int) -> "NoiseStructure":
        """Independent Gaussian errors, without clipping."""
        limits = np.outer([-np.inf, np.inf], np.ones(state_count))
        return cls(limits, np.zeros(state_count), np.zeros(state_count, bool))

    def select_states(self, indices: Flags | Ints) -> "NoiseStructure":
        return NoiseStructure(
            self.clip_limits[:, indices], self.correlation_times[indices], self.is_log_normal[indices]
        )

    def append_plain_states(self, count: int) -> "NoiseStructure":
        pairs = zip(astuple(self), astuple(self.create_plain(count)), strict=True)
        return NoiseStructure(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def compute_censoring(self, x: Floats) -> Ints:
        """(samples, states): 1 where `x` reaches its upper limit, -1 its lower one, and otherwise 0."""
        # An average of clipped cells differs from their limit by rounding.
        clipped = x.clip(*self.clip_limits)
        is_lower, is_upper = (np.isclose(clipped, limits, rtol=1e-12, atol=0) for limits in self.clip_limits)
        return is_upper.astype(np.int64) - is_lower

    def mask_clipped_cells(self, data: Trajectories) -> Trajectories:
        if np.isinf(self.clip_limits).all():
            return data
        return replace_states(data, np.where(self.compute_censoring(data.x) != 0, np.nan, data.x))


def compute_correlations(lags: Floats | float, correlation_times: Floats | float) -> Floats:
    """The autocorrelation of first-order autoregressive noise at the positive `lags`."""
    return np.exp(-lags / np.maximum(correlation_times, 1e-300))


def compute_state_scales(x: Floats) -> Floats:
    """(states,): the standard deviation of each column of `x`, or its magnitude if it is constant."""
    std, magnitude = np.nanstd(x, axis=0), np.nanmax(np.abs(x), axis=0)
    return np.where(std > 1e-12 * magnitude, std, np.where(magnitude > 0, magnitude, 1.0))


def estimate_noise_levels(data: Trajectories, correlation_times: Floats | float = 0.0) -> Floats:
    """(states,): the root mean square of the noise's standard deviation over the samples."""
    noise = estimate_noise(data.runs, correlation_times=correlation_times)
    return np.sqrt(np.nanmean(noise.compute_std(data.x) ** 2, axis=0))


def estimate_noise(
    runs: Sequence[Run],
    signal: Floats | None = None,
    offsets: Ints | None = None,
    correlation_times: Floats | float = 0.0,
) -> Noise:
    """Estimate the noise from high-order differences, which cancel a smooth signal.

    Args:
        runs: the measured runs.
        signal: (samples, states), a fitted signal to subtract first.
        offsets: (segments + 1,), the boundaries of the segments of `signal`, where it may be discontinuous.
        correlation_times: (states,). Differences cancel a part of autocorrelated noise too.
    """
    t, x = concatenate_times(runs), np.concatenate([run.x for run in runs])
    lengths = [len(run) for run in runs] if offsets is None else np.diff(offsets)
    segment_indices = np.repeat(np.arange(len(lengths)), lengths)
    if signal is None:
        signal, residuals, order = x, x, _DIFFERENCE_ORDER
    else:
        residuals, order = x - signal, 2
    scales = np.maximum(compute_state_scales(signal), 1e-3 * np.nanmax(np.abs(signal), axis=0))
    # The exact zeros of a state that is absent from a run are not measurements with noise.
    is_zero_run = flag_zero_runs(runs)
    estimates = []
    for state, correlation_time in enumerate(np.broadcast_to(correlation_times, len(scales))):
        is_known = np.isfinite(residuals[:, state]) & ~is_zero_run[:, state]
        series = _Series(*(v[is_known] for v in (t, x[:, state], residuals[:, state], signal[:, state])))
        min_std = _MIN_RELATIVE_STD * scales[state]
        estimates.append(
            _fit_state_noise(series, segment_indices[is_known], order, min_std, correlation_time)
        )
    return Noise(*np.array(estimates).T)


class _Series(NamedTuple):
    t: Floats
    observed: Floats
    residuals: Floats
    signal: Floats


def _fit_state_noise(
    series: _Series, segment_indices: Ints, order: int, min_std: float, correlation_time: float
) -> tuple[float, float, float]:
    """Return the fields of one state's Noise."""
    # On a short record, a lower order gives more differences but leaves more of the signal in each.
    while order > 1 and len(_find_stencil_starts(segment_indices, order)) < order:
        order -= 1
    starts = _find_stencil_starts(segment_indices, order)
    # Zero counts are exact at any low rate, and say nothing of the noise at other levels.
    starts = (
        starts[np.convolve(series.observed != 0, np.ones(order + 1))[starts + order] > 0]
        if len(starts)
        else starts
    )
    if not len(starts):
        return min_std, 0.0, 0.0
    starts = starts[:: 1 + len(starts) // _MAX_DIFFERENCE_COUNT]
    times, _, values, levels = (sliding_window_view(v, order + 1)[starts] for v in series)
    weights = _compute_difference_weights(times)
    squared_differences = np.sum(weights * (values - values[:, :1]), axis=1) ** 2
    if correlation_time:
        correlations = compute_correlations(np.abs(times[:, :, None] - times[:, None]), correlation_time)
        squared_differences /= np.einsum("si,sij,sj->s", weights, correlations, weights)
    powers, fractions, penalties = _list_variance_laws(series.observed)
    mean_powers = np.array([np.mean(np.abs(series.signal) ** power) or 1.0 for power in (1, 2)])
    local_powers = np.array([np.sum(weights**2 * np.abs(levels) ** power, axis=1) for power in (1, 2)])
    profiles = (local_powers / mean_powers[:, None])[powers - 1]
    profiles = fractions[:, None] + (1 - fractions[:, None]) * profiles
    variances, deviances = _fit_variance_profiles(squared_differences + min_std**2, profiles)
    # Neighbouring differences overlap, so only about one in `order` is independent.
    best = np.argmin(deviances / order + penalties)
    additive_variance = max(
        variances[best] * fractions[best], _estimate_quantization_variance(series.observed)
    )
    factor = variances[best] * (1 - fractions[best]) / mean_powers[powers[best] - 1]
    relative, dispersion = (np.sqrt(factor), 0.0) if powers[best] == 2 else (0.0, factor)
    additive_variance = max(additive_variance, _COUNT_OFFSET * dispersion**2)
    return max(np.sqrt(additive_variance), min_std), relative, dispersion


def _list_variance_laws(observed: Floats) -> tuple[Ints, Floats, Floats]:
    """The power of the signal, the additive fraction and the penalty of each law that `observed` allows."""
    penalty = _GROWING_NOISE_PENALTY
    is_count = observed.min() >= 0 and not (observed % 1).any()
    laws = [
        (2, 1.0, penalty * is_count / 2),
        *((2, fraction, penalty) for fraction in _PROPORTIONAL_FRACTIONS),
    ]
    if observed.min() > 0 or observed.max() < 0:
        laws += [(2, fraction, 2 * penalty) for fraction in _WIDE_RANGE_FRACTIONS]
    if observed.min() >= 0:
        laws += [(1, fraction, 0.0 if is_count else 1.5 * penalty) for fraction in _COUNT_FRACTIONS]
    powers, fractions, penalties = map(np.array, zip(*laws, strict=True))
    return powers, fractions, penalties


def _find_stencil_starts(segment_indices: Ints, order: int) -> Ints:
    """The indices at which `order + 1` consecutive samples lie in one segment."""
    return np.flatnonzero(segment_indices[order:] == segment_indices[:-order])


def _compute_difference_weights(times: Floats) -> Floats:
    """The divided-difference weights for each row of `times`, (stencils, order + 1), with unit norm."""
    times = (times - times[:, :1]) / (times[:, -1:] - times[:, :1])
    weights = 1 / np.prod(times[:, :, None] - times[:, None, :] + np.eye(times.shape[1]), axis=2)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def _fit_variance_profiles(squared_differences: Floats, profiles: Floats) -> tuple[Floats, Floats]:
    """The factor on each of `profiles`, (laws, differences), that gives the variance, and its deviance."""
    dof, normalized = _DEGREES_OF_FREEDOM, squared_differences / profiles
    variances = np.median(normalized, axis=1, keepdims=True) / _CHI_SQUARE_MEDIAN
    for _ in range(_EM_ITERATION_COUNT):
        variances = np.mean(normalized * (dof + 1) / (dof + normalized / variances), axis=1, keepdims=True)
    deviances = np.log(variances * profiles) + (dof + 1) * np.log1p(normalized / (dof * variances))
    return _GAUSSIAN_CONSISTENCY_FACTOR * variances[:, 0], deviances.sum(axis=1)


def _estimate_quantization_variance(signal: Floats) -> float:
    """Quantized values that rarely change have rounding noise, although most of their differences are 0."""
    steps = np.abs(np.diff(signal))
    is_quantized = 0 < np.mean(steps > 0) < 0.9
    return steps[steps > 0].min() ** 2 / 12 if is_quantized else 0.0
