"""Adapt a ScoringContext to the best fit so far. Each function returns a new context and changes nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.equations import System
from verode.refine.initial_states import fit_initial_states
from verode.refine.shooting import FitResult, extend_segments
from verode.search.context import ScoringContext
from verode.search.settings import SearchSettings


class Adaptation(NamedTuple):
    """`fit` is the best candidate's in `context`, or None if it failed there.

    `invalidates_scores`: the segments or the weights changed, so other candidates must be fitted again.
    """

    context: ScoringContext
    fit: FitResult | None
    invalidates_scores: bool


def increase_step_budget(
    context: ScoringContext, system: System, settings: SearchSettings, rollout: Floats | None = None
) -> ScoringContext:
    """Give the solver more steps if `system` fits the data, but is too stiff for the present budget.

    `rollout`, (samples, states), is that of an earlier fit, if there is one.
    """
    solver, system = context.problem.solver, system.freeze_constants()
    if context.problem.fit(system, rollout, max_iterations=1):
        return context
    for factor in sorted(settings.max_steps_factors):
        if factor < solver.max_steps_factor:
            continue
        problem = replace(context.problem, solver=replace(solver, max_steps_factor=factor))
        guess = fit_initial_states(problem, system) if rollout is None else rollout
        if fit := problem.fit(system, guess, max_iterations=2):
            is_close = fit.unexplained_fractions < settings.stiff_unexplained_fraction
            if (is_close | (fit.reduced_chi_square < context.settings.discrepancy_threshold)).all():
                return context.with_problem(problem)
    return context


def adapt_to_fit(
    context: ScoringContext, best_fit: FitResult, bounds: Floats | None, settings: SearchSettings
) -> Adaptation:
    """Re-estimate the noise from the residuals of `best_fit`, and lengthen the segments."""
    context = _calibrate_to_fit(context, best_fit, settings)
    problem = context.problem
    data = problem.data.with_noise(best_fit.estimate_noise())
    variance_ratios = np.mean(data.sigma**2, axis=0) / np.mean(problem.data.sigma**2, axis=0)
    has_noise_changed = bool((np.abs(np.log(variance_ratios)) > settings.min_noise_change).any())
    is_reweighted = has_noise_changed and not problem.likelihood.has_discrepancy
    fit = (problem.with_data(data) if is_reweighted else problem).fit(best_fit.system, best_fit.x, bounds)
    if fit is None:
        return Adaptation(context, None, invalidates_scores=False)
    fit = extend_segments(fit, bounds, settings.max_path_length)
    is_lengthened = fit.problem.segment_length > problem.segment_length
    context = _calibrate_to_fit(context.with_problem(fit.problem), fit, settings)
    return Adaptation(context, fit, invalidates_scores=is_reweighted or is_lengthened)


def _calibrate_to_fit(context: ScoringContext, fit: FitResult, settings: SearchSettings) -> ScoringContext:
    """A closer fit tightens the solver's tolerance, which takes more steps."""
    calibrated = context.calibrate_precision(fit.reduced_chi_square)
    if calibrated.problem.solver.rtol >= context.problem.solver.rtol:
        return calibrated
    return increase_step_budget(calibrated, fit.system, settings, fit.x)


def add_model_discrepancy(context: ScoringContext, best_fit: FitResult) -> ScoringContext | None:
    """A context in which small errors stop counting, or None if `best_fit` is close to the noise.

    If no candidate reaches the noise, the data hold effects that no short equation captures, and ever longer
    equations would be selected to fit them.
    """
    settings, problem = context.settings, context.problem
    if best_fit.reduced_chi_square.max() < settings.discrepancy_threshold:
        return None
    fraction = min(
        settings.discrepancy_factor * best_fit.unexplained_fractions.max(), settings.max_discrepancy_fraction
    )
    likelihood = replace(problem.likelihood, discrepancy_std=np.sqrt(fraction) * problem.data.state_scales)
    return context.with_problem(replace(problem, likelihood=likelihood)).calibrate_precision()
