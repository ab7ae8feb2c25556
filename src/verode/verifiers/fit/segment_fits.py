"""Fit a candidate's initial states, with its constants as they are."""

from dataclasses import dataclass, field, replace

import numpy as np

from verode.arrays import Floats
from verode.candidates.candidate import ScoredCandidate
from verode.refine.shooting import FitResult, MultipleShootingProblem
from verode.verifiers.fit.residuals import ResidualAnalysis
from verode.verifiers.fit_settings import FitVerifierSettings


def fit_frozen_candidate(
    problem: MultipleShootingProblem, candidate: ScoredCandidate, initial_state_guess: Floats
) -> FitResult | None:
    """The candidate's own fit if it is one of `problem`, or else a new one. None if the rollout fails."""
    fit = candidate.fit
    is_current = (
        fit is not None
        and fit.problem.likelihood is problem.likelihood
        and fit.problem.segment_length == problem.segment_length
        and (fit.system == candidate.system or fit.system == candidate.system.freeze_constants())
    )
    return fit if is_current else problem.fit(candidate.system.freeze_constants(), initial_state_guess)


@dataclass(frozen=True)
class LongSegmentFitter:
    """Fits on the longest segments that a system should follow, whether or not it does.

    Ranking keeps segments short if the best candidate cannot follow longer ones. Only two causes excuse that:
    errors that the dynamics amplify, as chaos does, and the phase that an oscillator loses over many periods.

    Attributes:
        problem: the noise estimate, and the segments that ranking ended with.
        initial_state_guess: (samples, states).
    """

    problem: MultipleShootingProblem
    initial_state_guess: Floats
    settings: FitVerifierSettings
    _latest: dict[object, ResidualAnalysis | None] = field(default_factory=dict, init=False, repr=False)

    def analyse_candidate(self, candidate: ScoredCandidate) -> ResidualAnalysis | None:
        """None if the rollout fails on the segments of `problem`. Successive verifiers share the result."""
        key = (candidate.system, candidate.fit)
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = self._analyse_longest_fit(candidate)
        return self._latest[key]

    def _analyse_longest_fit(self, candidate: ScoredCandidate) -> ResidualAnalysis | None:
        settings, min_length = self.settings, self.problem.settings.min_segment_length
        if (fit := fit_frozen_candidate(self.problem, candidate, self.initial_state_guess)) is None:
            return None
        residuals = ResidualAnalysis(self._lengthen_segments(fit), settings.fit_noise_margin)
        is_inexact = residuals.unexplained_fractions.max() > settings.approximation_fraction
        is_sensitive = fit.error_growth > settings.fit_max_error_growth
        if is_inexact and is_sensitive and fit.problem.segment_length > min_length:
            # Over such segments, even the true law's fit can end in a local minimum.
            short_fit = replace(self.problem, segment_length=min_length).fit(fit.system.freeze_constants())
            return replace(residuals, fit=self._lengthen_segments(short_fit)) if short_fit else residuals
        return residuals

    def _lengthen_segments(self, fit: FitResult) -> FitResult:
        run_count, factor = len(self.problem.data.data.runs), self.problem.settings.segment_growth_factor
        while fit.problem.segment_count > run_count and self._is_predictable(fit):
            problem = replace(fit.problem, segment_length=factor * fit.problem.segment_length)
            longer_fit = problem.fit(fit.system.freeze_constants(), fit.x)
            # A longer rollout that leaves the data can fail or be sensitive for that reason alone.
            is_expected_to_follow = self._is_predictable(fit, factor)
            if longer_fit is None:
                return _continue_until_failure(fit, problem) if is_expected_to_follow else fit
            if not (is_expected_to_follow or self._is_predictable(longer_fit)):
                break
            fit = longer_fit
        return fit

    def _is_predictable(self, fit: FitResult, length_factor: int = 1) -> bool:
        """Whether segments of `length_factor` times the length would be, if errors grow exponentially."""
        return (
            fit.path_length * length_factor <= self.settings.fit_max_path_length
            and fit.error_growth <= self.settings.fit_max_error_growth ** (1 / length_factor)
        )


def _continue_until_failure(fit: FitResult, longer_problem: MultipleShootingProblem) -> FitResult:
    """`fit` with its states replaced by rollouts over the longer segments, as far as each one gets.

    The failure itself is no evidence: the true law's rollout can meet a pole or a root's branch point too.
    """
    segments = longer_problem.segments
    x = longer_problem.solver.integrate_system(fit.system, fit.x[segments.offsets[:-1]], segments)
    rollout = fit.rollout.copy()
    rollout[:, :, 0] = np.where(np.isfinite(x), x, fit.x)
    return replace(fit, rollout=rollout, problem=longer_problem)
