"""The covariance of fitted constants."""

import numpy as np

from verode.arrays import Floats
from verode.evidence import EFFECTIVE_SAMPLE_SIZE
from verode.refine.likelihood import CHI_SQUARE_FLOOR
from verode.refine.shooting import FitResult


def compute_covariance(fit: FitResult) -> Floats:
    """(constants, constants): the inverse of the information matrix, times `_compute_variance_inflation`."""
    scales = np.sqrt(np.maximum(fit.information.diagonal(), 1e-100))
    scale_products = np.outer(scales, scales)
    eigenvalues, eigenvectors = np.linalg.eigh(fit.information / scale_products)
    inflation = _compute_variance_inflation(fit)
    return inflation * (eigenvectors / eigenvalues.clip(1e-14)) @ eigenvectors.T / scale_products


def _compute_variance_inflation(fit: FitResult) -> float:
    """Smooth residuals do not average out. Nor does the solver's error, which the constants absorb."""
    problem, chi_square = fit.problem, fit.reduced_chi_square
    data, likelihood, counts = problem.data, problem.likelihood, problem.likelihood.observation_counts

    def compute_relative_variance(std: Floats) -> Floats:
        ratios = np.where(likelihood.is_observed, std / likelihood.error_std, 0.0)
        return np.mean(ratios**2, axis=0)[: data.measured_count]

    noise_variance = compute_relative_variance(fit.estimate_noise().compute_std(data.smoothed.x))
    solver_variance = compute_relative_variance(problem.solver.rtol * data.state_scales)
    # Only what exceeds the noise by more than its sampling error counts as smooth.
    smooth_variance = (chi_square - noise_variance * (1 + 4 / np.sqrt(counts))).clip(0)
    variance = chi_square + smooth_variance * (counts / EFFECTIVE_SAMPLE_SIZE - 1).clip(0)
    variance += solver_variance * counts
    unknown_count = len(fit.system.constants) + fit.x.shape[1] * problem.segment_count
    degrees_of_freedom = max(counts.sum() - unknown_count, 1)
    return float(np.mean(variance / (chi_square + CHI_SQUARE_FLOOR)) * counts.sum() / degrees_of_freedom)
