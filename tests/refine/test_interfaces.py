"""The contracts of Solver and Likelihood: a fit works with implementations from outside the package."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.optimize import least_squares

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.noise import Noise
from verode.equations import Symbols, parse_system
from verode.refine.likelihood import GaussianLikelihood, Likelihood, QuadraticApproximation
from verode.refine.shooting import MultipleShootingProblem
from verode.rollout import evaluate_system
from verode.rollout.segments import pack_runs
from verode.rollout.solver import ExplicitSolver, Solver

T = np.linspace(0, 4, 40)
NOISE_STD = 0.01
DECAY = parse_system("x0' = -0.7*x0", Symbols(("x0",)))


class ScipySolver(Solver):
    def integrate_system(self, system, initial_states, segments):
        return np.concatenate(
            [
                odeint(
                    lambda x, _: evaluate_system(system, [x])[0], x0, segments.t[a:b], rtol=1e-12, atol=1e-13
                )
                for x0, (a, b) in zip(initial_states, pairwise(segments.offsets), strict=True)
            ]
        )

    def prepare_sensitivities(self, system, segments):
        def compute_sensitivities(constants, initial_states, steps):
            count, shifts = len(constants), np.vstack([0 * steps, np.diag(100 * steps)])
            x, *shifted = (
                self.integrate_system(
                    system.with_constants(constants + s[:count]), initial_states + s[count:], segments
                )
                for s in shifts
            )
            return np.dstack([x, (np.dstack(shifted) - x[:, :, None]) / (100 * steps)])

        return compute_sensitivities


class CauchyLikelihood(Likelihood):
    def approximate_objective(self, x):
        errors = self._standardise_errors(x)
        weights = np.sqrt(2 / (1 + errors**2))

        def whiten_changes(changes):
            changes *= (self.is_observed * weights / self.error_std)[:, :, None]

        count = self.observation_counts.sum()
        return QuadraticApproximation(np.log1p(errors**2).sum(), weights * errors, whiten_changes, count, 0.0)

    def compute_reduced_chi_square(self, x):
        return np.sum(self.approximate_objective(x).residuals ** 2, axis=0) / self.observation_counts

    def _standardise_errors(self, x):
        return np.where(self.is_observed, (self.data.data.x - x) / self.error_std, 0.0)


def prepare_decay(outlier=0.0):
    x = 2 * np.exp(-0.5 * T) + NOISE_STD * np.random.default_rng(0).standard_normal(len(T))
    x[[15, 16]] += outlier
    data = EstimationData.from_trajectories(build_trajectories(x[:, None], T))
    return data.with_noise(Noise(np.array([NOISE_STD]), np.zeros(1)))


@pytest.mark.parametrize("solver", [ExplicitSolver(1e-10), ScipySolver()], ids=["explicit", "outside"])
def test_a_solver_gives_the_closed_form_and_its_sensitivities_on_each_segment(solver):
    segments = pack_runs(prepare_decay().data.runs).with_offsets(np.array([0, 25, 40]))
    initial_states, elapsed = np.array([[2.0], [3.0]]), T - np.repeat(T[[0, 25]], [25, 15])
    decay = np.exp(-0.7 * elapsed)
    x = np.repeat(initial_states[:, 0], [25, 15]) * decay
    assert solver.integrate_system(DECAY, initial_states, segments)[:, 0] == pytest.approx(x)
    rollout = solver.prepare_sensitivities(DECAY, segments)(
        np.array([-0.7]), initial_states, np.full(2, 1e-7)
    )
    assert rollout[:, 0] == pytest.approx(np.column_stack([x, elapsed * x, decay]), rel=1e-4)


@pytest.mark.parametrize("likelihood_class", [GaussianLikelihood, CauchyLikelihood])
def test_a_likelihoods_approximation_has_its_gradient_and_ignores_held_out_samples(likelihood_class):
    likelihood = likelihood_class(prepare_decay(), is_training_sample=T < 3)
    x, direction = 2.02 * np.exp(-0.5 * T)[:, None], np.random.default_rng(1).standard_normal((len(T), 1, 1))
    ahead, behind = (
        likelihood.approximate_objective(x + step * direction[:, :, 0]).objective for step in (1e-7, -1e-7)
    )
    approximation = likelihood.approximate_objective(x)
    approximation.whiten(direction)
    assert -np.sum(approximation.residuals * direction[:, :, 0]) == pytest.approx(
        (ahead - behind) / 2e-7, rel=1e-5
    )
    changed = np.where(T[:, None] < 3, x, 100.0)
    assert likelihood.approximate_objective(changed).objective == approximation.objective
    assert likelihood.compute_reduced_chi_square(changed) == likelihood.compute_reduced_chi_square(x)


@pytest.mark.parametrize("solver", [ExplicitSolver(1e-10), ScipySolver()], ids=["explicit", "outside"])
@pytest.mark.parametrize(
    ("likelihood_class", "loss"), [(GaussianLikelihood, "linear"), (CauchyLikelihood, "cauchy")]
)
def test_any_solver_and_likelihood_give_scipys_estimate(solver, likelihood_class, loss):
    data = prepare_decay(outlier=0.5)
    fit = MultipleShootingProblem(likelihood_class(data), solver, len(T)).fit(
        DECAY, max_iterations=100, tolerance=1e-9
    )
    x = data.data.x[:, 0]
    expected = least_squares(lambda p: (p[1] * np.exp(p[0] * T) - x) / NOISE_STD, [-0.5, 2], loss=loss).x
    assert fit.system.constants[0] == pytest.approx(expected[0], rel=1e-4)


def test_a_fit_keeps_constants_within_their_bounds():
    problem = MultipleShootingProblem(GaussianLikelihood(prepare_decay()), ExplicitSolver(), len(T))
    assert problem.fit(DECAY, bounds=np.array([[-1.0], [-0.6]])).system.constants == (-0.6,)


def test_the_explicit_solver_fails_past_its_step_budget_and_counts_its_work():
    solver, stiff = ExplicitSolver(), DECAY.with_constants([-3000.0])
    problem = MultipleShootingProblem(GaussianLikelihood(prepare_decay()), solver, len(T))
    assert problem.fit(stiff.freeze_constants()) is None
    failed_count = solver.operation_count[0]
    assert replace(problem, solver=replace(solver, max_steps_factor=100)).fit(stiff.freeze_constants())
    assert solver.operation_count[0] > failed_count > 0
