import numpy as np
import pytest
from scipy.optimize import least_squares

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.noise import Noise
from verode.equations import parse_system
from verode.refine.covariance import compute_covariance
from verode.refine.likelihood import GaussianLikelihood
from verode.refine.shooting import MultipleShootingProblem, extend_segments
from verode.regression.least_squares import solve_least_squares
from verode.rollout.solver import ExplicitSolver
from verode.search.linearisation import linearise_fit

T = np.linspace(0, 10, 120)


def build_spring(stiffness, damping, hardening=0.0):
    return lambda t, x: [x[1], stiffness * x[0] + damping * x[1] + hardening * x[0] ** 3]


def fit_system(text, x, noise, segment_length):
    data = EstimationData.from_trajectories(build_trajectories(x, T))
    likelihood = GaussianLikelihood(data.with_noise(Noise(np.full(2, noise), np.zeros(2))))
    problem = MultipleShootingProblem(likelihood, ExplicitSolver(1e-9), segment_length)
    return problem.fit(parse_system(text, data.data.symbols), max_iterations=50, tolerance=1e-8)


def test_one_segment_gives_scipys_estimate_and_covariance(solve_ode):
    x = solve_ode(build_spring(-2, -0.3), [1, 0], T) + 0.02 * np.random.default_rng(0).standard_normal(
        (len(T), 2)
    )
    fit = fit_system("x0' = x1; x1' = -1.9*x0 - 0.2*x1", x, 0.02, len(T))
    reference = least_squares(
        lambda p: (solve_ode(build_spring(*p[:2]), p[2:], T) - x).ravel() / 0.02, [-2, -0.3, 1, 0]
    )
    errors = np.sqrt(np.linalg.inv(reference.jac.T @ reference.jac).diagonal()[:2])
    assert np.abs(fit.system.constants - reference.x[:2]).max() < 0.2 * errors.min()
    assert np.sqrt(compute_covariance(fit).diagonal()) == pytest.approx(errors, rel=0.15)


def test_short_segments_correct_a_frequency_that_is_far_off_and_then_lengthen(solve_ode):
    x = solve_ode(build_spring(-25, -0.1), [1, 0], T)
    fit = extend_segments(fit_system("x0' = x1; x1' = -12*x0 - 0.5*x1", x, 1e-3, 6))
    assert fit.system.constants == pytest.approx([-25, -0.1], rel=1e-5)
    assert len(fit.to_runs()) == 1


def test_a_system_that_blows_up_has_no_fit(solve_ode):
    assert (
        fit_system("x0' = 1 + 50*x0**2; x1' = 2*x0", solve_ode(build_spring(-2, 0), [1, 0], T), 0.01, len(T))
        is None
    )


def test_the_linearised_problem_finds_the_coefficient_of_a_missing_term(solve_ode):
    fit = fit_system(
        "x0' = x1; x1' = -2*x0 - 0.3*x1", solve_ode(build_spring(-2, -0.3, -0.05), [1, 0], T), 1e-3, 40
    )
    problem = linearise_fit(fit, 20.0, 1.0).build_problem(1)
    x0, x1 = fit.x.T
    coefficients, _ = solve_least_squares(problem.operator(np.column_stack([x0, x1, x0**3])), problem.target)
    assert coefficients == pytest.approx([-2, -0.3, -0.05], rel=0.05)
