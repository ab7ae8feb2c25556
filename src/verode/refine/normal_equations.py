"""The block-arrow normal equations of multiple shooting: shared constants, and each segment's initial state.

In each block, index 0 is the residual, then come the constants, then the initial state.
"""

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel


@compile_kernel
def build_normal_equations(jacobian: Floats, offsets: Ints) -> Floats:
    """jacobian: (samples, states, size), whitened. Returns the Gram matrices, (segments, size, size)."""
    size = jacobian.shape[2]
    blocks = np.empty((len(offsets) - 1, size, size))
    for segment in range(len(blocks)):
        rows = jacobian[offsets[segment] : offsets[segment + 1]].reshape(-1, size)
        np.dot(rows.T, rows, blocks[segment])
    return blocks


@compile_kernel
def solve_normal_equations(
    blocks: Floats, constant_count: int, damping: float
) -> tuple[Floats, Floats, float, Floats]:
    """Eliminate the initial states segment by segment, and solve for the constants.

    Returns the step of the constants, the steps of the initial states (segments, states), the predicted
    decrease of the objective, and the information matrix of the constants.
    """
    size, shared_size, eliminated = blocks.shape[1], constant_count + 1, blocks.copy()
    schur_complement, schur_damping = np.zeros((shared_size, shared_size)), np.zeros(shared_size)
    block_damping, sum_of_squares = np.empty(size), 0.0
    for segment in range(len(blocks)):
        for row in range(size):
            block_damping[row] = damping * blocks[segment, row, row]
        _eliminate_unknowns(eliminated[segment], shared_size, block_damping)
        sum_of_squares += blocks[segment, 0, 0]
        for row in range(shared_size):
            schur_damping[row] += block_damping[row]
            for column in range(shared_size):
                schur_complement[row, column] += eliminated[segment, row, column]
    information, unknowns = schur_complement[1:, 1:].copy(), np.zeros(size)
    _eliminate_unknowns(schur_complement, 1, schur_damping)
    _substitute_unknowns(schur_complement, 1, unknowns)
    state_steps = np.empty((len(blocks), size - shared_size))
    for segment in range(len(blocks)):
        _substitute_unknowns(eliminated[segment], shared_size, unknowns)
        for state in range(state_steps.shape[1]):
            state_steps[segment, state] = unknowns[shared_size + state]
    return unknowns[1:shared_size], state_steps, (sum_of_squares - schur_complement[0, 0]) / 2, information


@compile_kernel
def _eliminate_unknowns(matrix: Floats, first_index: int, damping: Floats) -> None:
    """Gaussian elimination from the last unknown down to `first_index`. A row keeps its multipliers."""
    for pivot in range(len(matrix) - 1, first_index - 1, -1):
        diagonal = matrix[pivot, pivot] + damping[pivot]
        inverse = 1 / diagonal if diagonal > 0.5 * damping[pivot] else 0.0
        for column in range(pivot):
            matrix[pivot, column] *= inverse
        for row in range(pivot):
            entries, multipliers, factor = matrix[row], matrix[pivot], matrix[row, pivot]
            for column in range(pivot):
                entries[column] -= factor * multipliers[column]


@compile_kernel
def _substitute_unknowns(matrix: Floats, first_index: int, unknowns: Floats) -> None:
    for pivot in range(first_index, len(matrix)):
        unknowns[pivot] = matrix[pivot, 0]
        for column in range(1, pivot):
            unknowns[pivot] -= matrix[pivot, column] * unknowns[column]
