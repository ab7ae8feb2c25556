import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.expressions import XY, expressions, token_sequences
from verode import limits
from verode.equations import Symbols, make_safe_symbols, parse_expression, parse_system, parse_systems
from verode.errors import InputError
from verode.rollout import evaluate_system

X, Y = 0.7, -1.3
SPRING = parse_system({"x": "y", "y": "-2*x - 0.5*y"}, XY)


def evaluate_text(text):
    return evaluate_system(parse_expression(text, XY), [[X, Y]])[0, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - 2 - x", -1 - X),
        ("8/4/x", 2 / X),
        ("8/4*x", 2 * X),
        ("-x**2", -(X**2)),
        ("-2**2", -4),
        ("2**x**2", 2 ** (X**2)),
        ("x**-y*2", 2 * X**-Y),
        ("x - -y", X + Y),
        ("-(2*x + y)", -2 * X - Y),
        ("1.5e-1 x y^2", 0.15 * X * Y**2),
        ("0.5 1 + .5 x_1", 0.5 + 0.5 * Y),
        ("2(x + y)", 2 * (X + Y)),
        ("\N{MINUS SIGN}2\N{MULTIPLICATION SIGN}x\N{MIDDLE DOT}y", -2 * X * Y),
        ("ln(x) + Abs(y)*pi", np.log(X) - Y * np.pi),
    ],
)
def test_precedence_and_token_aliases_are_parsed(text, expected):
    assert evaluate_text(text) == pytest.approx(expected, rel=1e-14)


@given(expressions)
def test_a_random_expression_evaluates_as_in_numpy(expression):
    text, function = expression
    assert evaluate_text(text) == pytest.approx(function(X, Y), rel=1e-9, abs=1e-12)


def test_literals_are_free_but_integer_exponents_are_not():
    assert parse_expression("-2*x**3 + y**0.5 - x**-1", XY).constants == (-2, 0.5, -1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends too early"),
        ("x +", "ends too early"),
        ("sin(x", "not closed"),
        ("x)", "not expected"),
        ("x 2", "operator is missing before 2"),
        ("z", "The variables are x, y"),
        ("sinh(x)", "the functions are sin, cos"),
        ("x.real", "'.' is not expected"),
        ("1e999", "too large"),
        ("(" * 10_000 + "x", "nested more deeply"),
        ("-" * 10_000 + "x", "nested more deeply"),
        ("x" + "/x" * 10_000, "nested more deeply"),
        ("x" + "**x" * 10_000, "nested more deeply"),
        ("x+" * limits.MAX_EQUATION_NODES + "x", "nodes in an equation"),
        ("x+" * limits.MAX_EQUATION_CHARACTERS, "characters in an equation"),
    ],
    ids=lambda value: value[:12],
)
def test_a_syntax_error_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_expression(text, XY)


def test_text_is_never_evaluated(tmp_path):
    with pytest.raises(InputError):
        parse_expression(f"open({str(tmp_path / 'created')!r}, 'w')", XY)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "x' = y\ny' = -2*x - 0.5*y",
        "dy/dt = -2*x - 0.5*y; dx/dt = y",
        "# a spring\r\nx_dot = y\r\nd(y)/dt = -2*x - 0.5*y\r\n",
        "(x)' = 1.000 y\n(y)' = -2.000 x + -0.500 y",
        "x_1 | -2.0 * x_0 + -0.5 * x_1",
    ],
)
def test_each_notation_parses_to_the_same_system(text):
    assert parse_system(text, XY).compute_canonical_key() == SPRING.compute_canonical_key()


def test_blank_lines_and_complete_lines_separate_systems():
    systems = parse_systems("x' = y\ny' = -x\n\ny | -2*x\ny | -3*x", XY)
    assert [evaluate_system(system, [[1, 0]])[0, 1] for system in systems] == [-1, -2, -3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x' = y", "no equation for y"),
        ("x' = y; x' = x", "two equations for 'x'"),
        ("x' = y; z' = x", "is not a state"),
        ("y | x | x", "3 equations"),
        ("# nothing", "no equations"),
    ],
)
def test_an_incomplete_system_is_rejected(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_systems(text, XY)


def test_headers_can_stand_for_their_symbols():
    labels = ["S", "lambda", "x(1)", "θ (rad)"]
    symbols = Symbols(make_safe_symbols(labels))
    system = parse_expression(
        "S*lambda - x(1)/θ (rad)", symbols, dict(zip(symbols.states, labels, strict=True))
    )
    assert system.format_expression(system.rhs[0]) == "S_*lambda_ - x_1/theta"


def test_names_like_indices_keep_their_own_columns():
    assert evaluate_system(parse_expression("x1", Symbols(("x1", "x2"))), [[1, 2]])[0, 0] == 1


@settings(max_examples=200)
@given(st.lists(st.text(max_size=6) | st.sampled_from(["x", "x0", "x_2", "S", "S_", "ln", "pi"]), max_size=5))
def test_any_headers_get_distinct_symbols_that_parse(labels):
    symbols = Symbols(make_safe_symbols(labels))
    assert len(set(symbols.states)) == len(labels)
    for index, state in enumerate(symbols.states):
        system = parse_expression(state, symbols, dict(zip(symbols.states, labels, strict=True)))
        assert state.isidentifier()
        assert system.rhs[0].slot == index


@settings(max_examples=600)
@given(token_sequences | st.text(max_size=30))
def test_any_text_is_rejected_or_prints_as_the_same_system(text):
    try:
        systems = parse_systems(f"x' = y\ny' = {text}", XY)
    except InputError:
        return
    for system in systems:
        assert (
            parse_system(system.format_equations(), XY).compute_canonical_key()
            == system.compute_canonical_key()
        )
