"""Plan the rollouts that test a system against one run: from several of its states, to past its end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.trajectories import Run
from verode.equations import System
from verode.verifiers.behaviour.measures import compute_rms
from verode.verifiers.behaviour.regime import Behaviour, DynamicalRegime, classify_run
from verode.verifiers.behaviour.resampling import ResampledRun
from verode.verifiers.long_rollouts import build_rollout_run, simulate_groups
from verode.verifiers.settings import VerifierSettings

# Where rollouts start, as fractions of the run's time and path length together, so transients are covered.
_START_FRACTIONS = (0.02, 0.2, 0.4, 0.6, 0.8)
# The first starts, which leave enough of the run to compare with.
EARLY_START_COUNT = 3
# The time to leave an unstable equilibrium depends on the smallest error, so a start lies at least this
# fraction along the path, and a start on the approach to a cycle this far from the first state (scaled).
_MIN_PATH_FRACTION, _MIN_DISPLACEMENT = 0.008, 0.02
_APPROACH_START_COUNT = 5
# Bounds the memory that the setting `horizon` can ask for.
_MAX_EXTRAPOLATED_COUNT = 30_000


@dataclass(frozen=True)
class Comparison:
    """One run's contribution to a verifier's decision. `explanation` says what was compared."""

    value: float
    limit: float
    explanation: str


@dataclass(frozen=True, eq=False)
class RolloutPlan:
    """A classified run, and the rollouts that are compared with it.

    Attributes:
        start_rows: (starts,), the row of the run's grid at which each rollout begins.
        length: the rows of that grid, continued past the end of the run.
        rollout_runs: the initial state, the times and the inputs of each rollout.
    """

    resampled: ResampledRun
    behaviour: Behaviour
    start_rows: Ints
    length: int
    rollout_runs: list[Run]
    settings: VerifierSettings

    @classmethod
    def from_run(cls, run: ResampledRun, settings: VerifierSettings) -> "RolloutPlan":
        behaviour = classify_run(run, settings)
        length = len(run) + round(_count_extrapolated_samples(run, behaviour, settings))
        grid = run.t[0] + run.step * np.arange(length)
        start_rows, rollout_runs = _select_start_rows(run, behaviour), []
        for row in start_rows:
            time, state = run.estimate_state(row - 1)
            rollout_runs.append(build_rollout_run(run.denoised, state, np.concatenate([[time], grid[row:]])))
        return cls(run, behaviour, start_rows, length, rollout_runs, settings)

    @property
    def regime(self) -> DynamicalRegime:
        return self.behaviour.regime

    @property
    def extrapolated_count(self) -> int:
        """The rows past the end of the run."""
        return self.length - len(self.resampled)

    @cached_property
    def noise(self) -> float:
        """The root mean square noise of the compared states, in scaled units."""
        return compute_rms(self.resampled.noise[self.behaviour.is_compared])

    def continue_fit(self, system: System, fitted: Run) -> list[Floats]:
        """Rollouts like those of `rollout_runs`, cut from one trajectory: `fitted`, then its continuation."""
        run = self.resampled
        grid = run.t[0] + run.step * np.arange(self.length)
        last = max(int(np.searchsorted(fitted.t, grid[len(run) - 1])) - 1, 0)
        is_fitted = grid <= fitted.t[last]
        t = np.concatenate([[fitted.t[last]], grid[~is_fitted]])
        # No magnitude counts as divergence, so that a large, stiff solution is not taken for a blow-up.
        ((continued,),) = simulate_groups(
            system, [[build_rollout_run(run.denoised, fitted.x[last], t)]], np.inf
        )
        interpolated = np.column_stack(
            [np.interp(grid[is_fitted], fitted.t, column) for column in fitted.x.T]
        )
        x = np.concatenate([interpolated, continued[1:]])
        return [x[row - 1 :] for row in self.start_rows]

    def align_rollouts(self, rollouts: list[Floats], max_magnitudes: Floats) -> Floats:
        """(starts, length, states): the scaled rollouts, each preceded by the run's own values."""
        run = self.resampled
        paths = np.empty((len(rollouts), self.length, run.z.shape[1]))
        for path, row, rollout in zip(paths, self.start_rows, rollouts, strict=True):
            path[:row] = run.z[:row]
            path[row:] = run.to_scaled(_extend_depleted_rollout(rollout, max_magnitudes)[1:])
        return paths


