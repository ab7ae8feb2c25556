"""Linear least squares on a fit's sensitivities, with some of the unknowns eliminated."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.refine.normal_equations import build_normal_equations
from verode.refine.shooting import FitResult

# Of a Gram matrix with a unit diagonal. A weaker direction is finite-difference error.
MIN_EIGENVALUE = 1e-12
# A column of a smaller norm counts as zero, so that no product of scales overflows.
_MIN_NORM = 1e-100


class Elimination(NamedTuple):
    """The Gram matrix of some columns, after the last ones have been regressed out of the others.

    Attributes:
        gram: (..., kept, kept), the Schur complement.
        coefficients: (..., eliminated, kept), those of the regression.
        covariance: (..., eliminated, eliminated), the inverse of the eliminated columns' Gram matrix.
    """

    gram: Floats
    coefficients: Floats
    covariance: Floats


def eliminate_columns(gram: Floats, kept_count: int) -> Elimination:
    """Eliminate all but the first `kept_count` columns of `gram`, (..., columns, columns)."""
    covariance = invert_gram(gram[..., kept_count:, kept_count:])
    coefficients = covariance @ gram[..., kept_count:, :kept_count]
    complement = gram[..., :kept_count, :kept_count] - gram[..., :kept_count, kept_count:] @ coefficients
    return Elimination(complement, coefficients, covariance)


def invert_gram(gram: Floats) -> Floats:
    """The inverse of each matrix, (..., columns, columns). It is large in an undetermined direction."""
    norms = np.sqrt(np.diagonal(gram, axis1=-2, axis2=-1).clip(0))
    scales = np.divide(1, norms, np.zeros_like(norms), where=norms > _MIN_NORM)
    scale_products = scales[..., :, None] * scales[..., None, :]
    eigenvalues, eigenvectors = np.linalg.eigh(gram * scale_products)
    scaled_vectors = eigenvectors / (eigenvalues.clip(0) + MIN_EIGENVALUE)[..., None, :]
    return scaled_vectors @ eigenvectors.swapaxes(-1, -2) * scale_products


def compute_rollout_variance(fit: FitResult) -> Floats:
    """(samples, states): the variance that the noise in the fitted samples causes in the rollout.

    It is J (J'WJ)^-1 J', for the sensitivities J to the constants and to the segments' initial states.
    """
    offsets, constant_count = fit.problem.segments.offsets, len(fit.system.constants)
    # A perturbed copy can leave the domain of the equations, although the rollout does not.
    sensitivities = np.nan_to_num(fit.rollout[:, :, 1:], posinf=0, neginf=0)
    blocks = build_normal_equations(_whiten_for_noise(fit, sensitivities.copy()), offsets)
    elimination = eliminate_columns(blocks, constant_count)
    segment_indices = np.repeat(np.arange(len(blocks)), np.diff(offsets))
    by_constants, by_states = np.split(sensitivities, [constant_count], axis=2)
    by_constants = by_constants - by_states @ elimination.coefficients[segment_indices]
    state_variance = np.sum(by_states @ elimination.covariance[segment_indices] * by_states, axis=2)
    constant_variance = np.sum(by_constants @ invert_gram(elimination.gram.sum(axis=0)) * by_constants, 2)
    return (state_variance + constant_variance).clip(0)


def _whiten_for_noise(fit: FitResult, changes: Floats) -> Floats:
    """Without the discrepancy and the variance factors, which would let a poor fit excuse its forecast."""
    problem, likelihood = fit.problem, fit.problem.likelihood
    if likelihood.has_discrepancy:
        problem = replace(problem, likelihood=replace(likelihood, discrepancy_std=0.0))
    exact_fit = problem.approximate_objective(np.where(likelihood.is_observed, problem.data.data.x, fit.x))
    exact_fit.whiten(changes)
    return changes * np.sqrt(likelihood.observation_counts.sum() / exact_fit.noise_sum_of_squares)
