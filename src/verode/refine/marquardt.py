"""Levenberg-Marquardt on the constants and on every segment's initial state.

Python drives the iterations, so that any Solver and any Likelihood can take part.
"""

import math
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.refine.likelihood import Likelihood, QuadraticApproximation
from verode.refine.normal_equations import build_normal_equations, solve_normal_equations
from verode.rollout.engine import FINITE_DIFFERENCE_STEP
from verode.rollout.solver import SensitivityFunction

# Damping is relative to the diagonal of the normal equations. It starts at its minimum: a Gauss-Newton step.
_MIN_DAMPING = 1e-10
_MIN_DAMPING_AFTER_REJECTION = 1e-6
_DAMPING_FACTOR = 30
# Just enough to eliminate an initial state that the data do not determine.
_INFORMATION_DAMPING = 1e-13
_MAX_REJECTED_STEPS = 5
# Error beyond the noise counts for less in a score, so each such observation loosens the tolerance this much.
_TOLERANCE_PER_EXCESS_OBSERVATION = 0.03
# An accepted step that gains under this fraction of the tolerance is the last.
_MIN_GAIN_FRACTION = 0.3


class Optimum(NamedTuple):
    """`rollout` is as a SensitivityFunction returns it. `information` is that of the constants."""

    constants: Floats
    rollout: Floats
    information: Floats


def minimise_objective(
    compute_sensitivities: SensitivityFunction,
    likelihood: Likelihood,
    offsets: Ints,
    constants: Floats,
    initial_states: Floats,
    bounds: Floats | None,
    max_iterations: int,
    tolerance: float,
) -> Optimum | None:
    """Iterate until a step would gain under `tolerance` nats. None if the first guess cannot be integrated.

    offsets: (segments + 1,). initial_states: (segments, states). bounds: (2, constants).
    """
    constant_count = len(constants)
    scales = np.concatenate([np.where(constants, np.abs(constants), 1.0), likelihood.data.state_scales])
    difference_steps = FINITE_DIFFERENCE_STEP * scales
    constant_steps = difference_steps[:constant_count]
    rollout = compute_sensitivities(constants, initial_states, difference_steps)
    if rollout is None:
        return None
    current = likelihood.approximate_objective(rollout[:, :, 0])
    blocks = linearise_residuals(rollout, current, offsets)
    damping, rejection_count = _MIN_DAMPING, 0
    for _ in range(max_iterations):
        step, state_steps, predicted_gain, _ = solve_normal_equations(blocks, constant_count, damping)
        min_gain = tolerance * (1 + _TOLERANCE_PER_EXCESS_OBSERVATION * current.excess_observation_count)
        if not predicted_gain > min_gain and (damping <= _MIN_DAMPING or rejection_count):
            break
        trial_constants, trial_states = constants + step, initial_states + state_steps
        if bounds is not None:
            trial_constants = np.minimum(np.maximum(trial_constants, bounds[0]), bounds[1])
        np.fmax(constant_steps, FINITE_DIFFERENCE_STEP * np.abs(trial_constants), out=constant_steps)
        trial_rollout = compute_sensitivities(trial_constants, trial_states, difference_steps)
        trial = None if trial_rollout is None else likelihood.approximate_objective(trial_rollout[:, :, 0])
        if trial is None or trial_rollout is None or not trial.objective < current.objective:
            damping = max(_DAMPING_FACTOR * damping, _MIN_DAMPING_AFTER_REJECTION)
            rejection_count += 1
            if rejection_count > _MAX_REJECTED_STEPS:
                break
            continue
        gain = current.objective - trial.objective
        constants, initial_states, rollout, current = trial_constants, trial_states, trial_rollout, trial
        blocks = linearise_residuals(rollout, current, offsets)
        damping, rejection_count = max(damping / _DAMPING_FACTOR, _MIN_DAMPING), 0
        if gain < _MIN_GAIN_FRACTION * min_gain:
            break
    information = solve_normal_equations(blocks, constant_count, _INFORMATION_DAMPING)[3]
    is_finite = current.objective < math.inf and np.isfinite(information).all()
    return Optimum(constants, rollout, information) if is_finite else None


def linearise_residuals(rollout: Floats, approximation: QuadraticApproximation, offsets: Ints) -> Floats:
    """Each segment's block of the normal equations."""
    jacobian = rollout.copy()
    approximation.whiten(jacobian)
    jacobian[:, :, 0] = approximation.residuals
    return build_normal_equations(jacobian, offsets)
