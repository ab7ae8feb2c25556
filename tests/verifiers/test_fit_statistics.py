"""The statistics behind the absolute verifiers, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.noise import Noise
from verode.equations import parse_system
from verode.refine.likelihood import GaussianLikelihood
from verode.refine.shooting import MultipleShootingProblem
from verode.rollout.solver import ExplicitSolver
from verode.verifiers.fit.linear_model import compute_rollout_variance, eliminate_columns
from verode.verifiers.fit.residuals import compute_noise_bound, stabilise_variance

TIMES = np.linspace(0, 4, 40)


def build_likelihood(x, additive, relative=0.0):
    data = EstimationData.from_trajectories(build_trajectories(x, TIMES, names=["x"]))
    return GaussianLikelihood(data.with_noise(Noise(np.array([additive]), np.array([relative]))))


def test_the_noise_bound_is_an_f_quantile_and_tends_to_the_margin():
    probability = stats.norm.cdf(5 / np.sqrt(2))
    assert compute_noise_bound(8, 24, 5) == pytest.approx(stats.f.ppf(probability, 8, 12))
    assert compute_noise_bound(1e6, 1e12, 5) - 1 == pytest.approx(5e-3, rel=0.01)


def test_the_stabilising_transform_is_the_integral_of_the_precision():
    x = 1e4 * np.exp(-3 * TIMES)
    measured, rollout = stabilise_variance(build_likelihood(x, 0.01, 0.05), 2 * x[:, None])[:, :, 0]
    expected = np.arcsinh(5 * np.array([x, 2 * x])) / 0.05
    np.testing.assert_allclose(
        np.array([measured, rollout]) - measured[-1], expected - expected[0, -1], atol=0.1
    )


@pytest.mark.parametrize("discrepancy_std", [0.0, 0.5])
def test_the_rollout_variance_is_that_of_a_linear_regression(discrepancy_std):
    """Two segments of x' = c are two lines with one slope. The residuals are far above the noise."""
    is_training = np.arange(len(TIMES)) % 20 < 14
    likelihood = build_likelihood(3 * TIMES + np.sin(5 * TIMES), 0.1)
    likelihood = replace(likelihood, is_training_sample=is_training, discrepancy_std=discrepancy_std)
    problem = MultipleShootingProblem(likelihood, ExplicitSolver(), segment_length=20)
    fit = problem.fit(parse_system("x' = 2.5", likelihood.data.data.symbols))
    design = np.column_stack([TIMES, np.repeat(np.eye(2), 20, axis=0)])
    covariance = 0.1**2 * np.linalg.inv(design[is_training].T @ design[is_training])
    np.testing.assert_allclose(
        compute_rollout_variance(fit)[:, 0], np.diag(design @ covariance @ design.T), 1e-4
    )


def test_eliminating_dependent_and_empty_columns_leaves_the_least_squares_residual():
    columns = np.random.default_rng(0).normal(size=(30, 3))
    columns = np.column_stack([columns, 1e6 * columns[:, 1], np.zeros(30)])
    residuals = columns[:, 0] - columns[:, 1:3] @ np.linalg.lstsq(columns[:, 1:3], columns[:, 0])[0]
    assert eliminate_columns(columns.T @ columns, 1).gram.item() == pytest.approx(
        residuals @ residuals, rel=1e-4
    )
