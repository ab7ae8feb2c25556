"""Least squares for every edit of a set of terms at once, where one term may span several vectors.

The kernels are plain loops, since numba takes seconds to compile array expressions.
"""

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel

# Below this squared norm, what a unit column adds to a set is rounding error.
MIN_SQUARED_NORM = 1e-11
# The rows of the arrays that `evaluate_single_edits` returns.
RSS_CHANGE, SWAP_RSS_CHANGE, COEFFICIENT, SQUARED_NORM = range(4)


@compile_kernel
def orthonormalise_rows(vectors: Floats) -> Floats:
    """Gram-Schmidt, applied twice for stability. A row that depends on earlier ones becomes zero."""
    basis = vectors.copy()
    for index in range(len(basis)):
        vector, initial_squared_norm = basis[index], np.dot(basis[index], basis[index])
        for _ in range(2):
            for earlier in range(index):
                overlap = np.dot(basis[earlier], vector)
                for k in range(len(vector)):
                    vector[k] -= overlap * basis[earlier, k]
        squared_norm = np.dot(vector, vector)
        scale = squared_norm**-0.5 if squared_norm > 1e-16 * initial_squared_norm else 0.0
        for k in range(len(vector)):
            vector[k] *= scale
    return basis


@compile_kernel
def _compute_exclusive_basis(vectors: Floats, term_indices: Ints, term_index: int) -> Floats:
    """An orthonormal basis of what one term's vectors span, and the other terms' do not."""
    reordered, other_count, count = vectors.copy(), 0, 0
    for is_own in (False, True):
        other_count = count
        for index in range(len(term_indices)):
            if (term_indices[index] == term_index) == is_own:
                for k in range(vectors.shape[1]):
                    reordered[count, k] = vectors[index, k]
                count += 1
    return orthonormalise_rows(reordered)[other_count:]


@compile_kernel
def evaluate_single_edits(
    coordinates: Floats, term_indices: Ints, target_coordinates: Floats, projections: Floats, offsets: Ints
) -> tuple[Ints, Floats, Floats]:
    """How adding, swapping and dropping one term change the residual sum of squares.

    Args:
        coordinates: (vectors, vectors), the set's vectors in its orthonormal basis. Vector k is term k.
        term_indices: (vectors,), the term that each vector belongs to.
        target_coordinates: (vectors,), in that basis.
        projections: (vectors + 1, columns), each column's product with the basis and then with the residual.
        offsets: (grids + 1,). The columns between two offsets are one library term's grid.

    Returns:
        Each grid's best column, the additions, (4, grids), and the removals, (4, terms). Their rows are the
        change by the edit, the change by the best swap, the coefficient, and the squared norm of the column
        once the other terms are projected out.
    """
    column_count, products, term_count = projections.shape[1], projections[-1], 0
    for term_index in term_indices:
        term_count = max(term_count, term_index + 1)
    squared_norms, swap_changes = np.empty(column_count), np.empty(column_count)
    for column in range(column_count):
        squared_norms[column], swap_changes[column] = 1.0, np.inf
    for k in range(len(term_indices)):
        for column in range(column_count):
            squared_norms[column] -= projections[k, column] ** 2

    removals = np.zeros((4, term_count))
    for term_index in range(term_count):
        # The columns' squared norms and products with the residual, in the set without this term.
        reduced_norms, reduced_products, increase = squared_norms.copy(), products.copy(), 0.0
        directions = _compute_exclusive_basis(coordinates, term_indices, term_index)
        for index in range(len(directions)):
            direction, components = directions[index], np.zeros(column_count)
            target_component = np.dot(direction, target_coordinates)
            term_component = np.dot(direction, coordinates[term_index])
            for k in range(len(term_indices)):
                for column in range(column_count):
                    components[column] += direction[k] * projections[k, column]
            for column in range(column_count):
                reduced_norms[column] += components[column] ** 2
                reduced_products[column] += target_component * components[column]
            increase += target_component**2
            if index == 0 and term_component > 0:
                removals[COEFFICIENT, term_index] = target_component / term_component
                removals[SQUARED_NORM, term_index] = term_component**2
        best_change = increase
        for column in range(column_count):
            change = increase - reduced_products[column] ** 2 / max(reduced_norms[column], MIN_SQUARED_NORM)
            swap_changes[column] = min(swap_changes[column], change)
            # Skip the term's own column, which would always be its best replacement.
            if squared_norms[column] > 1e-6 * reduced_norms[column]:
                best_change = min(best_change, change)
        removals[RSS_CHANGE, term_index], removals[SWAP_RSS_CHANGE, term_index] = increase, best_change

    best_columns, additions = offsets[:-1].copy(), np.zeros((4, len(offsets) - 1))
    for grid in range(len(best_columns)):
        additions[SWAP_RSS_CHANGE, grid] = np.inf
        for column in range(offsets[grid], offsets[grid + 1]):
            squared_norm, product = squared_norms[column], products[column]
            additions[SWAP_RSS_CHANGE, grid] = min(additions[SWAP_RSS_CHANGE, grid], swap_changes[column])
            if squared_norm > MIN_SQUARED_NORM and product**2 >= -additions[RSS_CHANGE, grid] * squared_norm:
                best_columns[grid] = column
                additions[RSS_CHANGE, grid] = -(product**2) / squared_norm
                additions[COEFFICIENT, grid] = product / squared_norm
                additions[SQUARED_NORM, grid] = squared_norm
    return best_columns, additions, removals


@compile_kernel
def estimate_tuning_gains(
    columns: Floats, projections: Floats, selected: Ints, starts: Ints, ends: Ints
) -> Floats:
    """(selected,): the residual's further decrease when a second column of the same grid joins each.

    It predicts what fitting the nonlinear parameters will gain. A grid runs from `starts` to `ends`.
    """
    gains = np.zeros(len(selected))
    for index, column in enumerate(selected):
        for other in range(starts[index], ends[index]):
            if other == column:
                continue
            overlap, squared_norm, other_squared_norm = np.dot(columns[column], columns[other]), 1.0, 1.0
            for components in projections[:-1]:
                overlap -= components[column] * components[other]
                squared_norm -= components[column] ** 2
                other_squared_norm -= components[other] ** 2
            if not squared_norm > MIN_SQUARED_NORM:
                continue
            other_squared_norm -= overlap**2 / squared_norm
            if other_squared_norm > MIN_SQUARED_NORM:
                product = projections[-1, other] - overlap / squared_norm * projections[-1, column]
                gains[index] = max(gains[index], product**2 / other_squared_norm)
    return gains
