"""Models of one state's deviations: noise alone, or noise plus a Matérn process.

Every covariance has a free factor, since the noise of a short record is known only roughly. Log likelihoods
are densities of the values over the noise's standard deviation, without the constant in 2 pi.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from verode.arrays import Floats, Ints
from verode.refine.gaussian_process import whiten_series
from verode.verifiers.chance_settings import ChanceSettings

# The process variance over the noise's: from negligible to the precision of the Kalman filter.
_LOG_VARIANCE_BOUNDS = (math.log(1e-2), math.log(1e12))
# A random walk is a slow process of order 1, whose variance is raised until the noise is negligible.
_RANDOM_WALK_VARIANCE_RATIO = 1e3
_START_TIME_SCALE_COUNT = 5
_REFINED_START_COUNT = 2
# Nelder-Mead's first steps in the logarithms of the time scale and the variance, and its stopping rule.
_SIMPLEX_STEPS = np.array([[0.0, 0.0], [-0.4, 0.0], [0.0, 1.5]])
_SIMPLEX_OPTIONS = {"fatol": 0.1, "xatol": math.inf, "maxfev": 40}


class Process(NamedTuple):
    """A Matérn process. `variance` is relative to the noise's."""

    order: int
    time_scale: float
    variance: float


@dataclass(frozen=True, eq=False)
class Series:
    """The deviations of one state from a rollout or a trend. Arrays are (samples,).

    Attributes:
        values: in multiples of `units`.
        units: the process is stationary in these units, which may differ between samples.
        sigma: the noise's standard deviation.
        offsets: (intervals + 1,). The process is independent between the intervals.
        min_variance_factor: the lower bound of the factor on the covariance.
    """

    t: Floats
    values: Floats
    units: Floats
    sigma: Floats
    offsets: Ints
    min_variance_factor: float

    def standardise(self) -> "Series":
        """The same deviations in units of the noise, so that a process grows with the noise."""
        return replace(self, values=self.values * self.units / self.sigma, units=self.sigma)

    def whiten_columns(self, columns: Floats, process: Process | None) -> tuple[Floats, float]:
        """`columns`, (samples, k) in `units`, whitened, and the log determinant over the noise's."""
        if process is None:
            return columns / np.sqrt(self._noise_variances)[:, None], 0.0
        whitened, log_determinant = whiten_series(
            self.t, columns, self._noise_variances, self.offsets, *process
        )
        return whitened, log_determinant - self._noise_log_determinant

    def compute_log_likelihood(self, process: Process | None) -> float:
        """At the best variance factor."""
        whitened, log_determinant = self.whiten_columns(self.values[:, None], process)
        sum_of_squares, count = float(whitened[:, 0] @ whitened[:, 0]), len(whitened)
        factor = max(sum_of_squares / count, self.min_variance_factor)
        return -(count * math.log(factor) + log_determinant + sum_of_squares / factor) / 2

    @cached_property
    def log_time_scale_bounds(self) -> tuple[float, float]:
        """From half the mean step to the longest interval."""
        durations = self.t[self.offsets[1:] - 1] - self.t[self.offsets[:-1]]
        mean_step = durations.sum() / (len(self.t) - len(durations))
        return math.log(mean_step / 2), math.log(durations.max())

    @cached_property
    def _noise_variances(self) -> Floats:
        return (self.sigma / self.units) ** 2

    @cached_property
    def _noise_log_determinant(self) -> float:
        return float(np.log(self._noise_variances).sum())


class ErrorModel(NamedTuple):
    """`process` is None for noise alone. `penalty` is the charge, in nats, for having fitted it."""

    series: Series
    process: Process | None = None
    penalty: float = 0.0

    def compute_objective(self) -> float:
        """The negative log likelihood, with the penalty."""
        return self.penalty - self.series.compute_log_likelihood(self.process)


def fit_error_model(alternatives: Sequence[Series], settings: ChanceSettings) -> ErrorModel:
    """The likeliest model, after penalties, of `alternatives`: the same samples in different units."""
    models, starts = [ErrorModel(series) for series in alternatives], []
    for series in alternatives:
        if len(series.t) < len(series.offsets):
            continue  # No interval holds two samples.
        variance = np.clip(np.mean(series.values**2), *np.exp(_LOG_VARIANCE_BOUNDS))
        time_scales = np.exp(np.linspace(*series.log_time_scale_bounds, _START_TIME_SCALE_COUNT + 1)[1:])
        # A random walk has nothing to fit but the variance factor.
        models.append(ErrorModel(series, Process(1, time_scales[-1], _RANDOM_WALK_VARIANCE_RATIO * variance)))
        penalty = settings.chance_process_penalty * math.log(len(series.t))
        for order in settings.chance_process_orders:
            grid = [ErrorModel(series, Process(order, scale, variance), penalty) for scale in time_scales]
            starts.append(min(((model.compute_objective(), model) for model in grid), key=itemgetter(0)))
    starts.sort(key=itemgetter(0))
    models += [_refine_process(start) for _, start in starts[:_REFINED_START_COUNT]]
    return min(models, key=ErrorModel.compute_objective)


def _refine_process(start: ErrorModel) -> ErrorModel:
    assert start.process
    series, order = start.series, start.process.order
    lower, upper = np.transpose([series.log_time_scale_bounds, _LOG_VARIANCE_BOUNDS])

    def build_process(logarithms: Floats) -> Process:
        return Process(order, *np.exp(np.minimum(np.maximum(logarithms, lower), upper)))

    first_point = np.log(start.process[1:])
    optimum = minimize(
        lambda logarithms: -series.compute_log_likelihood(build_process(logarithms)),
        first_point,
        method="Nelder-Mead",
        options=_SIMPLEX_OPTIONS | {"initial_simplex": first_point + _SIMPLEX_STEPS},
    )
    return start._replace(process=build_process(optimum.x))
