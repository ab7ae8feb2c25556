"""Starting values for the nonlinear parameters of any formula, by dimensional analysis.

A function's argument should be of order one, and the operands of a sum of the same order. Both conditions
are linear in the logarithms of the parameters' magnitudes, so least squares gives a scale for each.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from verode.arrays import Floats
from verode.equations.tree import Node, walk_tree
from verode.terms.additive import evaluate_tree

# By the number of parameters: the multiples of a scale, each with both signs, and the values of an exponent.
_MULTIPLES = {1: np.geomspace(0.1, 10, 11), 2: np.geomspace(0.15, 6, 5), 3: np.geomspace(0.3, 3, 3)}
_EXPONENTS = {
    1: (0.3, 0.7, 1.3, 1.7, 2.5, 3.5, -0.5, -1.5),
    2: (0.5, 1.5, 2.5, 4.5, -0.7),
    3: (0.7, 2.5, -0.7),
}
# Two starts give the same column if the cosine of the angle between their values is above this.
_MAX_COSINE = 1 - 1e-12


def build_scaled_grid(tree: Node, parameter_count: int, magnitudes: Floats) -> Floats:
    """(starts, parameter_count): a grid about each parameter's scale, with positive values first.

    Args:
        tree: an expression whose free constants are the parameters.
        parameter_count: from 0 to 3.
        magnitudes: (variables,), the typical magnitude of each.
    """
    if not parameter_count:
        return np.empty((1, 0))
    exponents = [node.args[1] for node in walk_tree(tree) if node.op == "pow"]
    exponent_slots = sorted(
        {
            node.slot
            for exponent in exponents
            for node in walk_tree(exponent)
            if node.op == "constant" and not _has_variable(exponent)
        }
    )
    multiples = np.concatenate([_MULTIPLES[parameter_count], -_MULTIPLES[parameter_count]])
    starts: list[Sequence[float]] = []
    # The scale of a in a + x**b depends on b, so the exponents are chosen first.
    for exponent_values in product(_EXPONENTS[parameter_count], repeat=len(exponent_slots)):
        parameters = np.ones(parameter_count)
        parameters[exponent_slots] = exponent_values
        scales = _estimate_scales(tree, parameters, magnitudes)
        starts += product(
            *(
                [parameters[i]] if i in exponent_slots else scales[i] * multiples
                for i in range(parameter_count)
            )
        )
    return np.array(starts)


def select_usable_starts(tree: Node, grid: Floats, points: Floats) -> Floats:
    """The rows of `grid` at which `tree` is finite and has no pole among `points`, without duplicates."""
    with np.errstate(all="ignore"):
        values = evaluate_tree(tree, points, grid)
        directions = values / np.linalg.norm(values, axis=1, keepdims=True)
        is_usable = np.isfinite(directions).all(axis=1) & directions.any(axis=1)
        for denominator in (node.args[1] for node in walk_tree(tree) if node.op == "div"):
            signs = np.sign(evaluate_tree(denominator, points, grid))
            is_usable &= signs.min(axis=1) == signs.max(axis=1)
    directions = directions[is_usable]
    # sin(-a*x) repeats sin(a*x). Without such rows the grid has one sign, which the fit then keeps.
    repeats_earlier = np.tril(np.abs(directions @ directions.T) > _MAX_COSINE, -1).any(axis=1)
    return grid[is_usable][~repeats_earlier]


def _has_variable(tree: Node) -> bool:
    return any(node.op == "variable" for node in walk_tree(tree))


def _estimate_scales(tree: Node, parameters: Floats, magnitudes: Floats) -> Floats:
    """(parameters,): the magnitude of each, 1 if nothing constrains it. Exponents come from `parameters`."""
    count = len(parameters)
    unit_vectors = np.eye(count + 1)
    conditions = [np.zeros(count + 1)]

    def compute_log_magnitude(node: Node) -> Floats:
        """An affine function of the parameters' log magnitudes: their coefficients, and then the offset."""
        if node.op == "constant":
            return unit_vectors[node.slot]
        if node.op in ("variable", "number"):
            magnitude = magnitudes[node.slot] if node.op == "variable" else abs(node.value)
            return unit_vectors[count] * np.log(magnitude or 1.0)
        if node.op == "pow" and not _has_variable(node.args[1]):
            exponent = evaluate_tree(node.args[1], magnitudes[None], parameters[None]).item()
            return compute_log_magnitude(node.args[0]) * (exponent if np.isfinite(exponent) else 1.0)
        operands = [compute_log_magnitude(operand) for operand in node.args]
        match node.op:
            case "mul" | "neg" | "abs":
                return np.sum(operands, axis=0)
            case "div":
                return operands[0] - operands[1]
            case "sqrt":
                return operands[0] / 2
            case "add":
                conditions.extend(first - second for first, second in combinations(operands, 2))
                return np.mean(operands, axis=0)
        conditions.extend(operands)
        return np.zeros(count + 1)

    compute_log_magnitude(tree)
    matrix = np.array(conditions)
    return np.exp(np.linalg.lstsq(matrix[:, :count], -matrix[:, count])[0])
