"""Boundedness, amplitude, time scale and consistency of long rollouts (Eqs. S4 to S7)."""

from collections.abc import Iterator

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.refine.shooting import FitResult
from verode.verifiers.base import Check, Verifier
from verode.verifiers.groups import build_verifier_group
from verode.verifiers.limit_cycle.measures import TIME_SCALE_MEASURES, Measure, compute_amplitude
from verode.verifiers.limit_cycle.reference import build_reference_cases
from verode.verifiers.long_rollouts import compute_max_magnitudes, simulate_groups
from verode.verifiers.settings import VerifierSettings

# Keeps denominators positive.
_EPSILON = 1e-12


def build_long_term_verifiers(settings: VerifierSettings) -> list[Verifier]:
    """The limit-cycle suite's tests of long rollouts, which its verifiers share."""
    names = ("bounded", "amplitude", "period", "consistency")
    return build_verifier_group(names, lambda data: _ReferenceAnalysis(data, settings).compute_checks)


class _ReferenceAnalysis:
    """Measures the reference once. Every list has one entry for each case."""

    def __init__(self, data: Trajectories, settings: VerifierSettings) -> None:
        self._settings = settings
        self._cases = build_reference_cases(data, settings)
        self._max_magnitudes = compute_max_magnitudes(data)
        self._compute_time_scale = TIME_SCALE_MEASURES[settings.time_scale]
        self._amplitudes = [case.measure_reference(compute_amplitude) for case in self._cases]
        self._time_scales = [case.measure_reference(self._compute_time_scale) for case in self._cases]

    def compute_checks(self, system: System, fit: FitResult | None) -> Iterator[Check]:
        groups = simulate_groups(system, [case.rollout_runs for case in self._cases], self._max_magnitudes)
        amplitudes = self._measure_rollouts(compute_amplitude, groups)
        time_scales = self._measure_rollouts(self._compute_time_scale, groups)
        yield self._check_boundedness(groups)
        yield self._check_amplitude(amplitudes)
        yield self._check_period(time_scales)
        yield self._check_consistency(amplitudes, time_scales)

    def _measure_rollouts(self, measure: Measure, groups: list[list[Floats]]) -> list[Floats]:
        return [
            case.measure_rollouts(measure, group) for case, group in zip(self._cases, groups, strict=True)
        ]

    def _check_boundedness(self, groups: list[list[Floats]]) -> Check:
        ratios = [
            np.linalg.norm(rollouts, axis=2).max() / (case.max_norm + _EPSILON)
            for case, rollouts in zip(self._cases, groups, strict=True)
        ]
        explanation = "Largest norm in the long rollouts, over the largest observed; infinite if one fails."
        return Check.at_most("bounded", np.max(ratios), self._settings.bound, explanation)

    def _check_amplitude(self, amplitudes: list[Floats]) -> Check:
        error = _compute_relative_error(amplitudes, self._amplitudes)
        limit = self._settings.limit_cycle_amplitude_limit * self._settings.tolerance
        explanation = "Relative error in half the 1 % to 99 % range of the long rollouts."
        return Check.at_most("amplitude", error, limit, explanation)

    def _check_period(self, time_scales: list[Floats]) -> Check:
        if np.isnan(self._time_scales).any():
            reason = "The reference data has a coordinate with fewer than two peaks."
            return Check.not_applicable("period", reason)
        is_fft = self._settings.time_scale == "fft"
        bin_widths = np.array([[np.median([1 / run.duration for run in case.runs])] for case in self._cases])
        resolutions = self._settings.frequency_resolution * bin_widths if is_fft else 0.0
        error = _compute_relative_error(time_scales, self._time_scales, resolutions)
        limit = self._settings.limit_cycle_period_limit * self._settings.tolerance
        quantity = "strongest frequency, beyond the data's resolution" if is_fft else "median peak spacing"
        explanation = f"Relative error in the long rollouts' {quantity}; infinite if they have none."
        return Check.at_most("period", error, limit, explanation)

    def _check_consistency(self, amplitudes: list[Floats], time_scales: list[Floats]) -> Check:
        settings = self._settings
        amplitude_variation, period_variation = (
            _compute_variation(amplitudes),
            _compute_variation(time_scales),
        )
        weight = settings.consistency_amplitude_limit / settings.consistency_period_limit
        explanation = (
            f"Over the starts, the coefficient of variation is {amplitude_variation:.3g} for amplitude and "
            f"{period_variation:.3g} for the time scale, which counts {weight:g} times. "
            "The value is the larger."
        )
        value = np.max([amplitude_variation, weight * period_variation])
        limit = settings.consistency_amplitude_limit * settings.tolerance
        return Check.at_most("consistency", value, limit, explanation)


def _compute_relative_error(
    modelled: list[Floats], observed: list[Floats], resolutions: Floats | float = 0.0
) -> float:
    """For each case, `modelled` holds (starts, coordinates) and `observed` (coordinates,).

    Differences count only beyond `resolutions`, (cases, 1).
    """
    medians = np.array([np.median(values, axis=0) for values in modelled])
    differences = np.maximum(np.abs(medians - observed) - resolutions, 0)
    return float(np.mean(differences / (np.abs(observed) + _EPSILON)))


def _compute_variation(modelled: list[Floats]) -> float:
    """The coefficient of variation over the starts, averaged over cases and coordinates."""
    coefficients = [values.std(axis=0) / (np.abs(values).mean(axis=0) + _EPSILON) for values in modelled]
    return float(np.mean(coefficients))
