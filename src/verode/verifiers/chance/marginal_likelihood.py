"""The log marginal likelihoods of the two hypotheses: a Gaussian process without dynamics, and a rollout."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.data.runs import flag_zero_runs
from verode.refine.shooting import FitResult, MultipleShootingProblem
from verode.verifiers.chance.error_models import (
    ErrorModel,
    Series,
    fit_error_model,
)
from verode.verifiers.chance_settings import ChanceSettings

# A normal prior is centred on the estimate, and charged as if that were one standard deviation off.
_CENTRING_PENALTY = 0.5
# From this ratio of the largest to the smallest noise, processes that grow with the noise are tried too.
_MIN_NOISE_RATIO = 2.0
# Residuals whose correlation between neighbours is within this many standard errors of 0 count as white.
_MAX_WHITE_CORRELATION_SCORE = 2.0


@dataclass(frozen=True, eq=False)
class MarginalLikelihoods:
    """Of every `stride`-th observation of `problem`, in nats and up to a shared constant."""

    problem: MultipleShootingProblem
    stride: int
    settings: ChanceSettings

    @cached_property
    def baseline(self) -> float:
        """Each state is an unknown mean, plus a Matérn process that restarts with each run, plus noise."""
        return sum(self._baselines_by_state.values())

    @cached_property
    def baseline_with_trend(self) -> float:
        """Each state may also hold a polynomial in time, which a rollout beside a process can imitate."""
        degree = self.settings.chance_trend_degree
        return sum(
            max(value, self._compute_state_baseline(state, degree))
            for state, value in self._baselines_by_state.items()
        )

    def compute_at_rest(self, fit: FitResult) -> float:
        """Each state is constant in each segment of `fit`: what its restarts achieve with no dynamics."""
        offsets, state_count = fit.problem.segments.offsets, fit.x.shape[1]
        values, weights = self.problem.data.smoothed.x + np.nan_to_num(self._deviations), self._sigma**-2
        means = np.add.reduceat(values * weights, offsets[:-1]) / np.add.reduceat(weights, offsets[:-1])
        rollout = np.tile(np.eye(state_count, 1 + state_count, 1), (len(values), 1, 1))
        rollout[:, :, 0] = np.repeat(means, np.diff(offsets), axis=0)
        return self.compute_with_noise(replace(fit, system=fit.system.freeze_constants(), rollout=rollout))

    def compute_with_noise(self, fit: FitResult) -> float:
        """Each state is the rollout plus noise."""
        residuals = self._build_residual_series(fit)
        return self._integrate_unknowns(fit, {state: ErrorModel(s) for state, s in residuals.items()})

    def compute_with_discrepancy(self, fit: FitResult) -> float:
        """States with correlated residuals may hold a Matérn process too. -inf if none needs one."""
        models = {}
        for state, series in self._build_residual_series(fit).items():
            alternatives = [series, series.standardise()] if _is_heteroscedastic(series) else [series]
            is_white = _compute_correlation_score(series) <= _MAX_WHITE_CORRELATION_SCORE
            models[state] = ErrorModel(series) if is_white else fit_error_model(alternatives, self.settings)
        has_process = any(model.process for model in models.values())
        return self._integrate_unknowns(fit, models) if has_process else -math.inf

    @cached_property
    def _observed_rows(self) -> dict[int, Ints]:
        """By state index, for the states that have observations."""
        is_observed = self.problem.likelihood.is_observed
        return {
            state: np.flatnonzero(flags)[:: self.stride]
            for state, flags in enumerate(is_observed.T)
            if flags.any()
        }

    @cached_property
    def _is_absent(self) -> Flags:
        """(samples, states): true in runs where a state is exactly 0, so that its start is no unknown."""
        return flag_zero_runs(self.problem.data.data.runs)

    @cached_property
    def _deviations(self) -> Floats:
        """(samples, states), from the smoothed data. As residuals, they are Gaussian under any noise."""
        return self.problem.likelihood.compute_residuals(self.problem.data.smoothed.x)

    @cached_property
    def _sigma(self) -> Floats:
        """(samples, states): the noise's standard deviation, with its floor."""
        data = self.problem.data
        return np.hypot(data.sigma, self.settings.chance_noise_floor * data.state_scales)

    @cached_property
    def _baselines_by_state(self) -> dict[int, float]:
        return {state: self._compute_state_baseline(state, 0) for state in self._observed_rows}

    def _compute_state_baseline(self, state: int, degree: int) -> float:
        """With a polynomial of `degree`, whose coefficients have priors as wide as the values' spread."""
        data, rows = self.problem.data, self._observed_rows[state]
        levels, deviations = data.smoothed.x[rows, state], self._deviations[rows, state]
        alternatives = [series := self._build_series(state, levels + deviations, data.offsets)]
        if _is_heteroscedastic(series):
            values = _stabilise_variance(levels, series.sigma) + deviations / series.sigma
            alternatives.append(replace(series, values=values, units=series.sigma))
        times = series.t - np.repeat(series.t[series.offsets[:-1]], np.diff(series.offsets))
        basis = np.polynomial.legendre.legvander(2 * times / (times.max() or 1.0) - 1, degree)
        detrended = [
            replace(s, values=s.values - basis @ np.linalg.lstsq(basis, s.values)[0]) for s in alternatives
        ]
        model = fit_error_model(detrended, self.settings)
        spread = np.std(alternatives[detrended.index(model.series)].values)
        system, log_likelihood = self._whiten_state(model, basis * spread, len(rows) - degree - 1)
        log_likelihood -= _CENTRING_PENALTY * (degree + 1)
        return log_likelihood + integrate_linear_model(system[:, None], np.array([0, len(rows)]))

    def _build_series(self, state: int, values: Floats, offsets: Ints) -> Series:
        """`values` are those of the observed rows, and `offsets` count all rows."""
        data, rows = self.problem.data, self._observed_rows[state]
        floor = self.settings.chance_noise_floor * data.state_scales[state]
        sigma = self._sigma[rows, state]
        unit = math.sqrt(np.mean(sigma**2))
        t, offsets = self.problem.segments.t[rows], np.unique(np.searchsorted(rows, offsets))
        return Series(t, values / unit, np.full(len(rows), unit), sigma, offsets, (floor / unit) ** 2)

    def _build_residual_series(self, fit: FitResult) -> dict[int, Series]:
        residuals, offsets = self.problem.likelihood.compute_residuals(fit.x), fit.problem.segments.offsets
        return {
            state: self._build_series(state, residuals[rows, state], offsets)
            for state, rows in self._observed_rows.items()
        }

    def _integrate_unknowns(self, fit: FitResult, models: Mapping[int, ErrorModel]) -> float:
        """Laplace's method over the constants and each segment's initial state."""
        prior_stds, offsets = self._compute_prior_stds(fit), fit.problem.segments.offsets
        unknown_count = len(fit.system.constants) + np.count_nonzero(~self._is_absent[offsets[:-1]])
        free_fraction = 1 - unknown_count / sum(map(len, self._observed_rows.values()))
        system, total = np.zeros_like(fit.rollout), -_CENTRING_PENALTY * unknown_count
        for state, model in models.items():
            rows = self._observed_rows[state]
            jacobian = fit.rollout[rows, state, 1:] * prior_stds[rows] / model.series.units[:, None]
            system[rows, state], log_likelihood = self._whiten_state(
                model, jacobian, len(rows) * free_fraction
            )
            total += log_likelihood
        return total + integrate_linear_model(system, offsets)

    def _compute_prior_stds(self, fit: FitResult) -> Floats:
        """(samples, constants + states): of the normal priors of the unknowns that each sample depends on.

        A width in proportion to the unknown's magnitude stands for a prior that is uniform in its logarithm.
        That of an initial value is at most the state's standard deviation.
        """
        data, offsets = self.problem.data, fit.problem.segments.offsets
        magnitudes = math.exp(self.settings.chance_penalty) * np.hypot(fit.x, self._sigma)[offsets[:-1]]
        state_stds = np.repeat(np.minimum(magnitudes, data.state_scales), np.diff(offsets), axis=0)
        state_stds[self._is_absent] = 0
        constants = np.abs(fit.system.constants)
        return np.hstack([np.tile(np.where(constants > 0, constants, 1.0), (len(state_stds), 1)), state_stds])

    def _whiten_state(
        self, model: ErrorModel, jacobian: Floats, degrees_of_freedom: float
    ) -> tuple[Floats, float]:
        """The whitened residuals and `jacobian` as columns, and the rest of the penalised log likelihood."""
        series = model.series
        whitened, log_determinant = series.whiten_columns(
            np.column_stack([series.values, jacobian]), model.process
        )
        factor = max(np.sum(whitened[:, 0] ** 2) / max(degrees_of_freedom, 1.0), series.min_variance_factor)
        log_determinant += len(whitened) * math.log(factor)
        return whitened / math.sqrt(factor), -log_determinant / 2 - model.penalty


