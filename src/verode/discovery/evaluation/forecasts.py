"""Forecast measured runs for as long as the equations themselves allow, and then restart from the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verode import limits
from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.discovery.evaluation.integration import RunIntegrator
from verode.discovery.evaluation.settings import EvaluationSettings
from verode.discovery.evaluation.starts import find_start_row

# Perturbations have grown only once their mean square is this many times its initial value.
_MIN_SPREAD_GROWTH = 4.0
# A forecast is integrated over at most this many times the samples of the previous one, to bound the work.
_MAX_LENGTH_GROWTH = 8


class Forecast(NamedTuple):
    """`x`, (samples, states), for these `rows` of the data. It is NaN from where the equations blow up."""

    rows: slice
    x: Floats


@dataclass(frozen=True)
class HorizonForecaster:
    """A forecast ends where small perturbations, of its start and its constants, have grown large.

    That horizon depends on the equations and not on their error, so wrong equations cannot shorten it by
    missing the data. The start is known only to its noise, so the closest perturbed rollout counts.

    Attributes:
        noise_std: (samples, states), the standard deviation of the noise.
        state_scales: (states,), the standard deviation of each state.
        max_horizon: the longest duration of a forecast.
    """

    integrator: RunIntegrator
    data: EstimationData
    noise_std: Floats
    state_scales: Floats
    max_horizon: float
    settings: EvaluationSettings

    def forecast_runs(self) -> Iterator[Forecast]:
        """Consecutive forecasts from the start of each run, up to `max_forecast_count` in all."""
        runs, rng = self.data.data.runs, np.random.default_rng(0)
        for run_index, run in enumerate(runs):
            first_row, max_length = find_start_row(run.x[:, : self.data.measured_count]) or 0, len(run)
            for _ in range(math.ceil(self.settings.max_forecast_count / len(runs))):
                if first_row >= len(run) - 1:
                    break
                if (forecast := self._forecast_from_row(run_index, first_row, max_length, rng)) is None:
                    break
                yield forecast
                first_row += len(forecast.x)
                max_length = _MAX_LENGTH_GROWTH * len(forecast.x)

    def _forecast_from_row(
        self, run_index: int, first_row: int, max_length: int, rng: np.random.Generator
    ) -> Forecast | None:
        """None if the step budget does not reach the next sample."""
        run, offset = self.data.data.runs[run_index], int(self.data.offsets[run_index]) + first_row
        end_row = int(np.searchsorted(run.t, run.t[first_row] + self.max_horizon, side="right"))
        run = run[first_row : max(end_row, first_row + limits.MIN_RUN_SAMPLES)][:max_length]
        starts = self._perturb_start(offset, rng)
        ensemble = self.integrator.integrate_run(run, starts)
        if np.isnan(ensemble.x[:, : self._count_predictable_samples(ensemble.x) + 1]).any():
            ensemble = self.integrator.retry_run(run, starts) or ensemble
        x, is_exhausted = ensemble
        length = max(self._count_predictable_samples(x), min(limits.MIN_RUN_SAMPLES, len(run)))
        if is_exhausted[0]:
            length = min(length, int(np.isfinite(x[0, :, 0]).sum()))
        if length < 2:
            return None
        measured = slice(self.data.measured_count)
        observed, x = run.x[:length, measured], x[:, :length]
        squared_errors = ((x[:, :, measured] - observed) / self.state_scales[measured]) ** 2
        totals = np.where(np.isfinite(observed), squared_errors, 0.0).sum(axis=(1, 2))
        return Forecast(slice(offset, offset + length), x[np.nan_to_num(totals, nan=np.inf).argmin()])

    def _perturb_start(self, row: int, rng: np.random.Generator) -> Floats:
        """(1 + 2 perturbation_count, states): the denoised state at `row`, and then its perturbations."""
        start = self.data.smoothed.x[row]
        # A state near 0, such as a small population, is not moved by more than its own size.
        min_size = self.settings.min_perturbation * np.minimum(self.state_scales, np.abs(start))
        normal = rng.standard_normal((self.settings.perturbation_count, len(start)))
        perturbations = normal * np.maximum(self.noise_std[row], min_size)
        return np.vstack([start, start + perturbations, start - perturbations])

    def _count_predictable_samples(self, x: Floats) -> int:
        """For `x`, (members, samples, states). Members that fail together agree, and end no forecast."""
        spreads = np.mean(((x[1:] - x[0]) / self.state_scales) ** 2, axis=2)
        have_all_failed = np.isnan(x).any(axis=2).all(axis=0)
        spread = np.where(have_all_failed, 0.0, np.nan_to_num(spreads, nan=np.inf).mean(axis=0))
        is_lost = spread > self.settings.max_spread + _MIN_SPREAD_GROWTH * spread[0]
        return int(is_lost.argmax()) if is_lost.any() else len(spread)
