"""The `bounded` verifier: long rollouts stay finite, and near the observed magnitudes."""

import numpy as np

from verode.arrays import Floats
from verode.verifiers.behaviour.measures import compute_amplitude_by_third
from verode.verifiers.behaviour.plan import Comparison, RolloutPlan
from verode.verifiers.behaviour.regime import DynamicalRegime

_RECURRENT_REGIMES = (DynamicalRegime.CYCLE, DynamicalRegime.CHAOS, DynamicalRegime.EQUILIBRIUM)


def is_superexponential(plan: RolloutPlan) -> bool:
    """Growth that is faster than exponential can blow up in finite time, in the true equations too."""
    if plan.regime is not DynamicalRegime.GROWTH:
        return False
    first, middle, last = compute_amplitude_by_third(plan.resampled.z)
    early_ratio, late_ratio = middle / (first + plan.noise + 1e-12), last / (middle + 1e-12)
    return late_ratio > plan.settings.min_superexponential_ratio * max(early_ratio, 1)


def compute_envelope(plan: RolloutPlan, max_magnitudes: Floats) -> Floats:
    """(length, states): each state's largest observed magnitude, extrapolated if it may still be rising."""
    run = plan.resampled
    relative_times = np.arange(plan.length) / len(run)
    may_rise = ~plan.behaviour.is_compared if plan.regime in _RECURRENT_REGIMES else True
    linear_envelope = max_magnitudes * (1 + may_rise * np.maximum(relative_times - 1, 0)[:, None])
    if plan.regime not in (DynamicalRegime.DRIFT, DynamicalRegime.DRIVEN):
        return linear_envelope
    # A drifting state, or an input's mean, may be the acceleration of a state, which then follows a parabola.
    powers = np.vander(relative_times, 3)
    parabola = powers @ np.linalg.lstsq(powers[: len(run)], run.z)[0]
    return np.maximum(linear_envelope, np.abs(run.to_unscaled(parabola)))


def compare_magnitudes(plan: RolloutPlan, envelope: Floats, paths: Floats) -> Comparison:
    """The median, over the starts, of the largest ratio of a state's magnitude to `envelope`."""
    run = plan.resampled
    ratios = (np.abs(run.to_unscaled(paths)) / envelope).max(axis=2)
    if plan.regime in (DynamicalRegime.UNKNOWN, DynamicalRegime.DRIFT):
        # The run has not shown its whole motion and may yet spike, so only a lasting magnitude counts.
        ratio_by_start = np.median(ratios[:, -plan.length // 4 :], axis=1)
    else:
        ratio_by_start = ratios.max(axis=1)
    ratio = float(np.median(np.where(np.isfinite(ratios).all(axis=1), ratio_by_start, np.inf)))
    limit = np.inf if plan.regime is DynamicalRegime.GROWTH else plan.settings.bound
    return Comparison(ratio, limit, _describe_ratio(plan, ratio))


def _describe_ratio(plan: RolloutPlan, ratio: float) -> str:
    end_time = plan.resampled.t[0] + plan.resampled.step * (plan.length - 1)
    if ratio == np.inf:
        return f"Most rollouts from its states blow up or run out of steps before time {end_time:.5g}."
    text = (
        f"By time {end_time:.5g}, rollouts from its states reach {ratio:.3g} times the largest observed size"
    )
    if plan.regime is DynamicalRegime.GROWTH:
        return f"{text}; they need only stay finite."
    return f"{text}." if plan.regime in _RECURRENT_REGIMES else f"{text}, extrapolated at a steady rate."
