"""Detect the period of a run, and whether its orbit is steady."""

from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats
from verode.verifiers.behaviour.measures import (
    Orbit,
    Recurrences,
    compute_rms,
    compute_rms_amplitude,
    count_oscillations,
)
from verode.verifiers.settings import VerifierSettings

# The final fractions of a run in which a period is sought, longest first.
_TAIL_FRACTIONS = (1.0, 0.8, 0.65, 0.5, 0.35, 0.25)
# A short tail hides a slow change in its noise, so it overrules the longest only below this ratio of rates.
_MAX_RATE_RATIO = 0.6


@dataclass(frozen=True)
class Periodicity:
    """From `first_row` on, a run repeats its shape every `period` samples.

    Attributes:
        lags: `period`, then the shorter lags at which it nearly repeats, as a cycle of two loops does.
        change_rate: an upper bound on the change of its size and centre per sample, relative to its size.
        is_steady: whether the change may be slow enough for a cycle.
    """

    first_row: int
    period: float
    lags: tuple[float, ...]
    change_rate: float
    is_steady: bool


def find_periodicity(z: Floats, noise: float, settings: VerifierSettings) -> Periodicity | None:
    """That of the steadiest periodic tail, or else of the longest that repeats while it grows or decays."""
    tails = []
    for fraction in _TAIL_FRACTIONS:
        first_row = round((1 - fraction) * len(z))
        tail = z[first_row:]
        amplitude = compute_rms_amplitude(tail)
        if amplitude <= settings.rest_amplitude + 2 * noise or count_oscillations(tail) < 1:
            break
        recurrences = Recurrences.from_states(tail)
        period = recurrences.find_period(settings.max_period_mismatch + 2 * (noise / amplitude) ** 2)
        if period >= settings.min_period_sample_count:
            rate, uncertainty = _estimate_change_rate(tail, period, noise)
            is_steady = (rate - uncertainty) * len(z) <= settings.max_cycle_change
            is_close = recurrences.mismatches < 2 * settings.max_rollout_period_mismatch
            shorter_lags = recurrences.lags[(recurrences.lags < period) & is_close]
            tails.append(
                Periodicity(first_row, period, (period, *shorter_lags), rate + uncertainty, is_steady)
            )
    if not tails:
        return None
    longest = tails[0]
    max_rate = np.inf if longest.is_steady else _MAX_RATE_RATIO * longest.change_rate
    steady_tails = [tail for tail in tails if tail.is_steady and tail.change_rate <= max_rate]
    return min(steady_tails, key=lambda tail: tail.change_rate, default=longest)


def round_down_to_periods(sample_count: float, period: float) -> float:
    """The samples in the whole periods that fit into `sample_count`, and in at least one."""
    return max(sample_count // period, 1) * period


def _estimate_change_rate(tail: Floats, period: float, noise: float) -> tuple[float, float]:
    """The relative change per sample between a period and a later one, and its uncertainty."""
    lag = round_down_to_periods(len(tail) / 2, period)
    rows = np.arange(len(tail))
    later_rows = rows[rows >= lag]
    orbit = Orbit.from_tail(tail, period)
    later = tail[later_rows] - orbit.centre
    earlier = np.column_stack([np.interp(later_rows - lag, rows, column) for column in tail.T]) - orbit.centre
    size = max(float(orbit.size), 1e-12)
    growth = np.abs(np.log((compute_rms(later) + 1e-12) / (compute_rms(earlier) + 1e-12)))
    shift = compute_rms((later - earlier).mean(axis=0)) / size
    # Smoothing leaves about one independent value in four samples, and coarse samples interpolate badly.
    uncertainty = 2 * noise / size * np.sqrt(8 / len(later_rows)) + (3 / period) ** 2
    return float(max(growth, shift / 2) / lag), float(uncertainty / lag)
