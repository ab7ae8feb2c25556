import numpy as np
import pytest
from scipy.linalg import lstsq, solve_triangular

from verode.regression.least_squares import (
    factorise_ridge,
    solve_least_squares,
    solve_normal_equations,
    solve_ridge,
)


@pytest.mark.parametrize("seed", range(5))
def test_the_solution_is_scipys_for_columns_of_any_scale(seed):
    rng = np.random.default_rng(seed)
    columns, target = rng.normal(size=(30, 4)) * 10.0 ** rng.integers(-4, 5, 4), rng.normal(size=30)
    coefficients, rss = solve_least_squares(columns, target)
    expected, expected_rss, *_ = lstsq(columns, target)
    assert coefficients == pytest.approx(expected, rel=1e-6)
    assert rss == pytest.approx(expected_rss)


@pytest.mark.parametrize("columns", [np.zeros((3, 1)), np.eye(3), np.full((3, 1), np.inf)])
def test_an_unsolvable_problem_has_an_infinite_residual(columns):
    assert solve_least_squares(columns, np.ones(3))[1] == np.inf


def test_the_normal_equations_accept_repeated_and_zero_columns():
    column = np.random.default_rng(0).normal(size=20)
    coefficients = solve_normal_equations(np.column_stack([column, column, 0 * column]), 4 * column)
    assert coefficients == pytest.approx([2, 2, 0], abs=1e-3)


@pytest.mark.parametrize("target_shape", [(20,), (20, 3)])
def test_both_ridge_solvers_shrink_orthonormal_columns_as_the_closed_form_does(target_shape):
    rng = np.random.default_rng(0)
    columns, target = np.linalg.qr(rng.normal(size=(20, 4)))[0], rng.normal(size=target_shape)
    damping = np.array([0.0, 0.5, 1.0, 3.0])
    expected = ((columns.T @ target).T / (1 + damping**2)).T
    triangle, projected, rss = factorise_ridge(columns, target, damping)
    assert solve_triangular(triangle, projected) == pytest.approx(expected)
    assert solve_ridge(columns.T @ columns, columns.T @ target, damping**2) == pytest.approx(expected)
    assert rss == pytest.approx(
        np.sum((columns @ expected - target) ** 2) + np.sum((damping * expected.T) ** 2)
    )
