"""Evaluate and integrate a System. A failed rollout holds NaN from the first time that it did not reach."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout.integrator import SolverOptions, integrate_segments, integrate_with_sensitivities
from verode.rollout.interpreter import evaluate_program
from verode.rollout.program import compile_system
from verode.rollout.segments import pack_runs
from verode.rollout.stiff import integrate_stiff

# A run's step budget: a fixed part, and a part for each sample reached.
MAX_STEPS, MAX_STEPS_PER_SAMPLE = 1000, 30
# The fixed part for a rollout that must not fail merely because it is long.
LONG_ROLLOUT_STEPS = 200_000
# Relative to a constant or a state: near the square root of the machine epsilon.
FINITE_DIFFERENCE_STEP = 1e-7


def evaluate_system(system: System, variables: ArrayLike) -> Floats:
    """The right-hand sides, (points, equations), at `variables`, (points, states + parameters + inputs)."""
    points = np.array(variables, dtype=np.float64, order="C")
    if points.ndim != 2 or points.shape[1] != len(system.symbols.variables):
        raise ValueError(f"Expected (points, {len(system.symbols.variables)}) values, not {points.shape}.")
    constants = np.array([system.constants], dtype=np.float64)
    return evaluate_program(compile_system(system), points, constants)[0].T


def simulate_runs(
    system: System,
    runs: Sequence[Run],
    *,
    starts: ArrayLike | None = None,
    rtol: float = 1e-6,
    stiff: bool = False,
    max_steps_factor: float = 1.0,
) -> list[Floats]:
    """Integrate `system` over the times of each run, with its parameters and inputs.

    Args:
        starts: (runs, states), the initial states. By default, each run's first sample.
        stiff: allow far more steps, and switch to an implicit solver where they run out.
        max_steps_factor: scales the implicit solver's step budget.

    Returns:
        One (samples, states) array for each run.
    """
    segments, initial_states = pack_runs(runs), _build_initial_states(system, runs, starts)
    out = np.empty((len(segments.t), initial_states.shape[1], 1))
    max_steps = LONG_ROLLOUT_STEPS if stiff else MAX_STEPS
    options = SolverOptions(float(rtol), max_steps, MAX_STEPS_PER_SAMPLE, stop_at_failure=False)
    constants = np.array([system.constants], dtype=np.float64)
    integrate_segments(
        compile_system(system), constants, initial_states[:, :, None].copy(), segments, options, out
    )
    rollouts = segments.split(out[:, :, 0])
    for index, x in enumerate(rollouts if stiff else ()):
        if np.isnan(x[-1]).any() and np.isfinite(x[0]).all():
            implicit, _ = integrate_stiff(system, pack_runs([runs[index]]), x[0], rtol, max_steps_factor)
            rollouts[index] = max(x, implicit, key=lambda attempt: np.isfinite(attempt).sum())
    return rollouts


def integrate_system(
    system: System,
    x0: ArrayLike,
    t: ArrayLike,
    *,
    parameters: ArrayLike | None = None,
    rtol: float = 1e-6,
    stiff: bool = False,
) -> Floats:
    """Integrate a system without inputs from several initial states.

    Args:
        x0: (starts, states).
        t: (samples,).
        parameters: (starts, parameters), or one row for all.
        stiff: as for `simulate_runs`.

    Returns:
        (starts, samples, states).
    """
    starts, times = np.atleast_2d(np.asarray(x0, dtype=np.float64)), np.asarray(t, dtype=np.float64)
    shape = (len(starts), len(system.symbols.parameters))
    values = np.broadcast_to(np.empty(0) if parameters is None else parameters, shape)
    no_inputs = np.empty((len(times), 0))
    runs = [Run(times, start[None], row, no_inputs, "") for start, row in zip(starts, values, strict=True)]
    return np.array(simulate_runs(system, runs, rtol=rtol, stiff=stiff))


def compute_sensitivities(
    system: System, runs: Sequence[Run], *, starts: ArrayLike | None = None
) -> list[tuple[Floats, Floats]]:
    """For each run, the rollout and its derivatives: (samples, states, constants + states)."""
    segments, initial_states = pack_runs(runs), _build_initial_states(system, runs, starts)
    constants = np.array(system.constants, dtype=np.float64)
    x = np.concatenate(simulate_runs(system, runs, starts=initial_states))
    # A diverging rollout must not make the perturbation of an initial state large.
    max_magnitude = 1e3 * np.abs(initial_states).max() or np.inf
    state_magnitudes = np.minimum(np.nan_to_num(np.abs(x)).max(axis=0), max_magnitude)
    magnitudes = np.concatenate([np.abs(constants), state_magnitudes])
    steps = FINITE_DIFFERENCE_STEP * np.where(magnitudes > 0, magnitudes, 1.0)
    out = np.empty((len(segments.t), initial_states.shape[1], len(steps) + 1))
    options = SolverOptions(1e-8, 3 * MAX_STEPS, 3 * MAX_STEPS_PER_SAMPLE, stop_at_failure=False)
    integrate_with_sensitivities(
        compile_system(system), constants, initial_states, steps, segments, options, out
    )
    return [(rollout[:, :, 0], rollout[:, :, 1:]) for rollout in segments.split(out)]


def validate_shapes(system: System, runs: Sequence[Run], state_count: int) -> None:
    """The kernels do not check bounds, so shapes are checked before they run."""
    symbols = system.symbols
    expected = (len(symbols.states), len(symbols.states), len(symbols.parameters), len(symbols.inputs))
    actual = (len(system.rhs), state_count, len(runs[0].parameters), runs[0].inputs.shape[1])
    if actual != expected:
        raise ValueError(f"Expected {expected} equations, states, parameters and inputs, not {actual}.")


def _build_initial_states(system: System, runs: Sequence[Run], starts: ArrayLike | None) -> Floats:
    values = [run.x[0] for run in runs] if starts is None else starts
    initial_states = np.array(values, dtype=np.float64, order="C").reshape(len(runs), -1)
    validate_shapes(system, runs, initial_states.shape[1])
    return initial_states
