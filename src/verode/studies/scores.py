"""Score a system on runs that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout import compute_nmse, simulate_runs

RTOL = 1e-10  # so that the integrator's error stays below that of an exact model


def forecast_runs(system: System, runs: Sequence[Run]) -> list[Floats]:
    """(samples, states) for each run, from its first sample."""
    return simulate_runs(system, runs, rtol=RTOL, stiff=True)


def compute_forecast_errors(
    system: System, runs: Sequence[Run], estimates: Sequence[Run] | None = None
) -> Floats:
    """(runs,): each run's NMSE, infinite where the rollout fails.

    Forecasts start from `estimates` if given: the same runs denoised, with any unmeasured states appended.
    """
    pairs = zip(runs, forecast_runs(system, estimates or runs), strict=True)
    return np.array([compute_nmse(run.x, x[:, : run.x.shape[1]]) for run, x in pairs])
