"""Free runs: the equations integrated over whole runs from the measured start, with no restart and no fit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.noise import compute_state_scales
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.discovery.evaluation.integration import RunIntegrator
from verode.discovery.evaluation.settings import EvaluationSettings
from verode.discovery.evaluation.starts import estimate_states, find_start_row
from verode.equations import System

if TYPE_CHECKING:
    import pandas as pd

RolloutOutcome = Literal["complete", "blows up", "runs out of steps"]
# Values on each side of a start, from which it is estimated. The smoother's window is far shorter.
_NEARBY_VALUE_COUNT = 500


class Rollout(NamedTuple):
    """One free run.

    Attributes:
        run: the measurements that it is scored on.
        x: (samples, states), velocities included, and NaN from the first time that was not reached.
        perturbed_x: the same from a start that is moved by the standard deviation of its noise.
    """

    run: Run
    x: Floats
    perturbed_x: Floats
    outcome: RolloutOutcome

    @property
    def end_time(self) -> float:
        """The last time of the run or, if the rollout is incomplete, the first that it did not reach."""
        is_missing = np.isnan(self.x).any(axis=1)
        return float(self.run.t[is_missing.argmax() if is_missing.any() else -1])


@dataclass(frozen=True, eq=False)
class FreeRun:
    """The errors of the equations, integrated over whole runs from the measured start.

    An NMSE is a mean squared error over the state's variance in all of these runs, so a constant has 1. It
    includes the noise. An error is infinite if a rollout is incomplete, and NaN if no run has a start.

    Attributes:
        data: the measured runs.
        rollouts: one for each run that was integrated.
    """

    data: Trajectories
    rollouts: tuple[Rollout, ...]

    @property
    def nmse(self) -> float:
        """The mean of the states' NMSE."""
        return self._normalize_errors(self._mean_squared_errors)

    @property
    def rmse(self) -> float:
        """The root of the states' mean MSE. It has a unit only if they share one."""
        return math.sqrt(np.mean(self._mean_squared_errors))

    @property
    def perturbation_nmse(self) -> float:
        """The NMSE that the noise of the starts causes alone. It is large for chaos."""
        differences = [rollout.perturbed_x - rollout.x for rollout in self.rollouts]
        return self._normalize_errors(self._average_squares(self.rollouts, differences))

    @property
    def first_failure(self) -> Rollout | None:
        """The first rollout that did not reach the end of its run."""
        return next((rollout for rollout in self.rollouts if rollout.outcome != "complete"), None)

    @cached_property
    def by_state(self) -> "pd.DataFrame":
        """The `nmse` and `rmse` of each measured state, indexed by symbol."""
        import pandas as pd

        errors = self._mean_squared_errors
        columns = {"nmse": errors / self._variances, "rmse": np.sqrt(errors)}
        return pd.DataFrame(columns, index=pd.Index(self.data.symbols.states, name="state"))

    @cached_property
    def by_run(self) -> "pd.DataFrame":
        """Each rollout's `run`, `start_time`, `end_time`, `outcome` and `nmse`."""
        import pandas as pd

        rows = [
            (
                r.run.name,
                r.run.t[0],
                r.end_time,
                r.outcome,
                self._normalize_errors(self._compute_errors((r,))),
            )
            for r in self.rollouts
        ]
        return pd.DataFrame(rows, columns=["run", "start_time", "end_time", "outcome", "nmse"])

    @cached_property
    def _variances(self) -> Floats:
        return compute_state_scales(self.data.x) ** 2

    @cached_property
    def _mean_squared_errors(self) -> Floats:
        return self._compute_errors(self.rollouts)

    def _compute_errors(self, rollouts: tuple[Rollout, ...]) -> Floats:
        state_count = len(self.data.symbols.states)
        return self._average_squares(rollouts, [r.x[:, :state_count] - r.run.x for r in rollouts])

    def _average_squares(self, rollouts: tuple[Rollout, ...], differences: list[Floats]) -> Floats:
        """(measured states,): the mean of `differences` squared, over the cells that `rollouts` measured."""
        state_count = len(self.data.symbols.states)
        if not rollouts:
            return np.full(state_count, np.nan)
        is_known = np.isfinite(np.concatenate([rollout.run.x for rollout in rollouts]))
        values = np.concatenate(differences)[:, :state_count]
        with np.errstate(all="ignore"):
            squares = np.where(np.isnan(values), np.inf, values**2)
            return np.where(is_known, squares, 0.0).sum(axis=0) / is_known.sum(axis=0).clip(1)

    def _normalize_errors(self, mean_squared_errors: Floats) -> float:
        with np.errstate(over="ignore"):
            return float(np.mean(mean_squared_errors / self._variances))

    def __repr__(self) -> str:
        return f"FreeRun(nmse={self.nmse:.3g}, rmse={self.rmse:.3g}, runs={len(self.rollouts)})"