def find_min_index(values: Floats) -> int:
    """The index of the smallest value, where NaN counts as infinite.

    Noise puts some starts on another orbit or in another basin, so most comparisons take the best start.
    """
    return int(np.where(np.isnan(values), np.inf, values).argmin())


def _count_extrapolated_samples(run: ResampledRun, behaviour: Behaviour, settings: VerifierSettings) -> float:
    if settings.horizon is not None:
        return float(np.clip(settings.horizon / run.step - len(run), 0, _MAX_EXTRAPOLATED_COUNT))
    if behaviour.regime is DynamicalRegime.GROWTH:
        return settings.growth_extrapolation * len(run)
    if behaviour.regime is DynamicalRegime.DRIVEN:
        return settings.driven_extrapolation * len(run)
    sample_count = settings.extrapolation * len(run)
    if behaviour.periodicity and behaviour.regime is DynamicalRegime.CYCLE:
        return max(sample_count, settings.min_extrapolated_periods * behaviour.periodicity.period)
    return sample_count


def _extend_depleted_rollout(x: Floats, max_magnitudes: Floats) -> Floats:
    """Hold the last state of a rollout that ends smoothly as a state reaches zero, like a draining tank."""
    if np.isfinite(x[-1]).all():
        return x
    finite_rows = x[np.isfinite(x).all(axis=1)] / max_magnitudes
    if len(finite_rows) < 3:
        return x
    previous_step, last_step = np.diff(finite_rows[-3:], axis=0)
    was_positive = (finite_rows[:-1] > 0).all(axis=0)
    is_depleted = was_positive & (last_step < 0) & (finite_rows[-1] + 2 * last_step <= 1e-3)
    is_accelerating = (np.abs(last_step) > np.abs(previous_step) + 0.01).any()
    if is_accelerating or not is_depleted.any():
        return x
    return np.where(np.isfinite(x), x, finite_rows[-1] * max_magnitudes)


def _select_start_rows(run: ResampledRun, behaviour: Behaviour) -> Ints:
    steps = np.linalg.norm(np.diff(run.z[:, behaviour.is_compared], axis=0), axis=1)
    progress = np.cumsum(steps / (steps.sum() or 1) + 1 / len(steps))
    rows = np.searchsorted(progress, progress[-1] * np.array(_START_FRACTIONS)) + 1
    first_moving_row = np.searchsorted(np.cumsum(steps), _MIN_PATH_FRACTION * steps.sum()) + 1
    rows = np.maximum(rows, first_moving_row)
    if periodicity := behaviour.periodicity:
        rows[-1] = max(rows[-1], periodicity.first_row)
        if behaviour.regime is DynamicalRegime.CYCLE:
            rows = np.append(rows, _select_approach_rows(run, periodicity.first_row))
    return np.minimum(rows, len(run) - 1)


def _select_approach_rows(run: ResampledRun, first_cycle_row: int) -> Ints:
    """More starts on the approach to a cycle, from the first displacement that clearly exceeds the noise."""
    has_moved = (np.abs(run.z - run.z[0]) > _MIN_DISPLACEMENT + 10 * run.noise).any(axis=1)
    first_row = int(has_moved.argmax()) + 1
    count = _APPROACH_START_COUNT if first_cycle_row > first_row + _APPROACH_START_COUNT else 0
    return np.linspace(first_row, first_cycle_row, count, endpoint=False).astype(np.int64)
