"""Given equations that are stiff, or that have poles beside the data, are still fitted."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from verode.candidates.proposal import Proposal
from verode.data.from_arrays import build_trajectories
from verode.discovery.pool import GIVEN_SOURCE
from verode.equations import Symbols, parse_system
from verode.presets import compose_pipeline, create_settings
from verode.rollout import evaluate_system
from verode.rollout.segments import pack_runs
from verode.rollout.solver import ExplicitSolver

SYMBOLS = Symbols(("x", "y", "z"))
STIFF = parse_system("x' = 20/(1 + y) - x*y; y' = 1 - x*y - y + z; z' = x*y - z", SYMBOLS)
SWITCH = parse_system("x' = -y; y' = x; z' = (1 + x)*(1 - z)/(1.002 - z) - z/(0.002 + z)", SYMBOLS)


def solve_reference(system, start, t):
    def compute_rates(_, x):
        return evaluate_system(system, [x])[0]

    return solve_ivp(compute_rates, t[[0, -1]], start, "LSODA", t, rtol=1e-9, atol=1e-12).y.T


def test_the_sensitivities_of_a_stiff_system_match_finite_differences_of_an_implicit_solver():
    t, start = np.linspace(0, 15, 12), np.array([150, 0.13, 20])
    x = solve_reference(STIFF, start, t)
    expected = (solve_reference(STIFF, start + np.array([0.01, 0, 0]), t) - x) / 0.01
    solver = ExplicitSolver(rtol=1e-4, max_steps_factor=100)
    segments = pack_runs(build_trajectories(x, t).runs)
    compute_sensitivities = solver.prepare_sensitivities(STIFF.freeze_constants(), segments)
    rollout = compute_sensitivities(np.empty(0), start[None], 1e-7 * start)
    assert rollout[:, :, 1] == pytest.approx(expected, abs=0.003)


def fit_given_system(system, x, t, **fitting):
    pipeline = compose_pipeline(create_settings(proposers=[], refine="none", threads=1, fitting=fitting))
    with np.errstate(all="ignore"):
        problem = pipeline.build_problem(build_trajectories(x, t, names=system.symbols.states), order=1)
        proposals = [Proposal(system, GIVEN_SOURCE)]
        return pipeline.ranking_method.rank_proposals(problem, proposals, [], lambda _: None).best_fit


def test_a_system_is_fitted_although_noise_puts_its_starts_across_a_pole():
    t = np.linspace(0, 25, 120)
    clean = solve_reference(SWITCH, [0.8, 0, 0.5], t)
    fit = fit_given_system(SWITCH, clean + 0.03 * np.random.default_rng(0).standard_normal(clean.shape), t)
    assert (np.std(fit.x - clean, axis=0) < 0.03).all()


def test_the_step_budget_follows_a_tolerance_that_an_exact_fit_tightens():
    system, t = parse_system("x' = -y; y' = x", Symbols(("x", "y"))), np.linspace(0, 60, 100)
    x = np.column_stack([np.cos(t), np.sin(t)])
    fit = fit_given_system(system, x, t, max_steps=10, max_steps_per_sample=5)
    assert fit.problem.solver.max_steps_factor > 1
    assert fit.x == pytest.approx(x, abs=1e-5)


def test_a_run_whose_first_values_are_out_of_range_is_fitted():
    system = parse_system("x' = v; v' = 1.4*x - 0.3*v - 0.9*x**3", Symbols(("x", "v")))
    t = np.linspace(0, 10, 150)
    clean = solve_reference(system, [2.1, 0.2], t)
    noisy = clean + 0.02 * np.random.default_rng(0).standard_normal(clean.shape)
    noisy[noisy[:, 0] > 0.2, 0] = np.nan
    assert fit_given_system(system, noisy, t).x == pytest.approx(clean, abs=0.1)
