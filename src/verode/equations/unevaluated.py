"""Trees as SymPy expressions for printing, in which SymPy can neither reorder nor compute anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sympy

from verode.equations.printing import format_number
from verode.equations.system import System
from verode.equations.tree import Node


class Numeral(sympy.Symbol):
    """An unsigned number as a symbol. SymPy's printers would do arithmetic on a Float, and round it."""


_ONE, _TEN, _MINUS_ONE = Numeral("1"), Numeral("10"), sympy.S.NegativeOne
# Undefined, because SymPy treats its own exp as a power and moves it across a fraction bar.
_EXP = sympy.Function("exp")


def is_reciprocal(expression: Any) -> bool:
    """Whether `expression` is a factor of a denominator. A power -1 in the equations is not one."""
    return bool(expression.is_Pow) and expression.exp is _MINUS_ONE


@dataclass(frozen=True)
class ExpressionConverter:
    """Converts the trees of `system`. A negative term becomes a Mul whose first argument is -1.

    Attributes:
        digits: significant digits of each number, or None for full precision.
        for_display: give a product one fraction bar, write powers of ten and omit factors of 1.
            Otherwise the operations keep the order in which the solver computes them.
    """

    system: System
    digits: int | None = None
    for_display: bool = False

    def convert_node(self, node: Node) -> Any:
        match node.op:
            case "variable":
                return sympy.Symbol(self.system.symbols.variables[node.slot])
            case "constant" | "number" | "neg" | "mul" | "div":
                return self._build_product(list(self._iterate_factors(node)))
        args = [self.convert_node(arg) for arg in node.args]
        match node.op:
            case "add":
                terms = [term for arg in args for term in sympy.Add.make_args(arg)]
                return sympy.Add(*terms, evaluate=False)
            case "pow":
                return sympy.Pow(*args, evaluate=False)
            case "sqrt":
                return sympy.sqrt(*args, evaluate=False)
            case "abs":
                return sympy.Abs(*args, evaluate=False)
            case "exp":
                return _EXP(*args)
        return getattr(sympy, node.op)(*args, evaluate=False)

    def _iterate_factors(self, node: Node) -> Iterator[Any]:
        """The factors of `node` in order, with a -1 for each minus sign."""
        match node.op:
            case "constant" | "number":
                yield from self._iterate_number_factors(node)
            case "neg":
                yield _MINUS_ONE
                yield from self._iterate_factors(node.args[0])
            case "mul":
                for arg in node.args:
                    yield from self._iterate_operand_factors(arg)
            case "div":
                numerator, denominator = node.args
                yield from self._iterate_operand_factors(numerator)
                yield from self._iterate_inverse_factors(self.convert_node(denominator))
            case _:
                yield self.convert_node(node)

    def _iterate_operand_factors(self, node: Node) -> Iterator[Any]:
        if node.op != "div" or self.for_display:
            yield from self._iterate_factors(node)
            return
        fraction = self.convert_node(node)
        yield from (_MINUS_ONE, -fraction) if fraction.could_extract_minus_sign() else (fraction,)

    def _iterate_inverse_factors(self, denominator: Any) -> Iterator[Any]:
        factors = sympy.Mul.make_args(denominator)
        if self.for_display:
            factors = [factor for factor in factors if factor != _ONE]
        elif any(map(is_reciprocal, factors)):
            factors = [denominator]
        for factor in factors:
            if factor is _MINUS_ONE:
                yield factor
            elif is_reciprocal(factor):
                yield factor.base
            else:
                yield sympy.Pow(factor, _MINUS_ONE, evaluate=False)

    def _iterate_number_factors(self, node: Node) -> Iterator[Any]:
        text = format_number(node, self.system.constants, self.digits)
        if text.startswith("-"):
            yield _MINUS_ONE
        text = text.removeprefix("-")
        if not self.for_display:
            yield Numeral(text)
            return
        mantissa, _, exponent_text = text.partition("e")
        yield Numeral(mantissa.removesuffix(".0"))
        if exponent_text:
            exponent = Numeral(str(abs(int(exponent_text))))
            if exponent_text.startswith("-"):
                exponent = sympy.Mul(_MINUS_ONE, exponent, evaluate=False)
            yield sympy.Pow(_TEN, exponent, evaluate=False)

    def _build_product(self, factors: list[Any]) -> Any:
        sign = [_MINUS_ONE] if factors.count(_MINUS_ONE) % 2 else []
        omitted = (_MINUS_ONE, _ONE) if self.for_display else (_MINUS_ONE,)
        factors = [factor for factor in factors if factor not in omitted]
        if all(map(is_reciprocal, factors)):
            factors.insert(0, _ONE)
        return sympy.Mul(*sign, *factors, evaluate=False)
