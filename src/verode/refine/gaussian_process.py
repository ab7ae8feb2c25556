"""The likelihood of a Matérn process plus independent noise, in time linear in the number of samples.

A Matérn process of order p (smoothness p - 1/2) is white noise filtered by p equal first-order lags,
x_i' = rate (x_(i-1) - x_i), so a Kalman filter with p states factorises its covariance.
"""

import math

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_inner_kernel, compile_kernel

# Time steps that differ by less than this fraction share one transition matrix.
_STEP_TOLERANCE = 1e-10


def whiten_series(
    t: Floats,
    columns: Floats,
    noise_variances: Floats,
    offsets: Ints,
    order: int,
    time_scale: float,
    variance: float,
) -> tuple[Floats, float]:
    """`inverse(L) @ columns` and `log det C`, where `C = L L'` is the covariance of the process plus noise.

    A sample with a NaN in any column, or in its noise variance, is left out of `C` and whitened to zeros.

    Args:
        t: (samples,), non-decreasing within each series.
        columns: (samples, k).
        noise_variances: (samples,), positive. Rounding errors matter below about 1e-12 of `variance`.
        offsets: (series + 1,), from 0 to the number of samples. The series are independent.
        order: 1 is the Ornstein-Uhlenbeck process, with the correlation `exp(-lag / time_scale)`. With rising
            order, the correlation tends to `exp(-(lag / time_scale)**2 / 2)`.
        time_scale: the kernel's length scale, in the unit of `t`.
        variance: the stationary variance of the process.
    """
    columns = np.ascontiguousarray(columns, dtype=np.float64)
    whitened = np.zeros_like(columns)
    log_determinant = _run_kalman_filter(
        np.ascontiguousarray(t, dtype=np.float64),
        columns,
        np.ascontiguousarray(noise_variances, dtype=np.float64),
        np.ascontiguousarray(offsets, dtype=np.int64),
        int(order),
        math.sqrt(2 * order - 1) / time_scale,
        float(variance),
        whitened,
    )
    return whitened, log_determinant


@compile_kernel
def _run_kalman_filter(
    t: Floats,
    columns: Floats,
    noise_variances: Floats,
    offsets: Ints,
    order: int,
    rate: float,
    variance: float,
    whitened: Floats,
) -> float:
    """Write the standardised innovations to `whitened`, and return the sum of their log variances."""
    column_count, last = columns.shape[1], order - 1
    stationary, process_noise = np.empty((order, order)), np.empty((order, order))
    covariance, means = np.empty((order, order)), np.empty((order, column_count))
    transition, tails, gain = np.empty(order), np.empty(2 * order), np.empty(order)
    _fill_stationary_covariance(variance, stationary)
    log_determinant, cached_step = 0.0, -1.0
    for series in range(len(offsets) - 1):
        previous_row = -1
        for row in range(offsets[series], offsets[series + 1]):
            row_sum = noise_variances[row]
            for column in range(column_count):
                row_sum += columns[row, column]
            if not math.isfinite(row_sum):
                continue
            if previous_row < 0:
                for i in range(order):
                    for column in range(column_count):
                        means[i, column] = 0.0
                    for j in range(order):
                        covariance[i, j] = stationary[i, j]
            else:
                step = rate * (t[row] - t[previous_row])
                if abs(step - cached_step) > _STEP_TOLERANCE * step:
                    _discretise_process(step, stationary, tails, transition, process_noise)
                    cached_step = step
                _propagate_rows(transition, means)
                _propagate_covariance(transition, process_noise, covariance)
            previous_row = row

            innovation_variance = max(covariance[last, last], 0.0) + noise_variances[row]
            log_determinant += math.log(innovation_variance)
            precision = 1.0 / innovation_variance
            for i in range(order):
                gain[i] = covariance[last, i] * precision
            for column in range(column_count):
                innovation = columns[row, column] - means[last, column]
                whitened[row, column] = innovation * math.sqrt(precision)
                for i in range(order):
                    means[i, column] += gain[i] * innovation
            for i in range(last):
                for j in range(i + 1):
                    covariance[i, j] -= gain[i] * covariance[last, j]
                    covariance[j, i] = covariance[i, j]
            # As a product, the observed row is free of cancellation.
            for i in range(order):
                covariance[last, i] = covariance[i, last] = gain[i] * noise_variances[row]
    return log_determinant


@compile_inner_kernel
def _fill_stationary_covariance(variance: float, stationary: Floats) -> None:
    """Entry (i, j) is proportional to binomial(i + j, i) / 2**(i + j). The last state has `variance`."""
    order = len(stationary)
    for i in range(order):
        for j in range(order):
            above, left = stationary[i - 1, j] if i else 0.0, stationary[i, j - 1] if j else 0.0
            stationary[i, j] = (above + left) / 2 if i + j else 1.0
    scale = variance / stationary[order - 1, order - 1]
    for i in range(order):
        for j in range(order):
            stationary[i, j] *= scale


@compile_inner_kernel
def _discretise_process(
    step: float, stationary: Floats, tails: Floats, transition: Floats, process_noise: Floats
) -> None:
    """The first column of the Toeplitz transition matrix A, and Q = P - A P A', for `step` = rate * dt.

    Q_ij is P_ij times the probability that a Poisson count of mean 2 `step` exceeds i + j. Summing that tail
    avoids the cancellation of the difference. `tails` is workspace.
    """
    order, mean = len(transition), 2 * step
    transition[0] = math.exp(-step)
    for i in range(1, order):
        transition[i] = transition[i - 1] * step / i
    max_count = 2 * order - 2
    probability, cumulative_probability = transition[0] ** 2, 0.0
    for count in range(max_count + 1):
        tails[count] = probability
        cumulative_probability += probability
        probability *= mean / (count + 1)
    tail = 1.0 - cumulative_probability
    if tail < 0.01:
        tail, count = 0.0, max_count + 1
        while probability > 1e-16 * tail:
            tail += probability
            count += 1
            probability *= mean / count
    for count in range(max_count, -1, -1):
        tails[count], tail = tail, tail + tails[count]
    for i in range(order):
        for j in range(order):
            process_noise[i, j] = stationary[i, j] * tails[i + j]


@compile_inner_kernel
def _propagate_rows(transition: Floats, matrix: Floats) -> None:
    """Replace `matrix` by A @ matrix. A is lower triangular, so rows are overwritten from the last."""
    for i in range(len(transition) - 1, -1, -1):
        for column in range(matrix.shape[1]):
            matrix[i, column] *= transition[0]
        for j in range(i):
            for column in range(matrix.shape[1]):
                matrix[i, column] += transition[i - j] * matrix[j, column]


@compile_inner_kernel
def _propagate_covariance(transition: Floats, process_noise: Floats, covariance: Floats) -> None:
    """Replace `covariance` by A @ covariance @ A' + Q."""
    _propagate_rows(transition, covariance)
    for i in range(len(transition)):
        for j in range(i, -1, -1):
            total = process_noise[i, j]
            for k in range(j + 1):
                total += covariance[i, k] * transition[j - k]
            covariance[i, j] = covariance[j, i] = total
