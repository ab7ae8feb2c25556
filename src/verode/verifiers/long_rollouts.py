"""Rollouts that continue past the end of the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run, Trajectories
from verode.equations import System
from verode.rollout import simulate_runs

# A stiff system needs few implicit steps, whereas a diverging one would use a simulation's whole budget.
_MAX_STEPS_FACTOR = 0.1
# A failed rollout diverged if it ends with a growing step, or a value, above these multiples of the data.
_DIVERGENT_STEP, _DIVERGENT_MAGNITUDE = 0.5, 10


def build_rollout_run(run: Run, initial_state: Floats, t: Floats) -> Run:
    """A run from `initial_state`, (states,), over `t`, with the parameters and repeated inputs of `run`."""
    elapsed = t - run.t[0]
    wrapped_t = run.t[0] + np.where(elapsed > run.duration * (1 + 1e-9), elapsed % run.duration, elapsed)
    inputs = np.empty((len(t), run.inputs.shape[1]))
    for column, signal in enumerate(run.inputs.T):
        inputs[:, column] = np.interp(wrapped_t, run.t, signal)
    return replace(run, t=t, x=np.broadcast_to(initial_state, (len(t), len(initial_state))), inputs=inputs)


def simulate_groups(
    system: System, groups: Sequence[Sequence[Run]], max_magnitudes: Floats | float
) -> list[list[Floats]]:
    """The rollout, (samples, states), of every run, grouped as `groups` is.

    The implicit solver is slow, so it takes over only where a rollout failed without diverging, which is
    measured against the data's `max_magnitudes`, (states,). If those are infinite, no rollout counts as
    diverged. The solver is not tried again once it has failed too.
    """
    runs = [run for group in groups for run in group]
    rollouts = simulate_runs(system, runs) if runs else []
    for index, run in enumerate(runs):
        if np.isnan(rollouts[index][-1]).any() and not _has_diverged(rollouts[index] / max_magnitudes):
            (rollouts[index],) = simulate_runs(system, [run], stiff=True, max_steps_factor=_MAX_STEPS_FACTOR)
            if np.isnan(rollouts[index][-1]).any():
                break
    remaining = iter(rollouts)
    return [[next(remaining) for _ in group] for group in groups]


def _has_diverged(scaled_rollout: Floats) -> bool:
    finite_rows = scaled_rollout[np.isfinite(scaled_rollout).all(axis=1)]
    steps = np.abs(np.diff(finite_rows, axis=0)).max(axis=1)
    if len(steps) < 2:
        return False
    return steps[-1] > max(steps[-2], _DIVERGENT_STEP) or np.abs(finite_rows[-1]).max() > _DIVERGENT_MAGNITUDE


def compute_max_magnitudes(data: Trajectories) -> Floats:
    """(states,): each state's largest magnitude, or 1 if that is 0."""
    magnitudes = np.fmax.reduce(np.abs(data.x))
    return np.where(magnitudes > 0, magnitudes, 1.0)
