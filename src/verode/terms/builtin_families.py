"""The built-in families of non-polynomial terms. To add one, add a line to FAMILIES."""

from itertools import product

import numpy as np

from verode.arrays import Floats
from verode.terms.families import TermFamily, VariableRange

# The factor on the weight of a law of angles, or of signed quantities, for variables that look like amounts.
_AMOUNT_WEIGHT = 0.15


def _are_positive(*ranges: VariableRange) -> bool:
    return all(x.is_positive for x in ranges)


def _are_above_zero(*ranges: VariableRange) -> bool:
    return all(x.low > 0 for x in ranges)


def _excludes_zero(x: VariableRange) -> bool:
    return x.low * x.high > 0


def _changes_sign(x: VariableRange) -> bool:
    return not x.is_positive and x.high > 0


def _is_order_one(x: VariableRange) -> bool:
    return 0.2 < x.rms < 10


def _weigh_as_angles(*ranges: VariableRange) -> float:
    """On a tiny range a sine is linear; on a huge one the samples cannot resolve it."""
    are_amounts = all(x.is_positive and x.span < np.pi / 2 for x in ranges)
    return all(0.05 < x.rms < 1e3 for x in ranges) * (_AMOUNT_WEIGHT if are_amounts else 1.0)


def _weigh_as_signed(*ranges: VariableRange) -> float:
    return _AMOUNT_WEIGHT if _are_positive(*ranges) else 1.0


def _append_negatives(*values: float) -> Floats:
    return np.array([*values, *(-value for value in values)])


def _build_logistic_grid(x: VariableRange) -> list[tuple[float, float]]:
    centers = np.linspace(x.low, x.high, 5)
    return [(slope / x.span, -slope / x.span * center) for slope in (-3, -6, -14) for center in centers]


def _build_bivariate_logistic_grid(x: VariableRange, y: VariableRange) -> list[tuple[float, float, float]]:
    slopes = product((-2 / x.span, -6 / x.span), _append_negatives(2, 6) / y.span, (-1.5, 0, 1.5))
    return [(a, b, c - a * (x.low + x.high) / 2 - b * (y.low + y.high) / 2) for a, b, c in slopes]


def _build_hill_grid(x: VariableRange) -> list[tuple[float, float]]:
    return list(product(x.high * np.geomspace(0.08, 1.3, 6), (1.5, 3, 5, 9)))


def _build_frequency_grid(x: VariableRange) -> Floats:
    return np.geomspace(1, 14, 12) / x.span


def _build_squared_width_grid(x: VariableRange) -> Floats:
    return (x.rms * _SCALES[2:]) ** 2


# Starting values, relative to a variable's range: half-saturation constants, growth rates and slopes.
_SCALES = np.geomspace(0.03, 4, 11)
_RATES = _append_negatives(0.4, 0.8, 1.4, 2.3, 3.5, 6)
_SLOPES = np.array([0.7, 1.1, 1.8, 3, 5, 10, 30])

# The odds of the monomials that multiply a family's formula.
_ALONE = {"one": 1.0}
_MOSTLY_ALONE = {"one": 0.8, "own": 0.03, "other": 0.17}
_RATE_LAW = {"one": 0.5, "own": 0.07, "other": 0.43}
_DENOMINATOR = {"one": 0.45, "own": 0.2, "other": 0.2, "square": 0.15}
_ANGULAR = {"one": 0.8, "own": 0.01, "other": 0.12, "square": 0.04, "inverse": 0.03}

