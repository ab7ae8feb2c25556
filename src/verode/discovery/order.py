"""Decide whether the measured columns are whole states, or only positions."""

import re
from collections.abc import Callable

import numpy as np

from verode.arrays import Floats
from verode.data.downsampling import downsample_trajectories
from verode.data.positions import measure_reversals
from verode.data.screening import Measurements
from verode.data.trajectories import Trajectories
from verode.discovery.given import needs_second_order
from verode.discovery.result import Discovery
from verode.discovery.settings import Settings
from verode.refine.shooting import FitResult

_MONOTONICITY_SAMPLE_COUNT = 5000
_FIT_VERIFIER_NAMES = ("fit", "interval", "structure", "forecast")


def select_model_order(
    discover_at_order: Callable[[int], Discovery],
    measurements: Measurements,
    settings: Settings,
    has_given: bool,
) -> Discovery:
    """Discover at order 1, at order 2, or at both if the data leave the choice. Given equations fix it."""
    if (order := _infer_order(measurements, settings, has_given)) is not None:
        return discover_at_order(order)
    thresholds, first = settings.selection, discover_at_order(1)
    best, fit = first.pool[0], get_best_fit(first)
    has_failed_fit = not first.model and any(c.failed and c.name in _FIT_VERIFIER_NAMES for c in best.checks)
    is_inexact = fit and fit.unexplained_fractions.max() > thresholds.first_order_exact_fraction
    if not (has_failed_fit or (len(measurements.data.symbols.states) == 1 and is_inexact)):
        return first
    second = discover_at_order(2)
    if second.model is None:
        return first
    limit = thresholds.second_order_max_residual_fraction * np.nanvar(measurements.data.x, axis=0)
    if not has_failed_fit:
        limit = np.minimum(limit, compute_mean_squared_residuals(first) / thresholds.second_order_min_gain)
    return second if (compute_mean_squared_residuals(second) <= limit).all() else first


def _infer_order(measurements: Measurements, settings: Settings, has_given: bool) -> int | None:
    """The order that the settings, the knowledge or the data's shape imply, or None if both are possible."""
    if isinstance(settings.order, int):
        return settings.order
    data = measurements.data
    symbols, knowledge = data.symbols, settings.knowledge
    words = set(re.findall(r"\w+", knowledge.model_dump_json())) - set(symbols.variables)
    if any(f"{state}_dot" in words for state in symbols.states) or needs_second_order(
        settings.equations, data
    ):
        return 2
    constrains_states = has_given or knowledge.model_copy(update={"forbidden": ()})
    if constrains_states or len(symbols.states) > settings.selection.max_position_count:
        return 1
    reversal = measure_least_reversal(data, measurements.structure.correlation_times)
    if reversal <= settings.selection.min_reversal_fraction:
        return 1
    # One autonomous first-order equation has only monotonic solutions.
    is_scalar = len(symbols.states) == 1 and not symbols.inputs
    return 2 if is_scalar and reversal > settings.selection.decisive_reversal_fraction else None


def measure_least_reversal(data: Trajectories, correlation_times: Floats | float = 0.0) -> float:
    """How far the most nearly monotonic state reverses, as a fraction of its range."""
    sample = downsample_trajectories(data, _MONOTONICITY_SAMPLE_COUNT)
    return float(measure_reversals(sample, correlation_times).min())


def get_best_fit(found: Discovery) -> FitResult | None:
    """A refinement by Nelder-Mead has no fit of its own."""
    best = found.pool[0]
    return best.fit or (best.parent.fit if best.parent else None)


def compute_mean_squared_residuals(found: Discovery) -> Floats:
    """(measured states,), of the best-ranked fit. Infinite if there is none."""
    fit = get_best_fit(found)
    return fit.mean_squared_residuals if fit else np.full(len(found.best.measured), np.inf)