def compute_free_run(system: System, data: Trajectories, settings: EvaluationSettings) -> FreeRun:
    """Integrate `system` over the runs of `data`, which holds its measured states alone.

    A run starts at its measured values. A value that is missing there, and a velocity, is estimated.
    """
    selected_runs = (
        data.runs[i] for i in select_evenly_spaced_indices(len(data.runs), settings.max_run_count)
    )
    start_rows = {run: row for run in selected_runs if (row := find_start_row(run.x)) is not None}
    if not start_rows:
        return FreeRun(data, ())
    with np.errstate(all="ignore"):
        starts, start_noise = _find_starts(system, data, start_rows)
        runs = [run[row:] for run, row in start_rows.items()]
        fraction = min(1.0, settings.max_sample_count / sum(map(len, runs)))
        runs = [_limit_samples(run, max(2, round(fraction * len(run)))) for run in runs]
        integrator = RunIntegrator.from_budget([system] * 2, len(runs), settings.max_implicit_steps)
        rollouts = []
        for run, start, noise_std in zip(runs, starts, start_noise, strict=True):
            both_starts = np.array([start, start + noise_std])
            ensemble = integrator.integrate_run(run, both_starts)
            if ensemble.is_exhausted[0]:
                ensemble = integrator.retry_run(run, both_starts) or ensemble
            x, is_exhausted = ensemble
            failure: RolloutOutcome = "runs out of steps" if is_exhausted[0] else "blows up"
            rollouts.append(Rollout(run, x[0], x[1], "complete" if np.isfinite(x[0]).all() else failure))
    return FreeRun(data, tuple(rollouts))


def _find_starts(system: System, data: Trajectories, start_rows: dict[Run, int]) -> tuple[Floats, Floats]:
    """The state of each run at its start row, and its noise's standard deviation: each (runs, all states)."""
    nearby_rows = {run: _select_nearby_rows(run, row) for run, row in start_rows.items()}
    estimates = estimate_states(system, data.with_runs(run[rows] for run, rows in nearby_rows.items()))
    positions = [rows.searchsorted(start_rows[run]) for run, rows in nearby_rows.items()]
    indices = estimates.offsets[:-1] + np.array(positions, dtype=np.int64)
    measured, smoothed = estimates.data.x[indices], estimates.smoothed.x
    # From a start that only noise makes negative, a law for a positive state can blow up.
    is_usable = np.isfinite(measured) & ~((measured < 0) & (smoothed.min(axis=0) >= 0))
    return np.where(is_usable, measured, smoothed[indices]), estimates.sigma[indices]


def _select_nearby_rows(run: Run, start_row: int) -> Ints:
    """The rows of each state's _NEARBY_VALUE_COUNT values before `start_row`, and as many from it on."""
    rows = []
    for column in run.x.T:
        known_rows = np.flatnonzero(np.isfinite(column))
        index = int(known_rows.searchsorted(start_row))
        rows.append(known_rows[max(0, index - _NEARBY_VALUE_COUNT) : index + _NEARBY_VALUE_COUNT])
    return np.unique(np.concatenate(rows))


def _limit_samples(run: Run, count: int) -> Run:
    """Inputs are interpolated between the samples, so a driven run is truncated and not thinned."""
    if count >= len(run):
        return run
    return run[:count] if run.inputs.size else run[select_evenly_spaced_indices(len(run), count)]
