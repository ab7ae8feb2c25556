"""Each equation in integral form: the change of a state between samples against the integrals of the terms.

Nothing is differentiated. The rows are whitened for the noise of the changes, which neighbours share, and for
that of the integrals. So uneven times, missing values and signal-dependent noise get their proper weights.
"""

import numpy as np
from scipy import sparse

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel
from verode.data.estimation import EstimationData
from verode.data.noise import compute_correlations, compute_state_scales
from verode.data.runs import concatenate_times
from verode.data.smoothing import interpolate_spline
from verode.evidence import EFFECTIVE_SAMPLE_SIZE, compute_constant_penalty
from verode.regression.integral_form import IntegralForm, build_simpson_quadrature
from verode.rollout.segments import pack_runs
from verode.terms.fitting.regression import EvaluationPoints, LinearProblem
from verode.terms.settings import LibrarySettings

# The relative increase of the covariance's diagonal that keeps it positive definite despite rounding.
_JITTER = 1e-12


def build_integral_problems(
    data: EstimationData, state_indices: list[int], settings: LibrarySettings | None = None
) -> list[LinearProblem]:
    """One problem for each of `state_indices`. They share their points and the values of terms there."""
    segments = pack_runs(data.smoothed.runs)
    steps = np.append(np.diff(segments.t), 0.0)
    steps[data.offsets[1:] - 1] = 0.0
    midpoints, midpoint_errors = _interpolate_midpoints(data)
    input_coefficients = segments.input_spline_coefficients
    points = _build_points(data.variables, midpoints, input_coefficients, steps)
    # A held input keeps its value up to the next sample, so the end of a step is a point of its own.
    quadrature = build_simpson_quadrature(steps, has_own_ends=input_coefficients.shape[1] > 0)
    variances = _estimate_integral_variances(data, steps, midpoint_errors, settings or LibrarySettings())
    return [_build_problem(data, index, points, quadrature, variances[:, index]) for index in state_indices]


def _interpolate_midpoints(data: EstimationData) -> tuple[Floats, Floats]:
    """Two (samples, states) arrays: the states halfway to the next sample, and a cubic spline's deviation."""
    x = data.smoothed.x
    midpoints, cubic_midpoints = x.copy(), x.copy()
    for run, offset in zip(data.smoothed.runs, data.offsets, strict=False):
        if len(run) > 1:
            times, rows = run.t[:-1] + np.diff(run.t) / 2, slice(offset, offset + len(run) - 1)
            midpoints[rows] = interpolate_spline(run.t, run.x, times)
            cubic_midpoints[rows] = interpolate_spline(run.t, run.x, times, 3)
    # A spline can overshoot across a gap, and so leave the domain of a root or a logarithm.
    low, high = x.min(axis=0), x.max(axis=0)
    lower, upper = np.where(low > 0, low / 2, -np.inf), np.where(high < 0, high / 2, np.inf)
    return np.clip(midpoints, lower, upper), midpoints - cubic_midpoints


def _build_points(
    variables: Floats, midpoints: Floats, input_coefficients: Floats, steps: Floats
) -> EvaluationPoints:
    """The samples, then the midpoint after each and, if there are inputs, the end of each step."""
    middles = variables.copy()
    middles[:, : midpoints.shape[1]] = midpoints
    input_count = input_coefficients.shape[1]
    if not input_count:
        return EvaluationPoints(np.vstack([variables, middles]))
    ends = np.roll(variables, -1, axis=0)
    for values, fraction in ((middles, 0.5), (ends, 1.0)):
        time_powers = (fraction * steps[:, None]) ** [3, 2, 1, 0]
        values[:, -input_count:] = np.einsum("sik,sk->si", input_coefficients, time_powers)
    return EvaluationPoints(np.vstack([variables, middles, ends]))


def _estimate_integral_variances(
    data: EstimationData, steps: Floats, midpoint_errors: Floats, settings: LibrarySettings
) -> Floats:
    """(samples, states): the error variance of the right-hand side's integral over each step."""
    scales = compute_state_scales(data.smoothed.x)
    relative_variances = settings.term_noise_factor * np.mean((data.sigma / scales) ** 2, axis=1)
    relative_variances += settings.midpoint_noise_factor * np.mean(
        (_estimate_gap_errors(data) / scales) ** 2, axis=1
    )
    relative_variances += settings.midpoint_noise_factor * np.mean((midpoint_errors / scales) ** 2, axis=1)
    rates = np.diff(data.smoothed.x, axis=0, append=0.0)[steps > 0] / steps[steps > 0, None]
    term_variances = np.mean(rates**2, axis=0) * (relative_variances * steps**2)[:, None]
    return term_variances + settings.midpoint_noise_factor * midpoint_errors**2


