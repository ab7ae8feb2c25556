"""Measure residuals against the noise, in the scale in which the noise has unit variance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.refine.likelihood import Likelihood
from verode.refine.shooting import FitResult

# The noise is estimated from overlapping differences, of which about one in two is independent.
_NOISE_DEGREES_OF_FREEDOM_PER_SAMPLE = 0.5


@dataclass(frozen=True, eq=False)
class ResidualAnalysis:
    """What `fit` leaves of each measured state. `noise_margin` is the setting `fit_noise_margin`."""

    fit: FitResult
    noise_margin: float

    @cached_property
    def standardised(self) -> Floats:
        """(samples, measured states): see `standardise_residuals`."""
        return standardise_residuals(self.fit.problem.likelihood, self.fit.x)

    @cached_property
    def stabilised(self) -> Floats:
        """(2, samples, measured states): the measurements and the rollout, from `stabilise_variance`."""
        return stabilise_variance(self.fit.problem.likelihood, self.fit.x)

    @cached_property
    def independent_fractions(self) -> Floats:
        """(samples, measured states): see `compute_independent_fractions`."""
        return compute_independent_fractions(self.fit.problem.likelihood)

    @cached_property
    def chi_square(self) -> Floats:
        """(measured states,): the mean squared residual, in noise variances."""
        return np.nanmean(self.standardised**2, axis=0)

    @cached_property
    def noise_bound(self) -> Floats:
        """(measured states,): the largest `chi_square` that noise alone explains."""
        sample_counts = self.independent_fractions.sum(axis=0)
        return compute_noise_bound(sample_counts, sample_counts, self.noise_margin)

    @cached_property
    def mean_squared_error(self) -> Floats:
        """(measured states,), in the stabilised scale."""
        measured, rollout = self.stabilised
        return np.nanmean((measured - rollout) ** 2, axis=0)

    @cached_property
    def total_variance(self) -> Floats:
        """(measured states,): that of the stabilised measurements, and at least that of the noise."""
        return np.maximum(np.nanvar(self.stabilised[0], axis=0), self.noise_bound)

    @cached_property
    def unexplained_fractions(self) -> Floats:
        """(measured states,): the fraction of `total_variance` that is neither fitted nor noise."""
        excess_fractions = compute_excess_fraction(self.chi_square, self.noise_bound)
        return excess_fractions * self.mean_squared_error / self.total_variance


def standardise_residuals(likelihood: Likelihood, x: Floats) -> Floats:
    """(samples, measured states), in standard deviations of the noise. NaN where nothing is observed."""
    data = likelihood.data
    return (likelihood.compute_residuals(x) / data.sigma)[:, : data.measured_count]


def compute_excess_fraction(chi_square: Floats, noise_bound: Floats) -> Floats:
    """The fraction of a mean squared residual that noise does not explain."""
    return 1 - noise_bound / np.maximum(chi_square, noise_bound)


def compute_independent_fractions(likelihood: Likelihood) -> Floats:
    """(samples, measured states): the degrees of freedom that each observation adds to a sum of squares.

    That is (1 - r**2) / (1 + r**2) for AR(1) noise with the correlation r to the previous sample.
    """
    data = likelihood.data
    steps = np.concatenate([np.diff(run.t, prepend=-np.inf) for run in data.data.runs])
    with np.errstate(divide="ignore"):
        fractions = np.tanh(steps[:, None] / data.correlation_times)
    return (fractions * likelihood.is_observed)[:, : data.measured_count]


def compute_noise_bound(degrees_of_freedom: Floats, noise_sample_counts: Floats, margin: float) -> Floats:
    """An upper quantile of a mean squared standardised residual, if the noise is an estimate too.

    It tends to 1 + margin / sqrt(degrees_of_freedom) for many residuals and a known noise.

    Args:
        degrees_of_freedom: those of the mean square.
        noise_sample_counts: the independent samples that the noise was estimated from.
    """
    from scipy.special import fdtri

    probability = 1 - math.erfc(margin / 2) / 2
    noise_degrees_of_freedom = _NOISE_DEGREES_OF_FREEDOM_PER_SAMPLE * noise_sample_counts
    return fdtri(np.maximum(degrees_of_freedom, 1), np.maximum(noise_degrees_of_freedom, 1), probability)


def stabilise_variance(likelihood: Likelihood, *rollouts: Floats) -> Floats:
    """Transform the measurements and `rollouts`, each (samples, states), by the integral of dx / sigma(x).

    That is a logarithm under proportional noise, and a square root for counts.

    Returns:
        (1 + rollouts, samples, measured states). The measurements come first, with NaN where not observed.
    """
    data = likelihood.data
    measured = np.where(likelihood.is_observed, data.data.x, np.nan)
    values = np.concatenate([measured, *rollouts])
    order = np.argsort(values, axis=0)
    transformed = np.empty_like(values)
    integrals = _integrate_precision(data, np.take_along_axis(values, order, axis=0))
    np.put_along_axis(transformed, order, integrals, axis=0)
    return transformed.reshape(-1, *measured.shape)[:, :, : data.measured_count]


def _integrate_precision(data: EstimationData, sorted_values: Floats) -> Floats:
    """The cumulative integral of 1 / sigma down each column, for a sigma that is linear between the rows."""
    sigma = data.noise.compute_std(sorted_values)
    log_ratios = np.diff(np.log(sigma), axis=0, prepend=np.log(sigma[:1]))
    mean_factors = np.divide(np.expm1(log_ratios), log_ratios, np.ones_like(sigma), where=log_ratios != 0)
    steps = np.diff(sorted_values, axis=0, prepend=sorted_values[:1])
    return np.cumsum(steps / (sigma * np.exp(-log_ratios) * mean_factors), axis=0)
