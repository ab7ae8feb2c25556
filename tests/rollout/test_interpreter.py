import math

import numpy as np
import pytest
from hypothesis import given

from tests.expressions import XY, expressions
from verode.equations import parse_expression, parse_system
from verode.equations.tree import FUNCTIONS
from verode.rollout import evaluate_system
from verode.rollout.interpreter import evaluate_program
from verode.rollout.program import compile_system

RNG = np.random.default_rng(0)
EDGE_CASES = [
    0,
    5e-324,
    1e-310,
    0.5,
    1,
    2,
    3,
    20,
    699,
    709.7,
    710,
    745,
    751,
    1e6,
    1e22,
    1.7e308,
    math.inf,
    math.nan,
]
POSITIVE = np.concatenate(
    [EDGE_CASES, RNG.uniform(0, 8, 20_000), 10 ** RNG.uniform(-12, 8, 20_000), np.pi / 2 * np.arange(2000)]
)
ARGUMENTS = np.concatenate([POSITIVE, -POSITIVE])


def evaluate_expression(text, x, y=0.0):
    return evaluate_system(parse_expression(text, XY), np.column_stack(np.broadcast_arrays(x, y)))[:, 0]


@given(expressions)
def test_values_match_numpy(expression):
    text, function = expression
    x, y = np.random.default_rng(1).uniform(-1, 1, (2, 71))
    np.testing.assert_allclose(evaluate_expression(text, x, y), function(x, y), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_a_few_roundings_of_numpy_everywhere(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(ARGUMENTS)
    np.testing.assert_allclose(evaluate_expression(f"{name}(x)", ARGUMENTS), expected, rtol=1e-15)


def test_functions_are_exact_at_their_equilibria():
    text = "abs(cos(x) - 1) + abs(exp(x) - 1) + abs(log(y)) + abs(y**0.3 - 1)"
    assert evaluate_expression(text, [0.0], 1.0) == 0
    assert evaluate_expression("abs(sin(x)) + abs(tan(x)) + abs(tanh(x))", [0.0]) == 0


def test_powers_match_numpy():
    edge_cases = np.concatenate([EDGE_CASES, np.negative(EDGE_CASES[1:])])
    x, y = (grid.ravel() for grid in np.meshgrid(edge_cases, edge_cases))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate_expression("x**y", x, y), x**y, rtol=3e-13)
    x, y = np.random.default_rng(2).uniform([[0.01], [-3]], [[100], [3]], (2, 5000))
    np.testing.assert_allclose(evaluate_expression("x**y", x, y), x**y, rtol=1e-14)


def test_a_value_does_not_depend_on_adjacent_lanes():
    text, x = "sin(x) + exp(x/1e4) + x**0.3 + log(x)", np.random.default_rng(3).uniform(0, 9, 500)
    beside_extremes = np.column_stack([x, np.full(500, 1e9), np.full(500, -1.0)]).ravel()
    np.testing.assert_array_equal(
        evaluate_expression(text, beside_extremes)[::3], evaluate_expression(text, x)
    )


def test_each_member_has_its_own_constants():
    points, constants = RNG.normal(size=(130, 2)), RNG.normal(size=(3, 2))
    actual = evaluate_program(compile_system(parse_system("y; 1.5*x + 2.5", XY)), points, constants)
    np.testing.assert_array_equal(actual[:, 0], np.tile(points[:, 1], (3, 1)))
    np.testing.assert_array_equal(actual[:, 1], constants[:, :1] * points[:, 0] + constants[:, 1:])


def test_common_subexpressions_are_computed_once():
    once, twice = (compile_system(parse_system(f"sin(x*y); {text}", XY)) for text in ("0", "sin(x*y)"))
    assert len(once.code) == len(twice.code) == 2


def test_a_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"points, 2"):
        evaluate_system(parse_system("y; x", XY), np.zeros((5, 3)))
