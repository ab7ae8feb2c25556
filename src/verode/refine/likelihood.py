"""The Likelihood interface: how measurements differ from a system's rollout."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.compiled import compile_kernel
from verode.data.estimation import EstimationData
from verode.data.runs import concatenate_times
from verode.evidence import compute_deviance
from verode.refine.residuals import Decorrelation, compute_censored_residuals, compute_log_residuals

# Added to a state's reduced chi-square before it is inverted to a weight, so that the weight stays bounded.
CHI_SQUARE_FLOOR = 0.5


class QuadraticApproximation(NamedTuple):
    """A likelihood near a rollout x, as least squares: at x + dx it is |residuals - whiten(dx)|^2 / 2.

    Attributes:
        objective: the negative log likelihood at x, up to a constant. A fit minimises it.
        residuals: (samples, states), whitened. 0 where there is no observation.
        whiten: whitens changes of the rollout, (samples, states, columns), in place.
        noise_sum_of_squares: the sum of squared `residuals` that noise alone would leave.
        excess_observation_count: how many observations' worth of `objective` is error beyond the noise.
    """

    objective: float
    residuals: Floats
    whiten: Callable[[Floats], None]
    noise_sum_of_squares: float
    excess_observation_count: float


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The probability of `data` given a rollout x, (samples, states), at the data's times.

    Attributes:
        discrepancy_std: (states,), an error that no model is expected to avoid. It adds to the noise.
        is_training_sample: (samples,), false for samples that are held out. None holds out none.
    """

    data: EstimationData
    discrepancy_std: Floats | float = 0.0
    is_training_sample: Flags | None = None

    @abstractmethod
    def approximate_objective(self, x: Floats) -> QuadraticApproximation:
        """The least-squares problem that the optimiser and the search moves solve near `x`."""

    @abstractmethod
    def compute_reduced_chi_square(self, x: Floats) -> Floats:
        """(measured states,): the mean squared standardised residual. Noise alone gives about 1."""

    def compute_residuals(self, x: Floats) -> Floats:
        """(samples, states), in the data's units, and NaN where nothing is observed.

        Under noise alone, they are Gaussian with the standard deviation `data.sigma`.
        """
        return np.where(self.is_observed, self.data.data.x - x, np.nan)

    def split_at(self, offsets: Ints) -> "Likelihood":
        """The likelihood that relates no two samples across `offsets`, (segments + 1,)."""
        return self

    def compute_deviance(self, reduced_chi_square: Floats, effective_sample_size: float) -> float:
        """The data-fit component of a score, in nats. Under a discrepancy, a closer fit earns little."""
        counts = self.observation_counts
        if self.has_discrepancy:
            reduced_chi_square = reduced_chi_square + 1
            counts = np.minimum(counts, round(effective_sample_size))
        return float(compute_deviance(reduced_chi_square, counts, effective_sample_size).sum())

    @cached_property
    def has_discrepancy(self) -> bool:
        return bool(np.any(self.discrepancy_std))

    @cached_property
    def error_std(self) -> Floats:
        """(samples, states): the standard deviation of the noise and the discrepancy together."""
        return np.hypot(self.data.sigma, self.discrepancy_std)

    @cached_property
    def is_observed(self) -> Flags:
        """(samples, states): true for the measured values that enter the likelihood."""
        x = self.data.data.x
        is_measured = np.isfinite(x) & (np.arange(x.shape[1]) < self.data.measured_count)
        if self.is_training_sample is None:
            return is_measured
        return is_measured & self.is_training_sample[:, None]

    @cached_property
    def observation_counts(self) -> Ints:
        """(measured states,), at least 1."""
        return np.count_nonzero(self.is_observed, axis=0)[: self.data.measured_count].clip(1)


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(Likelihood):
    """Gaussian errors, which `data` may declare censored, log-normal or autocorrelated.

    A factor on each state's variance is fitted too, so that a state which no model fits cannot dominate.

    Attributes:
        offsets: (segments + 1,), across which errors are independent. By default, those of the runs.
    """

    offsets: Ints | None = None

    def split_at(self, offsets: Ints) -> Likelihood:
        return replace(self, offsets=offsets) if self.data.correlation_times.any() else self

    def approximate_objective(self, x: Floats) -> QuadraticApproximation:
        residuals, slopes = self._whiten_residuals(x)
        objective, weights, noise_sum, excess_count = _fit_variance_factors(residuals, slopes, self._counts)

        def whiten_changes(changes: Floats) -> None:
            _scale_rows(changes, weights)
            if self._decorrelation:
                self._decorrelation.apply_to(changes)

        return QuadraticApproximation(objective, residuals, whiten_changes, noise_sum, excess_count)

    def compute_reduced_chi_square(self, x: Floats) -> Floats:
        residuals, _ = self._whiten_residuals(x)
        sums = np.einsum("sj,sj->j", residuals, residuals)
        return sums[: self.data.measured_count] / self.observation_counts

    def compute_residuals(self, x: Floats) -> Floats:
        if not self._has_nonlinear_residuals:
            return super().compute_residuals(x)
        residuals = self._standardise_residuals(x)[0] * self.error_std
        # A clipped cell counts where the rollout falls short of its limit.
        is_violated = self._censoring * (self._clip_limits - x) > 0
        return np.where(self.is_observed | is_violated, residuals, np.nan)

    def _whiten_residuals(self, x: Floats) -> tuple[Floats, Floats]:
        residuals, slopes = self._standardise_residuals(x)
        if self._decorrelation:
            self._decorrelation.apply_to(residuals[:, :, None])
        return residuals, slopes

    def _standardise_residuals(self, x: Floats) -> tuple[Floats, Floats]:
        """The standardised residuals, (samples, states), and minus their derivatives by `x`."""
        residuals, slopes = (self._observed - x) * self._weights, self._weights
        if not self._has_nonlinear_residuals:
            return residuals, slopes
        slopes, cells = slopes.copy(), self.is_observed & self.data.is_log_normal
        log_weights = self._weights[cells] * self.data.smoothed.x[cells]
        residuals[cells], slopes[cells] = log_weights * compute_log_residuals(self._observed[cells], x[cells])
        cells = self._censoring != 0
        signs, std = self._censoring[cells], self.error_std[cells]
        magnitudes, derivatives = compute_censored_residuals(signs * (x - self._clip_limits)[cells] / std)
        residuals[cells], slopes[cells] = signs * magnitudes, derivatives / std
        return residuals, slopes

    @cached_property
    def _has_nonlinear_residuals(self) -> bool:
        return bool(self.data.is_log_normal.any() or self._censoring.any())

    @cached_property
    def _censoring(self) -> Ints:
        is_used = True if self.is_training_sample is None else self.is_training_sample[:, None]
        return self.data.censoring * is_used

    @cached_property
    def _clip_limits(self) -> Floats:
        """(samples, states): the limit at which each cell was clipped, and 0 for any other cell."""
        lower, upper = self.data.structure.clip_limits
        return np.select([self._censoring > 0, self._censoring < 0], [upper, lower], 0.0)

    @cached_property
    def _decorrelation(self) -> Decorrelation | None:
        data = self.data
        if not data.correlation_times.any():
            return None
        offsets = data.offsets if self.offsets is None else self.offsets
        t = concatenate_times(data.data.runs)
        transform = Decorrelation.from_observations(t, self.is_observed, offsets, data.correlation_times)
        # A discrepancy counts as white, and so dilutes the correlation.
        return transform._replace(correlations=transform.correlations * (data.sigma / self.error_std) ** 2)

    @cached_property
    def _counts(self) -> Floats:
        return np.count_nonzero(self.is_observed, axis=0).astype(np.float64)

    @cached_property
    def _observed(self) -> Floats:
        return np.ascontiguousarray(np.where(self.is_observed, self.data.data.x, 0.0))

    @cached_property
    def _weights(self) -> Floats:
        return np.ascontiguousarray(np.where(self.is_observed, 1 / self.error_std, 0.0))


