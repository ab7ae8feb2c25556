"""The measures by which long rollouts are compared with the reference."""

from collections.abc import Callable

import numpy as np

from verode.arrays import Floats

Measure = Callable[[Floats, Floats], Floats]
"""Takes times, (samples,), and values, (samples, coordinates). Returns (coordinates,)."""

# A peak counts from this prominence, in the data's unit and as a fraction of the range, as published.
_MIN_PROMINENCE, _MIN_RELATIVE_PROMINENCE = 0.05, 0.1
# Unpadded, a peak between two bins loses a third of its height, and a harmonic on a bin can exceed it.
_PADDING_FACTOR = 4


def compute_amplitude(t: Floats, x: Floats) -> Floats:
    """Half the range between the 1 % and 99 % quantiles."""
    low, high = np.quantile(x, [0.01, 0.99], axis=0)
    return (high - low) / 2


def compute_fft_frequency(t: Floats, x: Floats) -> Floats:
    """The frequency of the strongest spectral peak, between the bins. Uneven samples are interpolated."""
    even_t = np.linspace(t[0], t[-1], len(t))
    bins = [_find_spectral_peak(np.interp(even_t, t, column)) for column in x.T]
    return np.array(bins) / (len(t) * (even_t[1] - even_t[0]))


def _find_spectral_peak(values: Floats) -> float:
    """In bins, from 1 on.

    With few periods, the mean and the peak's mirror image shift the maximum of the spectrum. So the padded
    spectrum only selects the peak, and a least-squares sinusoid with an offset locates it.
    """
    from scipy.optimize import minimize_scalar

    centred, phases = values - values.mean(), np.linspace(0, 2 * np.pi, len(values), endpoint=False)
    spectrum = np.abs(np.fft.rfft(centred, _PADDING_FACTOR * len(values)))
    peak = 1 + spectrum[_PADDING_FACTOR:].argmax() / _PADDING_FACTOR

    def compute_squared_error(shift: float) -> float:
        angles = (peak + shift) * phases
        columns = np.column_stack([np.cos(angles), np.sin(angles), np.ones(len(values))])
        return float(np.sum((centred - columns @ np.linalg.lstsq(columns, centred)[0]) ** 2))

    bounds = (max(-0.5, 1 - peak), 0.5)
    return float(peak + minimize_scalar(compute_squared_error, bounds=bounds, options={"xatol": 1e-6}).x)


def compute_peak_period(t: Floats, x: Floats) -> Floats:
    """The median spacing of prominent peaks. NaN with fewer than two."""
    from scipy.signal import find_peaks

    periods = []
    for column in x.T:
        prominence = max(_MIN_PROMINENCE, _MIN_RELATIVE_PROMINENCE * np.ptp(column))
        rows, _ = find_peaks(column, prominence=prominence)
        periods.append(np.median(np.diff(t[rows])) if len(rows) > 1 else np.nan)
    return np.array(periods)


TIME_SCALE_MEASURES: dict[str, Measure] = {"fft": compute_fft_frequency, "peaks": compute_peak_period}
