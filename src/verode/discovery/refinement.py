"""Refine the constants of a selected candidate."""

from dataclasses import dataclass, replace
from typing import Protocol

from verode.arrays import Floats
from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.data.estimation import EstimationData
from verode.data.gaps import compute_median_step
from verode.equations import System
from verode.propose.problem import DiscoveryProblem
from verode.refine.nelder_mead import refine_by_nelder_mead
from verode.refine.shooting import Estimator, FitResult, extend_segments, select_closest_fit


class Refiner(Protocol):
    def refine_candidate(
        self, candidate: ScoredCandidate, problem: DiscoveryProblem
    ) -> ScoredCandidate | None:
        """A new candidate whose `parent` is this one, or None if the refinement diverges."""
        ...


@dataclass(frozen=True)
class NelderMeadRefiner:
    """Minimises the rollout loss on the windows, as the paper does."""

    max_iterations: int

    def refine_candidate(self, candidate: ScoredCandidate, problem: DiscoveryProblem) -> ScoredCandidate:
        system = refine_by_nelder_mead(candidate.system, problem.windows, self.max_iterations)
        return _build_refinement(candidate, system)


@dataclass(frozen=True)
class LeastSquaresRefiner:
    """Multiple shooting on the full data, over the longest segments that the model follows."""

    estimator: Estimator
    max_iterations: int

    def refine_candidate(
        self, candidate: ScoredCandidate, problem: DiscoveryProblem
    ) -> ScoredCandidate | None:
        bounds, settings = candidate.proposal.compute_bounds(), self.estimator.settings
        if (fit := self._fit_full_data(candidate, problem.full_estimation_data, bounds)) is None:
            return None
        fit = extend_segments(fit, bounds)
        final_problem = fit.problem.with_data(fit.problem.data.with_noise(fit.estimate_noise()))
        final_problem = final_problem.with_rtol(min(fit.problem.solver.rtol, settings.final_rtol))
        final_fit = final_problem.fit(
            fit.system, fit.x, bounds, max_iterations=self.max_iterations, tolerance=settings.final_tolerance
        )
        fit = final_fit or fit
        return _build_refinement(candidate, fit.system, fit)

    def _fit_full_data(
        self, candidate: ScoredCandidate, data: EstimationData, bounds: Floats | None
    ) -> FitResult | None:
        system, settings = candidate.system, self.estimator.settings
        if candidate.fit is None:
            return self.estimator.build_problem(data).with_rtol(settings.final_rtol).fit(system, None, bounds)
        ranking_problem = candidate.fit.problem
        if ranking_problem.data.data is data.data:
            return candidate.fit
        # The full data is denser, so segments of the same duration hold more samples.
        duration = ranking_problem.segment_length * compute_median_step(ranking_problem.data.data.runs)
        length = max(round(duration / compute_median_step(data.data.runs)), settings.min_segment_length)
        problem = replace(ranking_problem.with_data(data), segment_length=length)
        return select_closest_fit(
            problem.fit(system, None, bounds), problem.fit_by_continuation(system, bounds)
        )


def _build_refinement(
    parent: ScoredCandidate, system: System, fit: FitResult | None = None
) -> ScoredCandidate:
    proposal = Proposal(system, f"{parent.source}, refined", parent.proposal.has_varying_parameters)
    return ScoredCandidate(proposal, fit, parent=parent)
