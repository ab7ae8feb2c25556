"""Adjust linear coordinates until a normal form holds in them.

A POD coordinate mixes the true coordinates with their harmonics and products, and obeys no short equation.
`weights` is always (inputs + 1, states): the coordinates are `group.inputs @ weights`.
"""

import numpy as np
from scipy.linalg import null_space

from verode.arrays import Floats
from verode.reduce.manifold.normal_forms import NormalForm
from verode.reduce.manifold.run_groups import RunGroup
from verode.regression.least_squares import solve_normal_equations

MAX_ITERATIONS = 8
_STEP_LENGTHS = (1.0, 0.3, 0.1)
# An iteration that does not reduce the objective to this fraction is the last.
_MAX_OBJECTIVE_RATIO = 0.95
_FINITE_DIFFERENCE_STEP = 1e-6
# The ridge penalty on the weights has a floor, and grows with the form's and the decoder's residuals.
_MIN_PENALTY = 1e-8
_FORM_RESIDUAL_PENALTY = 0.05
_DECODER_RESIDUAL_PENALTY = 4.0


def normalise_weights(group: RunGroup, weights: Floats, pair_count: int) -> Floats:
    """Scale the weights so that each pair's radius, and each single coordinate, has an RMS of 1."""
    mean_squares = np.mean((group.inputs @ weights) ** 2, axis=0)
    mean_squares[: 2 * pair_count] = np.repeat(mean_squares[: 2 * pair_count].reshape(-1, 2).sum(axis=1), 2)
    return weights / np.sqrt(mean_squares + 1e-300)


def fit_normal_form_coordinates(
    group: RunGroup, weights: Floats, form: NormalForm, decoder_residual: float
) -> Floats:
    """Gauss-Newton iterations on the weights and the form's coefficients together. Returns the weights.

    Large weights on weak modes would overfit, so they are penalised. The penalty grows with
    `decoder_residual`, the fraction of the RMS fluctuation that is no function of the coordinates.
    """
    weights = normalise_weights(group, weights, form.pair_count)
    z = group.inputs @ weights
    patterns = group.inputs[:, :-1].T @ z / (len(z) * z.std(axis=0) + 1e-300) / np.sqrt(z.var(axis=0).mean())
    # The last row of the weights is an offset, which is not penalised.
    penalty_scales, fixed_penalties = np.zeros_like(weights), np.zeros_like(weights)
    penalty_scales[:-1] = np.sum(patterns**2, axis=0) / form.state_count
    fixed_penalties[:-1] = (
        _DECODER_RESIDUAL_PENALTY * decoder_residual**2 / (len(weights) - 1) / form.state_count
    )
    residual = _compute_residual(group, weights, form)
    for _ in range(MAX_ITERATIONS):
        penalties = penalty_scales * (_MIN_PENALTY + _FORM_RESIDUAL_PENALTY * residual) + fixed_penalties
        objective = residual + np.sum(penalties * weights**2)
        step = _compute_gauss_newton_step(group, weights, form, penalties)
        for length in _STEP_LENGTHS:
            trial = normalise_weights(group, weights + length * step, form.pair_count)
            trial_residual = _compute_residual(group, trial, form)
            trial_objective = trial_residual + np.sum(penalties * trial**2)
            if trial_objective < objective:
                weights, residual = trial, trial_residual
                break
        if not trial_objective < _MAX_OBJECTIVE_RATIO * objective:
            break
    return weights


def _compute_residual(group: RunGroup, weights: Floats, form: NormalForm) -> float:
    """The form's residual sum of squares, relative to that of the changes."""
    columns, changes = form.build_regression(group.inputs @ weights, group.training_windows)
    residuals = columns @ solve_normal_equations(columns, changes) - changes
    return float(np.sum(residuals**2) / (np.sum(changes**2) + 1e-300))


def _compute_gauss_newton_step(
    group: RunGroup, weights: Floats, form: NormalForm, penalties: Floats
) -> Floats:
    columns, changes = form.build_regression(group.inputs @ weights, group.training_windows)
    coefficients = solve_normal_equations(columns, changes)
    jacobian = np.hstack([_compute_weight_jacobian(group, weights, form, coefficients), -columns])
    total = np.sum(changes**2) + 1e-300
    penalties = np.append(penalties, np.zeros(len(form)))
    hessian = jacobian.T @ jacobian / total + np.diag(penalties)
    hessian += np.diag(1e-9 * np.diag(hessian) + 1e-14)
    residuals = changes - columns @ coefficients
    gradient = jacobian.T @ residuals / total + penalties * np.append(weights, coefficients)
    constraints = _build_gauge_constraints(group, weights, form)
    basis = null_space(np.hstack([constraints, np.zeros((len(constraints), len(form)))]))
    step = basis @ np.linalg.solve(basis.T @ hessian @ basis, -basis.T @ gradient)
    return step[: weights.size].reshape(weights.shape)


def _compute_weight_jacobian(
    group: RunGroup, weights: Floats, form: NormalForm, coefficients: Floats
) -> Floats:
    """(windows * states, weights.size): the derivative of each change minus its integral."""
    windows, identity = group.training_windows, np.eye(form.state_count)
    inputs = group.inputs[windows.rows]
    z = inputs @ weights
    rates = form.evaluate_terms(z) @ coefficients
    differences = [
        form.evaluate_terms(z + _FINITE_DIFFERENCE_STEP * unit) @ coefficients - rates for unit in identity
    ]
    state_jacobian = np.stack(differences, axis=2) / _FINITE_DIFFERENCE_STEP
    rate_jacobian = (state_jacobian[:, :, None, :] * inputs[:, None, :, None]).reshape(len(z), -1)
    change_jacobian = np.kron(windows.change @ inputs, identity)
    return change_jacobian - (windows.integral @ rate_jacobian).reshape(change_jacobian.shape)


def _build_gauge_constraints(group: RunGroup, weights: Floats, form: NormalForm) -> Floats:
    """(constraints, weights.size): a step may not move along a symmetry of the form, such as a rotation."""
    centred = group.inputs - group.inputs.mean(axis=0)
    covariance = centred.T @ (centred @ weights) / len(centred)
    identity = np.eye(form.state_count)
    if form.is_general:
        generators = [np.outer(row, column) for row in identity for column in identity]
        offsets = [np.outer(group.inputs.mean(axis=0), unit).ravel() for unit in identity]
        return np.array([(covariance @ generator).ravel() for generator in generators] + offsets)
    generators = [np.diag(unit) for unit in identity[2 * form.pair_count :]]
    for x, y in identity[: 2 * form.pair_count].reshape(-1, 2, form.state_count):
        generators += [np.diag(x + y), np.outer(x, y) - np.outer(y, x)]
    return np.array([(covariance @ generator).ravel() for generator in generators])
