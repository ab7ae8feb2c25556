"""The reference cases that long rollouts are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verode import limits
from verode.arrays import Floats
from verode.data.gaps import compute_median_step
from verode.data.trajectories import Run, Trajectories
from verode.data.variables import find_state_index
from verode.data.windows import drop_incomplete_rows, select_evenly_spaced_indices
from verode.errors import InputError
from verode.verifiers.limit_cycle.measures import Measure, compute_fft_frequency
from verode.verifiers.long_rollouts import build_rollout_run
from verode.verifiers.settings import VerifierSettings

# The output steps of a long rollout: the most by default, and the most that the setting `step` can ask for.
_MAX_DEFAULT_STEP_COUNT, _MAX_STEP_COUNT = 20_000, 1_000_000


@dataclass(frozen=True)
class ReferenceCase:
    """Runs with equal parameters, and the rollouts that are compared with them.

    Attributes:
        runs: without their first `reference_after` time units.
        coordinates: the indices of the states that are measured.
        max_norm: the largest Euclidean norm of an observed state.
        rollout_runs: the initial state, the times and the inputs of each rollout.
        first_row: the first row of a rollout after its discarded transient.
    """

    runs: list[Run]
    coordinates: list[int]
    max_norm: float
    rollout_runs: list[Run]
    first_row: int

    def measure_reference(self, measure: Measure) -> Floats:
        """(coordinates,): the median over the runs for which `measure` is defined, or NaN."""
        values = np.ma.masked_invalid([measure(run.t, run.x[:, self.coordinates]) for run in self.runs])
        return np.ma.filled(np.ma.median(values, axis=0), np.nan)

    def measure_rollouts(self, measure: Measure, rollouts: list[Floats]) -> Floats:
        """(starts, coordinates), NaN for a rollout that failed."""
        values = np.full((len(rollouts), len(self.coordinates)), np.nan)
        for index, (run, x) in enumerate(zip(self.rollout_runs, rollouts, strict=True)):
            if np.isfinite(x).all():
                values[index] = measure(run.t[self.first_row :], x[self.first_row :, self.coordinates])
        return values


def build_reference_cases(data: Trajectories, settings: VerifierSettings) -> list[ReferenceCase]:
    """Raises InputError if a setting does not suit the data."""
    names = settings.coordinates or range(len(data.symbols.states))
    coordinates = [find_state_index(data, name, "verifiers.coordinates") for name in names]
    runs_by_parameters: dict[tuple[float, ...], list[Run]] = {}
    for run in _select_runs(data, settings.reference_runs, "reference_runs"):
        runs_by_parameters.setdefault(tuple(run.parameters), []).append(run)
    groups = [runs_by_parameters[parameters] for parameters in sorted(runs_by_parameters)]
    if settings.reference_runs is None:
        groups = [
            groups[index] for index in select_evenly_spaced_indices(len(groups), settings.max_case_count)
        ]
    return [_build_case(data, runs, coordinates, settings) for runs in groups]


def _select_runs(data: Trajectories, indices: Sequence[int] | None, setting_name: str) -> list[Run]:
    if indices and max(indices) >= len(data.runs):
        raise InputError(
            f"verifiers.{setting_name} names run {max(indices)}; the last is {len(data.runs) - 1}."
        )
    runs = [drop_incomplete_rows(data.runs[index]) for index in indices or range(len(data.runs))]
    if usable_runs := [run for run in runs if len(run) >= limits.MIN_RUN_SAMPLES]:
        return usable_runs
    raise InputError(f"No run in verifiers.{setting_name} has {limits.MIN_RUN_SAMPLES} complete samples.")


def _build_case(
    data: Trajectories, runs: list[Run], coordinates: list[int], settings: VerifierSettings
) -> ReferenceCase:
    tails = [_drop_transient(run, settings.reference_after) for run in runs]
    tails = [run for run in tails if len(run) >= limits.MIN_RUN_SAMPLES]
    if not tails:
        raise InputError(
            f"verifiers.reference_after = {settings.reference_after:g} leaves no data. Lower it."
        )
    t, first_row = _build_output_times(tails, coordinates, settings)
    starts = _select_starts(data, runs, settings)
    rollout_runs = [build_rollout_run(run, run.x[row], run.t[row] + t) for run, row in starts]
    max_norm = max(float(np.linalg.norm(run.x, axis=1).max()) for run in runs)
    return ReferenceCase(tails, coordinates, max_norm, rollout_runs, first_row)


def _drop_transient(run: Run, duration: float) -> Run:
    return run[np.searchsorted(run.t - run.t[0], duration - 1e-9 * run.duration) :]


def _select_starts(data: Trajectories, runs: list[Run], settings: VerifierSettings) -> list[tuple[Run, int]]:
    """The run and the row of each rollout's initial state."""
    if settings.start_runs is None:
        offsets = np.cumsum([0, *map(len, runs)])
        rows = select_evenly_spaced_indices(offsets[-1], settings.starts)
        run_indices = np.searchsorted(offsets, rows, side="right") - 1
        return [
            (runs[index], int(row - offsets[index])) for index, row in zip(run_indices, rows, strict=True)
        ]
    start_runs = _select_runs(data, settings.start_runs, "start_runs")
    if starts := [(run, 0) for run in start_runs if np.array_equal(run.parameters, runs[0].parameters)]:
        return starts
    raise InputError(f"verifiers.start_runs has no run with the parameters of run {runs[0].name}. Add one.")


def _build_output_times(
    runs: list[Run], coordinates: list[int], settings: VerifierSettings
) -> tuple[Floats, int]:
    """The output times from 0, and the first row after the discarded transient."""
    frequency = np.median([compute_fft_frequency(run.t, run.x[:, coordinates]) for run in runs])
    horizon = settings.horizon or settings.horizon_periods / float(frequency)
    median_step = compute_median_step(runs)
    step = settings.step or max(median_step, horizon / _MAX_DEFAULT_STEP_COUNT)
    step_count = round(horizon / step)
    limits.enforce_limit(step_count, _MAX_STEP_COUNT, "steps in a long rollout", "Raise verifiers.step.")
    first_row = step_count // 2 if settings.discard is None else round(settings.discard / step)
    if step_count - first_row < limits.MIN_RUN_SAMPLES:
        raise InputError(
            f"A horizon of {horizon:g} in steps of {step:g} leaves too few samples after the discarded part. "
            "Raise verifiers.horizon, or lower verifiers.discard or verifiers.step."
        )
    return np.linspace(0, step * step_count, step_count + 1), first_row
