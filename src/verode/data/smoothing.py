"""Denoise trajectories with a Kalman smoother whose process noise is chosen by maximum likelihood."""

import math
from dataclasses import replace

import numpy as np

from verode.arrays import Flags, Floats
from verode.compiled import compile_kernel
from verode.data.noise import Noise, estimate_noise
from verode.data.runs import concatenate_times, get_run_indices, replace_states
from verode.data.trajectories import Trajectories

# Ratios of process to measurement variance: from almost no smoothing to a window of about 50 samples.
_PROCESS_NOISE_RATIOS = 10.0 ** np.arange(4, -10.5, -1.0)
_MAX_TUNING_SAMPLES = 20_000
# The first samples of a run only resolve the diffuse prior.
_DIFFUSE_SAMPLE_COUNT = 3
# In standard deviations of the noise: a positive signal is never smoothed to below minus this...
_MAX_NEGATIVE_EXCURSION = 2.0
# ...and is then raised to this.
_MIN_POSITIVE_LEVEL = 0.1


def smooth_trajectories(data: Trajectories, noise: Noise | None = None) -> Trajectories:
    """Denoise the states, and interpolate their missing values.

    Args:
        data: the measured runs.
        noise: their measurement noise. By default it is estimated from `data`.
    """
    noise = noise or estimate_noise(data.runs)
    t, run_indices = concatenate_times(data.runs), get_run_indices(data.runs)
    x = data.x.copy()
    for state_index, column in enumerate(x.T):
        is_known = np.isfinite(column)
        is_run_start = np.diff(run_indices[is_known], prepend=-1) != 0
        state_noise = noise.select_state(state_index)
        column[is_known] = _smooth_column(t[is_known], column[is_known], is_run_start, state_noise)
    medians = np.nanmedian(x, axis=0)
    runs = replace_states(data, x).runs
    return data.with_runs(replace(run, x=_fill_missing_values(run.t, run.x, medians)) for run in runs)


def interpolate_spline(
    t: Floats, x: Floats, query_times: Floats, degree: int = 5, derivative: int = 0
) -> Floats:
    """Evaluate an interpolating spline, or one of its derivatives.

    Args:
        t: (samples,), increasing.
        x: (samples, ...), the values to interpolate.
        query_times: the times at which to evaluate the spline.
        degree: the spline's degree. It is lowered if there are too few samples.
        derivative: the order of the derivative.
    """
    from scipy.interpolate import make_interp_spline

    degree = min(degree, len(t) - 1 - len(t) % 2)
    return make_interp_spline(t - t[0], x, k=degree, check_finite=False)(query_times - t[0], derivative)


def _fill_missing_values(t: Floats, x: Floats, defaults: Floats) -> Floats:
    """Interpolate the NaN values of `x` in place. A state without any value gets its entry of `defaults`."""
    for state_index in np.flatnonzero(np.isnan(x).any(axis=0)):
        is_known = np.isfinite(x[:, state_index])
        times, values = t[is_known], x[is_known, state_index]
        if len(times) < 2:
            x[~is_known, state_index] = values[0] if len(times) else defaults[state_index]
        else:
            filled = interpolate_spline(times, values, t[~is_known].clip(times[0], times[-1]), 3)
            margin = 0.1 * np.ptp(values)
            low = max(values.min() - margin, values.min() / 2) if values.min() >= 0 else values.min() - margin
            x[~is_known, state_index] = filled.clip(low, values.max() + margin)
    return x


def _smooth_column(t: Floats, y: Floats, is_run_start: Flags, noise: Noise) -> Floats:
    steps = np.diff(t, prepend=t[0])
    if is_run_start.all():
        return y
    steps /= np.median(steps[~is_run_start])
    # Weights computed from single noisy values would be biased towards the low ones.
    local_rms = np.sqrt(np.convolve(np.pad(y**2, 1, mode="edge"), [1 / 3] * 3, "valid"))
    noise_std = noise.compute_std(local_rms)
    smoothed, deviance = _smooth_series(steps, y, noise_std, is_run_start)
    if noise.relative and y.min() > 0:
        # Growth or decay over decades is smoother in the logarithm.
        logarithms, log_deviance = _smooth_series(steps, np.log(y), noise_std / local_rms, is_run_start, y)
        if log_deviance < deviance:
            return np.exp(logarithms)
    is_positive = y.min() >= 0 or (smoothed > -_MAX_NEGATIVE_EXCURSION * noise_std).all()
    if not is_positive:
        return smoothed
    return np.maximum(smoothed, _MIN_POSITIVE_LEVEL * np.minimum(noise_std, local_rms))