def integrate_linear_model(system: Floats, offsets: Ints) -> float:
    """log E exp(-|r - J z|^2 / 2) for standard normal z. By QR, as precise data defeat the normal equations.

    Args:
        system: (samples, states, 1 + constants + states): r, then the columns of J that all segments share,
            then those that each segment has its own unknowns for.
        offsets: (segments + 1,).
    """
    state_count, size = system.shape[1:]
    # Reversed, so that each factorisation eliminates the unknowns of its segment first, and r is last.
    system, shared_size = system[:, :, ::-1], size - state_count
    log_determinant, remainders = 0.0, [np.eye(shared_size - 1, shared_size)]
    for first, last in pairwise(offsets):
        rows = np.vstack([np.eye(state_count, size), system[first:last].reshape(-1, size)])
        triangle = np.asarray(np.linalg.qr(rows, mode="r"))
        log_determinant += np.log(np.abs(np.diagonal(triangle)[:state_count])).sum()
        remainders.append(triangle[state_count:, state_count:])
    diagonal = np.abs(np.diagonal(np.linalg.qr(np.vstack(remainders), mode="r")))
    return float(-log_determinant - np.log(diagonal[:-1]).sum() - diagonal[-1] ** 2 / 2)


def _is_heteroscedastic(series: Series) -> bool:
    return bool(series.sigma.max() >= _MIN_NOISE_RATIO * series.sigma.min())


def _compute_correlation_score(series: Series) -> float:
    """The correlation of neighbouring standardised values, in standard errors under white noise."""
    values = series.standardise().values
    return float(values[1:] @ values[:-1] * math.sqrt(len(values)) / (values @ values or 1.0))


def _stabilise_variance(levels: Floats, sigma: Floats) -> Floats:
    """The integral of 1 / `sigma` over `levels`: their logarithm if the noise is proportional."""
    order = np.argsort(levels)
    lower, upper = sigma[order[:-1]], sigma[order[1:]]
    # The logarithmic mean, exact where sigma is linear in the level. The offset keeps equal values from 0/0.
    log_ratios = np.abs(np.log(upper / lower)) + 1e-12
    mean_sigma = np.minimum(lower, upper) * np.expm1(log_ratios) / log_ratios
    integrals = np.zeros(len(levels))
    integrals[order[1:]] = np.cumsum(np.diff(levels[order]) / mean_sigma)
    return integrals
