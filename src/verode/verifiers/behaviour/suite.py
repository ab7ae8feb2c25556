"""Apply to each run the verifiers that suit its dynamical regime."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.refine.shooting import FitResult
from verode.verifiers.base import Check, Verifier
from verode.verifiers.behaviour.bounded import compare_magnitudes, compute_envelope, is_superexponential
from verode.verifiers.behaviour.cycles import Cycle, compare_period, find_distinct_pair
from verode.verifiers.behaviour.plan import Comparison, RolloutPlan
from verode.verifiers.behaviour.regime import DynamicalRegime
from verode.verifiers.behaviour.reproduction import find_reproduced_runs
from verode.verifiers.behaviour.resampling import resample_runs
from verode.verifiers.behaviour.statistics import compare_statistics
from verode.verifiers.behaviour.transients import compare_equilibrium, compare_trend, find_observed_trends
from verode.verifiers.groups import build_verifier_group
from verode.verifiers.long_rollouts import compute_max_magnitudes, simulate_groups
from verode.verifiers.settings import VerifierSettings

Comparator = Callable[[Floats], Comparison]
"""Takes a plan's aligned rollouts, (starts, length, states)."""

# What each verifier needs of the data.
_PRECONDITIONS = {
    "bounded": "a run that does not grow faster than exponentially",
    "equilibrium": "a run that comes to rest or decays",
    "trend": "a run whose amplitude clearly decays or grows",
    "amplitude": "a run that repeats a cycle",
    "period": "a run that repeats its shape for one and a half periods",
    "attraction": "a run that starts away from a cycle and ends on it; otherwise the data cannot tell",
    "family": "runs with equal parameters that stay on different cycles",
    "statistics": "a run that oscillates without repeating, or that follows an input",
}
_REGIMES_WITH_PERIOD = (
    DynamicalRegime.CYCLE,
    DynamicalRegime.DECAY,
    DynamicalRegime.GROWTH,
    DynamicalRegime.EQUILIBRIUM,
)


@dataclass(frozen=True, eq=False)
class _Entry:
    """One verifier's Check on one run, or on the pair of runs that `family` compares."""

    plans: tuple[RolloutPlan, ...]
    check: Check

    def is_inconclusive(self, reproduced: set[RolloutPlan]) -> bool:
        """A failure on runs that the system reproduces, unless its solution ceases to exist."""
        is_blow_up = self.check.name == "bounded" and self.check.value == np.inf
        return self.check.failed and not is_blow_up and reproduced.issuperset(self.plans)


def build_behaviour_verifiers(settings: VerifierSettings) -> list[Verifier]:
    """The behaviour suite. Its verifiers share one analysis of the data, and each system's rollouts."""
    return build_verifier_group(_PRECONDITIONS, lambda data: BehaviourAnalysis(data, settings).compute_checks)