@compile_kernel
def _fit_variance_factors(
    residuals: Floats, slopes: Floats, counts: Floats
) -> tuple[float, Floats, float, float]:
    """Scale `residuals` in place. Return the rest of a QuadraticApproximation, with scaled `slopes`."""
    weights = np.empty_like(slopes)
    objective = noise_sum = excess_count = 0.0
    for state, count in enumerate(counts):
        chi_square = 0.0
        for row in range(len(residuals)):
            chi_square += residuals[row, state] ** 2
        precision = 1 / (chi_square / max(count, 1.0) + CHI_SQUARE_FLOOR)
        objective -= count / 2 * math.log(precision)
        noise_sum += count * precision
        excess_count += count * max(0.0, 1 - 2 * precision)
        for row in range(len(residuals)):
            weights[row, state] = slopes[row, state] * math.sqrt(precision)
            residuals[row, state] *= math.sqrt(precision)
    return objective, weights, noise_sum, excess_count


@compile_kernel
def _scale_rows(values: Floats, weights: Floats) -> None:
    """values *= weights[:, :, None]. NumPy's broadcasting is several times slower on short rows."""
    for row in range(values.shape[0]):
        for state in range(values.shape[1]):
            columns, weight = values[row, state], weights[row, state]
            for column in range(len(columns)):
                columns[column] *= weight
