"""Find isolated cells that a smooth signal plus its noise does not explain.

Each cell is either what a polynomial through its neighbours predicts, or a gross error of about the signal's
size. It is an outlier where the second is more probable.
"""

import math

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.compiled import compile_kernel
from verode.data.noise import Noise, compute_state_scales

# Neighbours and degree of each local polynomial. The second follows signals that are barely resolved.
_PREDICTORS = ((8, 3), (10, 5))
# The degrees of freedom of a prediction's error, where the neighbours show an unresolved feature, and where
# they show only noise.
_MIN_DEGREES_OF_FREEDOM, _MAX_DEGREES_OF_FREEDOM = 3.0, 10.0
# Neighbours show only noise up to this multiple of its variance.
_QUIET_VARIANCE_RATIO = 3.0
# Within this many standard deviations of its neighbours' chord, no cell needs a prediction.
_MIN_DEVIATION = 3.0
# Gross errors have at least this scale, in standard deviations of a prediction.
_MIN_OUTLIER_SCALE = 20.0
_DECISIVE_LOG_ODDS = 5.0
# A run's first and last cells, which have too few neighbours on one side.
_END_LENGTH = 3
_MEDIAN_WINDOW = 7
_MAX_ITERATIONS = 6
# A pattern of outliers that independent errors would produce less often than this is taken as signal.
_MIN_EXPECTED_PATTERN_COUNT = 0.002


def find_outliers(t: Floats, x: Floats, run_indices: Ints, noise: Noise, outlier_rate: float) -> Flags:
    """(samples, states): the outliers of `x`, which holds all runs and may hold NaN.

    `outlier_rate` is the prior probability that a cell is one.
    """
    is_outlier, is_decisive, is_at_end = (np.zeros(x.shape, bool) for _ in range(3))
    burst_lengths = np.zeros(x.shape, int)
    for state, column in enumerate(x.T):
        rows = np.flatnonzero(np.isfinite(column))
        signs, is_decisive[rows, state] = _classify_cells(
            t[rows], column[rows], run_indices[rows], noise.select_state(state), outlier_rate
        )
        is_outlier[rows, state] = signs != 0
        padded = np.pad(run_indices[rows], _END_LENGTH, constant_values=-1)
        is_at_end[rows, state] = (padded[: len(rows)] != run_indices[rows]) | (
            padded[-len(rows) :] != run_indices[rows]
        )
        burst_indices = np.cumsum(
            (np.diff(run_indices[rows], prepend=-1) != 0) | (np.diff(signs, prepend=0) != 0)
        )
        burst_lengths[rows, state] = np.bincount(burst_indices)[burst_indices]
    is_feature = _find_features(is_outlier, burst_lengths, is_at_end)
    # A transient would leave a trace in the next sample, in another state or in another run.
    return is_outlier & (~is_feature | (is_decisive & (is_feature.sum() == 1)))


def find_deviant_cells(
    t: Floats, x: Floats, run_indices: Ints, noise: Noise, outlier_rate: float, median_window: int
) -> Flags:
    """As `find_outliers`, with the cells that may be features, in bursts of under half of `median_window`."""
    is_deviant = np.zeros(x.shape, bool)
    for state, column in enumerate(x.T):
        rows = np.flatnonzero(np.isfinite(column))
        series = (t[rows], column[rows], run_indices[rows], noise.select_state(state))
        is_deviant[rows, state] = _classify_cells(*series, outlier_rate, median_window)[0] != 0
    return is_deviant


def _find_features(is_outlier: Flags, burst_lengths: Ints, is_at_end: Flags) -> Flags:
    """Narrow peaks and fast transients deviate too, but in adjacent cells or at the end of a run.

    Such cells are outliers only if the rate of isolated ones makes that coincidence plausible.
    """
    is_isolated = is_outlier & (burst_lengths == 1) & ~is_at_end
    opportunity_counts = np.where(is_at_end, is_at_end.sum(), is_at_end.size)
    is_unlikely = opportunity_counts * is_isolated.mean() ** burst_lengths < _MIN_EXPECTED_PATTERN_COUNT
    return is_outlier & ~is_isolated & is_unlikely


