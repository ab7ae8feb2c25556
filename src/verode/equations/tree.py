"""Expressions as immutable trees. A free constant is a numbered slot, so two leaves can share one."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

FUNCTIONS = ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "abs")


class Node(NamedTuple):
    """A node of an expression tree.

    Attributes:
        op: a leaf (variable, constant, number), add, mul, div, pow, neg, or one of FUNCTIONS.
        args: the operands.
        slot: a variable's index in `Symbols.variables`, or a constant's in `System.constants`.
        value: the value of a number.
    """

    op: str
    args: tuple["Node", ...] = ()
    slot: int = 0
    value: float = 0.0


def make_variable(index: int) -> Node:
    return Node("variable", slot=index)


def make_constant(slot: int) -> Node:
    return Node("constant", slot=slot)


def make_number(value: float) -> Node:
    """A fixed value, which is never fitted."""
    return Node("number", value=float(value))


ZERO, ONE = make_number(0), make_number(1)


def _join_operands(op: str, operands: Iterable[Node], identity: Node) -> Node:
    """One `op` node, with nested ones flattened into it and `identity` omitted."""
    args: list[Node] = []
    for operand in operands:
        if operand.op == op:
            args += [arg for arg in operand.args if arg != identity]
        elif operand != identity:
            args.append(operand)
    if len(args) > 1:
        return Node(op, tuple(args))
    return args[0] if args else identity


def make_sum(*terms: Node) -> Node:
    return _join_operands("add", terms, ZERO)


def make_product(*factors: Node) -> Node:
    return _join_operands("mul", factors, ONE)


def make_power(base: Node, exponent: float) -> Node:
    return base if exponent == 1 else Node("pow", (base, make_number(exponent)))


def get_summands(node: Node) -> tuple[Node, ...]:
    if node.op == "add":
        return node.args
    return () if node == ZERO else (node,)


def walk_tree(node: Node) -> Iterator[Node]:
    yield node
    for arg in node.args:
        yield from walk_tree(arg)


def replace_leaves(node: Node, replace_leaf: Callable[[Node], Node]) -> Node:
    if not node.args:
        return replace_leaf(node)
    return Node(node.op, tuple(replace_leaves(arg, replace_leaf) for arg in node.args))


def split_coefficient(term: Node) -> tuple[Node | None, Node]:
    """The free constant that multiplies a whole term, if it starts with one, and the rest of the term."""
    if term.op == "constant":
        return term, ONE
    if term.op not in ("mul", "div"):
        return None, term
    coefficient, rest = split_coefficient(term.args[0])
    if coefficient is None:
        return None, term
    operands = (rest, *term.args[1:])
    return coefficient, make_product(*operands) if term.op == "mul" else Node("div", operands)
