"""The `fit` verifier: an absolute test of how much of the data the rollouts explain."""

from dataclasses import dataclass, field, replace

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.refine.shooting import FitResult
from verode.verifiers.base import Check
from verode.verifiers.fit.residuals import ResidualAnalysis
from verode.verifiers.fit.segment_fits import LongSegmentFitter
from verode.verifiers.settings import VerifierSettings

# Rollouts that explain nothing have the value 1, which must fail at any tolerance.
_MAX_LIMIT_WITHOUT_SIGNAL = 0.99


@dataclass(frozen=True)
class ExplainedVarianceVerifier:
    """The rollouts must explain nearly all that is not noise, and vary more than their residuals do."""

    fitter: LongSegmentFitter
    settings: VerifierSettings
    name: str = field(default="fit", init=False)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        limit = self.settings.fit_limit * self.settings.tolerance
        if (residuals := self.fitter.analyse_candidate(candidate)) is None:
            explanation = "Its rollout over the data blows up or runs out of steps."
            return Check.at_most(self.name, np.inf, limit, explanation)
        if not self._explains_motion(residuals, len(candidate.system.constants)):
            explanation = "Its rollouts vary less than their residuals do, so they explain no motion."
            return Check.at_most(self.name, 1.0, min(limit, _MAX_LIMIT_WITHOUT_SIGNAL), explanation)
        fractions, states = residuals.unexplained_fractions, candidate.system.symbols.states
        explanation = (
            f"Its rollouts over {_describe_segments(residuals.fit)} leave {fractions.max():.2%} of the "
            f"variance unexplained, beyond the noise (worst state: {states[int(fractions.argmax())]}); "
            f"{100 * limit:.3g}% is allowed."
        )
        check = Check.at_most(self.name, fractions.max(), limit, explanation)
        return (
            check if check.failed else replace(check, caveat=self._describe_approximation(residuals, states))
        )

    def _explains_motion(self, residuals: ResidualAnalysis, constant_count: int) -> bool:
        """Whether any state's rollout varies more about each run's own mean than its residuals do.

        If the residuals are only noise, a weaker signal suffices that fitting could not have produced.
        """
        problem = residuals.fit.problem
        runs = np.split(residuals.stabilised[1], problem.data.offsets[1:-1])
        deviations = np.concatenate([run - run.mean(axis=0) for run in runs])
        ratios = np.mean(deviations**2, axis=0) / residuals.mean_squared_error
        if (ratios > 1).any():
            return True
        unknown_count = constant_count + problem.segment_count * residuals.fit.x.shape[1]
        f_statistic = ratios @ residuals.independent_fractions.sum(axis=0) / unknown_count
        return not residuals.unexplained_fractions.any() and f_statistic > self.settings.fit_min_f_statistic

    def _describe_approximation(self, residuals: ResidualAnalysis, states: tuple[str, ...]) -> str:
        """Empty if every state's residuals are near the noise, or negligible."""
        is_above_noise = residuals.chi_square > self.settings.approximation_chi_square
        fractions = residuals.unexplained_fractions * is_above_noise
        index = int(fractions.argmax())
        if fractions[index] <= self.settings.approximation_fraction:
            return ""
        return (
            f"The equations are approximate: their error in {states[index]} is "
            f"{100 * np.sqrt(fractions[index]):.2g}% of its standard deviation, "
            f"and {np.sqrt(residuals.chi_square[index]):,.0f} times the noise."
        )


def _describe_segments(fit: FitResult) -> str:
    if fit.problem.segment_count == len(fit.problem.data.data.runs):
        return "whole runs"
    return f"{fit.problem.segment_count} segments"
