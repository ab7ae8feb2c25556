"""Whether the field's cycle attracts, as far as the data show."""

from typing import Literal, NamedTuple

import numpy as np

from verode.data.trajectories import Run, Trajectories
from verode.equations import System
from verode.rollout import integrate_system
from verode.verifiers.behaviour.regime import DynamicalRegime
from verode.verifiers.behaviour.suite import BehaviourAnalysis
from verode.verifiers.settings import VerifierSettings

PERTURBATION = 0.1
"""The change of a start's distance from the centre of the cycle, as a fraction of it."""
_MAX_REMAINING_FRACTION = 0.5
_HORIZON_RUNS = 3
_SAMPLE_COUNT = 3000


class CycleReport(NamedTuple):
    """Whether the cycle attracts, and the reason in words."""

    decision: Literal["attracts", "does not attract", "cannot tell", "no cycle"]
    explanation: str


def assess_cycle(data: Trajectories, system: System, settings: VerifierSettings) -> CycleReport:
    """A cycle attracts if a run reaches it after a transient, and so do the equations when perturbed."""
    analysis = BehaviourAnalysis(data, settings)
    decisions = {check.name: check.decision for check in analysis.compute_checks(system)}
    cyclic_runs = [plan.resampled.raw for plan in analysis.plans if plan.regime is DynamicalRegime.CYCLE]
    if not cyclic_runs:
        return CycleReport("no cycle", "No run ends on one repeating cycle.")
    if decisions["family"] != "not applicable":
        return CycleReport(
            "does not attract", "Runs keep to different cycles, so no one of them attracts all."
        )
    if decisions["attraction"] == "not applicable":
        return CycleReport(
            "cannot tell",
            "No run starts far from the cycle, so the data cannot tell whether it attracts. "
            "Add a run with its transient before you forecast from a disturbed state.",
        )
    remaining_fraction = max(_measure_remaining_perturbation(system, run) for run in cyclic_runs)
    if decisions["attraction"] == "passed" and remaining_fraction < _MAX_REMAINING_FRACTION:
        return CycleReport(
            "attracts", "The cycle attracts: the data reach it from afar, and so do the equations."
        )
    return CycleReport(
        "cannot tell",
        "The data reach a cycle from afar, but these equations do not always return to it. "
        "Add runs from other starts before you forecast from a disturbed state.",
    )


def _measure_remaining_perturbation(system: System, run: Run) -> float:
    """The fraction of a radial perturbation that remains in the size of the orbit after a long rollout."""
    centre = run.x[-len(run) // 4 :].mean(axis=0)
    starts = centre + np.outer([1, 1 + PERTURBATION, 1 - PERTURBATION], run.x[-1] - centre)
    t = np.linspace(0, _HORIZON_RUNS * run.duration, _SAMPLE_COUNT)
    rollouts = integrate_system(system, starts, t, parameters=run.parameters)
    orbit_sizes = np.linalg.norm(np.ptp(rollouts[:, -_SAMPLE_COUNT // 4 :], axis=1), axis=1)
    max_relative_change = np.abs(orbit_sizes[1:] / (orbit_sizes[0] + 1e-300) - 1).max()
    return float(np.nan_to_num(max_relative_change / PERTURBATION, nan=np.inf))
