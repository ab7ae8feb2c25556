"""Fit a partial equation, and find the residual that is left to explain."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.backbone.projections import orthonormalise_rows
from verode.terms.additive import Term
from verode.terms.fitting.regression import TermRegression
from verode.terms.fitting.variable_projection import fit_variable_projection

# Each term, by the number of its group in the regression.
PartialEquation = dict[int, Term]

# The finite-difference step, relative to a nonlinear parameter.
_RELATIVE_STEP = 1e-6
# Nonlinear parameters are fitted, briefly, only if that promises to cut the residual to this fraction.
_MAX_RSS_FRACTION, _ITERATION_COUNT = 0.4, 4


class SubsetFit(NamedTuple):
    """The least-squares fit of a partial equation, linearised in its nonlinear parameters.

    Attributes:
        vectors: (vectors, rows), the terms' columns and then their derivatives by the nonlinear parameters.
        term_indices: (vectors,), the term that each vector belongs to.
        basis: (vectors, rows), those vectors orthonormalised.
        target_coordinates: (vectors,), in that basis.
        residual: (rows,).
        rss: its sum of squares.
        fixed_rss: the same if the nonlinear parameters stay as they are.
    """

    terms: PartialEquation
    vectors: Floats
    term_indices: Ints
    basis: Floats
    target_coordinates: Floats
    residual: Floats
    rss: float
    fixed_rss: float


class SubsetFitter:
    """Fits partial equations of one regression, and caches each term's vectors."""

    def __init__(self, regression: TermRegression) -> None:
        self._regression, self._problem = regression, regression.problem
        self._vectors: dict[Term, Floats] = {}

    def fit_terms(self, terms: PartialEquation) -> SubsetFit:
        fit = self._fit_linearised(terms)
        if fit.rss + self._problem.noise_rss / 2 < _MAX_RSS_FRACTION * fit.fixed_rss:
            _, equation = fit_variable_projection(self._regression, list(terms.values()), _ITERATION_COUNT)
            fitted = {term.structure: term for term in equation.terms}
            fit = self._fit_linearised({group: fitted[term.structure] for group, term in terms.items()})
        return fit

    def _fit_linearised(self, terms: PartialEquation) -> SubsetFit:
        target = self._problem.target
        blocks = [self._get_vectors(term) for term in terms.values()]
        derivatives = [(index, vector) for index, block in enumerate(blocks) for vector in block[1:]]
        vectors = np.array([block[0] for block in blocks] + [vector for _, vector in derivatives])
        vectors = vectors.reshape(-1, len(target))
        term_indices = np.array([*range(len(blocks)), *(index for index, _ in derivatives)], dtype=np.int64)
        basis = orthonormalise_rows(vectors)
        coordinates = basis @ target
        residual = target - coordinates @ basis
        rss = float(residual @ residual)
        derivative_coordinates = coordinates[len(blocks) :]
        fixed_rss = rss + float(derivative_coordinates @ derivative_coordinates)
        return SubsetFit(terms, vectors, term_indices, basis, coordinates, residual, rss, fixed_rss)

    def _get_vectors(self, term: Term) -> Floats:
        """(1 + nonlinear parameters, rows): the term's column and its derivatives, of unit norm or zero."""
        if term not in self._vectors:
            vectors = self._problem.operator(np.ascontiguousarray(self._evaluate_differences(term).T)).T
            vectors = vectors / np.sqrt(np.einsum("kr,kr->k", vectors, vectors))[:, None]
            self._vectors[term] = np.where(np.isfinite(vectors), vectors, 0.0)
        return self._vectors[term]

    def _evaluate_differences(self, term: Term) -> Floats:
        """(1 + nonlinear parameters, points): the term's values, and their finite difference along each."""
        points, parameters = self._problem.points, term.nonlinear_parameters
        if not (term.factor and parameters):
            return points.evaluate_on_grid(*term.structure)
        scales = np.abs(term.factor.grid).mean(axis=0).clip(max=np.abs(parameters) + _RELATIVE_STEP)
        perturbations = np.eye(len(parameters) + 1, len(parameters), -1) * (_RELATIVE_STEP * scales)
        values = term.factor.evaluate(points.variables, parameters + perturbations)
        values[1:] -= values[0]
        values *= points.evaluate_monomial(term.powers)
        return values
