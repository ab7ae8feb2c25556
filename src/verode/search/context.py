"""Everything that a score depends on besides the candidate."""

from dataclasses import dataclass, replace

import numpy as np

from verode.arrays import Floats
from verode.evidence import compute_constant_penalty
from verode.refine.shooting import MultipleShootingProblem
from verode.search.probes import Probes
from verode.search.settings import ScoreSettings
from verode.terms.prior import Prior

# rtol is the power of ten under this fraction of the smallest relative error, within this range.
_RTOL_FRACTION, _RTOL_EXPONENT_RANGE = 3e-3, (-9, -4)


@dataclass(frozen=True, eq=False)
class ScoringContext:
    """Scores compare only within one context, whose candidates share their segments and weights.

    Attributes:
        constant_penalty: nats for each fitted constant.
    """

    problem: MultipleShootingProblem
    prior: Prior
    settings: ScoreSettings
    probes: Probes
    constant_penalty: float = 0.0

    @classmethod
    def from_problem(
        cls, problem: MultipleShootingProblem, prior: Prior, settings: ScoreSettings
    ) -> "ScoringContext":
        probes = Probes(problem.data, problem.segment_length, problem.solver, settings)
        return cls(problem, prior, settings, probes).calibrate_precision()

    @property
    def effective_sample_size(self) -> float:
        """Of one state's smooth residuals, over all runs."""
        return self.settings.effective_sample_size * len(self.problem.data.data.runs) ** 0.25

    def with_problem(self, problem: MultipleShootingProblem) -> "ScoringContext":
        """Probes last as long as a segment, so they are rebuilt when that length changes."""
        if problem.segment_length == self.problem.segment_length:
            return replace(self, problem=problem)
        probes = Probes(problem.data, problem.segment_length, problem.solver, self.settings)
        return replace(self, problem=problem, probes=probes)

    def calibrate_precision(self, reduced_chi_square: Floats | float = 1.0) -> "ScoringContext":
        """Set `constant_penalty` and the solver's tolerance by how closely the best candidate fits."""
        data = self.problem.data
        noise_fractions = np.mean((self.problem.likelihood.error_std / data.state_scales) ** 2, axis=0)
        error_fractions = noise_fractions[: data.measured_count] * np.maximum(reduced_chi_square, 1.0)
        # Autocorrelated noise fixes a constant only as well as stronger white noise would.
        white_fractions = error_fractions / data.independent_fractions[: data.measured_count]
        penalty = compute_constant_penalty(1.0, np.exp(np.mean(np.log(white_fractions))))
        exponent = np.floor(np.log10(_RTOL_FRACTION * np.sqrt(error_fractions.min())))
        rtol = float(10.0 ** np.clip(exponent, *_RTOL_EXPONENT_RANGE))
        return replace(self, problem=self.problem.with_rtol(rtol), constant_penalty=penalty)
