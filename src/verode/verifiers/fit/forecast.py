"""The `forecast` verifier: an absolute test on the last third of each segment."""

from dataclasses import dataclass, field

import numpy as np

from verode.arrays import Floats
from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.verifiers.base import Check
from verode.verifiers.fit.holdout import Holdout
from verode.verifiers.fit.residuals import (
    ResidualAnalysis,
)
from verode.verifiers.fit.segment_fits import LongSegmentFitter
from verode.verifiers.settings import VerifierSettings


@dataclass(frozen=True)
class ForecastVerifier:
    """Fit the first two thirds of each segment, forecast the rest, and compare with assuming no change.

    Attributes:
        refit: whether the constants are fitted again. Otherwise only the segments' initial states are.
    """

    fitter: LongSegmentFitter
    settings: VerifierSettings
    refit: bool
    name: str = field(default="forecast", init=False)
    _holdouts: dict[int, Holdout] = field(default_factory=dict, init=False, repr=False)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        limit = self.settings.forecast_limit * self.settings.tolerance
        system = candidate.system if self.refit else candidate.system.freeze_constants()
        if (ratios := self._compute_error_ratios(system, self.fitter.analyse_candidate(candidate))) is None:
            explanation = "Its forecast of the last third of a segment blows up or runs out of steps."
            return Check.at_most(self.name, np.inf, limit, explanation)
        worst_state = system.symbols.states[int(ratios.argmax())]
        explanation = (
            f"On the last third of each segment, its squared error beyond the noise is {ratios.max():.2g} "
            f"times that of assuming no change (worst state: {worst_state}); {limit:.2g} is allowed. "
            f"{self._describe_fit(candidate.system)}"
        )
        return Check.at_most(self.name, ratios.max(), limit, explanation)

    def _compute_error_ratios(self, system: System, residuals: ResidualAnalysis | None) -> Floats | None:
        """On the segments of the ranking, or on those of `residuals` if they are shorter."""
        if residuals is None:
            return None
        problem = min(self.fitter.problem, residuals.fit.problem, key=lambda p: p.segment_length)
        holdout = self._holdouts.setdefault(problem.segment_length, Holdout(problem, self.settings))
        fit = holdout.training_problem.fit(system, residuals.fit.x)
        return None if fit is None else holdout.compute_error_ratios(fit)

    def _describe_fit(self, system: System) -> str:
        if not system.constants:
            return "It has no constants to fit."
        if self.refit:
            return "For this test its constants were fitted again, to the first two thirds only."
        return "Its constants are as given, and may have been fitted to these samples too."
