"""Fit each segment's initial state separately, where the smoothed data are poor guesses.

Noise or smoothing can put a state across a pole of the equations, or in another basin, from where no gradient
leads back. And a joint step for all segments is rejected as soon as one of them crosses there.
"""

import numpy as np

from verode.arrays import Floats
from verode.equations import System
from verode.refine.marquardt import linearise_residuals
from verode.refine.normal_equations import solve_normal_equations
from verode.refine.shooting import MultipleShootingProblem
from verode.rollout.engine import FINITE_DIFFERENCE_STEP
from verode.rollout.segments import pack_runs

# Each segment takes the best of the Levenberg-Marquardt steps with these dampings.
_DAMPINGS = (1e-6, 0.3, 10.0)


def fit_initial_states(problem: MultipleShootingProblem, system: System) -> Floats:
    """(samples, states): the closest rollout found on each segment, as a guess for `problem.fit`."""
    system, offsets = system.freeze_constants(), problem.segments.offsets
    x = _select_closest_rollouts(problem, system, _propose_initial_states(problem, system))
    compute_sensitivities = problem.solver.prepare_sensitivities(system, problem.segments)
    difference_steps = FINITE_DIFFERENCE_STEP * problem.data.state_scales
    for _ in range(problem.settings.initial_state_iterations):
        states = x[offsets[:-1]]
        if (rollout := compute_sensitivities(np.empty(0), states, difference_steps)) is None:
            break
        blocks = linearise_residuals(rollout, problem.approximate_objective(rollout[:, :, 0]), offsets)
        steps = [solve_normal_equations(blocks, 0, damping)[1] for damping in _DAMPINGS]
        x = _select_closest_rollouts(problem, system, [states, *(states + step for step in steps)])
    return x


def _propose_initial_states(problem: MultipleShootingProblem, system: System) -> list[Floats]:
    """Each (segments, states): smoothed, measured, or reached by the system from an earlier sample."""
    data, first_rows = problem.data, problem.segments.offsets[:-1]
    smoothed, run_segments = data.smoothed.x, pack_runs(data.data.runs)
    is_missing = np.isnan(data.data.x)
    guesses = [smoothed, np.where(is_missing, smoothed, data.data.x)]
    if is_missing[first_rows].any():
        # Values may be missing because they left the sensor's range, which no interpolation reaches.
        ranges = np.ptp(smoothed, axis=0)
        extremes = (smoothed.min(axis=0) - ranges, smoothed.max(axis=0) + ranges)
        guesses += [np.where(is_missing, extreme, smoothed) for extreme in extremes]
    for exponent in range((problem.segment_length - 1).bit_length()):
        offsets = np.union1d(data.offsets, (first_rows - 2**exponent).clip(0))
        segments = run_segments.with_offsets(offsets)
        guesses.append(problem.solver.integrate_system(system, smoothed[offsets[:-1]], segments))
    return [guess[first_rows] for guess in guesses]


def _select_closest_rollouts(
    problem: MultipleShootingProblem, system: System, initial_states: list[Floats]
) -> Floats:
    """(samples, states): on each segment, the closest of the rollouts from `initial_states`."""
    segments = problem.segments
    rollouts = np.array([problem.solver.integrate_system(system, x, segments) for x in initial_states])
    errors = [np.add.reduceat(_compute_errors(problem, x), segments.offsets[:-1]) for x in rollouts]
    best_indices = np.repeat(np.argmin(errors, axis=0), np.diff(segments.offsets))
    return rollouts[best_indices, np.arange(len(segments.t))]


def _compute_errors(problem: MultipleShootingProblem, x: Floats) -> Floats:
    """(samples,): the squared standardised residuals. Infinite where the rollout failed."""
    residuals = np.nan_to_num(problem.likelihood.compute_residuals(x) / problem.likelihood.error_std)
    return np.where(np.isfinite(x).all(axis=1), (residuals**2).sum(axis=1), np.inf)
