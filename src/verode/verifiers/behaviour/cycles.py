"""The verifiers of periodic runs: `amplitude`, `attraction`, `period` and `family`."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from verode.arrays import Flags, Floats
from verode.verifiers.behaviour.measures import Orbit, Recurrences
from verode.verifiers.behaviour.periodicity import Periodicity, round_down_to_periods
from verode.verifiers.behaviour.plan import EARLY_START_COUNT, Comparison, RolloutPlan, find_min_index

# The most that a cycle's own slow change adds to the limit on its amplitude.
_MAX_EXTRAPOLATED_CHANGE = 0.4
# A start tests attraction if its distance from the cycle is at least this fraction of the largest.
_MIN_RELATIVE_DISTANCE = 0.6
# The periods at the end of a rollout over which it is measured.
_FINAL_PERIOD_COUNT = 3
# A cycle that is observed for fewer periods may not have converged, and is also timed over the data's times.
_MIN_CONVERGED_PERIOD_COUNT = 2.5
# The shortest interval that is timed, in periods. Recurrences need 1.5.
_MIN_TIMED_PERIOD_COUNT = 1.7


@dataclass(frozen=True, eq=False)
class Cycle:
    """The last whole periods of a run that ends on a cycle.

    Attributes:
        sample_count: the samples in those periods.
        is_off_cycle: (starts,), whether a rollout starts in the transient.
        tests_attraction: (starts,), whether it is among the furthest of those from the cycle.
    """

    plan: RolloutPlan
    periodicity: Periodicity
    sample_count: float
    orbit: Orbit
    is_off_cycle: Flags
    tests_attraction: Flags

    @classmethod
    def from_plan(cls, plan: RolloutPlan, periodicity: Periodicity) -> "Cycle":
        z = plan.resampled.z[:, plan.behaviour.is_compared]
        sample_count = round_down_to_periods((len(z) - periodicity.first_row) / 2, periodicity.period)
        orbit = Orbit.from_tail(z, sample_count)
        points = z[-round(sample_count) - 1 :]
        distances = np.sqrt(((z[plan.start_rows - 1, None] - points) ** 2).mean(axis=2)).min(axis=1)
        point_spacing = np.sqrt((np.diff(points, axis=0) ** 2).mean(axis=1)).max()
        min_distance = plan.settings.min_off_cycle_distance * orbit.size + 3 * plan.noise
        is_off_cycle = distances > np.hypot(min_distance, point_spacing / 2)
        is_off_cycle &= plan.start_rows < periodicity.first_row
        tests_attraction = is_off_cycle & (distances >= _MIN_RELATIVE_DISTANCE * distances.max())
        return cls(plan, periodicity, sample_count, orbit, is_off_cycle, tests_attraction)

    @property
    def relative_noise(self) -> float:
        return float(self.plan.noise / self.orbit.size)

    @property
    def limit(self) -> float:
        """Noise, and any change that the observed cycle may still undergo, widen the limit."""
        change = _extrapolate_change(self.plan, self.periodicity)
        return self.plan.settings.amplitude_limit + self.relative_noise + change

    def compare_amplitude(self, paths: Floats) -> Comparison:
        """The best of the rollouts that start on the cycle."""
        final_orbits = self.measure_final_orbits(paths)
        errors = np.where(self.is_off_cycle, np.nan, self._compute_errors(final_orbits))
        start = find_min_index(errors)
        ratio = final_orbits.size[start] / self.orbit.size
        explanation = (
            f"A long rollout from that cycle ends on one {ratio:.3g} times its size. The value is the mean "
            "relative error in amplitude, or a third of the largest shift in centre if that is more."
        )
        return Comparison(errors[start], self.limit, explanation)

    def compare_attraction(self, paths: Floats) -> Comparison:
        """Over two thirds of the starts must converge, since a neutral oscillator may be right from one."""
        final_orbits = self.measure_final_orbits(paths)
        errors = np.nan_to_num(self._compute_errors(final_orbits), nan=np.inf)
        starts = np.flatnonzero(self.tests_attraction)
        sorted_starts = starts[np.argsort(errors[starts], kind="stable")]
        start = sorted_starts[2 * len(starts) // 3]
        ratio = final_orbits.size[start] / self.orbit.size
        explanation = (
            f"It starts off that cycle, and a rollout from there ends on one {ratio:.3g} times its size."
        )
        return Comparison(errors[start], self.limit, explanation)

    def measure_final_orbits(self, paths: Floats) -> Orbit:
        """The orbit, (starts, compared states), on which each rollout ends."""
        sample_count = max(self.sample_count, _FINAL_PERIOD_COUNT * self.periodicity.period)
        return Orbit.from_tail(paths[:, :, self.plan.behaviour.is_compared], sample_count)

    def compute_size(self, orbit: Orbit, common_scales: Floats) -> Floats:
        """The size of `orbit` in units of `common_scales`, (states,), which all runs share."""
        factors = (self.plan.resampled.scale / common_scales)[self.plan.behaviour.is_compared]
        return np.linalg.norm(orbit.amplitude * factors, axis=-1)

    def _compute_errors(self, final_orbits: Orbit) -> Floats:
        """(starts,): the mean relative error in amplitude, or a third of the largest shift in centre."""
        scales = np.maximum(self.orbit.amplitude, self.orbit.size / 2)
        amplitude_errors = (np.abs(final_orbits.amplitude - self.orbit.amplitude) / scales).mean(axis=1)
        centre_errors = (np.abs(final_orbits.centre - self.orbit.centre) / scales).max(axis=1)
        return np.maximum(amplitude_errors, centre_errors / 3)


def _extrapolate_change(plan: RolloutPlan, periodicity: Periodicity) -> float:
    """The relative change of the observed cycle until the rollouts end, at the rate that the data allow."""
    return min(periodicity.change_rate * plan.extrapolated_count, _MAX_EXTRAPOLATED_CHANGE)


def compare_period(plan: RolloutPlan, periodicity: Periodicity, paths: Floats) -> Comparison:
    """The smallest relative error between a rollout's period and a lag at which the run repeats."""
    max_mismatch = plan.settings.max_rollout_period_mismatch
    periods = [
        Recurrences.from_states(interval[:, plan.behaviour.is_compared]).find_period(max_mismatch)
        for interval in _select_timed_intervals(plan, periodicity, paths)
    ]
    pairs = np.array([(observed, modelled) for observed in periodicity.lags for modelled in periods])
    errors = np.abs(pairs[:, 1] / pairs[:, 0] - 1)
    best = find_min_index(errors)
    observed, modelled = pairs[best] * plan.resampled.step
    change = _extrapolate_change(plan, periodicity) / 8 if periodicity.is_steady else 0
    limit = plan.settings.period_limit + plan.noise / 3 + change
    if np.isnan(modelled):
        return Comparison(np.inf, limit, f"Its period is {observed:.5g}, and rollouts do not repeat.")
    return Comparison(
        errors[best], limit, f"Its period is {observed:.5g}, and a rollout's is {modelled:.5g}."
    )


