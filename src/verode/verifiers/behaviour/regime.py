"""Classify the dynamical regime of a run."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from verode.arrays import Flags, Floats
from verode.verifiers.behaviour.measures import compute_amplitude_by_third, compute_rms, count_oscillations
from verode.verifiers.behaviour.periodicity import Periodicity, find_periodicity
from verode.verifiers.behaviour.resampling import ResampledRun
from verode.verifiers.settings import VerifierSettings


class DynamicalRegime(StrEnum):
    """What a run does. Each value completes the sentence "The data ..."."""

    EQUILIBRIUM = "settles to an equilibrium"
    DECAY = "decays"
    GROWTH = "grows"
    DRIFT = "drifts at a steady rate"
    CYCLE = "repeats a cycle"
    CHAOS = "oscillates without repeating"
    DRIVEN = "follows a measured input"
    UNKNOWN = "is too short or too noisy to tell what it does in the end"


@dataclass(frozen=True, eq=False)
class Behaviour:
    """The classification of a run.

    Attributes:
        is_compared: (states,), false for a state that drifts beside an oscillation, like a clock or an angle.
    """

    regime: DynamicalRegime
    is_compared: Flags
    periodicity: Periodicity | None = None


def classify_run(run: ResampledRun, settings: VerifierSettings) -> Behaviour:
    all_states = np.ones(run.z.shape[1], dtype=bool)
    if np.ptp(run.raw.inputs, axis=0).any():
        return Behaviour(DynamicalRegime.DRIVEN, all_states)
    is_compared = ~_find_drifting_states(run.z, settings)
    if not is_compared.any():
        return Behaviour(DynamicalRegime.DRIFT, all_states)
    z, noise = run.z[:, is_compared], run.noise[is_compared]
    periodicity = find_periodicity(z, compute_rms(noise), settings)
    regime = _classify_states(z, noise, periodicity, settings)
    if is_compared.all() or regime in (DynamicalRegime.CYCLE, DynamicalRegime.CHAOS):
        return Behaviour(regime, is_compared, periodicity)
    return Behaviour(regime if regime is DynamicalRegime.GROWTH else DynamicalRegime.DRIFT, all_states)


def _find_drifting_states(z: Floats, settings: VerifierSettings) -> Flags:
    means = np.array([sixth.mean(axis=0) for sixth in np.array_split(z, 6)])
    increments = np.diff(means, axis=0)[1:]  # The first may hold a transient.
    drift = increments.mean(axis=0)
    is_steady = (np.abs(increments - drift) < settings.max_drift_variation * np.abs(drift)).all(axis=0)
    return (np.abs(drift) > settings.min_drift) & is_steady


def _classify_states(
    z: Floats, state_noise: Floats, periodicity: Periodicity | None, settings: VerifierSettings
) -> DynamicalRegime:
    if periodicity and periodicity.is_steady:
        return DynamicalRegime.CYCLE
    noise = compute_rms(state_noise)
    if noise > settings.max_noise_level:
        return DynamicalRegime.UNKNOWN
    first, middle, last = compute_amplitude_by_third(z)
    if _ends_at_rest(z, state_noise, settings):
        is_between_bursts = periodicity is not None and last >= 0.5 * middle + noise
        return DynamicalRegime.UNKNOWN if is_between_bursts else DynamicalRegime.EQUILIBRIUM
    is_aperiodic = periodicity is None and count_oscillations(z) >= settings.min_aperiodic_oscillation_count
    if is_aperiodic and max(first, last) < settings.max_aperiodic_amplitude_ratio * min(first, last):
        return DynamicalRegime.CHAOS
    ratio = settings.min_periodic_amplitude_ratio if periodicity else settings.min_amplitude_ratio
    if ratio * last < middle and middle < ratio * first + noise and ratio * last + noise < first:
        return DynamicalRegime.DECAY
    if ratio * middle < last and first < ratio * middle + noise and ratio * first + noise < last:
        return DynamicalRegime.GROWTH
    return DynamicalRegime.UNKNOWN


def _ends_at_rest(z: Floats, state_noise: Floats, settings: VerifierSettings) -> bool:
    tail = z[-round(settings.rest_fraction * len(z)) :]
    early_mean, late_mean = (half.mean(axis=0) for half in np.array_split(tail, 2))
    has_small_amplitude = tail.std(axis=0) <= settings.rest_amplitude + 1.5 * state_noise
    has_small_drift = np.abs(late_mean - early_mean) <= 2 * settings.rest_amplitude + state_noise / 2
    return bool((has_small_amplitude & has_small_drift).all())
