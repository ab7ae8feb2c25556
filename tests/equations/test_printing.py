"""What is printed is what is simulated."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

from tests.expressions import XY, expressions, extreme_expressions
from verode.equations import parse_expression
from verode.rollout import evaluate_system

POINTS = np.array([[0.7, 1.3], [-0.4, 2.1]])


@settings(max_examples=400)
@given(extreme_expressions)
def test_printed_text_parses_to_the_same_values(text):
    system = parse_expression(text, XY)
    reparsed = parse_expression(system.format_equations()["x"], XY)
    np.testing.assert_allclose(evaluate_system(reparsed, POINTS), evaluate_system(system, POINTS), rtol=1e-12)
    assert reparsed.compute_canonical_key() == system.compute_canonical_key()


@settings(max_examples=30)
@given(expressions)
def test_sympy_gets_the_same_expression_from_the_tree_and_from_the_text(expression):
    text, function = expression
    system, point = parse_expression(text, XY), dict(zip(sympy.symbols("x y"), POINTS[0], strict=True))
    for converted in (system.to_sympy()["x"], sympy.sympify(system.format_equations()["x"])):
        assert float(converted.xreplace(point)) == pytest.approx(function(*POINTS[0]), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.23456789*x + -2*y^2", "1.23457*x - 2*y**2"),
        ("1.0000001*x - 1*y*x + 11*y + 1**x*y", "x - y*x + 11*y + 1**x*y"),
        ("((x))*(y + 1)", "x*(y + 1)"),
        ("x - (y - x)", "x - (y - x)"),
        ("x/(2*y)", "x/(2*y)"),
        ("(-2)**x", "(-2)**x"),
        ("(x**2)**3", "(x**2)**3"),
    ],
)
def test_only_necessary_parentheses_are_shown(text, expected):
    assert str(parse_expression(text, XY)) == f"x' = {expected}"
