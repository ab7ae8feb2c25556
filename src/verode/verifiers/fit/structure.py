"""The `structure` verifier: the residuals must not point to a nearby law that behaves differently."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from verode.arrays import Floats, Ints
from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.equations import Symbols
from verode.refine.shooting import FitResult
from verode.rollout.segments import pack_runs
from verode.verifiers.base import Check
from verode.verifiers.fit.corrections import Correction, CorrectionFinder
from verode.verifiers.fit.residuals import ResidualAnalysis
from verode.verifiers.fit.segment_fits import LongSegmentFitter
from verode.verifiers.settings import VerifierSettings

# Long rollouts start from these fractions of a run. Their median ignores one that passes near a separatrix.
_START_FRACTIONS = np.array([0, 1 / 3, 2 / 3])
# About that of a sine wave.
_RANGE_PER_STD = 3.0


@dataclass(frozen=True)
class ResidualStructureVerifier:
    """Fails if a correction is significant, explains most of the residuals, and changes long rollouts."""

    fitter: LongSegmentFitter
    finder: CorrectionFinder
    settings: VerifierSettings
    name: str = field(default="structure", init=False)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        limit = self.settings.structure_limit * self.settings.tolerance
        if (residuals := self.fitter.analyse_candidate(candidate)) is None:
            return Check.not_applicable(self.name, "It needs a rollout that follows the data.")
        fit, fractions = residuals.fit, residuals.mean_squared_error / residuals.total_variance
        if fractions.max() <= self.settings.approximation_fraction:
            return Check.at_most(self.name, 0.0, limit, "Its residuals are negligible.")
        corrected = self.finder.find_significant_correction(candidate.system, fit)
        if corrected is None or not self._explains_residuals(residuals, corrected.fit):
            return Check.at_most(self.name, 0.0, limit, "No nearby law explains what its residuals hold.")
        changes = self._compute_long_term_changes(fit, corrected.fit)
        symbols, largest_change = candidate.system.symbols, changes.max()
        effect = (
            f"moves long rollouts of {symbols.states[int(changes.argmax())]} by {largest_change:.0%} of its "
            f"range; {100 * limit:.3g}% is allowed"
            if np.isfinite(largest_change)
            else "decides whether long rollouts blow up"
        )
        explanation = (
            f"With {_describe_correction(corrected.correction, symbols)}, the data are {corrected.gain:.3g} "
            f"nats likelier. That correction {effect}."
        )
        return Check.at_most(self.name, largest_change, limit, explanation)

    def _explains_residuals(self, before: ResidualAnalysis, corrected_fit: FitResult) -> bool:
        after = replace(before, fit=corrected_fit)
        # Each state counts by the fraction of its own residuals, as it does in the likelihood.
        weights = 1 / before.chi_square.clip(1)
        excess = weights @ (before.chi_square - 1).clip(0)
        remainder = weights @ (after.chi_square - after.noise_bound).clip(0)
        return bool(remainder <= (1 - self.settings.structure_min_explained_fraction) * excess)

    def _compute_long_term_changes(self, fit: FitResult, corrected_fit: FitResult) -> Floats:
        """(measured states,): the largest change in the mean or the spread over one run's duration.

        These ignore the phase, which any error in a frequency shifts in time.
        """
        data = fit.problem.data
        ranges = np.ptp(data.smoothed.x, axis=0)
        changes = []
        for index in select_evenly_spaced_indices(len(data.data.runs), self.settings.max_run_count):
            run, first_row = data.data.runs[index], data.offsets[index]
            rows = (_START_FRACTIONS * len(run)).astype(int)
            starts = corrected_fit.x[first_row + rows]
            original, corrected = (self._simulate_windows(f, run, rows, starts) for f in (fit, corrected_fit))
            by_start = [_compare_windows(a, b, ranges) for a, b in zip(original, corrected, strict=True)]
            changes.append(np.median(by_start, axis=0))
        return np.max(changes, axis=0)[: data.measured_count]

    def _simulate_windows(self, fit: FitResult, run: Run, rows: Ints, starts: Floats) -> list[Floats]:
        """A rollout, (windows, samples, states), from each of `rows`. One with inputs ends with the run."""
        if run.inputs.size:
            window_count, long_runs = 1, [run[int(row) :] for row in rows]
        else:
            window_count = 1 + math.ceil(self.settings.extrapolation)
            t = np.linspace(0, window_count * (run.t[-1] - run.t[0]), window_count * len(run))
            long_runs = [replace(run, t=t, inputs=np.empty((len(t), 0)))] * len(rows)
        segments = pack_runs(long_runs)
        x = fit.problem.solver.integrate_system(fit.system, starts, segments)
        return [rollout.reshape(window_count, -1, x.shape[1]) for rollout in segments.split(x)]


def _compare_windows(original: Floats, corrected: Floats, ranges: Floats) -> Floats:
    """(states,), from two rollouts, (windows, samples, states). Infinite if only one of them fails."""
    is_original_finite, is_corrected_finite = (np.isfinite(x[-1]).all() for x in (original, corrected))
    if is_original_finite != is_corrected_finite:
        return np.full_like(ranges, np.inf)
    mean_changes = np.abs(original.mean(axis=1) - corrected.mean(axis=1))
    spread_changes = _RANGE_PER_STD * np.abs(original.std(axis=1) - corrected.std(axis=1))
    changes = np.maximum(mean_changes, spread_changes) / np.maximum(ranges, np.ptp(corrected, axis=1))
    return np.where(np.isnan(changes), 0, changes).max(axis=0)


def _describe_correction(correction: Correction, symbols: Symbols) -> str:
    parts = ["its constants fitted again"] * correction.refits_constants
    if term := correction.term:
        monomial = "*".join(symbols.variables[factor] for factor in term.factors)
        kind = f"a term in {monomial}" if monomial else "a constant term"
        parts.append(f"{kind} added to the equation of {symbols.states[term.state_index]}")
    return " and ".join(parts)