FAMILIES = (
    TermFamily("sin", "sin(x)", 0.08, _weigh_as_angles, _ANGULAR),
    TermFamily("cos", "cos(x)", 0.035, _weigh_as_angles, _ANGULAR),
    TermFamily("sin cos", "sin(x)*cos(x)", 0.012, _weigh_as_angles, _ANGULAR),
    TermFamily("sin squared", "sin(x)**2", 0.002, _weigh_as_angles, _MOSTLY_ALONE),
    TermFamily("tan", "tan(x)", 0.002, lambda x: x.rms > 0.1 and max(-x.low, x.high) < 1.55, _MOSTLY_ALONE),
    TermFamily("cot", "cos(x)/sin(x)", 0.002, lambda x: x.low > 0 and 0.1 < x.high < 3.1, _ANGULAR),
    TermFamily("scaled sin", "sin(a*x)", 0.006, None, _ALONE, _build_frequency_grid),
    TermFamily("scaled cos", "cos(a*x)", 0.003, None, _ALONE, _build_frequency_grid),
    TermFamily("exp", "exp(x)", 0.006, _is_order_one, _MOSTLY_ALONE),
    TermFamily("exp of minus", "exp(-x)", 0.008, _is_order_one, _RATE_LAW),
    TermFamily(
        "scaled exp", "exp(a*x)", 0.03, lambda x: x.rms < 50 * x.span, _RATE_LAW, lambda x: _RATES / x.span
    ),
    TermFamily(
        "Arrhenius",
        "exp(a/x)",
        0.003,
        _are_above_zero,
        _RATE_LAW,
        lambda x: -x.rms * np.geomspace(0.5, 30, 6),
    ),
    TermFamily(
        "Gaussian", "exp(a*x**2)", 0.001, None, _DENOMINATOR, lambda x: -np.geomspace(0.2, 5, 5) / x.rms**2
    ),
    TermFamily("log", "log(x)", 0.025, _are_above_zero, {"one": 0.25, "own": 0.55, "other": 0.2}),
    TermFamily("sqrt", "sqrt(x)", 0.025, _are_above_zero, {"one": 0.7, "own": 0.15, "other": 0.15}),
    TermFamily(
        "power",
        "x**a",
        0.03,
        _are_above_zero,
        _MOSTLY_ALONE,
        lambda x: [-1.5, -0.5, 0.3, 0.7, 1.3, 1.7, 2.5, 3.5],
    ),
    TermFamily("inverse", "1/x", 0.025, _excludes_zero, {"one": 0.4, "other": 0.3, "square": 0.3}),
    TermFamily("inverse square", "1/x**2", 0.008, _excludes_zero, _MOSTLY_ALONE),
    TermFamily("inverse cube", "1/x**3", 0.004, _excludes_zero, _ALONE),
    TermFamily("abs", "abs(x)", 0.02, _changes_sign, {"one": 0.25, "own": 0.6, "other": 0.15}),
    TermFamily("kink", "abs(x + a)", 0.002, None, _ALONE, lambda x: -np.linspace(x.low, x.high, 9)[1:-1]),
    TermFamily(
        "clip", "abs(x + a) - abs(x - a)", 0.003, _changes_sign, _ALONE, lambda x: x.rms * _SCALES[4:9]
    ),
    TermFamily("saturating", "x/(a + x)", 0.09, _are_positive, _RATE_LAW, lambda x: x.high * _SCALES),
    TermFamily("inhibiting", "1/(a + x)", 0.02, _are_positive, _RATE_LAW, lambda x: x.high * _SCALES),
    TermFamily("pole", "1/(a - x)", 0.002, None, _RATE_LAW, lambda x: x.high + x.span * _SCALES[1::2]),
    TermFamily(
        "inverse square gap", "1/(a + x)**2", 0.002, None, _ALONE, lambda x: x.span * _SCALES[1::2] - x.low
    ),
    TermFamily("Hill 2", "x**2/(a + x**2)", 0.025, None, _RATE_LAW, _build_squared_width_grid),
    TermFamily("bell", "1/(a + x**2)", 0.035, None, _DENOMINATOR, _build_squared_width_grid),
    TermFamily("skew bell", "x/(a + x**2)", 0.006, None, {"other": 1.0}, _build_squared_width_grid),
    TermFamily("Hill", "1/(1 + (a/x)**b)", 0.012, _are_above_zero, _MOSTLY_ALONE, _build_hill_grid),
    TermFamily(
        "repressing Hill",
        "1/(1 + (x/a)**b)",
        0.02,
        _are_above_zero,
        {"one": 0.7, "own": 0.15, "other": 0.15},
        _build_hill_grid,
    ),
    TermFamily(
        "Haldane",
        "x/(a + x + b*x**2)",
        0.004,
        _are_positive,
        _RATE_LAW,
        lambda x: list(product(x.high * _SCALES[:8:2], np.array([0.7, 3, 12]) / x.high)),
    ),
    TermFamily(
        "root",
        "1/sqrt(a + x**2)",
        0.003,
        None,
        {"one": 0.2, "own": 0.8},
        lambda x: (x.rms * _SCALES[4::2]) ** 2,
    ),
    TermFamily("tanh", "tanh(x)", 0.01, lambda x: _is_order_one(x) * _weigh_as_signed(x), _MOSTLY_ALONE),
    TermFamily("scaled tanh", "tanh(a*x)", 0.015, None, _MOSTLY_ALONE, lambda x: _SLOPES / x.rms),
    TermFamily("logistic", "1/(1 + exp(a*x + b))", 0.01, None, _MOSTLY_ALONE, _build_logistic_grid),
    TermFamily("sin of difference", "sin(x - y)", 0.03, _weigh_as_angles, _ANGULAR, is_symmetric=True),
    TermFamily("cos of difference", "cos(x - y)", 0.004, _weigh_as_angles, _ALONE, is_symmetric=True),
    TermFamily("sin of sum", "sin(x + y)", 0.002, _weigh_as_angles, _ALONE, is_symmetric=True),
    TermFamily("sin times cos", "sin(x)*cos(y)", 0.008, _weigh_as_angles, _ALONE),
    TermFamily("sin times sin", "sin(x)*sin(y)", 0.002, _weigh_as_angles, _ALONE, is_symmetric=True),
    TermFamily("cos times cos", "cos(x)*cos(y)", 0.002, _weigh_as_angles, _ALONE, is_symmetric=True),
    TermFamily("cube of difference", "(x - y)**3", 0.003, None, _ALONE, is_symmetric=True),
    TermFamily("root of difference", "sqrt(x - y)", 0.004, lambda x, y: x.low > y.low, _ALONE),
    TermFamily(
        "exp of difference",
        "exp(a*(x - y))",
        0.003,
        None,
        _ALONE,
        lambda x, y: _RATES[:4] / (x.span + y.span),
    ),
    TermFamily(
        "tanh of difference",
        "tanh(a*(x - y))",
        0.002,
        None,
        _ALONE,
        lambda x, y: _SLOPES[1:5] / x.span,
        is_symmetric=True,
    ),
    TermFamily("norm", "sqrt(x**2 + y**2)", 0.004, None, {"one": 0.1, "own": 0.9}, is_symmetric=True),
    TermFamily(
        "central force", "1/(x**2 + y**2)**1.5", 0.004, _weigh_as_signed, {"own": 1.0}, is_symmetric=True
    ),
    TermFamily("self fraction", "x/(x + y)", 0.004, _are_positive, {"one": 0.4, "own": 0.6}),
    TermFamily(
        "ratio",
        "x*y/(x + a*y)",
        0.006,
        _are_positive,
        _ALONE,
        lambda x, y: x.rms / y.rms * _SCALES[2::2] * 2,
        is_symmetric=True,
    ),
    TermFamily(
        "shared saturation",
        "1/(a + x + b*y)",
        0.004,
        _are_positive,
        {"own": 0.5, "both": 0.5},
        lambda x, y: list(product(x.high * _SCALES[2::3], x.rms / y.rms * np.array([0.3, 1, 3]))),
        is_symmetric=True,
    ),
    TermFamily(
        "two powers",
        "x**a*y**b",
        0.003,
        _are_above_zero,
        _ALONE,
        lambda x, y: list(product((-0.5, 0.5, 1.5), repeat=2)),
        is_symmetric=True,
    ),
    TermFamily(
        "logistic of a mixture",
        "1/(1 + exp(a*x + b*y + c))",
        0.005,
        None,
        _ALONE,
        _build_bivariate_logistic_grid,
    ),
)