class BehaviourAnalysis:
    """Classifies the runs once, and compares any number of systems with them.

    Attributes:
        plans: one for each analysed run.
    """

    def __init__(self, data: Trajectories, settings: VerifierSettings) -> None:
        self.plans = [RolloutPlan.from_run(run, settings) for run in resample_runs(data, settings)]
        self._settings = settings
        self._has_several_runs = len(data.runs) > 1
        self._max_magnitudes = compute_max_magnitudes(data)
        cycles = {
            plan: Cycle.from_plan(plan, plan.behaviour.periodicity)
            for plan in self.plans
            if plan.regime is DynamicalRegime.CYCLE and plan.behaviour.periodicity
        }
        common_scales = np.max([plan.resampled.scale for plan in self.plans], axis=0, initial=0)
        self._cycle_pair = find_distinct_pair(list(cycles.values()), common_scales, settings.min_family_ratio)
        self._comparators = {plan: self._select_comparators(plan, cycles.get(plan)) for plan in self.plans}

    def compute_checks(self, system: System, fit: FitResult | None = None) -> Iterator[Check]:
        """One Check for each verifier of the suite. `fit` may show that `system` reproduces a run."""
        groups = simulate_groups(system, [plan.rollout_runs for plan in self.plans], self._max_magnitudes)
        paths = {
            plan: plan.align_rollouts(rollouts, self._max_magnitudes)
            for plan, rollouts in zip(self.plans, groups, strict=True)
        }
        entries = self._compare_paths(paths)
        failed_plans = [p for p in self.plans if any(p in e.plans and e.check.failed for e in entries)]
        fitted_paths = (
            self._simulate_reproduced_runs(system, fit, failed_plans) if fit and failed_plans else {}
        )
        if fitted_paths:
            # The fitted trajectory is free of the errors in denoised starts.
            pairs = zip(entries, self._compare_paths(paths | fitted_paths), strict=True)
            entries = [repeated if entry.check.failed else entry for entry, repeated in pairs]
        for name in _PRECONDITIONS:
            yield self._combine_entries(name, [e for e in entries if e.check.name == name], set(fitted_paths))

    def _simulate_reproduced_runs(
        self, system: System, fit: FitResult, plans: list[RolloutPlan]
    ) -> dict[RolloutPlan, Floats]:
        """The aligned, continued fit, for those of `plans` whose run the system reproduces."""
        fitted_runs = find_reproduced_runs(fit, [plan.resampled.raw for plan in plans], self._settings)
        return {
            plan: plan.align_rollouts(plan.continue_fit(system, fitted), self._max_magnitudes)
            for plan, fitted in zip(plans, fitted_runs, strict=True)
            if fitted
        }

    def _compare_paths(self, paths: dict[RolloutPlan, Floats]) -> list[_Entry]:
        entries = []
        for plan, comparators in self._comparators.items():
            prefix = f"{self._name_run(plan)} {plan.regime}. "
            for name, compare_paths in comparators.items():
                entries.append(_Entry((plan,), self._build_check(name, prefix, compare_paths(paths[plan]))))
        if pair := self._cycle_pair:
            plans = (pair.small.plan, pair.large.plan)
            comparison = pair.compare_size_ratio(*(paths[plan] for plan in plans))
            entries.append(_Entry(plans, self._build_check("family", "", comparison)))
        return entries

    def _select_comparators(self, plan: RolloutPlan, cycle: Cycle | None) -> dict[str, Comparator]:
        comparators: dict[str, Comparator] = {}
        if not is_superexponential(plan):
            envelope = compute_envelope(plan, self._max_magnitudes)
            comparators["bounded"] = partial(compare_magnitudes, plan, envelope)
        if plan.regime in (DynamicalRegime.EQUILIBRIUM, DynamicalRegime.DECAY):
            comparators["equilibrium"] = partial(compare_equilibrium, plan)
        has_transient = cycle is None or cycle.tests_attraction.any()
        if has_transient and (trends := find_observed_trends(plan)):
            comparators["trend"] = partial(compare_trend, plan, trends)
        if cycle:
            comparators["amplitude"] = cycle.compare_amplitude
        if cycle and has_transient:
            comparators["attraction"] = cycle.compare_attraction
        if plan.behaviour.periodicity and plan.regime in _REGIMES_WITH_PERIOD:
            comparators["period"] = partial(compare_period, plan, plan.behaviour.periodicity)
        if plan.regime in (DynamicalRegime.CHAOS, DynamicalRegime.DRIVEN):
            comparators["statistics"] = partial(compare_statistics, plan)
        return comparators

    def _build_check(self, name: str, prefix: str, comparison: Comparison) -> Check:
        has_value = not np.isnan(comparison.value)
        explanation = comparison.explanation if has_value else "The rollouts end early, or stop moving."
        tolerance = 1 if name == "bounded" else self._settings.tolerance
        return Check.at_most(name, comparison.value, comparison.limit * tolerance, prefix + explanation)

    def _combine_entries(self, name: str, entries: list[_Entry], reproduced: set[RolloutPlan]) -> Check:
        """The run with the largest ratio of value to limit decides, of those that are conclusive."""
        if not entries:
            return Check.not_applicable(name, f"It needs {_PRECONDITIONS[name]}. {self._describe_regimes()}")
        inconclusive = [entry for entry in entries if entry.is_inconclusive(reproduced)]
        checks = [entry.check for entry in entries if entry not in inconclusive]
        if checks:
            worst = max(checks, key=lambda check: np.nan_to_num(check.value / check.limit, nan=np.inf))
            suffix = f" This is the worst of {len(checks)} runs." if len(checks) > 1 else ""
            check = replace(worst, explanation=worst.explanation + suffix)
        else:
            reason = (
                "The equations reproduce the samples within their noise, so only a longer run can decide."
            )
            check = Check.not_applicable(name, f"{inconclusive[0].check.explanation} {reason}")
        if not inconclusive or check.failed:
            return check
        plan = inconclusive[0].plans[0]
        caveat = (
            f"{self._name_run(plan)} {plan.regime}, and the equations reproduce it, but their long rollouts "
            f"behave differently (`{name}`). Record a longer run."
        )
        return replace(check, caveat=caveat)

    def _name_run(self, plan: RolloutPlan) -> str:
        return f"Run {plan.resampled.raw.name}" if self._has_several_runs else "The data"

    def _describe_regimes(self) -> str:
        counts = Counter(plan.regime for plan in self.plans)
        if len(counts) <= 1:
            return f"The data {next(iter(counts), DynamicalRegime.UNKNOWN)}."
        regimes = ", ".join(f"{regime} ({count})" for regime, count in counts.items())
        return f"In the runs examined, the data {regimes}."
