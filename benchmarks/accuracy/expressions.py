"""Read the truth without verode's parser, which is under test, and without evaluating a suite's text."""

import ast
import operator

import sympy

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTION_NAMES = "sin cos tan cot sinh cosh tanh asin acos atan exp log sqrt sign Abs Max Min Heaviside"
_FUNCTIONS = {name: getattr(sympy, name) for name in _FUNCTION_NAMES.split()} | {"abs": sympy.Abs}


def read_expression(text: str) -> sympy.Expr:
    """Raises SyntaxError for anything but arithmetic on numbers, names and elementary functions."""
    return _convert_node(ast.parse(text.strip(), mode="eval").body)


def _convert_node(node: ast.expr) -> sympy.Expr:
    match node:
        case ast.Constant(int() | float() as value):
            return sympy.Number(value)
        case ast.Name(name):
            return sympy.Symbol(name)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_convert_node(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_convert_node(left), _convert_node(right))
        case ast.Call(ast.Name("Piecewise"), [_, *_] as branches, []):
            return sympy.Piecewise(*map(_convert_branch, branches))
        case ast.Call(ast.Name(name), [_, *_] as arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*map(_convert_node, arguments))
    raise SyntaxError(f"{ast.unparse(node)!r} is not arithmetic.")


def _convert_branch(node: ast.expr) -> tuple[sympy.Expr, sympy.Basic]:
    match node:
        case ast.Tuple([value, ast.Constant(True)]):
            return _convert_node(value), sympy.true
        case ast.Tuple([value, ast.Compare(left, [op], [right])]) if type(op) in _OPERATORS:
            return _convert_node(value), _OPERATORS[type(op)](_convert_node(left), _convert_node(right))
    raise SyntaxError(f"{ast.unparse(node)!r} is not a (value, condition) branch of Piecewise.")
