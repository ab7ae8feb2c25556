"""Run a register program over many lanes at once."""

import operator

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_inner_kernel, compile_kernel
from verode.rollout import elementary
from verode.rollout.program import Operation, Program
from verode.rollout.simd import WIDTH, disable_loop_unrolling, load_lane, store_lane, vectorise_rows

_BLOCKS_PER_BATCH = 16
_multiply_add = vectorise_rows(lambda a, b, c: a * b + c)
_multiply, _add = vectorise_rows(operator.mul), vectorise_rows(operator.add)
_subtract, _divide = vectorise_rows(operator.sub), vectorise_rows(operator.truediv)
_negate, _abs, _sqrt = (
    vectorise_rows(operator.neg),
    vectorise_rows(abs),
    vectorise_rows(lambda a: a.call_intrinsic("sqrt")),
)
_sin, _cos, _tan = (
    vectorise_rows(elementary.compute_sin),
    vectorise_rows(elementary.compute_cos),
    vectorise_rows(elementary.compute_tan),
)
_exp, _log = vectorise_rows(elementary.compute_exp), vectorise_rows(elementary.compute_log)
_tanh, _power = vectorise_rows(elementary.compute_tanh), vectorise_rows(elementary.compute_power)
copy_row = vectorise_rows(lambda a: a)


@compile_inner_kernel
def execute_code(code: Ints, registers: Floats, block_count: int) -> None:
    """registers: (blocks, registers, WIDTH), of which the first `block_count` are computed."""
    disable_loop_unrolling()
    for instruction in range(len(code)):
        operation, target = code[instruction, 0], (code[instruction, 1],)
        a, b = code[instruction, 2], code[instruction, 3]
        if operation == Operation.mul_add:
            _multiply_add(registers, block_count, target, (a, b, code[instruction, 4]))
        elif operation == Operation.mul:
            _multiply(registers, block_count, target, (a, b))
        elif operation == Operation.copy:
            copy_row(registers, block_count, target, (a,))
        elif operation == Operation.add:
            _add(registers, block_count, target, (a, b))
        elif operation == Operation.sub:
            _subtract(registers, block_count, target, (a, b))
        elif operation == Operation.div:
            _divide(registers, block_count, target, (a, b))
        elif operation == Operation.pow:
            _power(registers, block_count, target, (a, b))
        elif operation == Operation.neg:
            _negate(registers, block_count, target, (a,))
        elif operation == Operation.sin:
            _sin(registers, block_count, target, (a,))
        elif operation == Operation.cos:
            _cos(registers, block_count, target, (a,))
        elif operation == Operation.tan:
            _tan(registers, block_count, target, (a,))
        elif operation == Operation.tanh:
            _tanh(registers, block_count, target, (a,))
        elif operation == Operation.exp:
            _exp(registers, block_count, target, (a,))
        elif operation == Operation.log:
            _log(registers, block_count, target, (a,))
        elif operation == Operation.sqrt:
            _sqrt(registers, block_count, target, (a,))
        else:
            _abs(registers, block_count, target, (a,))


@compile_kernel
def evaluate_program(program: Program, variables: Floats, constants: Floats) -> Floats:
    """variables: (points, variables). constants: (members, constants). Returns (members, outputs, points)."""
    disable_loop_unrolling()
    point_count, variable_count = variables.shape
    code, outputs, initial_registers = program
    result = np.empty((len(constants), len(outputs), point_count))
    registers = np.empty((_BLOCKS_PER_BATCH, len(initial_registers), WIDTH))
    for first_point in range(0, point_count, _BLOCKS_PER_BATCH * WIDTH):
        lane_count = min(_BLOCKS_PER_BATCH * WIDTH, point_count - first_point)
        block_count = -(-lane_count // WIDTH)
        # The fixed numbers stay in their registers from one batch to the next.
        for row in range(0 if first_point else len(initial_registers)):
            copy_row(registers, block_count, (row,), (initial_registers[row],))
        for row in range(variable_count):
            for lane in range(lane_count):
                store_lane(registers, row, lane, variables[np.uint64(first_point + lane), row])
        for member in range(len(constants)):
            for slot in range(constants.shape[1]):
                copy_row(registers, block_count, (variable_count + slot,), (constants[member, slot],))
            execute_code(code, registers, block_count)
            for output in range(len(outputs)):
                row = outputs[output]
                for lane in range(lane_count):
                    result[member, output, np.uint64(first_point + lane)] = load_lane(registers, row, lane)
    return result
