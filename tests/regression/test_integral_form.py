import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from verode.regression.integral_form import (
    IntegralForm,
    build_polynomial_quadrature,
    build_simpson_quadrature,
)

CUBIC = np.polynomial.Polynomial([1.0, -2.0, 0.5, 0.3])
# Intervals within two runs of 8 samples each.
FIRST_ROWS, LAST_ROWS = np.array([0, 2, 6, 8]), np.array([1, 7, 7, 15])


@pytest.fixture(params=range(3))
def times(request):
    return list(np.cumsum(np.random.default_rng(request.param).uniform(0.1, 1, (2, 8)), axis=1))


def test_four_nodes_integrate_a_cubic_exactly_at_uneven_times(times):
    form = IntegralForm.from_intervals(build_polynomial_quadrature(times, 4), FIRST_ROWS, LAST_ROWS)
    t = np.concatenate(times)
    expected = CUBIC.integ()(t[LAST_ROWS]) - CUBIC.integ()(t[FIRST_ROWS])
    assert form.integral @ CUBIC(t) == pytest.approx(expected)
    assert form.change @ CUBIC.integ()(t) == pytest.approx(expected)


def test_two_nodes_are_scipys_trapezoid_rule(times):
    form = IntegralForm.from_intervals(build_polynomial_quadrature(times, 2), FIRST_ROWS, LAST_ROWS)
    cumulative = np.concatenate([cumulative_trapezoid(np.sin(t), t, initial=0) for t in times])
    assert form.integral @ np.sin(np.concatenate(times)) == pytest.approx(form.change @ cumulative)


@pytest.mark.parametrize("has_own_ends", [False, True])
def test_simpsons_rule_integrates_a_cubic_exactly(times, has_own_ends):
    t, steps = np.concatenate(times), np.concatenate([np.diff(t, append=t[-1]) for t in times])
    points = np.concatenate([t, t + steps / 2, t + steps][: 2 + has_own_ends])
    form = IntegralForm.from_intervals(build_simpson_quadrature(steps, has_own_ends), FIRST_ROWS, LAST_ROWS)
    assert form.integral @ CUBIC(points) == pytest.approx(form.change @ CUBIC.integ()(points))
