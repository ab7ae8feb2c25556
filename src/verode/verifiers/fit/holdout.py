"""Hold out the last third of each segment, and score a forecast of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.refine.shooting import FitResult, MultipleShootingProblem
from verode.verifiers.fit.linear_model import compute_rollout_variance
from verode.verifiers.fit.residuals import (
    compute_excess_fraction,
    compute_independent_fractions,
    compute_noise_bound,
    stabilise_variance,
    standardise_residuals,
)
from verode.verifiers.settings import VerifierSettings


@dataclass(frozen=True)
class Holdout:
    """The last third of each segment of `problem`.

    Noise in the fitted samples makes even the true law's forecast uncertain. So each held-out sample is
    weighted by the noise's share of its predictive variance.
    """

    problem: MultipleShootingProblem
    settings: VerifierSettings

    @cached_property
    def _last_training_rows(self) -> Ints:
        """(samples,): for each sample, the last row of its segment that is fitted."""
        offsets = self.problem.segments.offsets
        lengths = np.diff(offsets)
        return np.repeat(offsets[1:] - 1 - lengths // 3, lengths)

    @cached_property
    def _is_held_out(self) -> Flags:
        return np.arange(len(self._last_training_rows)) > self._last_training_rows

    @cached_property
    def training_problem(self) -> MultipleShootingProblem:
        likelihood = replace(self.problem.likelihood, is_training_sample=~self._is_held_out)
        return replace(self.problem, likelihood=likelihood)

    @cached_property
    def _is_scored(self) -> Flags:
        """(samples, measured states)."""
        is_observed = self.problem.likelihood.is_observed[:, : self.problem.data.measured_count]
        return is_observed & self._is_held_out[:, None]

    def compute_error_ratios(self, fit: FitResult) -> Floats:
        """(measured states,): the forecast's error beyond the noise, over that of the baseline."""
        likelihood, data = self.problem.likelihood, self.problem.data
        weights = 1 / (1 + compute_rollout_variance(fit) / data.sigma**2)[:, : data.measured_count]
        chi_square = self._average_held_out(weights * standardise_residuals(likelihood, fit.x) ** 2)
        excess_fractions = compute_excess_fraction(chi_square, self._compute_noise_bound(weights))
        if not excess_fractions.any():
            return excess_fractions
        measured, *forecasts = stabilise_variance(likelihood, fit.x, *self._build_baselines(fit.x))
        error, *baseline_errors = (self._average_held_out(weights * (measured - x) ** 2) for x in forecasts)
        mean_weight = self._average_held_out(weights)
        baseline_error = (np.min(baseline_errors, axis=0) - mean_weight).clip(0)
        denominator = baseline_error + mean_weight * self._compute_error_floor(measured)
        return np.divide(excess_fractions * error, denominator, np.zeros_like(error), where=denominator != 0)

    def _compute_noise_bound(self, weights: Floats) -> Floats:
        """(measured states,): the largest weighted chi-square that noise explains.

        Its degrees of freedom are Satterthwaite's, for a forecast error that is coherent within a segment.
        """
        independent_fractions = compute_independent_fractions(self.problem.likelihood)
        scored = self._is_scored
        noise_parts = np.divide(weights**2, independent_fractions, np.zeros_like(weights), where=scored)
        coherent_parts = np.add.reduceat(scored * (1 - weights), self.problem.segments.offsets[:-1])
        cross_parts = 2 * scored * weights * (1 - weights)
        squared_norms = np.sum(noise_parts + cross_parts, axis=0) + np.sum(coherent_parts**2, axis=0)
        degrees_of_freedom = scored.sum(axis=0) ** 2 / squared_norms.clip(1)
        noise_sample_counts = independent_fractions.sum(axis=0)
        return compute_noise_bound(degrees_of_freedom, noise_sample_counts, self.settings.fit_noise_margin)

    def _compute_error_floor(self, measured: Floats) -> Floats:
        """(measured states,): added to the baseline's error, which vanishes where the data barely move."""
        settings = self.settings
        random_walk_fraction = settings.forecast_random_walk_fraction / self.problem.segment_count
        fraction = min(settings.forecast_variance_fraction, random_walk_fraction)
        return settings.forecast_noise_factor + fraction * (np.nanvar(measured, axis=0) - 1).clip(0)

    def _build_baselines(self, rollout: Floats) -> list[Floats]:
        """Forecasts, (samples, states), that hold the last fitted state, or its velocity."""
        last_states = rollout[self._last_training_rows]
        if not self.problem.data.hidden_count:
            return [last_states]
        # With a fitted velocity, any second-order model beats a constant position.
        positions, velocities = np.hsplit(last_states, [self.problem.data.measured_count])
        t = self.problem.segments.t
        elapsed = t - t[self._last_training_rows]
        return [last_states, np.hstack([positions + velocities * elapsed[:, None], velocities])]

    def _average_held_out(self, values: Floats) -> Floats:
        """values: (samples, measured states)."""
        return np.where(self._is_scored, values, 0).sum(axis=0) / self._is_scored.sum(axis=0).clip(1)
