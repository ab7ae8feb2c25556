"""Dormand-Prince 5(4) with error control and dense output, over lanes of segments x members.

Each segment has its own steps. Its members, which differ slightly in constants or initial state, share
them, so their differences are smooth and serve as sensitivities.
"""

import math
from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.compiled import compile_inner_kernel, compile_kernel
from verode.rollout.dormand_prince import (
    NODES,
    adapt_step_size,
    advance_time,
    compute_stage_state,
    estimate_step_error,
    interpolate_dense_output,
    update_state,
)
from verode.rollout.interpreter import copy_row, execute_code
from verode.rollout.program import Program
from verode.rollout.segments import Segments
from verode.rollout.simd import WIDTH, disable_loop_unrolling, load_lane, store_lane

# The lanes of one batch of segments.
_MAX_LANE_COUNT = 64
# The smallest step, as fractions of the elapsed time and of the stop time.
_MIN_RELATIVE_STEP, _MIN_RELATIVE_FIRST_STEP = 1e-11, 1e-30
# A segment is slow once this multiple of its attempts exceeds its step budget.
_SLOW_SEGMENT_FACTOR = 8
# `work` has a lane for each member of each active segment. Its rows are the program's registers, then the
# step's rows, counted from `step_base`, then each state's rows. Both kinds start with those that persist
# between attempts. Time counts from a segment's start, so that a large offset costs no precision.
_TIME, _STEP, _PROPOSED_STEP, _STOP_TIME, _ERROR, _COVERED_TIME, _INVERSE_STEP, _STEP_ROW_COUNT = range(8)
_X, _PEAK, _SLOPE, _DENSE_OUTPUT, _STATE_ROW_COUNT = 0, 1, 2, 8, 12
# Each active segment occupies a slot: a row of `cursors`, and adjacent lanes of `work`. The columns are its
# first row of `out`, the next one to write, one past its last, and the steps that it has attempted.
_FIRST_ROW, _NEXT_ROW, _END_ROW, _ATTEMPTS = range(4)


class SolverOptions(NamedTuple):
    """A segment fails once it has taken `max_steps`, plus `max_steps_per_sample` for each sample reached.

    Attributes:
        stop_at_failure: return at the first failed segment, leaving the output incomplete.
        operation_count: (1,), increased by the operations on one lane, which bound work without a clock.
        is_exhausted: (samples,) or empty. Set at the first sample of each segment that ran out of steps.
    """

    rtol: float
    max_steps: int
    max_steps_per_sample: int
    stop_at_failure: bool
    operation_count: Floats = np.zeros(1)
    is_exhausted: Flags = np.zeros(0, np.bool_)


