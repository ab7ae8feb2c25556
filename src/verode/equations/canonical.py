"""Keys under which differently written forms of one expression are equal."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

from verode.equations.tree import Node

# A sum of products: each product is a set of (atom, exponent), mapped to its coefficient.
_Product = frozenset[tuple[Hashable, float]]
_Sum = dict[_Product, float]
_UNIT: _Product = frozenset()
_MAX_EXPANDED_TERMS = 64


def compute_canonical_key(node: Node, constants: Sequence[float]) -> Hashable:
    """Ignores order, grouping and how constants are split; short products of sums are expanded."""
    return _freeze_sum(_expand_node(node, constants))


def compute_structure_key(node: Node) -> Hashable:
    """Ignores order and the values of free constants."""
    if not node.args:
        return "constant" if node.op == "constant" else node
    keys = [compute_structure_key(arg) for arg in node.args]
    return node.op, tuple(sorted(keys, key=repr) if node.op in ("add", "mul") else keys)


def _freeze_sum(terms: _Sum) -> Hashable:
    # Rounding hides the last bits, which depend on the order of multiplication.
    return frozenset((product, f"{value:.13g}") for product, value in terms.items() if value)


def _make_atom(key: Hashable, exponent: float = 1.0) -> _Sum:
    return {frozenset([(key, exponent)]): 1.0}


def _expand_node(node: Node, constants: Sequence[float]) -> _Sum:
    operands = [_expand_node(arg, constants) for arg in node.args]
    match node.op:
        case "variable":
            return _make_atom(node.slot)
        case "constant" | "number":
            return {_UNIT: constants[node.slot] if node.op == "constant" else node.value}
        case "add":
            total: _Sum = defaultdict(float)
            for operand in operands:
                for product, coefficient in operand.items():
                    total[product] += coefficient
            return total
        case "neg":
            return _expand_product([{_UNIT: -1.0}, *operands])
        case "mul":
            return _expand_product(operands)
        case "div":
            return _expand_product([operands[0], _expand_power(operands[1], -1.0)])
        case "pow" if set(operands[1]) == {_UNIT}:
            return _expand_power(operands[0], operands[1][_UNIT])
    return _make_atom((node.op, *map(_freeze_sum, operands)))


def _expand_power(base: _Sum, exponent: float) -> _Sum:
    if exponent in (1, 2, 3, 4):
        return _expand_product([base] * int(exponent))
    # The bounds on the exponent and the coefficient keep their power finite.
    if len(base) == 1 and float(exponent).is_integer() and abs(exponent) <= 16:
        [(product, coefficient)] = base.items()
        if 1e-15 < abs(coefficient) < 1e15:
            powers = frozenset((atom, power * exponent) for atom, power in product if exponent)
            return {powers: coefficient**exponent}
    return _make_atom(_freeze_sum(base), exponent)


def _expand_product(factors: list[_Sum]) -> _Sum:
    if math.prod(map(len, factors)) > _MAX_EXPANDED_TERMS:
        factors = [factor if len(factor) == 1 else _make_atom(_freeze_sum(factor)) for factor in factors]
    result: _Sum = {_UNIT: 1.0}
    for factor in factors:
        previous, result = result, defaultdict(float)
        for left, left_coefficient in previous.items():
            for right, right_coefficient in factor.items():
                result[_multiply_products(left, right)] += left_coefficient * right_coefficient
    return result


def _multiply_products(left: _Product, right: _Product) -> _Product:
    exponents = dict(left)
    for atom, exponent in right:
        exponents[atom] = exponents.get(atom, 0.0) + exponent
    return frozenset(item for item in exponents.items() if item[1])
