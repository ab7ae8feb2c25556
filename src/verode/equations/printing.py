"""Trees as text that both SymPy and verode's parser read back, and as SymPy expressions."""

import re
from collections.abc import Sequence
from typing import Any

from verode.equations.tree import Node

# Precedence levels, lowest first.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def format_number(leaf: Node, constants: Sequence[float], digits: int | None) -> str:
    """The value of a constant or number leaf, to `digits` significant digits. A fixed integer is exact."""
    value = float(constants[leaf.slot]) if leaf.op == "constant" else leaf.value
    if leaf.op == "number" and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return repr(value) if digits is None else f"{value:.{digits}g}"


def to_text(node: Node, names: Sequence[str], constants: Sequence[float], digits: int | None = None) -> str:
    """If `digits` is None, every number has full precision. Otherwise a leading factor of 1 is omitted."""

    def format_operand(node: Node, min_precedence: int, allow_sign: bool = False) -> str:
        text, precedence = format_node(node)
        needs_parentheses = precedence < min_precedence or (text[0] == "-" and not allow_sign)
        return f"({text})" if needs_parentheses else text

    def format_node(node: Node) -> tuple[str, int]:
        """The text, and the precedence of its outermost operator."""
        match node.op, node.args:
            case "variable", _:
                return names[node.slot], _ATOM
            case (("constant" | "number"), _):
                return format_number(node, constants, digits), _ATOM
            case "add", (first, *others):
                text = format_node(first)[0]
                for term in others:
                    part = format_operand(term, _PRODUCT, allow_sign=True)
                    text += f" - {part[1:]}" if part[0] == "-" else f" + {part}"
                return text, _SUM
            case "mul", (first, *others):
                text = format_operand(first, _PRODUCT, allow_sign=True)
                for factor in others:
                    part = format_operand(factor, _PRODUCT)
                    text += part[1:] if part.startswith("1/") else f"*{part}"
                return re.sub(r"^(-?)1\*(?!\*)", r"\1", text), _PRODUCT
            case "div", (numerator, denominator):
                text = format_operand(numerator, _PRODUCT, allow_sign=True)
                return f"{text}/{format_operand(denominator, _POWER)}", _PRODUCT
            case "pow", (base, exponent):
                return f"{format_operand(base, _ATOM)}**{format_operand(exponent, _ATOM)}", _POWER
            case "neg", (operand,):
                return f"-{format_operand(operand, _PRODUCT)}", _PRODUCT
        return f"{node.op}({format_node(node.args[0])[0]})", _ATOM

    return format_node(node)[0]


def to_sympy(node: Node, names: Sequence[str], constants: Sequence[float]) -> Any:
    """An evaluated SymPy expression. It is built from the tree, since `sympify` would execute text."""
    import sympy

    args = [to_sympy(arg, names, constants) for arg in node.args]
    match node.op:
        case "variable":
            return sympy.Symbol(names[node.slot])
        case "number" if node.value.is_integer() and abs(node.value) <= 64:
            return sympy.Integer(int(node.value))
        case "number" | "constant":
            value = float(constants[node.slot]) if node.op == "constant" else node.value
            # 17 digits, so that code which SymPy prints holds the same double.
            return sympy.Float(repr(value), 17)
        case "div":
            return args[0] * sympy.Pow(args[1], -1)
        case "neg":
            return -args[0]
    class_names = {"add": "Add", "mul": "Mul", "pow": "Pow", "abs": "Abs"}
    return getattr(sympy, class_names.get(node.op, node.op))(*args)


def format_on_one_line(equations: object) -> str:
    """The text of a system or a model, with semicolons between its equations."""
    return "; ".join(str(equations).splitlines())