def _select_timed_intervals(plan: RolloutPlan, periodicity: Periodicity, paths: Floats) -> list[Floats]:
    """A cycle is timed at the end of the rollouts; a changing or briefly observed one over the data."""
    sample_count, period = len(plan.resampled), periodicity.period
    intervals = []
    if periodicity.is_steady:
        intervals += [path[-round(_FINAL_PERIOD_COUNT * period) :] for path in paths]
    if (
        not periodicity.is_steady
        or sample_count - periodicity.first_row < _MIN_CONVERGED_PERIOD_COUNT * period
    ):
        first_rows = np.maximum(plan.start_rows[:EARLY_START_COUNT], periodicity.first_row)
        end_rows = np.maximum(sample_count, first_rows + round(_MIN_TIMED_PERIOD_COUNT * period))
        intervals += [path[first:end] for path, first, end in zip(paths, first_rows, end_rows, strict=False)]
    return intervals


@dataclass(frozen=True, eq=False)
class CyclePair:
    """Two cycles under the same parameters and inputs. `common_scales`, (states,), are their sizes' units."""

    small: Cycle
    large: Cycle
    common_scales: Floats

    @property
    def size_ratio(self) -> float:
        small_size = self.small.compute_size(self.small.orbit, self.common_scales)
        large_size = self.large.compute_size(self.large.orbit, self.common_scales)
        return float(large_size / small_size)

    @property
    def relative_noise(self) -> float:
        return self.small.relative_noise + self.large.relative_noise

    @property
    def min_size_ratio(self) -> float:
        """The smallest ratio that the noise allows."""
        return self.size_ratio - 2 * self.relative_noise

    def compare_size_ratio(self, small_paths: Floats, large_paths: Floats) -> Comparison:
        """Orbits that stay apart in the data must stay as far apart in long rollouts."""
        small_size = self._measure_final_size(self.small, small_paths)
        modelled_ratio = self._measure_final_size(self.large, large_paths) / small_size
        names = " and ".join(cycle.plan.resampled.raw.name for cycle in (self.small, self.large))
        explanation = (
            f"Runs {names} stay on different orbits, one {self.size_ratio:.3g} times the size of the other. "
            f"After long rollouts the ratio is {modelled_ratio:.3g}."
        )
        log_ratio = np.log(self.size_ratio)
        limit = self.small.plan.settings.family_limit + self.relative_noise / log_ratio
        return Comparison(abs(np.log(modelled_ratio) / log_ratio - 1), float(limit), explanation)

    def _measure_final_size(self, cycle: Cycle, paths: Floats) -> np.floating:
        sizes = cycle.compute_size(cycle.measure_final_orbits(paths), self.common_scales)
        return np.median(sizes[~cycle.is_off_cycle])


def find_distinct_pair(cycles: list[Cycle], common_scales: Floats, min_ratio: float) -> CyclePair | None:
    """The smallest and the largest cycle of one system, if they clearly differ: a family of orbits."""
    pairs = [
        CyclePair(small, large, common_scales)
        for small, large in permutations(cycles, 2)
        if _get_conditions(small) == _get_conditions(large)
    ]
    distinct_pairs = [pair for pair in pairs if pair.min_size_ratio > min_ratio]
    return max(distinct_pairs, key=lambda pair: pair.min_size_ratio, default=None)


def _get_conditions(cycle: Cycle) -> tuple[float, ...]:
    run = cycle.plan.resampled.raw
    return (*run.parameters, *run.inputs[0])
