from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.noise import Noise, NoiseStructure
from verode.refine.likelihood import GaussianLikelihood

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 10, 60))
X = (2 + np.sin(T))[:, None]
Y = X + 0.1 * RNG.standard_normal(X.shape)
Y[[7, 8, 30]] = np.nan
IS_KNOWN = np.isfinite(Y[:, 0])
LIMIT = 2.7


def build_likelihood(y=Y, additive=0.1, relative=0.0, **structure):
    structure = replace(NoiseStructure.create_plain(1), **{k: np.array(v) for k, v in structure.items()})
    data = EstimationData.from_trajectories(build_trajectories(y, T), structure)
    return GaussianLikelihood(data.with_noise(Noise(np.array([additive]), np.array([relative]))))


LIKELIHOODS = {
    "autocorrelated": lambda: build_likelihood(correlation_times=[0.5]),
    "log-normal": lambda: build_likelihood(additive=0.0, relative=0.05, is_log_normal=[True]),
    "clipped": lambda: build_likelihood(Y.clip(max=LIMIT), clip_limits=[[-np.inf], [LIMIT]]),
}


def compute_sum_of_squares(likelihood, x):
    return (likelihood.compute_reduced_chi_square(x) * likelihood.observation_counts).item()


@pytest.mark.parametrize("offsets", [[0, 60], [0, 8, 31, 60]])
def test_autocorrelated_noise_gives_the_mahalanobis_distance_within_each_segment(offsets):
    likelihood = LIKELIHOODS["autocorrelated"]().split_at(np.array(offsets))
    t, residuals = T[IS_KNOWN], (Y - X)[IS_KNOWN, 0]
    segments = np.searchsorted(offsets, np.flatnonzero(IS_KNOWN), side="right")
    covariance = 0.01 * np.exp(-np.abs(t[:, None] - t) / 0.5) * (segments[:, None] == segments)
    expected = residuals @ np.linalg.solve(covariance, residuals)
    assert compute_sum_of_squares(likelihood, X) == pytest.approx(expected)


def test_log_normal_noise_compares_logarithms():
    expected = np.nansum(np.log(Y / X) ** 2) / 0.05**2
    assert compute_sum_of_squares(LIKELIHOODS["log-normal"](), X) == pytest.approx(expected)


def test_a_clipped_cell_counts_as_the_probability_of_exceeding_the_limit():
    is_clipped = Y >= LIMIT
    expected = (
        np.nansum(((Y - X) / 0.1)[~is_clipped] ** 2) - 2 * stats.norm.logsf(LIMIT, X, 0.1)[is_clipped].sum()
    )
    assert is_clipped.sum() > 10
    assert compute_sum_of_squares(LIKELIHOODS["clipped"](), X) == pytest.approx(expected)


@pytest.mark.parametrize("name", LIKELIHOODS)
@pytest.mark.parametrize("shift", [0.1, -3.0])
def test_the_least_squares_problem_has_the_gradient_of_the_objective(name, shift):
    likelihood, direction = LIKELIHOODS[name](), np.cos(3 * T)[:, None]
    approximation, changes = likelihood.approximate_objective(X + shift), direction[:, :, None].copy()
    approximation.whiten(changes)
    lower, upper = (
        likelihood.approximate_objective(X + shift + h * direction).objective for h in (-1e-6, 1e-6)
    )
    assert -np.sum(approximation.residuals * changes[:, :, 0]) == pytest.approx(
        (upper - lower) / 2e-6, rel=1e-5
    )
