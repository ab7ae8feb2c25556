"""Discover again under a richer noise model, where the first result gives evidence for one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from verode.data.noise import estimate_noise_levels
from verode.data.screening import Measurements
from verode.data.settings import NoiseSettings
from verode.data.smoothing import smooth_trajectories
from verode.data.suspect_cells import discount_suspect_cells
from verode.discovery.order import compute_mean_squared_residuals, get_best_fit
from verode.discovery.result import Discovery
from verode.refine.diagnostics import infer_noise_structure
from verode.refine.shooting import FitResult

SUSPECT_CAVEAT = (
    "Some cells were taken as gross errors only because the equations fit far better without them: "
    "check that they are no real peak, transient or pulse."
)


def select_noise_model(
    discover_from: Callable[[Measurements], Discovery], measurements: Measurements, settings: NoiseSettings
) -> Discovery:
    """Try the suspect cells as outliers, and then the structure that the residuals show."""
    found, caveats = discover_from(measurements), []
    if not settings.enabled:
        return found
    trimmed = discount_suspect_cells(measurements, settings)
    if trimmed is not measurements and _may_improve(found, measurements, trimmed, settings):
        alternative = discover_from(trimmed)
        if _is_better(alternative, found, settings):
            found, measurements, caveats = alternative, trimmed, [SUSPECT_CAVEAT]
    if (fit := _select_residual_fit(found)) and (structure := infer_noise_structure(fit, settings)):
        found = discover_from(replace(measurements, structure=structure))
    return replace(found, ambiguity=replace(found.ambiguity, caveats=(*found.ambiguity.caveats, *caveats)))


def _select_residual_fit(found: Discovery) -> FitResult | None:
    """The fit whose residuals show the noise best.

    Autocorrelated noise passes for a model discrepancy, under which a short but inexact model wins. Its
    smooth error would hide the noise, so the closest fit on the same segments is taken.
    """
    best = get_best_fit(found)
    if best is None or not best.problem.likelihood.has_discrepancy:
        return best
    data, length = best.problem.data.data, best.problem.segment_length
    fits = (c.fit for c in found.pool if c.fit and c.fit.problem.data.data is data)
    comparable = (fit for fit in fits if fit.problem.segment_length >= length)
    return min(comparable, key=lambda fit: np.log(fit.mean_squared_residuals).sum(), default=best)


def _may_improve(
    found: Discovery, whole: Measurements, trimmed: Measurements, settings: NoiseSettings
) -> bool:
    """Whether the suspect cells could be the cause of residuals far above the noise of the others.

    Extra terms can cancel a bad value of an input, so no residual clears those.
    """
    mean_squares, x = compute_mean_squared_residuals(found), whole.data.x
    if trimmed.data.notes != whole.data.notes or np.isinf(mean_squares).any():
        return True
    is_trimmed = np.isnan(trimmed.data.x) & np.isfinite(x)
    deviations = np.where(is_trimmed, x - smooth_trajectories(trimmed.data).x, 0.0)
    is_cause = (
        settings.min_suspect_gain**2 * np.sum(deviations**2, axis=0)
        > np.isfinite(x).sum(axis=0) * mean_squares
    )
    is_poor = mean_squares > settings.min_suspect_gain * estimate_noise_levels(trimmed.data) ** 2
    return bool((is_cause & (is_poor | (found.model is None))).any())


def _is_better(alternative: Discovery, found: Discovery, settings: NoiseSettings) -> bool:
    """Whether `alternative` alone is verified, fits far more closely, or fits as closely and is shorter."""
    if alternative.model is None or (fit := get_best_fit(alternative)) is None:
        return False
    gains = compute_mean_squared_residuals(found) / compute_mean_squared_residuals(alternative)
    if fit.problem.likelihood.has_discrepancy:
        # It does not explain the other cells either, so the suspect ones may only be what it misses most.
        return bool(gains.max() > settings.min_approximate_suspect_gain)
    if found.model is None:
        return True
    is_shorter = len(alternative.model.system.constants) < len(found.model.system.constants)
    is_no_worse = gains.min() > 1 / settings.min_suspect_gain
    return bool(is_no_worse and (is_shorter or gains.max() > settings.min_suspect_gain))
