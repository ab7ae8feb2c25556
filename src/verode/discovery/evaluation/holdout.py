"""The `test_data` check: forecasts of runs that took part in no choice, against noise and a constant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from verode.arrays import Flags, Floats
from verode.candidates.check import Check
from verode.data.downsampling import downsample_trajectories
from verode.data.estimation import EstimationData
from verode.data.noise import compute_state_scales
from verode.data.noise_model import DiscountedCell
from verode.data.runs import replace_states
from verode.data.trajectories import Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.discovery.evaluation.forecasts import Forecast, HorizonForecaster
from verode.discovery.evaluation.free_run import FreeRun
from verode.discovery.evaluation.integration import RunIntegrator
from verode.discovery.evaluation.settings import EvaluationSettings
from verode.discovery.evaluation.starts import estimate_states, find_start_row
from verode.equations import System
from verode.model.model import Model
from verode.refine.likelihood import GaussianLikelihood
from verode.refine.shooting import Estimator
from verode.rollout.solver import ExplicitSolver

CHECK_NAME = "test_data"


@dataclass(frozen=True, eq=False)
class HoldoutResult:
    """How the equations forecast the test data.

    Attributes:
        free_run: the plain errors over whole test runs. Its `data` is the test data.
        check: the `test_data` row of `Discovery.verifiers`. If it fails, the equations are not verified.
        discounted_cells: the test data's outliers, dropouts and clipped values, which no error includes.
    """

    free_run: FreeRun
    check: Check
    discounted_cells: tuple[DiscountedCell, ...] = ()


@dataclass(frozen=True)
class HoldoutVerifier:
    """Forecasts that are clearly worse than the noise must be clearly better than a constant.

    Attributes:
        training_data: what `model` was discovered from, with all of its states.
        tolerance: the limit of the check.
    """

    model: Model
    training_data: Trajectories
    settings: EvaluationSettings
    tolerance: float

    def verify_forecasts(self, test_data: Trajectories) -> Check:
        """`test_data` holds the measured states alone."""
        data = self._prepare_data(test_data)
        if data is None:
            return Check.not_applicable(CHECK_NAME, "No test run has a value of every state to start from.")
        training_scales = compute_state_scales(self.training_data.x)
        forecaster = HorizonForecaster(
            RunIntegrator.from_budget(
                self._perturb_constants(), self.settings.max_retry_count, self.settings.max_implicit_steps
            ),
            data,
            self._estimate_noise_std(data),
            np.maximum(training_scales, np.std(data.smoothed.x, axis=0)),
            self.settings.max_horizon_factor * max(run.duration for run in self.training_data.runs),
            self.settings,
        )
        forecasts = list(forecaster.forecast_runs())
        if not forecasts:
            return Check.not_applicable(CHECK_NAME, "The solver's step budget ran out on every test run.")
        # The training data's scale would excuse any error on a far smaller test run.
        scales = np.minimum(training_scales, np.abs(data.smoothed.x).max(axis=0))
        return self._judge_forecasts(data, forecasts, scales[: data.measured_count])

    def _prepare_data(self, test_data: Trajectories) -> EstimationData | None:
        indices = select_evenly_spaced_indices(len(test_data.runs), self.settings.max_run_count)
        selected = test_data.with_runs(test_data.runs[index] for index in indices)
        downsampled = downsample_trajectories(selected, self.settings.test_sample_count)
        runs = [run for run in downsampled.runs if find_start_row(run.x) is not None]
        if not runs:
            return None
        data = estimate_states(self.model.system, test_data.with_runs(runs))
        # The smoother would take the signal of a few samples for noise, and move the start.
        is_kept = np.isfinite(data.data.x) & self._find_sparse_states(data)
        x = np.where(is_kept, data.data.x, data.smoothed.x)
        if data.hidden_count:
            x[:, data.measured_count :] = self._fit_velocities(data)
        return replace(data, smoothed=replace_states(data.smoothed, x))

    def _fit_velocities(self, data: EstimationData) -> Floats:
        """(samples, velocities). On a few samples, those of a spline are far from those of any law."""
        problem = Estimator(GaussianLikelihood, ExplicitSolver()).build_problem(data)
        fit = problem.fit(self.model.system.freeze_constants())
        return (fit.x if fit else data.smoothed.x)[:, data.measured_count :]

    def _find_sparse_states(self, data: EstimationData) -> Flags:
        """(states,): true for those with too few values in each run to show their own noise."""
        value_counts = np.max([np.isfinite(run.x).sum(axis=0) for run in data.data.runs], axis=0)
        return np.asarray(value_counts < self.settings.min_noise_sample_count)

    def _perturb_constants(self) -> list[System]:
        """The system, and one likely draw for each perturbed start. Wide uncertainty excuses no error."""
        system, count = self.model.system, 2 * self.settings.perturbation_count
        if self.model.covariance is None or not np.isfinite(self.model.covariance).all():
            return [system] * (1 + count)
        constants = np.array(system.constants)
        offsets = np.array([draw.constants for draw in self.model.draw_systems(count)]) - constants
        max_changes = np.nan_to_num(np.abs(offsets / constants)).max(axis=1, keepdims=True)
        offsets /= np.maximum(max_changes / self.settings.max_constant_perturbation, 1.0)
        return [system, *(system.with_constants(constants + offset) for offset in offsets)]

    def _estimate_noise_std(self, data: EstimationData) -> Floats:
        """(samples, states): at least the training noise, since differences miss an autocorrelated part."""
        noise_std, is_sparse = data.sigma.copy(), self._find_sparse_states(data)
        for index, state in enumerate(data.data.symbols.states):
            if noise := self.model.noise.get(state):
                training_std = np.sqrt(noise.compute_variance(data.smoothed.x[:, index]))
                noise_std[:, index] = np.maximum(
                    training_std, 0.0 if is_sparse[index] else noise_std[:, index]
                )
        return noise_std

    def _judge_forecasts(self, data: EstimationData, forecasts: Sequence[Forecast], scales: Floats) -> Check:
        settings = self.settings
        error, constant_error, noise_variance = self._compute_mean_squares(data, forecasts)
        allowance = settings.test_noise_factor * noise_variance + settings.test_variance_fraction * scales**2
        values = error / np.maximum(allowance, settings.test_limit * constant_error)
        if values.max() <= self.tolerance and (constant_error <= allowance).all():
            reason = "The forecasts are within the noise of the test data, but so is a constant."
            return Check.not_applicable(CHECK_NAME, reason)
        caveat_values = error / np.maximum(allowance, settings.test_caveat_limit * constant_error)
        has_caveat = values.max() <= self.tolerance < caveat_values.max()
        worst_index = int((caveat_values if has_caveat else values).argmax())
        state = data.data.symbols.states[worst_index]
        if np.isfinite(error[worst_index]):
            explanation = (
                f"Its forecasts of the test data have an RMSE of {error[worst_index] ** 0.5:.2g} "
                f"(worst state: {state}), against {noise_variance[worst_index] ** 0.5:.2g} for the noise and "
                f"{constant_error[worst_index] ** 0.5:.2g} for the best constant."
            )
        else:
            explanation = "Its forecast of a test run blows up."
        if (restart_count := len(forecasts) - len(data.data.runs)) > 0:
            explanation += f" They restart {restart_count} time(s), at the horizon of the equations."
        check = Check.at_most(CHECK_NAME, values.max(), self.tolerance, explanation)
        caveat = (
            f"The forecasts of {state} in the test data beat a constant, but miss by far more than the noise."
        )
        return replace(check, caveat=caveat) if has_caveat else check

    def _compute_mean_squares(self, data: EstimationData, forecasts: Sequence[Forecast]) -> Floats:
        """(3, measured states): the MSE of the forecasts, of each one's best constant, and of the noise."""
        measured = slice(data.measured_count)
        noise_variance = self._estimate_noise_std(data)[:, measured] ** 2
        sums, counts = np.zeros((3, data.measured_count)), np.zeros(data.measured_count)
        for rows, x in forecasts:
            observed = data.data.x[rows, measured]
            is_known = np.isfinite(observed)
            constant = np.nansum(observed, axis=0) / is_known.sum(axis=0).clip(1)
            squared_errors = np.nan_to_num((observed - x[:, measured]) ** 2, nan=np.inf, posinf=np.inf)
            squares = [squared_errors, (observed - constant) ** 2, noise_variance[rows]]
            sums += np.where(is_known, squares, 0.0).sum(axis=1)
            counts += is_known.sum(axis=0)
        return sums / counts.clip(1)
