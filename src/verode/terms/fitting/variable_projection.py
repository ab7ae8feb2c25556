"""Fit given terms: coefficients by least squares, and nonlinear parameters by variable projection."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.regression.least_squares import solve_least_squares
from verode.terms.additive import FactorKey, NonlinearFactor, Term
from verode.terms.fitting.regression import LinearProblem, ScoredEquation, TermRegression

# The finite-difference step, relative to a parameter or, near zero, to this fraction of its upper bound.
_RELATIVE_STEP, _MIN_BOUND_FRACTION = 1e-6, 1e-4
# The backtracking line search, and the largest change in the logarithm of a parameter of fixed sign.
_STEP_FRACTIONS, _MAX_LOG_STEP = (1.0, 0.3, 0.08), 1.5

# The current nonlinear parameters of each factor that is fitted, by the factor and its initial ones.
_Parameters = dict[tuple[NonlinearFactor, tuple[float, ...]], Floats]


class _LinearFit(NamedTuple):
    """jacobian: (rows, constants), the terms' columns and then those of the nonlinear parameters."""

    coefficients: Floats
    rss: float
    jacobian: Floats


def fit_variable_projection(
    regression: TermRegression, terms: Sequence[Term], max_iteration_count: int | None = None
) -> ScoredEquation:
    """Fit and score an equation of these terms. A factor that another equation shares keeps its parameters.

    Args:
        regression: gives the problem and the prior.
        terms: with the starting values of their nonlinear parameters.
        max_iteration_count: of Gauss-Newton; 0 fits only the coefficients. By default, the settings' value.
    """
    problem, settings = regression.problem, regression.settings
    if max_iteration_count is None:
        max_iteration_count = settings.nonlinear_iteration_count
    parameters: _Parameters = {
        (term.factor, term.nonlinear_parameters): np.array(term.nonlinear_parameters)
        for term in terms
        if max_iteration_count
        and term.factor
        and term.nonlinear_parameters
        and not regression.is_shared(term)
    }
    with np.errstate(all="ignore"):
        fit = _fit_coefficients(problem, terms, parameters)
        for _ in range(max_iteration_count if parameters else 0):
            step, predicted_rss = solve_least_squares(fit.jacobian, problem.target)
            predicted_gain = problem.compute_deviance(fit.rss) - problem.compute_deviance(predicted_rss)
            if not predicted_gain > settings.min_score_gain:
                break
            for fraction in _STEP_FRACTIONS:
                trial_parameters = _apply_step(parameters, fraction * step[len(terms) :])
                trial_fit = _fit_coefficients(problem, terms, trial_parameters)
                if trial_fit.rss < fit.rss:
                    parameters, fit = trial_parameters, trial_fit
                    break
            else:
                break
    fitted: dict[FactorKey, tuple[float, ...]] = {key: tuple(new.tolist()) for key, new in parameters.items()}
    fitted_terms = [
        term._replace(nonlinear_parameters=fitted.get(term.factor_key, term.nonlinear_parameters))
        for term in terms
    ]
    return regression.score_equation(fitted_terms, fit.coefficients.tolist(), fit.rss)


def _apply_step(parameters: _Parameters, step: Floats) -> _Parameters:
    """The parameters after `step`, within their bounds."""
    updated, offset = {}, 0
    for key, values in parameters.items():
        lower, upper = key[0].bounds
        change = step[offset : offset + len(values)]
        offset += len(values)
        # A parameter of fixed sign is a scale, so it changes by a ratio.
        ratio = np.exp(np.minimum(np.maximum(change / values, -_MAX_LOG_STEP), _MAX_LOG_STEP))
        unbounded = np.where(lower * upper > 0, values * ratio, values + change)
        updated[key] = np.minimum(np.maximum(unbounded, lower), upper)
    return updated


def _fit_coefficients(problem: LinearProblem, terms: Sequence[Term], parameters: _Parameters) -> _LinearFit:
    points = problem.points
    term_values = np.empty((len(terms), len(points.variables)))
    factor_derivatives = []
    for key, values in parameters.items():
        factor, count = key[0], len(values)
        steps = _RELATIVE_STEP * np.maximum(np.abs(values), _MIN_BOUND_FRACTION * np.abs(factor.bounds[1]))
        # Row 0 is the factor itself, and row k has parameter k - 1 perturbed.
        perturbed = factor.evaluate(points.variables, values + np.eye(count + 1, count, -1) * steps)
        term_indices = [index for index, term in enumerate(terms) if term.factor_key == key]
        monomials = np.array([points.evaluate_monomial(terms[index].powers) for index in term_indices])
        term_values[term_indices] = monomials * perturbed[0]
        factor_derivatives.append((term_indices, monomials, (perturbed[1:] - perturbed[0]) / steps[:, None]))
    for index, term in enumerate(terms):
        if not term.nonlinear_parameters:
            term_values[index] = points.evaluate_on_grid(*term.structure)[0]
        elif term.factor_key not in parameters:
            term_values[index] = term.evaluate(points.variables)
    columns = problem.operator(np.ascontiguousarray(term_values.T))
    coefficients, rss = solve_least_squares(columns, problem.target)
    if not factor_derivatives:
        return _LinearFit(coefficients, rss, columns)
    rate_derivatives = np.concatenate(
        [
            derivatives * (coefficients[term_indices] @ monomials)
            for term_indices, monomials, derivatives in factor_derivatives
        ]
    )
    parameter_columns = problem.operator(np.ascontiguousarray(rate_derivatives.T))
    return _LinearFit(coefficients, rss, np.hstack([columns, parameter_columns]))
