"""The `interval` verifier. A model that misses a whole transient can still explain most of the variance."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from verode.arrays import Floats, Ints
from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.verifiers.base import Check
from verode.verifiers.fit.residuals import ResidualAnalysis, compute_excess_fraction, compute_noise_bound
from verode.verifiers.fit.segment_fits import LongSegmentFitter
from verode.verifiers.settings import VerifierSettings

# The variance of fewer samples says little about the motion in their interval.
_MIN_SAMPLE_COUNT = 6


@dataclass(frozen=True)
class IntervalVerifier:
    """In no interval of a run may the rollout's error beyond the noise exceed the data's own motion."""

    fitter: LongSegmentFitter
    settings: VerifierSettings
    name: str = field(default="interval", init=False)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        limit = self.settings.interval_limit * self.settings.tolerance
        if (residuals := self.fitter.analyse_candidate(candidate)) is None:
            return Check.not_applicable(self.name, "It needs a rollout that follows the data.")
        if not residuals.unexplained_fractions.any():
            return Check.at_most(self.name, 0.0, limit, "Its residuals are within the noise.")
        problem = residuals.fit.problem
        offsets = self._cut_intervals(problem.data.offsets)
        ratios = self._compute_error_ratios(residuals, offsets)
        interval_index, state_index = np.unravel_index(ratios.argmax(), ratios.shape)
        first_row, last_row = offsets[interval_index], offsets[interval_index + 1] - 1
        runs, t = problem.data.data.runs, problem.segments.t
        run = runs[np.searchsorted(problem.data.offsets, first_row, side="right") - 1]
        explanation = (
            f"From time {t[first_row]:g} to {t[last_row]:g}{f' of run {run.name}' * (len(runs) > 1)}, its "
            f"squared error in {candidate.system.symbols.states[state_index]} beyond the noise is "
            f"{ratios.max():.2g} times the data's variance there; {limit:.2g} is allowed."
        )
        return Check.at_most(self.name, ratios.max(), limit, explanation)

    def _cut_intervals(self, run_offsets: Ints) -> Ints:
        """(intervals + 1,): each interval's first row, followed by the number of samples."""
        first_rows = []
        for first, last in pairwise(run_offsets):
            count = np.clip((last - first) // _MIN_SAMPLE_COUNT, 1, self.settings.interval_count)
            first_rows.append(np.linspace(first, last, count, endpoint=False))
        return np.append(np.concatenate(first_rows), run_offsets[-1]).astype(np.int64)

    def _compute_error_ratios(self, residuals: ResidualAnalysis, offsets: Ints) -> Floats:
        """(intervals, measured states)."""
        measured, rollout = residuals.stabilised
        fractions = residuals.independent_fractions
        degrees_of_freedom = np.add.reduceat(fractions, offsets[:-1])
        noise_bound = compute_noise_bound(degrees_of_freedom, fractions.sum(axis=0), residuals.noise_margin)
        chi_square = _average_intervals(residuals.standardised**2, offsets)
        error = _average_intervals((measured - rollout) ** 2, offsets)
        means = np.repeat(_average_intervals(measured, offsets), np.diff(offsets), axis=0)
        variance = _average_intervals((measured - means) ** 2, offsets)
        floor = self.settings.interval_variance_fraction * residuals.total_variance
        return compute_excess_fraction(chi_square, noise_bound) * error / (variance + floor)


def _average_intervals(values: Floats, offsets: Ints) -> Floats:
    """The mean of `values`, (samples, states), over each interval. It skips NaN, and is 0 without a value."""
    is_known = ~np.isnan(values)
    sums = np.add.reduceat(np.where(is_known, values, 0), offsets[:-1])
    return sums / np.add.reduceat(is_known, offsets[:-1], dtype=np.int64).clip(1)
