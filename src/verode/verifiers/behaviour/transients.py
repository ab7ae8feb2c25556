"""The verifiers of runs that settle, decay or grow: `equilibrium` and `trend`."""

import numpy as np

from verode.arrays import Floats
from verode.verifiers.behaviour.measures import compute_rms
from verode.verifiers.behaviour.periodicity import round_down_to_periods
from verode.verifiers.behaviour.plan import EARLY_START_COUNT, Comparison, RolloutPlan, find_min_index
from verode.verifiers.behaviour.regime import DynamicalRegime

# Distances are relative to at least this range, in scaled units, so that a constant state has one.
_MIN_RANGE = 3
# Added to amplitudes, in scaled units, so that their logarithm stops changing at rest.
_AMPLITUDE_FLOOR = 0.05
# A trend compares the first and last thirds of the samples after a start, and needs this many.
_MIN_TREND_SAMPLE_COUNT = 15


def compare_equilibrium(plan: RolloutPlan, paths: Floats) -> Comparison:
    """How far from the end of the run long rollouts end, as a fraction of each state's range."""
    run, periodicity = plan.resampled, plan.behaviour.periodicity
    half_length = len(run) // 8
    if periodicity and 2 * periodicity.period <= len(run):
        half_length = int(round_down_to_periods(half_length, periodicity.period))
    tail = run.z[-2 * half_length :]
    equilibrium = tail.mean(axis=0)
    ranges = np.maximum(np.ptp(run.z, axis=0), _MIN_RANGE)

    # A decelerating state goes no further than its final speed would take it.
    final_speed = np.abs(tail[half_length:].mean(axis=0) - tail[:half_length].mean(axis=0)) / half_length
    final_amplitude = np.abs(tail - equilibrium).max(axis=0)
    margins = final_speed * plan.extrapolated_count + 2 * run.noise + final_amplitude
    limits = plan.settings.equilibrium_limit + margins / ranges

    final_states = paths[:, -max(plan.extrapolated_count // 2, 1) :]
    distances = np.abs(final_states - equilibrium).max(axis=1) / ranges
    start = find_min_index((distances / limits).max(axis=1))
    state = (distances[start] / limits).argmax()
    explanation = (
        f"Long rollouts end up to {distances[start, state]:.3g} of a state's range from where it ends."
    )
    return Comparison(distances[start, state], limits[state], explanation)


def find_observed_trends(plan: RolloutPlan) -> dict[int, Floats]:
    """The logarithm of each state's amplitude ratio, by early start after which it clearly differs from 0."""
    if plan.regime in (DynamicalRegime.CHAOS, DynamicalRegime.DRIVEN, DynamicalRegime.UNKNOWN):
        return {}
    z, periodicity, settings = plan.resampled.z, plan.behaviour.periodicity, plan.settings
    trends = {
        start: _compute_log_amplitude_ratios(plan, z[row:])
        for start, row in enumerate(plan.start_rows[:EARLY_START_COUNT])
        if len(z) - row >= _MIN_TREND_SAMPLE_COUNT
    }
    min_trend = (
        settings.min_periodic_trend if periodicity and not periodicity.is_steady else settings.min_trend
    )
    return {
        start: trend for start, trend in trends.items() if compute_rms(trend) > min_trend + 2 * plan.noise
    }


def compare_trend(plan: RolloutPlan, observed_trends: dict[int, Floats], paths: Floats) -> Comparison:
    """The relative error in the rates of decay or growth, over the times of the data."""
    observed = np.array(list(observed_trends.values()))
    intervals = [paths[start, plan.start_rows[start] : len(plan.resampled)] for start in observed_trends]
    modelled = np.array([_compute_log_amplitude_ratios(plan, interval) for interval in intervals])
    errors = np.linalg.norm(modelled - observed, axis=1) / np.linalg.norm(observed, axis=1)
    best = find_min_index(errors)
    state = np.abs(observed[best]).argmax()
    observed_ratio, modelled_ratio = np.exp([observed[best, state], modelled[best, state]])
    explanation = (
        f"From early to late, the amplitude of a state changes by a factor of {observed_ratio:.3g}, and in a "
        f"rollout by {modelled_ratio:.3g}. The value is the relative error in such rates."
    )
    limit = plan.settings.trend_limit + plan.noise / compute_rms(observed[best])
    return Comparison(errors[best], limit, explanation)


def _compute_log_amplitude_ratios(plan: RolloutPlan, z: Floats) -> Floats:
    """(states,): the logarithm of the amplitude at the end of `z` over that at its start."""
    sample_count, periodicity = len(z) / 3, plan.behaviour.periodicity
    if periodicity and periodicity.period <= len(z) / 1.5:
        sample_count = round_down_to_periods(sample_count, periodicity.period)
    floor = _AMPLITUDE_FLOOR + 2 * plan.resampled.noise
    initial_amplitude = z[: round(sample_count)].std(axis=0)
    final_amplitude = z[-round(sample_count) :].std(axis=0)
    return np.log((final_amplitude + floor) / (initial_amplitude + floor))