def _smooth_series(
    steps: Floats, y: Floats, noise_std: Floats, is_run_start: Flags, jacobian: Floats | float = 1.0
) -> tuple[Floats, float]:
    """The smoothed `y`, and the deviance of the measurements. `jacobian` is their derivative by `y`."""
    scale = np.sqrt(np.mean(noise_std**2))
    series = (steps, (y - y.mean()) / scale, (noise_std / scale) ** 2, is_run_start)
    tuning_series = [values[:_MAX_TUNING_SAMPLES] for values in series]
    deviances = {ratio: _run_kalman_smoother(*tuning_series, ratio)[1] for ratio in _PROCESS_NOISE_RATIOS}
    best_ratio = min(deviances, key=deviances.__getitem__)
    residuals, deviance = _run_kalman_smoother(*series, best_ratio)
    is_scored = np.convolve(is_run_start, np.ones(_DIFFUSE_SAMPLE_COUNT))[: len(y)] == 0
    return y - scale * residuals, deviance + 2 * float(np.sum(is_scored * np.log(scale * jacobian)))


@compile_kernel
def _run_kalman_smoother(
    steps: Floats, y: Floats, variance: Floats, is_run_start: Flags, process_noise: float
) -> tuple[Floats, float]:
    """Return the noise in `y` and minus twice the log likelihood, if the third derivative is white noise.

    This is the disturbance smoother of Durbin and Koopman. The state is the value x, its velocity v and its
    acceleration a. Two letters name a covariance, and kx, kv and ka are the Kalman gains.
    """
    sample_count = len(y)
    gain = np.empty((sample_count, 3))
    scaled_innovations, residuals = np.empty(sample_count), np.empty(sample_count)
    deviance = 0.0
    x = v = a = xx = xv = xa = vv = va = aa = 0.0
    update_count = 0
    for i in range(sample_count):
        h, g = steps[i], steps[i] ** 2 / 2
        if is_run_start[i]:
            x, v, a, xv, xa, va, update_count = y[i], 0.0, 0.0, 0.0, 0.0, 0.0, 0
            xx = vv = aa = 1e7
        else:
            x, v = x + h * v + g * a, v + h * a
            cross_x, cross_v, cross_a = xx + h * xv + g * xa, xv + h * vv + g * va, xa + h * va + g * aa
            xx = cross_x + h * cross_v + g * cross_a + process_noise * h**5 / 20
            xv = cross_v + h * cross_a + process_noise * h**4 / 8
            xa = cross_a + process_noise * h**3 / 6
            vv = vv + 2 * h * va + h * h * aa + process_noise * h**3 / 3
            va, aa = va + h * aa + process_noise * g, aa + process_noise * h
        innovation = y[i] - x
        innovation_variance = max(xx, 0.0) + variance[i]
        kx, kv, ka = xx / innovation_variance, xv / innovation_variance, xa / innovation_variance
        gain[i, 0], gain[i, 1], gain[i, 2] = kx, kv, ka
        scaled_innovations[i] = innovation / innovation_variance
        x, v, a = x + kx * innovation, v + kv * innovation, a + ka * innovation
        xx, xv, xa, vv, va, aa = (
            xx - kx * xx,
            xv - kx * xv,
            xa - kx * xa,
            vv - kv * xv,
            va - kv * xa,
            aa - ka * xa,
        )
        update_count += 1
        if update_count > _DIFFUSE_SAMPLE_COUNT:
            deviance += math.log(innovation_variance) + innovation**2 / innovation_variance
    # In the backward pass, x, v and a are the adjoint state.
    x = v = a = 0.0
    for i in range(sample_count - 1, -1, -1):
        smoothing_error = scaled_innovations[i] - gain[i, 0] * x - gain[i, 1] * v - gain[i, 2] * a
        residuals[i] = variance[i] * smoothing_error
        x, h = x + smoothing_error, steps[i]
        x, v, a = (0.0, 0.0, 0.0) if is_run_start[i] else (x, v + h * x, a + h * v + h * h / 2 * x)
    return residuals, deviance
