"""The paper's rollout loss (Eq. 5), for many candidates at once."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_inner_kernel, compile_kernel
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout.engine import MAX_STEPS, MAX_STEPS_PER_SAMPLE, validate_shapes
from verode.rollout.integrator import SolverOptions, integrate_segments
from verode.rollout.program import Program, compile_system
from verode.rollout.segments import Segments, pack_runs
from verode.rollout.simd import disable_loop_unrolling

_SYSTEMS_PER_BATCH = 8


def _compute_weights(x: Floats, offsets: Ints) -> Floats:
    """The weight of each squared error in its run's NMSE. Eq. 5's epsilon follows each state's units."""
    is_observed, first_rows, lengths = np.isfinite(x), offsets[:-1], np.diff(offsets)
    filled = np.where(is_observed, x, 0.0)
    observation_counts = np.maximum(np.add.reduceat(is_observed, first_rows, dtype=np.int64), 1)
    means = np.add.reduceat(filled, first_rows) / observation_counts
    deviations = is_observed * (filled - np.repeat(means, lengths, axis=0))
    scale = np.abs(filled).max(axis=0)
    epsilon = 1e-12 * np.where(scale > 0, scale, 1.0) ** 2
    variance = np.add.reduceat(deviations**2, first_rows) / observation_counts + epsilon
    return is_observed / np.repeat(observation_counts * x.shape[1] * variance, lengths, axis=0)


def compute_nmse(truth: Floats, forecast: Floats) -> float:
    """Each state's mean squared error over its variance, averaged. Both are (samples, states)."""
    if not np.isfinite(forecast).all():
        return math.inf
    weights = _compute_weights(truth, np.array([0, len(truth)]))
    with np.errstate(over="ignore"):
        return float(np.sum(weights * (forecast - np.nan_to_num(truth)) ** 2))


class RolloutLoss:
    """Eq. 5 over fixed runs. Each rollout starts from its run's first sample."""

    def __init__(self, runs: Sequence[Run], rtol: float = 1e-6) -> None:
        self._runs, self._segments = runs, pack_runs(runs)
        observed = np.concatenate([run.x for run in runs], dtype=np.float64)
        self._observed = np.nan_to_num(observed).ravel()
        self._weights = _compute_weights(observed, self._segments.offsets).ravel() / len(runs)
        self._initial_states = np.array([run.x[0] for run in runs], dtype=np.float64)[:, :, None].copy()
        self._options = SolverOptions(float(rtol), MAX_STEPS, MAX_STEPS_PER_SAMPLE, stop_at_failure=True)

    def __call__(self, systems: Sequence[System]) -> Floats:
        programs = [compile_system(system) for system in systems]
        for system in systems:
            validate_shapes(system, self._runs, self._initial_states.shape[1])
        constants = [value for system in systems for value in system.constants]
        sizes = [
            (len(program.code), len(program.initial_registers), len(system.constants))
            for program, system in zip(programs, systems, strict=True)
        ]
        joined_program = Program(*map(np.concatenate, zip(*programs, strict=True)))
        offsets = np.cumsum([(0, 0, 0), *sizes], axis=0)
        data = (self._initial_states, self._segments, self._options, self._observed, self._weights)
        return _compute_losses(joined_program, np.array(constants, dtype=np.float64), offsets, *data)


def compute_rollout_losses(
    systems: Sequence[System], runs: Sequence[Run], *, rtol: float = 1e-6, threads: int = 1
) -> Floats:
    """(systems,), infinite where a rollout fails. Threads take batches of candidates."""
    loss = RolloutLoss(runs, rtol)
    batches = [
        systems[first : first + _SYSTEMS_PER_BATCH] for first in range(0, len(systems), _SYSTEMS_PER_BATCH)
    ]
    if threads == 1 or len(batches) < 2:
        return np.concatenate([np.empty(0), *map(loss, batches)])
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(loss, batches)))


@compile_kernel
def _compute_losses(
    joined_program: Program,
    constants: Floats,
    offsets: Ints,
    initial_states: Floats,
    segments: Segments,
    options: SolverOptions,
    observed: Floats,
    weights: Floats,
) -> Floats:
    """offsets: (systems + 1, 3), where each system's code, registers and constants begin."""
    disable_loop_unrolling()
    sample_count, state_count = len(segments.t), initial_states.shape[1]
    losses, out = np.empty(len(offsets) - 1), np.empty((sample_count, state_count, 1))
    for index in range(len(losses)):
        low, high = offsets[index], offsets[index + 1]
        outputs = joined_program.outputs[index * state_count : (index + 1) * state_count]
        code = joined_program.code[low[0] : high[0]]
        program = Program(code, outputs, joined_program.initial_registers[low[1] : high[1]])
        values = constants[low[2] : high[2]].reshape(1, high[2] - low[2])
        total = math.inf
        if integrate_segments(program, values, initial_states, segments, options, out):
            total = _sum_weighted_squares(out.reshape(-1), observed, weights)
        losses[index] = total if total < math.inf else math.inf
    return losses


@compile_inner_kernel
def _sum_weighted_squares(x: Floats, observed: Floats, weights: Floats) -> float:
    """In two independent partial sums, which the processor can overlap."""
    disable_loop_unrolling()
    first_sum, half_length = 0.0, len(x) // 2
    second_sum = weights[-1] * (x[-1] - observed[-1]) ** 2 if len(x) % 2 else 0.0
    for index in range(half_length):
        other_index = np.uint64(index + half_length)
        first_sum += weights[index] * (x[index] - observed[index]) ** 2
        second_sum += weights[other_index] * (x[other_index] - observed[other_index]) ** 2
    return first_sum + second_sum
