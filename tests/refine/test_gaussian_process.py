import numpy as np
import pytest
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.special import gamma, kv

from verode.refine.gaussian_process import whiten_series


def compute_matern_covariance(t, order, time_scale, variance):
    smoothness = order - 0.5
    lags = np.maximum(np.sqrt(2 * smoothness) * np.abs(t[:, None] - t) / time_scale, 1e-15)
    return variance * 2 ** (1 - smoothness) / gamma(smoothness) * lags**smoothness * kv(smoothness, lags)


def whiten_densely(covariance, columns):
    factor = cholesky(covariance, lower=True)
    return solve_triangular(factor, columns, lower=True), 2 * np.log(np.diag(factor)).sum()


@pytest.mark.parametrize("time_scale", [1e-4, 0.2, 2.0, 100.0])
@pytest.mark.parametrize("order", [1, 2, 3, 6, 10])
def test_whitening_matches_the_dense_cholesky_factor(order, time_scale):
    rng = np.random.default_rng(order)
    times = [np.sort(rng.uniform(0, 10, 40)), np.linspace(0, 5, 25), np.array([1.0, 1.0, 3.0])]
    columns, noise_variances = rng.normal(size=(68, 3)), rng.uniform(0.01, 0.1, 68)
    covariance = block_diag(*(compute_matern_covariance(t, order, time_scale, 2.5) for t in times))
    expected, expected_log_determinant = whiten_densely(covariance + np.diag(noise_variances), columns)

    whitened, log_determinant = whiten_series(
        np.concatenate(times), columns, noise_variances, np.array([0, 40, 65, 68]), order, time_scale, 2.5
    )

    np.testing.assert_allclose(whitened, expected, atol=1e-7)
    assert log_determinant == pytest.approx(expected_log_determinant, abs=1e-7)


def test_samples_with_nan_are_left_out():
    rng = np.random.default_rng(0)
    t, columns, noise_variances = np.linspace(0, 5, 20), rng.normal(size=(20, 2)), np.full(20, 0.05)
    columns[[0, 7], 1] = noise_variances[12] = np.nan
    rows = np.setdiff1d(np.arange(20), [0, 7, 12])
    covariance = compute_matern_covariance(t[rows], 2, 1.0, 1.0) + np.diag(noise_variances[rows])
    expected, expected_log_determinant = whiten_densely(covariance, columns[rows])

    whitened, log_determinant = whiten_series(t, columns, noise_variances, np.array([0, 20]), 2, 1.0, 1.0)

    np.testing.assert_allclose(whitened[rows], expected, atol=1e-9)
    assert not whitened[[0, 7, 12]].any()
    assert log_determinant == pytest.approx(expected_log_determinant)


def test_densely_sampled_precise_series_is_whitened_to_the_noise():
    t = np.linspace(0, 10, 5000)
    columns = (np.sin(t) + 1e-6 * np.random.default_rng(0).normal(size=len(t)))[:, None]

    whitened, _ = whiten_series(t, columns, np.full(len(t), 1e-12), np.array([0, len(t)]), 6, 2.0, 1.0)

    assert np.mean(whitened**2) == pytest.approx(1, abs=0.1)
