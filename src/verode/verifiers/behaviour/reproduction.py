"""Test whether a system reproduces whole runs within their noise.

The regime of a run is an extrapolation. A system that reproduces the run would have been given the same
regime, so where its long rollouts differ, the classifier may have erred as well as the system.
"""

from dataclasses import replace

import numpy as np

from verode.data.trajectories import Run
from verode.refine.shooting import FitResult
from verode.verifiers.fit.residuals import compute_independent_fractions, compute_noise_bound
from verode.verifiers.settings import VerifierSettings

# Decimation drops a few samples at each end of a run.
_MIN_COVERED_FRACTION = 0.9


def find_reproduced_runs(fit: FitResult, runs: list[Run], settings: VerifierSettings) -> list[Run | None]:
    """For each of `runs`, the fitted states over its times, or None if the system does not reproduce it."""
    if (joined := _join_segments(fit, settings)) is None:
        return [None] * len(runs)
    fit, is_sensitive = joined
    data = fit.problem.data
    states_by_run = np.split(fit.x, data.offsets[1:-1])
    fitted_runs = [replace(run, x=x) for run, x in zip(data.data.runs, states_by_run, strict=True)]
    return [_select_fitted_run(fitted_runs, run, is_sensitive) for run in runs]


def _join_segments(fit: FitResult, settings: VerifierSettings) -> tuple[FitResult, bool] | None:
    """The fit within the noise on the longest segments, and whether it is sensitive to its initial states.

    Short segments hide a slow error, so None is returned unless each run can be followed in one trajectory,
    or the system is too sensitive for that, as a chaotic one is.
    """
    # This work does not count against the search's budget.
    problem = replace(fit.problem, solver=replace(fit.problem.solver, operation_count=np.zeros(1)))
    system = fit.system.freeze_constants()
    if _is_sensitive(fit, settings) and not _is_within_noise(fit, settings):
        # On long segments, a sensitive system's fit may be at a local minimum.
        fit = replace(problem, segment_length=problem.settings.min_segment_length).fit(system) or fit
    if not _is_within_noise(fit, settings):
        return None
    while fit.problem.segment_count > len(problem.data.data.runs):
        length = fit.problem.segment_length * problem.settings.segment_growth_factor
        longer_fit = replace(problem, segment_length=length).fit(system, fit.x)
        if longer_fit is None or not _is_within_noise(longer_fit, settings):
            return (fit, True) if _is_sensitive(longer_fit or fit, settings) else None
        fit = longer_fit
    return fit, _is_sensitive(fit, settings)


def _is_sensitive(fit: FitResult, settings: VerifierSettings) -> bool:
    return fit.error_growth > settings.min_sensitive_error_growth


def _is_within_noise(fit: FitResult, settings: VerifierSettings) -> bool:
    data, likelihood = fit.problem.data, fit.problem.likelihood
    error_std = np.hypot(data.sigma, settings.reproduction_precision * data.state_scales)
    squared_residuals = np.nan_to_num(likelihood.compute_residuals(fit.x) / error_std) ** 2
    counts = likelihood.observation_counts
    chi_square = squared_residuals.sum(axis=0)[: data.measured_count] / counts
    independent_counts = compute_independent_fractions(likelihood).sum(axis=0)
    noise_bound = compute_noise_bound(independent_counts, independent_counts, settings.fit_noise_margin)
    return bool((chi_square <= np.maximum(settings.reproduction_limit, noise_bound)).all())


def _select_fitted_run(fitted_runs: list[Run], run: Run, is_sensitive: bool) -> Run | None:
    """Large data is fitted in separate intervals. Those stand for a run only if the system is sensitive."""
    overlaps = {
        fitted: min(fitted.t[-1], run.t[-1]) - max(fitted.t[0], run.t[0])
        for fitted in fitted_runs
        if fitted.name == run.name
    }
    longest = max(overlaps, key=overlaps.__getitem__, default=None)
    min_overlap = 0 if is_sensitive else _MIN_COVERED_FRACTION * run.duration
    return longest if longest and overlaps[longest] > min_overlap else None
