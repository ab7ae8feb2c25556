"""ODEFormer's trees as SymPy expressions.

The package's own conversions lose information: `infix()` drops the brackets of a - (b + c), and its
simplifier rounds constants to four decimals, evaluates text, and times itself out with SIGALRM.
"""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy

OPERATORS: dict[str, Callable[..., sympy.Expr]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": lambda x, n: x ** (int(n) if n.is_number and abs(n) < 10 and float(n).is_integer() else n),
    "id": lambda x: x,
    "inv": lambda x: 1 / x,
    "pow2": lambda x: x**2,
    "pow3": lambda x: x**3,
    "abs": sympy.Abs,
    **{name: getattr(sympy, name) for name in ("sqrt", "log", "exp", "sin", "cos", "tan")},
}
CONSTANTS = {"e": math.e, "pi": math.pi, "euler_gamma": float(sympy.EulerGamma)}


def to_expression(node: Any, variables: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """Raises ValueError for what verode cannot hold: time, arcsin, an unknown variable, an overflow."""
    token = str(node.value)
    if token in variables:
        return variables[token]
    if not node.children:
        result = sympy.Float(float(CONSTANTS.get(token, token)))
    elif token in OPERATORS:
        try:
            result = OPERATORS[token](*(to_expression(child, variables) for child in node.children))
        except ZeroDivisionError as error:
            raise ValueError("it divides by zero") from error
    else:
        raise ValueError(f"{token} is not one of verode's functions")
    if result.is_number and not (result.is_real and math.isfinite(result)):
        raise ValueError(f"{token} gives {result}")
    return result
