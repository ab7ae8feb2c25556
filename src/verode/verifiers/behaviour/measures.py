"""Measures of evenly sampled, scaled states `z`, (samples, states). They serve data and rollouts alike."""

from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats

# A state oscillates when it crosses a band of this many standard deviations on each side of its mean.
_HYSTERESIS = 0.3
# A recurrence is a minimum of the mismatch below this value, after the mismatch has been above it.
_DECORRELATED_MISMATCH = 0.5


def compute_rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def compute_rms_amplitude(z: Floats) -> float:
    """The root mean square distance from the mean: an amplitude, or the size of a drift."""
    return float(np.sqrt(z.var(axis=0).mean()))


def compute_amplitude_by_third(z: Floats) -> Floats:
    """(3,): the root mean square amplitude in each third of the samples."""
    return np.array([compute_rms_amplitude(third) for third in np.array_split(z, 3)])


def count_oscillations(z: Floats) -> float:
    """Half the largest number of times that a state crosses the band around its mean."""
    centred = z - z.mean(axis=0)
    half_width = _HYSTERESIS * np.maximum(centred.std(axis=0), compute_rms_amplitude(z))
    signs = np.sign(centred) * (np.abs(centred) > half_width)
    crossing_counts = [np.count_nonzero(np.diff(column[column != 0])) for column in signs.T]
    return max(crossing_counts) / 2


@dataclass(frozen=True)
class Recurrences:
    """The peaks of the autocorrelation.

    Attributes:
        lags: in samples, interpolated between them.
        mismatches: 1 minus the correlation at each lag, which steady growth or decay does not raise.
    """

    lags: Floats
    mismatches: Floats

    @classmethod
    def from_states(cls, z: Floats) -> "Recurrences":
        mismatch = 1 - _compute_autocorrelation(z)
        before, current, after = mismatch[:-2], mismatch[1:-1], mismatch[2:]
        is_minimum = (current < before) & (current <= after) & (current < _DECORRELATED_MISMATCH)
        has_decorrelated = np.maximum.accumulate(current) > _DECORRELATED_MISMATCH
        minima = np.flatnonzero(is_minimum & has_decorrelated)
        # Take the vertex of the parabola through each minimum and its neighbours.
        slope, curvature = (after - before)[minima] / 2, (after + before - 2 * current)[minima]
        return cls(minima + 1 - slope / curvature, current[minima] - slope**2 / (2 * curvature))

    def find_period(self, max_mismatch: float) -> float:
        """The first lag whose mismatch is at most `max_mismatch`. NaN if there is none."""
        lags = self.lags[self.mismatches <= max_mismatch]
        return float(lags[0]) if len(lags) else np.nan


def _compute_autocorrelation(z: Floats) -> Floats:
    """At lags up to two thirds of the samples, so that one and a half periods show a period."""
    from scipy.fft import irfft, next_fast_len, rfft

    centred, sample_count = z - z.mean(axis=0), len(z)
    lags = np.arange(2 * sample_count // 3 + 2)
    padded_length = next_fast_len(2 * sample_count, real=True)
    power = (np.abs(rfft(centred, padded_length, axis=0)) ** 2).sum(axis=1)
    products = irfft(power, padded_length)[lags]
    energy = np.concatenate([[0], np.cumsum((centred**2).sum(axis=1))])
    return products / (np.sqrt(energy[sample_count - lags] * np.abs(energy[-1] - energy[lags])) + 1e-300)


@dataclass(frozen=True)
class Orbit:
    """The mean and the standard deviation, (..., states), over the last whole periods."""

    centre: Floats
    amplitude: Floats

    @classmethod
    def from_tail(cls, z: Floats, sample_count: float) -> "Orbit":
        """From the last `sample_count` samples of `z`, (..., samples, states)."""
        tail = z[..., -round(sample_count) :, :]
        return cls(tail.mean(axis=-2), tail.std(axis=-2))

    @property
    def size(self) -> Floats:
        return np.sqrt((self.amplitude**2).mean(axis=-1))
