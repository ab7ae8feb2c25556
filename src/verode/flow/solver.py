"""Integrate the vorticity equation from an impulsive start."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from verode.arrays import Floats
from verode.errors import InputError
from verode.flow.case import Case
from verode.flow.projection import Projection
from verode.flow.transport import Transport

# Third-order strong-stability-preserving Runge-Kutta. For each stage: the weight of the new Euler step,
# the fraction of the step that it reaches, and the weight of its impulse in the step's force.
_RUNGE_KUTTA_STAGES = ((1.0, 1.0, 1 / 6), (1 / 4, 0.5, 2 / 3), (2 / 3, 1.0, 1.0))
# A larger force coefficient means that the scheme has become unstable.
_MAX_FORCE = 1e4


@dataclass(frozen=True, eq=False)
class Wake:
    """The saved snapshots of a simulation.

    Attributes:
        case: what was simulated.
        t: the snapshots' times, (samples,).
        vorticity: (samples, nx, ny).
        drag: the drag coefficient, (samples,).
        lift: the lift coefficient, (samples,).
    """

    case: Case
    t: Floats
    vorticity: np.ndarray
    drag: Floats
    lift: Floats

    @property
    def strouhal(self) -> float:
        """The rate at which lift rises through its mean. NaN without two such crossings."""
        lift = self.lift - self.lift.mean()
        i = np.flatnonzero((lift[:-1] < 0) & (lift[1:] >= 0))
        crossings = self.t[i] - lift[i] * (self.t[i + 1] - self.t[i]) / (lift[i + 1] - lift[i])
        return float(1 / np.diff(crossings).mean()) if len(crossings) > 1 else np.nan


# One thread is the fastest at this size, and keeps the rounding the same on every run.
@threadpool_limits.wrap(limits=1)
@np.errstate(invalid="ignore", over="ignore")
def simulate_flow(case: Case) -> Wake:
    """Simulate `case`.

    Raises:
        InputError: if the flow becomes numerically unstable.
    """
    step_count = case.steps_per_snapshot
    dt = case.snapshot_interval / step_count
    projection = Projection(case)
    transport = Transport(case, dt)
    w = np.zeros((len(case.x), len(case.y)), np.float32)
    p = np.pad(w, 1)
    start = w.copy()
    saved_times = case.times[case.saved_mask]
    discarded_count = len(case.times) - len(saved_times)
    vorticity = np.empty((len(saved_times), *w.shape), np.float32)
    forces = np.empty((len(saved_times), 2))
    projection.enforce_no_slip(w, p, 0.0)
    for snapshot_index, time in enumerate(case.times):
        for step in range(snapshot_index * step_count, (snapshot_index + 1) * step_count):
            start[:] = w
            impulse = np.zeros(2)
            for euler_weight, step_fraction, impulse_weight in _RUNGE_KUTTA_STAGES:
                transport.advance_stage(start, w, p, euler_weight)
                surface_speed = case.compute_surface_speed((step + step_fraction) * dt)
                impulse += impulse_weight * projection.enforce_no_slip(w, p, surface_speed).sum(axis=1)
        force = -2 * case.spacing**3 * impulse / dt
        if not (np.abs(force) < _MAX_FORCE).all():
            raise InputError(
                f"The flow at Re {case.reynolds:g} became unstable at t = {time:g}. "
                f"Use a spacing below {case.spacing:g}, or a weaker kick."
            )
        if snapshot_index >= discarded_count:
            vorticity[snapshot_index - discarded_count] = w
            forces[snapshot_index - discarded_count] = force
    u, v = case.free_stream
    return Wake(case, saved_times, vorticity, drag=forces @ (u, v), lift=forces @ (-v, u))