@compile_kernel
def integrate_segments(
    program: Program,
    constants: Floats,
    initial_states: Floats,
    segments: Segments,
    options: SolverOptions,
    out: Floats,
) -> bool:
    """Fill out: (samples, states, members), with NaN where a segment failed. Return whether none did.

    constants: (members, constants). initial_states: (segments, states, members).
    """
    disable_loop_unrolling()
    segment_count, state_count, member_count = initial_states.shape
    t, _, parameters, input_coefficients = segments
    parameter_count, input_count = parameters.shape[1], input_coefficients.shape[1]
    first_input, dimensions = state_count + parameter_count, (state_count, parameter_count, member_count)
    batch_size = max(1, min(_MAX_LANE_COUNT // member_count, segment_count))
    step_base = len(program.initial_registers)
    work = np.empty((-(-batch_size * member_count // WIDTH), _get_state_base(step_base, state_count), WIDTH))
    cursors = np.empty((batch_size, 4), np.int64)
    is_complete, operation_count = True, 0
    for first_segment in range(0, segment_count, batch_size):
        # Of the active segments, only the first `running_count` take steps.
        active_count = running_count = min(batch_size, segment_count - first_segment)
        first_stage = 0
        _load_batch(
            work,
            cursors,
            program.initial_registers,
            constants,
            initial_states,
            segments,
            out,
            first_segment,
            active_count,
        )
        while active_count:
            block_count = (running_count * member_count + WIDTH - 1) // WIDTH
            for stage in range(first_stage, 7):
                _prepare_stage(work, block_count, step_base, program.outputs, stage, stage > first_stage)
                for slot in range(running_count if input_count else 0):
                    _load_inputs(work, step_base, first_input, segments, cursors, slot, member_count, stage)
                execute_code(program.code, work, block_count)
            _control_step_size(
                work, block_count, step_base, program.outputs, options.rtol, running_count, member_count
            )
            operation_count += 9 * (running_count * member_count + 16) * (len(program.code) + 3 * state_count)
            # The last slope of a step is the first of the next, unless an input may jump.
            first_stage = 0 if input_count else 1

            has_finished, slowest_slot, max_excess = False, 0, 0
            for slot in range(running_count):
                first_lane, attempts = slot * member_count, cursors[slot, _ATTEMPTS] + 1
                first_row, end_row = cursors[slot, _FIRST_ROW], cursors[slot, _END_ROW]
                next_row = cursors[slot, _NEXT_ROW]
                if member_count == 1:
                    # Specialised, since a loop over one member costs as much as its body.
                    next_row = _write_samples(
                        work, step_base, first_lane, 1, t, first_row, next_row, end_row, out
                    )
                else:
                    next_row = _write_samples(
                        work, step_base, first_lane, member_count, t, first_row, next_row, end_row, out
                    )
                max_attempts = options.max_steps + options.max_steps_per_sample * (next_row - first_row)
                has_failed = attempts > max_attempts or _is_step_too_small(work, step_base, first_lane)
                if has_failed and next_row < end_row:
                    if options.stop_at_failure:
                        options.operation_count[0] += operation_count
                        return False
                    if len(options.is_exhausted):
                        options.is_exhausted[first_row] = attempts > max_attempts
                    _fill_with_nan(out, next_row, end_row)
                    is_complete, next_row = False, end_row
                cursors[slot, _NEXT_ROW], cursors[slot, _ATTEMPTS] = next_row, attempts
                has_finished |= next_row == end_row
                excess = _SLOW_SEGMENT_FACTOR * attempts - max_attempts
                if excess > max_excess:
                    slowest_slot, max_excess = slot, excess
                # An input may jump at a sample, so no step crosses one.
                for member in range(member_count if input_count else 0):
                    stop_time = t[min(next_row, end_row - 1)] - t[first_row]
                    store_lane(work, step_base + _STOP_TIME, first_lane + member, stop_time)
            _commit_step(work, block_count, step_base, program.outputs)

            # Move finished segments behind the active ones.
            for slot in range(running_count - 1 if has_finished else -1, -1, -1):
                if cursors[slot, _NEXT_ROW] == cursors[slot, _END_ROW]:
                    active_count -= 1
                    _swap_slots(work, step_base, cursors, slot, active_count, dimensions)
            if has_finished:
                running_count = active_count
            elif max_excess and running_count > WIDTH and options.stop_at_failure and member_count == 1:
                # One failure decides the result, so the segment likeliest to fail runs first.
                _swap_slots(work, step_base, cursors, slowest_slot, 0, dimensions)
                running_count = WIDTH
    options.operation_count[0] += operation_count
    return is_complete


@compile_inner_kernel
def _get_state_base(step_base: int, state: int) -> int:
    """The first of a state's rows in `work`."""
    return step_base + _STEP_ROW_COUNT + _STATE_ROW_COUNT * state


@compile_inner_kernel
def _load_batch(
    work: Floats,
    cursors: Ints,
    initial_registers: Floats,
    constants: Floats,
    initial_states: Floats,
    segments: Segments,
    out: Floats,
    first_segment: int,
    active_count: int,
) -> None:
    """Initialise `work` and `cursors`. Lanes that only pad the last block repeat the last segment."""
    disable_loop_unrolling()
    _, state_count, member_count = initial_states.shape
    t, offsets, parameters, input_coefficients = segments
    step_base, input_count = len(initial_registers), input_coefficients.shape[1]
    first_constant = state_count + parameters.shape[1] + input_count
    for row in range(step_base):
        copy_row(work, len(work), (row,), (initial_registers[row],))
    slot = member = 0
    for lane in range(len(work) * WIDTH):
        segment, min_magnitude = first_segment + slot, 1.0
        first_row, end_row = offsets[segment], offsets[segment + 1]
        cursors[slot, _FIRST_ROW], cursors[slot, _END_ROW] = first_row, end_row
        cursors[slot, _NEXT_ROW], cursors[slot, _ATTEMPTS] = first_row + 1, 0
        step = t[min(first_row + 1, end_row - 1)] - t[first_row]
        store_lane(work, step_base + _TIME, lane, 0.0)
        store_lane(work, step_base + _STEP, lane, step)
        store_lane(work, step_base + _PROPOSED_STEP, lane, step)
        store_lane(work, step_base + _STOP_TIME, lane, step if input_count else t[end_row - 1] - t[first_row])
        for column in range(parameters.shape[1]):
            store_lane(work, state_count + column, lane, parameters[segment, column])
        for constant in range(constants.shape[1]):
            store_lane(work, first_constant + constant, lane, constants[member, constant])
        for state in range(state_count):
            min_magnitude = min(min_magnitude, abs(initial_states[segment, state, 0]) or 1.0)
        for state in range(state_count):
            state_base, x = _get_state_base(step_base, state), initial_states[segment, state, member]
            peak = abs(initial_states[segment, state, 0]) or 1e-6 * min_magnitude
            out[first_row, state, member] = x
            store_lane(work, state_base + _X, lane, x)
            store_lane(work, state_base + _PEAK, lane, peak)
        member += 1
        if member == member_count:
            slot, member = min(slot + 1, active_count - 1), 0


@compile_inner_kernel
def _prepare_stage(
    work: Floats, block_count: int, step_base: int, outputs: Ints, stage: int, has_new_slope: bool
) -> None:
    """Load the states of a stage into their registers, and store the previous stage's slope."""
    disable_loop_unrolling()
    step = step_base + _STEP
    for state in range(len(outputs)):
        state_base = _get_state_base(step_base, state)
        x, k = state_base + _X, state_base + _SLOPE
        last_slope = outputs[state] if has_new_slope else k
        if stage == 0:
            copy_row(work, block_count, (state,), (x,))
        elif stage == 1:
            compute_stage_state(work, block_count, (state, k), (x, step, last_slope))
        elif stage == 2:
            compute_stage_state(work, block_count, (state, k + 1), (x, step, k, last_slope))
        elif stage == 3:
            compute_stage_state(work, block_count, (state, k + 2), (x, step, k, k + 1, last_slope))
        elif stage == 4:
            compute_stage_state(work, block_count, (state, k + 3), (x, step, k, k + 1, k + 2, last_slope))
        elif stage == 5:
            compute_stage_state(
                work, block_count, (state, k + 4), (x, step, k, k + 1, k + 2, k + 3, last_slope)
            )
        else:
            compute_stage_state(
                work, block_count, (state, k + 5), (x, step, k, k + 1, k + 2, k + 3, k + 4, last_slope)
            )


@compile_inner_kernel
def _load_inputs(
    work: Floats,
    step_base: int,
    register: int,
    segments: Segments,
    cursors: Ints,
    slot: int,
    member_count: int,
    stage: int,
) -> None:
    """Load a segment's inputs at a stage into the registers from `register` on."""
    disable_loop_unrolling()
    first_lane, row = slot * member_count, cursors[slot, _NEXT_ROW] - 1
    time = load_lane(work, step_base + _TIME, first_lane)
    step = load_lane(work, step_base + _STEP, first_lane)
    sample_time = segments.t[row] - segments.t[cursors[slot, _FIRST_ROW]]
    elapsed = time + NODES[stage] * step - sample_time
    for column in range(segments.input_spline_coefficients.shape[1]):
        u = 0.0
        for power in range(4):
            u = u * elapsed + segments.input_spline_coefficients[row, column, power]
        for member in range(member_count):
            store_lane(work, register + column, first_lane + member, u)


@compile_inner_kernel
def _control_step_size(
    work: Floats,
    block_count: int,
    step_base: int,
    outputs: Ints,
    rtol: float,
    running_count: int,
    member_count: int,
) -> None:
    """Estimate the error and the dense output, and propose the next step. Members follow the first one."""
    disable_loop_unrolling()
    error, step, tolerance = step_base + _ERROR, step_base + _STEP, rtol * math.sqrt(len(outputs))
    copy_row(work, block_count, (error,), (0.0,))
    for state in range(len(outputs)):
        state_base = _get_state_base(step_base, state)
        dense, k = state_base + _DENSE_OUTPUT, state_base + _SLOPE
        slopes = (k, k + 2, k + 3, k + 4, k + 5, outputs[state])
        targets = (error, dense, dense + 1, dense + 2, dense + 3)
        sources = (error, tolerance, step, state_base + _X, state, state_base + _PEAK, *slopes)
        estimate_step_error(work, block_count, targets, sources)
    for slot in range(running_count if member_count > 1 else 0):
        nominal_error = load_lane(work, error, slot * member_count)
        for member in range(1, member_count):
            store_lane(work, error, slot * member_count + member, nominal_error)
    proposed_step, time, stop_time = step_base + _PROPOSED_STEP, step_base + _TIME, step_base + _STOP_TIME
    step_targets = (proposed_step, step_base + _COVERED_TIME, step_base + _INVERSE_STEP)
    adapt_step_size(work, block_count, step_targets, (error, step, proposed_step, time, stop_time))


@compile_inner_kernel
def _load_dense_output(work: Floats, state_base: int, lane: int) -> tuple[float, ...]:
    """A state at the start of the step, then the coefficients of its dense output."""
    x, k = load_lane(work, state_base + _X, lane), state_base + _DENSE_OUTPUT
    return (
        x,
        load_lane(work, k, lane),
        load_lane(work, k + 1, lane),
        load_lane(work, k + 2, lane),
        load_lane(work, k + 3, lane),
    )


@compile_inner_kernel
def _write_samples(
    work: Floats,
    step_base: int,
    first_lane: int,
    member_count: int,
    t: Floats,
    first_row: int,
    next_row: int,
    end_row: int,
    out: Floats,
) -> int:
    """Write the samples that a segment's step covers, and return the next row to write.

    Writing a whole vector avoids an unpredictable branch. Later steps overwrite the extra samples.
    """
    disable_loop_unrolling()
    origin, last_row = t[np.uint64(first_row)], end_row - 1
    covered_time = load_lane(work, step_base + _COVERED_TIME, first_lane)
    time = load_lane(work, step_base + _TIME, first_lane)
    inverse_step = load_lane(work, step_base + _INVERSE_STEP, first_lane)
    while next_row < end_row and t[np.uint64(next_row)] - origin <= covered_time:
        a, b = np.uint64(next_row), np.uint64(min(next_row + 1, last_row))
        c, d = np.uint64(min(next_row + 2, last_row)), np.uint64(min(next_row + 3, last_row))
        times = (t[a], t[b], t[c], t[d])
        next_row += (
            1
            + (t[b] - origin <= covered_time)
            + (t[c] - origin <= covered_time)
            + (t[d] - origin <= covered_time)
        )
        for member in range(member_count):
            for state in range(out.shape[1]):
                state_base = _get_state_base(step_base, state)
                coefficients = _load_dense_output(work, state_base, first_lane + member)
                x = interpolate_dense_output(times, (origin, time, inverse_step, *coefficients))
                out[a, state, member], out[b, state, member], out[c, state, member], out[d, state, member] = x
    return min(next_row, end_row)


@compile_inner_kernel
def _is_step_too_small(work: Floats, step_base: int, first_lane: int) -> bool:
    time = load_lane(work, step_base + _TIME, first_lane)
    stop_time = load_lane(work, step_base + _STOP_TIME, first_lane)
    min_step = _MIN_RELATIVE_STEP * time + _MIN_RELATIVE_FIRST_STEP * stop_time
    return load_lane(work, step_base + _PROPOSED_STEP, first_lane) < min_step


@compile_inner_kernel
def _commit_step(work: Floats, block_count: int, step_base: int, outputs: Ints) -> None:
    """Advance the lanes whose step was accepted, and set every lane's next step."""
    disable_loop_unrolling()
    error, time, step = step_base + _ERROR, step_base + _TIME, step_base + _STEP
    proposed_step, stop_time = step_base + _PROPOSED_STEP, step_base + _STOP_TIME
    advance_time(work, block_count, (time, step), (error, step, proposed_step, time, stop_time))
    for state in range(len(outputs)):
        state_base = _get_state_base(step_base, state)
        x, peak, k = state_base + _X, state_base + _PEAK, state_base + _SLOPE
        update_state(work, block_count, (x, peak, k), (error, x, state, peak, k, outputs[state]))


@compile_inner_kernel
def _swap_slots(
    work: Floats, step_base: int, cursors: Ints, a: int, b: int, dimensions: tuple[int, int, int]
) -> None:
    """Exchange the segments in the slots `a` and `b`."""
    disable_loop_unrolling()
    state_count, parameter_count, member_count = dimensions
    for column in range(cursors.shape[1]):
        cursors[a, column], cursors[b, column] = cursors[b, column], cursors[a, column]
    for member in range(member_count if a != b else 0):
        left, right = a * member_count + member, b * member_count + member
        _swap_lanes(work, state_count, parameter_count, left, right)
        _swap_lanes(work, step_base, _ERROR, left, right)
        for state in range(state_count):
            _swap_lanes(work, _get_state_base(step_base, state), _SLOPE + 1, left, right)


@compile_inner_kernel
def _swap_lanes(work: Floats, first_row: int, row_count: int, left: int, right: int) -> None:
    disable_loop_unrolling()
    for row in range(first_row, first_row + row_count):
        value = load_lane(work, row, left)
        store_lane(work, row, left, load_lane(work, row, right))
        store_lane(work, row, right, value)


@compile_inner_kernel
def _fill_with_nan(out: Floats, first_row: int, end_row: int) -> None:
    disable_loop_unrolling()
    for row in range(first_row, end_row):
        for state in range(out.shape[1]):
            for member in range(out.shape[2]):
                out[row, state, member] = math.nan


@compile_kernel
def integrate_with_sensitivities(
    program: Program,
    constants: Floats,
    initial_states: Floats,
    finite_difference_steps: Floats,
    segments: Segments,
    options: SolverOptions,
    out: Floats,
) -> bool:
    """Fill out[:, :, 0] with the rollout, then its derivatives by the constants and the initial states.

    constants: (constants,). initial_states: (segments, states).
    finite_difference_steps: (constants + states,).
    """
    constant_count, member_count = len(constants), len(finite_difference_steps) + 1
    member_constants = np.empty((member_count, constant_count))
    member_states = np.empty((len(initial_states), initial_states.shape[1], member_count))
    for member in range(member_count):
        for constant in range(constant_count):
            perturbation = finite_difference_steps[constant] if member == constant + 1 else 0.0
            member_constants[member, constant] = constants[constant] + perturbation
        for segment in range(len(initial_states)):
            for state in range(initial_states.shape[1]):
                index = constant_count + state
                perturbation = finite_difference_steps[index] if member == index + 1 else 0.0
                member_states[segment, state, member] = initial_states[segment, state] + perturbation
    is_complete = integrate_segments(program, member_constants, member_states, segments, options, out)
    for row in range(len(out)):
        for state in range(out.shape[1]):
            for member in range(1, member_count):
                difference = out[row, state, member] - out[row, state, 0]
                out[row, state, member] = difference / finite_difference_steps[member - 1]
    return is_complete