def _classify_cells(
    t: Floats,
    y: Floats,
    run_indices: Ints,
    noise: Noise,
    outlier_rate: float,
    median_window: int = _MEDIAN_WINDOW,
) -> tuple[Floats, Flags]:
    """The sign of each outlier's deviation, 0 elsewhere; and whether it stands far out of mere noise."""
    from scipy.ndimage import median_filter

    # Outliers near each other spoil each other's predictions, so likely ones are left out from the start.
    medians = median_filter(y, median_window, mode="mirror")
    typical_steps = median_filter(np.abs(np.diff(medians, prepend=medians[:1])), median_window, mode="mirror")
    noise_std = noise.compute_std(medians)
    is_outlier = np.abs(y - medians) > _MIN_DEVIATION * (2 * noise_std + typical_steps)
    for _ in range(_MAX_ITERATIONS):
        predictions, variances, leverages = _predict_cells(t, y, run_indices, is_outlier, noise_std)
        noise_variances = noise.compute_std(np.fmax(np.abs(predictions), np.abs(medians))) ** 2
        noise_fractions = np.minimum(_QUIET_VARIANCE_RATIO * noise_variances / variances, 1.0)
        dof = _MIN_DEGREES_OF_FREEDOM + (_MAX_DEGREES_OF_FREEDOM - _MIN_DEGREES_OF_FREEDOM) * noise_fractions
        deviations, scales = (
            y - predictions,
            np.sqrt(np.maximum(variances, noise_variances) * (1 + leverages)),
        )
        signal_scale = float(compute_state_scales(y[~is_outlier])) if not is_outlier.all() else math.inf
        log_odds = (
            math.log(outlier_rate)
            + _compute_log_density(deviations, np.maximum(signal_scale, _MIN_OUTLIER_SCALE * scales), 1.0)
            - _compute_log_density(deviations, scales, dof)
        )
        previous, is_outlier = is_outlier, log_odds > 0
        if (previous == is_outlier).all():
            break
    return is_outlier * np.sign(deviations), (noise_fractions == 1) & (log_odds > _DECISIVE_LOG_ODDS)


def _compute_log_density(values: Floats, scale: Floats | float, dof: Floats | float) -> Floats:
    """Student's t. Its normalisation is approximated to within 1 %, which spares a gamma function."""
    normalisation = -math.log(2 * math.pi) / 2 - np.log1p(1 / (4 * dof))
    return normalisation - np.log(scale) - (dof + 1) / 2 * np.log1p((values / scale) ** 2 / dof)


@compile_kernel
def _predict_cells(
    t: Floats, y: Floats, run_indices: Ints, is_excluded: Flags, noise_std: Floats
) -> tuple[Floats, Floats, Floats]:
    """Predict each cell from the nearest others of its run that are not excluded.

    Returns the predictions, the neighbours' residual variances, and the predictions' leverages.
    """
    predictions, variances, leverages = y.copy(), np.zeros(len(y)), np.zeros(len(y))
    usable = np.flatnonzero(~is_excluded)
    neighbors, basis = np.empty(_PREDICTORS[-1][0], np.int64), np.empty((4, _PREDICTORS[-1][0] + 1))
    before = first = last = 0  # Indices into `usable`: past the earlier cells, and the run's range.
    for row in range(len(y)):
        if row == 0 or run_indices[row] != run_indices[row - 1]:
            first = last = before
            while last < len(usable) and run_indices[usable[last]] == run_indices[row]:
                last += 1
        after = before + (not is_excluded[row])
        available, is_tested = last - first - (after - before), True
        if before > first and after < last:
            left, right = usable[before - 1], usable[after]
            chord = y[left] + (y[right] - y[left]) * (t[row] - t[left]) / (t[right] - t[left])
            is_tested = abs(y[row] - chord) > _MIN_DEVIATION * noise_std[row]
        best_variance = math.inf
        for size, max_degree in _PREDICTORS:
            count = min(size, available)
            if not is_tested or count < 4:
                break
            left_count = min(before - first, max(count // 2, count - (last - after)))
            for index in range(count):
                offset = index - left_count
                neighbors[index] = usable[before + offset if offset < 0 else after + offset]
            degree = min(max_degree, count - 3)
            value, variance, leverage = _fit_polynomial(t, y, neighbors[:count], row, degree, basis)
            total = max(variance, noise_std[row] ** 2) * (1 + leverage)
            if total < best_variance:
                best_variance = total
                predictions[row], variances[row], leverages[row] = value, variance, leverage
        before = after
    return predictions, variances, leverages


@compile_kernel
def _fit_polynomial(
    t: Floats, y: Floats, rows: Ints, target_row: int, degree: int, work: Floats
) -> tuple[float, float, float]:
    """A least-squares polynomial through `rows`: its value, residual variance and leverage at `target_row`.

    It is built from orthogonal polynomials by Forsythe's recurrence. `work` is (4, rows + 1).
    """
    count, (abscissae, residuals, current, previous) = len(rows), (work[0], work[1], work[2], work[3])
    for index in range(count + 1):
        row = rows[index] if index < count else target_row
        abscissae[index] = (t[row] - t[target_row]) / (t[rows[-1]] - t[rows[0]])
        residuals[index], current[index], previous[index] = y[row] - y[target_row], 1.0, 0.0
    leverage, previous_norm = 0.0, 1.0
    for _ in range(degree + 1):
        norm = projection = moment = 0.0
        for index in range(count):
            norm += current[index] ** 2
            projection += current[index] * residuals[index]
            moment += abscissae[index] * current[index] ** 2
        leverage += current[count] ** 2 / norm
        for index in range(count + 1):
            residuals[index] -= projection / norm * current[index]
            following = (abscissae[index] - moment / norm) * current[index]
            current[index], previous[index] = (
                following - norm / previous_norm * previous[index],
                current[index],
            )
        previous_norm = norm
    sum_of_squares = 0.0
    for index in range(count):
        sum_of_squares += residuals[index] ** 2
    return y[target_row] - residuals[count], sum_of_squares / (count - degree - 1), leverage
