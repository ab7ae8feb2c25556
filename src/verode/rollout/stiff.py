"""An implicit solver for what the explicit one cannot finish within its steps."""

import warnings

import numpy as np

from verode.arrays import Floats
from verode.equations import System
from verode.rollout.interpreter import evaluate_program
from verode.rollout.program import compile_system
from verode.rollout.segments import Segments

# The step budget: a fixed part, and a part for each sample reached.
_MAX_STEPS, _MAX_STEPS_PER_SAMPLE = 50_000, 50


def count_allowed_steps(sample_count: int) -> int:
    """The step budget of a rollout that has reached `sample_count` samples, before `max_steps_factor`."""
    return _MAX_STEPS + _MAX_STEPS_PER_SAMPLE * sample_count


def integrate_stiff(
    system: System, segment: Segments, start: Floats, rtol: float, max_steps_factor: float
) -> tuple[Floats, bool]:
    """(samples, states), NaN from the first time not reached, and whether the step budget ran out there."""
    from scipy.integrate import LSODA

    program, constants = compile_system(system), np.array([system.constants], dtype=np.float64)
    t, input_coefficients = segment.t - segment.t[0], segment.input_spline_coefficients
    variables = np.concatenate([start, segment.parameters[0], np.zeros(input_coefficients.shape[1])])[None]

    def evaluate_rates(time: float, x: Floats) -> Floats:
        variables[0, : len(x)] = x
        if input_count := input_coefficients.shape[1]:
            row = max(int(np.searchsorted(t, time)) - 1, 0)
            variables[0, -input_count:] = input_coefficients[row] @ (time - t[row]) ** np.arange(3.0, -1, -1)
        return evaluate_program(program, variables, constants).ravel()

    magnitudes = np.abs(start)
    zero_magnitude = 1e-6 * np.min(magnitudes[magnitudes > 0], initial=1.0)
    atol = 1e-3 * rtol * np.where(magnitudes > 0, magnitudes, zero_magnitude)
    max_step = np.diff(t).max() if input_coefficients.shape[1] else np.inf
    solver = LSODA(evaluate_rates, 0.0, start, t[-1], rtol=rtol, atol=atol, max_step=max_step)
    x = np.full((len(t), len(start)), np.nan)
    x[0] = start
    next_row, step_count = 1, 0
    with warnings.catch_warnings(action="ignore"):
        while solver.status == "running":
            if step_count >= max_steps_factor * count_allowed_steps(next_row):
                return x, True
            previous_time = solver.t
            solver.step()
            step_count += 1
            if not np.isfinite(solver.y).all() or solver.t - previous_time <= 1e-15 * previous_time:
                break
            if (end_row := int(np.searchsorted(t, solver.t, side="right"))) > next_row:
                x[next_row:end_row] = solver.dense_output()(t[next_row:end_row]).T
                next_row = end_row
    return x, False