def _estimate_gap_errors(data: EstimationData) -> Floats:
    """(samples, states): the error of a smoothed value that bridges missing cells, and 0 at a measured one.

    It is the value's distance from the chord across the gap or, at the end of a run, from the last slope.
    """
    errors = np.zeros_like(data.smoothed.x)
    for run, smoothed, offset in zip(data.data.runs, data.smoothed.runs, data.offsets, strict=False):
        for state in np.flatnonzero(np.isnan(run.x).any(axis=0) & (np.isfinite(run.x).sum(axis=0) > 1)):
            is_known, x = np.isfinite(run.x[:, state]), smoothed.x[:, state]
            errors[offset : offset + len(run), state] = x - interpolate_spline(
                run.t[is_known], x[is_known], run.t, 1
            )
    return errors


def _build_problem(
    data: EstimationData,
    state_index: int,
    points: EvaluationPoints,
    quadrature: sparse.csr_array,
    step_variances: Floats,
) -> LinearProblem:
    """One row for each two consecutive observations of the state within a run."""
    from scipy.linalg import cholesky_banded

    x, noise_variances = data.data.x[:, state_index], data.sigma[:, state_index] ** 2
    observed = np.flatnonzero(np.isfinite(x))
    is_same_run = np.diff(np.searchsorted(data.offsets, observed, side="right")) == 0
    first, last = observed[:-1][is_same_run], observed[1:][is_same_run]
    integral = IntegralForm.from_intervals(quadrature, first, last).integral

    # The covariance is tridiagonal: adjacent rows share one observation, with opposite signs.
    cumulative = np.concatenate([[0.0], np.cumsum(step_variances)])
    integral_variances = np.maximum(cumulative[last] - cumulative[first], step_variances[first])
    # Autoregressive noise changes nearly as weaker white noise plus a random walk would.
    t = concatenate_times(data.data.runs)
    correlations = compute_correlations(t[last] - t[first], data.correlation_times[state_index])
    diagonal = (noise_variances[first] + noise_variances[last]) * (1 - correlations) + integral_variances
    shared_variances = noise_variances[last[:-1]] * (1 - correlations[:-1]) * (1 - correlations[1:])
    subdiagonal = np.append(np.where(last[:-1] == first[1:], -shared_variances, 0.0), 0.0)
    cholesky = np.ascontiguousarray(cholesky_banded([diagonal * (1 + _JITTER), subdiagonal], lower=True))

    def compute_columns(values: Floats) -> Floats:
        return _whiten_rows(
            _multiply_sparse(integral.indptr, integral.indices, integral.data, values), cholesky
        )

    target = _whiten_rows((x[last] - x[first])[:, None], cholesky)[:, 0]
    return LinearProblem(
        state_index,
        points,
        compute_columns,
        target,
        noise_rss=len(target),
        observation_count=len(target),
        effective_sample_size=EFFECTIVE_SAMPLE_SIZE,
        constant_penalty=compute_constant_penalty(float(np.mean(target**2)), 1.0),
    )


@compile_kernel
def _multiply_sparse(offsets: Ints, indices: Ints, weights: Floats, values: Floats) -> Floats:
    """A CSR matrix times `values`. In the search's inner loop, SciPy's product is twice as slow."""
    result = np.zeros((len(offsets) - 1, values.shape[1]))
    for index in range(len(result)):
        row = result[index]
        for entry in range(offsets[index], offsets[index + 1]):
            weight, source = weights[entry], values[indices[entry]]
            for column in range(len(row)):
                row[column] += weight * source[column]
    return result


@compile_kernel
def _whiten_rows(rows: Floats, cholesky: Floats) -> Floats:
    """Solve in place with a bidiagonal Cholesky factor, (2, rows)."""
    for index in range(len(rows)):
        scale, subdiagonal = 1 / cholesky[0, index], cholesky[1, index - 1] if index else 0.0
        current, previous = rows[index], rows[max(index - 1, 0)]
        for column in range(rows.shape[1]):
            current[column] = (current[column] - subdiagonal * previous[column]) * scale
    return rows
