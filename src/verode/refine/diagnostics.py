"""What a fit's residuals reveal of the noise, which differences of the data alone cannot."""

import math
from dataclasses import replace

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.estimation import EstimationData
from verode.data.noise import NoiseStructure
from verode.data.noise_model import NoiseKind, StateNoise
from verode.data.settings import NoiseSettings
from verode.refine.gaussian_process import whiten_series
from verode.refine.shooting import FitResult

# Residuals under this fraction of a state's scale are the errors of a simulation, not of a measurement.
_MIN_RELATIVE_ERROR = 1e-4
_MAX_SAMPLE_COUNT = 2000
_MIN_SAMPLE_COUNT = 10
# Time scales that are tried, in median steps.
_CORRELATION_LAGS = 0.7 * 1.25 ** np.arange(32)
_SMOOTH_LAGS = 2.0 ** np.arange(1, 9)
# Variances of a smooth error that are tried, over that of the white noise, and its Matérn order.
_SMOOTH_VARIANCE_RATIOS = 4.0 ** np.arange(-1, 11)
_SMOOTH_ORDER = 4
# Skewness says nothing of the noise unless the fit is within this reduced chi-square.
_MAX_CHI_SQUARE = 2.0
_DOMINANT_CHI_SQUARE = 100.0


def infer_noise_structure(fit: FitResult, settings: NoiseSettings) -> NoiseStructure | None:
    """A richer structure for the measured states, or None if the residuals give no evidence for one."""
    data = fit.problem.data
    states = np.arange(data.measured_count)
    residuals = fit.problem.likelihood.compute_residuals(fit.x)
    errors = np.sqrt(np.nanmean(residuals[:, states] ** 2, axis=0))
    correlation_times, is_log_normal = np.zeros(len(states)), np.zeros(len(states), bool)
    for state in states[errors > _MIN_RELATIVE_ERROR * data.state_scales[states]]:
        correlation_times[state] = _estimate_correlation_time(fit, residuals / data.sigma, state, settings)
        is_log_normal[state] = _compute_log_normal_evidence(fit, state) > settings.min_evidence
    # Beside a model error far above the noise, the noise's structure would change nothing.
    is_dominated = np.nanmean((residuals / data.sigma)[:, states] ** 2, axis=0) > _DOMINANT_CHI_SQUARE
    if (is_dominated & (correlation_times == 0)).any() or not (
        correlation_times.any() or is_log_normal.any()
    ):
        return None
    structure = data.structure.select_states(states)
    return replace(structure, correlation_times=correlation_times, is_log_normal=is_log_normal)


def describe_noise(data: EstimationData) -> dict[str, StateNoise]:
    """The noise of each measured state of `data`."""
    descriptions = {}
    for state, symbol in enumerate(data.data.symbols.states[: data.measured_count]):
        noise, magnitudes = data.noise.select_state(state), np.abs(data.smoothed.x[:, state])
        variances: dict[NoiseKind, float] = {
            "additive": float(noise.additive**2),
            "count": float(noise.dispersion * magnitudes.mean()),
            "proportional": float(noise.relative**2 * np.mean(magnitudes**2)),
        }
        descriptions[symbol] = StateNoise(
            "log-normal" if data.is_log_normal[state] else max(variances, key=variances.__getitem__),
            float(noise.additive),
            float(noise.dispersion),
            float(noise.relative),
            float(data.correlation_times[state]),
        )
    return descriptions


def _estimate_correlation_time(
    fit: FitResult, standardised: Floats, state: int, settings: NoiseSettings
) -> float:
    """0 unless autoregressive noise is likelier than white noise, with or without a smooth model error."""
    segments = fit.problem.segments
    rows = np.flatnonzero(np.isfinite(standardised[:, state]))[:_MAX_SAMPLE_COUNT]
    offsets = np.unique(np.searchsorted(rows, segments.offsets))
    if len(rows) < max(_MIN_SAMPLE_COUNT, 2 * len(offsets)):
        return 0.0
    t, z = segments.t[rows], standardised[rows, state, None]
    step = float(np.median(np.delete(np.diff(t), offsets[1:-1] - 1)))
    deviances = {lag: _compute_deviance(t, z, offsets, 1, lag * step, 1e6) for lag in _CORRELATION_LAGS}
    max_lag = len(rows) / settings.min_correlation_time_count
    lag = min(_CORRELATION_LAGS[: np.searchsorted(_CORRELATION_LAGS, max_lag) + 1], key=deviances.__getitem__)
    deviance, min_rival_deviance = deviances[lag], deviances[lag] - 2 * settings.model_error_margin
    is_white = len(z) * math.log(np.mean(z**2)) - deviance < 2 * settings.min_evidence
    if is_white or min(deviances.values()) < min_rival_deviance:
        return 0.0
    for smooth_lag in _SMOOTH_LAGS[: np.searchsorted(_SMOOTH_LAGS, len(rows)) + 1]:
        for ratio in _SMOOTH_VARIANCE_RATIOS:
            smooth_deviance = _compute_deviance(t, z, offsets, _SMOOTH_ORDER, smooth_lag * step, ratio)
            if smooth_deviance < min_rival_deviance:
                return 0.0
    # Each fitted value absorbs a slow component of the noise, which lowers the correlation about so much.
    fitted_count = len(fit.system.constants) + fit.x.shape[1] * fit.problem.segment_count
    correlation = math.exp(-1 / lag)
    correlation += (1 + correlation) * fitted_count / fit.problem.likelihood.observation_counts.sum()
    return -step / math.log(min(correlation, math.exp(-1 / min(2 * lag, max_lag))))


def _compute_deviance(
    t: Floats, z: Floats, offsets: Ints, order: int, time_scale: float, ratio: float
) -> float:
    """Of white noise plus a Matérn process of `ratio` times its variance, at their best common scale."""
    whitened, log_determinant = whiten_series(t, z, np.ones(len(z)), offsets, order, time_scale, ratio)
    return len(z) * math.log(np.mean(whitened**2)) + log_determinant


def _compute_log_normal_evidence(fit: FitResult, state: int) -> float:
    """The log likelihood ratio of log-normal errors to Gaussian ones of the present variance law."""
    data, is_observed = fit.problem.data, fit.problem.likelihood.is_observed[:, state]
    y, x = data.data.x[is_observed, state], fit.x[is_observed, state]
    is_applicable = data.noise.relative[state] and fit.reduced_chi_square[state] < _MAX_CHI_SQUARE
    if not is_applicable or min(y.min(), x.min()) <= 0:
        return -math.inf
    sigma = data.noise.select_state(state).compute_std(x)
    log_variance_ratio = math.log(np.mean(((y - x) / sigma) ** 2) / np.var(np.log(y / x)))
    return len(y) * log_variance_ratio / 2 + float(np.log(sigma / y).sum())
