"""The `statistics` verifier, for runs that are aperiodic or driven by an input."""

import numpy as np

from verode.arrays import Floats
from verode.verifiers.behaviour.measures import count_oscillations
from verode.verifiers.behaviour.plan import Comparison, RolloutPlan, find_min_index
from verode.verifiers.behaviour.regime import DynamicalRegime

_STATISTIC_NAMES = ("standard deviation", "mean", "speed")
# Errors are relative to at least this, in scaled units, so that a nearly constant state does not dominate.
_MIN_ERROR_SCALE = 0.3
# The most that the sampling error of few oscillations adds to the limit.
_MAX_SAMPLING_ERROR = 0.3


def compare_statistics(plan: RolloutPlan, paths: Floats) -> Comparison:
    """Compare the last three quarters of the run with the rollout that matches them best."""
    first_row, is_compared = len(plan.resampled) // 4, plan.behaviour.is_compared
    z = plan.resampled.z[first_row:, is_compared]
    if plan.regime is DynamicalRegime.DRIVEN:
        # The input is measured only over the times of the data.
        start_count = max(np.count_nonzero(plan.start_rows <= first_row), 1)
        paths = paths[:start_count, first_row : len(plan.resampled)]
    else:
        paths = paths[:, plan.length // 2 :]
    oscillation_count = max(count_oscillations(z), 1)
    lag = max(round(len(z) / oscillation_count / 6), 1)
    observed, modelled = _compute_statistics(z, lag), _compute_statistics(paths[..., is_compared], lag)
    std, _, speed = np.maximum(observed, _MIN_ERROR_SCALE + 2 * plan.noise)
    error_scales = np.array([std, 2 * std, speed])
    errors = (np.abs(modelled - observed[:, None]) / error_scales[:, None]).mean(axis=-1)
    start = find_min_index(errors.max(axis=0))
    worst = errors[:, start].argmax()
    explanation = (
        "Of the states' standard deviation, mean and speed, a rollout's largest error is in the "
        f"{_STATISTIC_NAMES[worst]}: {errors[worst, start]:.3g} on average."
    )
    sampling_error = min(oscillation_count**-0.5, _MAX_SAMPLING_ERROR)
    limit = plan.settings.statistics_limit + plan.noise + sampling_error
    return Comparison(errors[worst, start], limit, explanation)


def _compute_statistics(z: Floats, lag: int) -> Floats:
    """(3, ..., states): the standard deviation, the mean, and the typical change over `lag` samples."""
    changes = z[..., lag:, :] - z[..., :-lag, :]
    return np.array([z.std(axis=-2), z.mean(axis=-2), changes.std(axis=-2)])
