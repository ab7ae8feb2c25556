import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import verode
from verode.equations import Symbols, parse_expression
from verode.regression.parameter_laws import POWERS, ParameterLaw, ParametricRegression
from verode.rollout import evaluate_system


def make_regression(known_values, *coefficients, noise=0.0):
    rng = np.random.default_rng(0)
    terms = [rng.normal(size=(200, len(coefficients))) for _ in known_values]
    targets = [
        a @ [c(*p) for c in coefficients] + noise * rng.normal(size=200)
        for a, p in zip(terms, known_values, strict=True)
    ]
    return ParametricRegression(np.array(known_values, dtype=float), terms, targets)


def predict_coefficients(fit, value):
    laws = fit.select_laws()
    pairs = zip(laws, fit.fit_coefficients(laws), strict=True)
    return laws, [(law.evaluate_basis(np.array([value]), fit.known_values) @ c).item() for law, c in pairs]


@pytest.mark.parametrize(
    ("law", "power"),
    [
        (lambda p: 3 - 40 / np.sqrt(p), -0.5),
        (np.log, 0.0),
        (lambda p: 2 - 90 / p, -1.0),
        (lambda p: 0.01 * p, 1.0),
    ],
)
def test_the_true_law_is_selected_and_extrapolates(law, power):
    (selected,), (value,) = predict_coefficients(
        make_regression([[p] for p in range(100, 601, 100)], law, noise=1e-3), [900.0]
    )
    assert (selected.powers, selected.total_degree) == ((power,), 1)
    assert value == pytest.approx(law(900.0), rel=1e-3)


def test_each_term_gets_its_own_law_or_none():
    fit = make_regression(
        [[p] for p in (-1, -0.5, 0, 0.5, 1, 2)], lambda p: p * p, lambda p: 2.0, lambda p: 0.0, noise=1e-3
    )
    laws, values = predict_coefficients(fit, [1.5])
    assert [law.total_degree for law in laws] == [2, 0, -1]
    np.testing.assert_allclose(values, [2.25, 2, 0], atol=1e-3)


def test_two_parameters_may_multiply():
    known_values = [[a, b] for a in (1, 2, 3, 4) for b in (-1, 0, 2)]
    _, values = predict_coefficients(make_regression(known_values, lambda a, b: 1 + a * b), [2.5, 1.0])
    assert values == pytest.approx([3.5], rel=1e-6)


def test_collinear_parameters_still_interpolate():
    regression = make_regression([[p, 2 * p] for p in (-1, 0, 1, 2, 3)], lambda a, _: 1 + a, noise=1e-3)
    law = ParameterLaw((1.0, 1.0), (1, 1), 1)
    np.testing.assert_allclose(regression.fit_coefficients([law])[0], [2, 1, 1], atol=1e-2)


def test_two_values_give_a_line():
    _, values = predict_coefficients(make_regression([[1], [3]], lambda p: 2 * p + 1), [2.0])
    assert values == pytest.approx([5.0])


def test_validation_errors_are_those_of_polyfit():
    p = np.array([1.0, 2, 3, 5, 6])
    fit = ParametricRegression(p[:, None], [np.ones((4, 1))] * 5, [np.full(4, np.exp(v / 4)) for v in p])
    y = np.exp(p / 4)
    others = [np.polyfit(np.delete(p, i), np.delete(y, i), 2, w=1 / np.delete(y, i)) for i in range(5)]
    expected = [abs(np.polyval(c, v) / truth - 1) for c, v, truth in zip(others, p, y, strict=True)]
    np.testing.assert_allclose(fit.compute_validation_errors([ParameterLaw((1.0,), (2,), 2)]), expected)


@given(st.sampled_from(POWERS), st.sampled_from(POWERS), st.integers(0, 3), st.integers(0, 2))
def test_the_text_equals_the_law_and_has_one_constant_per_coefficient(first, second, a, b):
    law, known_values = (
        ParameterLaw((first, second), (a, b), max(a, b)),
        np.array([[150.0, 0.5], [450.0, 2.0]]),
    )
    coefficients, point = np.cos(1.0 + np.arange(len(law.exponents))), np.array([[275.0, 1.1]])
    system = parse_expression(
        law.format_expression(coefficients, ["Re", "mu"], known_values), Symbols(("x",), ("Re", "mu"))
    )
    assert len(system.constants) == len(coefficients)
    np.testing.assert_allclose(
        evaluate_system(system, [[0, *point[0]]])[0],
        law.evaluate_basis(point, known_values) @ coefficients,
        1e-7,
    )


def test_van_der_pol_at_five_values_gives_the_exact_equation_in_mu(solve_ode):
    t, values = np.linspace(0, 20, 301), [0.5, 1.0, 1.5, 2.0, 2.5]
    starts = np.random.default_rng(0).uniform(-1, 1, (5, 2))
    runs = [
        solve_ode(lambda _, s, mu=mu: [s[1], mu * (1 - s[0] ** 2) * s[1] - s[0]], start, t)
        for mu, start in zip(values, starts, strict=True)
    ]
    found = verode.discover(runs, [t] * 5, names=["x", "v"], parameters={"mu": values}).model.equations
    for state, exact in {"x": "v", "v": "mu*v - mu*x**2*v - x"}.items():
        terms = {str(term): float(c) for term, c in sympy.expand(found[state]).as_coefficients_dict().items()}
        expected = {str(term): float(c) for term, c in sympy.sympify(exact).as_coefficients_dict().items()}
        assert terms == pytest.approx(expected, rel=1e-4)
