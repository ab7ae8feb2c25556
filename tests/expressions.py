"""Random expressions, each as text and as a NumPy function that was built without verode."""

import operator

import numpy as np
from hypothesis import strategies as st

from verode.equations import Symbols
from verode.equations.tree import FUNCTIONS

XY = Symbols(("x", "y"))
_BINARY_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
# Finite and smooth for every argument, so that a rollout has one answer.
_SMOOTH_FUNCTIONS = {
    "-({})": operator.neg,
    "sin({})": np.sin,
    "cos({})": np.cos,
    "tanh({})": np.tanh,
    "({})**2": np.square,
    "({})**3": lambda a: a**3,
    "exp(-({})**2)": lambda a: np.exp(-(a**2)),
    "log(1 + ({})**2)": lambda a: np.log(1 + a**2),
    "sqrt(1 + ({})**2)": lambda a: np.sqrt(1 + a**2),
    "(1 + ({})**2)**-0.7": lambda a: (1 + a**2) ** -0.7,
    "1/(2 + sin({}))": lambda a: 1 / (2 + np.sin(a)),
    "tan(sin({}))": lambda a: np.tan(np.sin(a)),
    "abs(2 + cos({}))": lambda a: np.abs(2 + np.cos(a)),
}


def _make_leaf(value):
    if value in XY.states:
        return value, lambda *state: state[XY.states.index(value)]
    return repr(value), lambda *_: np.float64(value)


def _apply_unary(template, a):
    return template.format(a[0]), lambda *state: _SMOOTH_FUNCTIONS[template](a[1](*state))


def _apply_binary(symbol, a, b):
    return f"({a[0]}) {symbol} ({b[0]})", lambda *state: _BINARY_OPERATORS[symbol](a[1](*state), b[1](*state))


def _make_weighted_sum(terms):
    text = " + ".join(f"{weight!r}*({term[0]})" for weight, term in terms)
    return text, lambda *state: sum(weight * term[1](*state) for weight, term in terms)


_numbers = st.integers(-200, 200).map(lambda n: n / 100)
_terms = st.recursive(
    st.one_of(st.sampled_from(XY.states), st.sampled_from(XY.states), _numbers).map(_make_leaf),
    lambda inner: (
        st.builds(_apply_unary, st.sampled_from(list(_SMOOTH_FUNCTIONS)), inner)
        | st.builds(_apply_binary, st.sampled_from(list(_BINARY_OPERATORS)), inner, inner)
    ),
    max_leaves=5,
)
expressions = _terms | st.lists(st.tuples(_numbers, _terms), min_size=2, max_size=4).map(_make_weighted_sum)

# Every operator and extreme numbers, with and without parentheses. Their values need not be finite.
_BINARY_TEMPLATES = ("{} + {}", "{} - {}", "{}*{}", "{}/{}", "{}**{}", "({})*({})", "({})/({})", "({})**({})")
extreme_expressions = st.recursive(
    st.sampled_from(["x", "y", "pi", "0", "1", "2", "0.5", "1e-300", "1e300", "0.30000000000000004"]),
    lambda inner: (
        st.builds(str.format, st.sampled_from(_BINARY_TEMPLATES), inner, inner)
        | st.builds("{}({})".format, st.sampled_from(["", "-", *FUNCTIONS]), inner)
        | inner.map("-{}".format)
    ),
    max_leaves=8,
)
_TOKENS = [*"xy012.+-*/^() =|;'#\n,e", "**", "sin(", "1e308", "x_0", "pi", "inf", "nan"]
token_sequences = st.lists(st.sampled_from(_TOKENS) | extreme_expressions, max_size=6).map("".join)
