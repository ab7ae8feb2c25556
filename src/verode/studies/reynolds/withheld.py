"""Forecast a withheld run from its first snapshot, and score it as Tables 2 and S8 do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from verode.arrays import Floats
from verode.data.fields import FieldRun, Fields
from verode.data.trajectories import Run
from verode.equations import System
from verode.reduce.base import Reduction
from verode.reduce.errors import FieldErrors, field_errors
from verode.rollout import compute_nmse
from verode.studies.scores import forecast_runs
from verode.studies.wake.figures import compute_wake_average

PLOTTED_TIME = 75.0


@dataclass(frozen=True, eq=False)
class Forecast:
    """The forecast of one withheld run.

    Attributes:
        reynolds: the run's Reynolds number.
        verified: whether the final system passed the verifiers.
        encoded: the run in latent coordinates.
        rollouts: each system's rollout (samples, coordinates), by name. The last is the final system's.
        errors: the field errors of the final system.
        averages: the simulated, reconstructed and forecast wake averages, (3, samples).
        time: the time of `snapshots`.
        snapshots: the simulated, reconstructed and forecast fields at `time`, (3, *grid).
    """

    reynolds: float
    verified: bool
    encoded: Run
    rollouts: dict[str, Floats]
    errors: FieldErrors
    averages: Floats
    time: float
    snapshots: Floats

    @classmethod
    def from_run(
        cls,
        fields: Fields,
        run: FieldRun,
        reduction: Reduction,
        systems: Mapping[str, System],
        parameter: float,
        verified: bool,
    ) -> Self:
        """`parameter` is the run's Reynolds number as the systems take it."""
        z = reduction.compress(run.snapshots, run.parameters)
        encoded = Run(run.t, z, np.array([parameter]), np.empty((len(z), 0)), run.name)
        rollouts = {name: forecast_runs(system, [encoded])[0] for name, system in systems.items()}
        *_, final = rollouts.values()
        stacks = [run.snapshots, *(reduction.decompress(latent, run.parameters) for latent in (z, final))]
        index = np.abs(run.t - PLOTTED_TIME).argmin()
        return cls(
            float(run.parameters[0]),
            verified,
            encoded,
            rollouts,
            field_errors(*stacks),
            np.array([compute_wake_average(fields, stack) for stack in stacks]),
            float(run.t[index]),
            np.array([stack[index] for stack in stacks]),
        )

    def compute_metrics(self) -> dict[str, Any]:
        return {
            "latent_nmse": {
                name: compute_nmse(self.encoded.x, latent) for name, latent in self.rollouts.items()
            },
            "mean": self.errors.compute_means(),
            "median": {name: np.median(errors) for name, errors in self.errors._asdict().items()},
        }


def collect_metrics(cases: list[Forecast]) -> dict[str, Any]:
    return {f"re{case.reynolds:g}": case.compute_metrics() for case in cases}
