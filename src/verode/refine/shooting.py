"""Multiple shooting: runs are cut into segments, whose initial states are fitted with the constants.

So a noisy first sample does no harm, and on short segments even poor constants, or chaos, follow the data.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.noise import Noise, estimate_noise
from verode.data.trajectories import Run
from verode.equations import System
from verode.refine.likelihood import CHI_SQUARE_FLOOR, Likelihood, QuadraticApproximation
from verode.refine.marquardt import minimise_objective
from verode.refine.settings import FitSettings
from verode.rollout.segments import Segments, pack_runs
from verode.rollout.solver import Solver


@dataclass(frozen=True)
class Estimator:
    """The likelihood, the solver and the settings with which a discovery fits its candidates."""

    build_likelihood: Callable[[EstimationData], Likelihood]
    solver: Solver
    settings: FitSettings = field(default_factory=FitSettings)

    def build_problem(self, data: EstimationData) -> "MultipleShootingProblem":
        """On the shortest segments, with a counter of the solver's work that starts at 0."""
        solver = replace(self.solver, operation_count=np.zeros(1))
        length = self.settings.min_segment_length
        return MultipleShootingProblem(self.build_likelihood(data), solver, length, self.settings)


@dataclass(frozen=True, eq=False)
class MultipleShootingProblem:
    """Fits any System to the data of `likelihood`, on segments of at most `segment_length` samples."""

    likelihood: Likelihood
    solver: Solver
    segment_length: int
    settings: FitSettings = field(default_factory=FitSettings)

    @property
    def data(self) -> EstimationData:
        return self.likelihood.data

    def with_data(self, data: EstimationData) -> "MultipleShootingProblem":
        return replace(self, likelihood=replace(self.likelihood, data=data))

    def with_rtol(self, rtol: float) -> "MultipleShootingProblem":
        return self if rtol == self.solver.rtol else replace(self, solver=replace(self.solver, rtol=rtol))

    @cached_property
    def segments(self) -> Segments:
        run_offsets = self.data.offsets
        first_rows = [
            np.linspace(first, last, -((first - last) // self.segment_length), endpoint=False)
            for first, last in pairwise(run_offsets)
        ]
        offsets = np.append(np.concatenate(first_rows), run_offsets[-1]).astype(np.int64)
        return pack_runs(self.data.data.runs).with_offsets(offsets)

    @property
    def segment_count(self) -> int:
        return len(self.segments.offsets) - 1

    @cached_property
    def segment_likelihood(self) -> Likelihood:
        """The likelihood of a rollout that restarts at each segment."""
        return self.likelihood.split_at(self.segments.offsets)

    def approximate_objective(self, x: Floats) -> QuadraticApproximation:
        """The likelihood near the rollout `x`, (samples, states), as least squares."""
        return self.segment_likelihood.approximate_objective(x)

    def fit(
        self,
        system: System,
        initial_state_guess: Floats | None = None,
        bounds: Floats | None = None,
        *,
        max_iterations: int | None = None,
        tolerance: float | None = None,
    ) -> "FitResult | None":
        """Fit the constants and the initial states. None if the first guess cannot be integrated.

        Args:
            initial_state_guess: (samples, states), read where segments begin. The smoothed data by default.
            bounds: (2, constants), the lowest and highest value of each constant.
        """
        guess = self.data.smoothed.x if initial_state_guess is None else initial_state_guess
        optimum = minimise_objective(
            self.solver.prepare_sensitivities(system, self.segments),
            self.segment_likelihood,
            self.segments.offsets,
            np.array(system.constants, dtype=np.float64),
            np.ascontiguousarray(guess[self.segments.offsets[:-1]]),
            bounds,
            max_iterations or self.settings.max_iterations,
            tolerance or self.settings.tolerance,
        )
        if optimum is None:
            return None
        return FitResult(system.with_constants(optimum.constants), optimum.rollout, optimum.information, self)

    def fit_by_continuation(self, system: System, bounds: Floats | None = None) -> "FitResult | None":
        """Fit on the shortest segments first, then on ever longer ones up to `segment_length`."""
        if self._shorter_problem is None:
            return self.fit(system, None, bounds)
        shorter_fit = self._shorter_problem.fit_by_continuation(system, bounds)
        return shorter_fit and self.fit(shorter_fit.system, shorter_fit.x, bounds)

    @cached_property
    def _shorter_problem(self) -> "MultipleShootingProblem | None":
        length = self.segment_length // self.settings.segment_growth_factor
        return replace(self, segment_length=length) if length >= self.settings.min_segment_length else None


@dataclass(frozen=True, eq=False)
class FitResult:
    """A system with fitted constants, and its rollout over the segments of `problem`.

    Attributes:
        rollout: (samples, states, 1 + constants + states), the states and then their sensitivities.
        information: (constants, constants), with the initial states eliminated.
    """

    system: System
    rollout: Floats
    information: Floats
    problem: MultipleShootingProblem

    @property
    def x(self) -> Floats:
        """(samples, states)."""
        return self.rollout[:, :, 0]

    @cached_property
    def reduced_chi_square(self) -> Floats:
        """(measured states,). Noise alone gives about 1."""
        return self.problem.segment_likelihood.compute_reduced_chi_square(self.x)

    @cached_property
    def mean_squared_residuals(self) -> Floats:
        """(measured states,), in the data's units."""
        residuals = self.problem.likelihood.compute_residuals(self.x)
        return np.nanmean(residuals[:, : self.problem.data.measured_count] ** 2, axis=0)

    @property
    def objective(self) -> float:
        """Lower is closer. It compares fits of one problem, and gives each state an equal weight."""
        return float(np.sum(np.log(self.reduced_chi_square + CHI_SQUARE_FLOOR)))

    @cached_property
    def unexplained_fractions(self) -> Floats:
        """(measured states,): the fraction of each state's variance that is neither fitted nor noise."""
        data, likelihood = self.problem.data, self.problem.likelihood
        excess = np.nansum(likelihood.compute_residuals(self.x) ** 2 - data.sigma**2, axis=0)
        mean_excess = excess[: data.measured_count] / likelihood.observation_counts
        return mean_excess.clip(0) / data.state_scales[: data.measured_count] ** 2

    @property
    def error_growth(self) -> float:
        """The most that a relative error in a segment's initial state grows, in units of the state scales."""
        scales, first_rows = self.problem.data.state_scales, self.problem.segments.offsets[:-1]
        gains = np.abs(self.rollout[:, :, -len(scales) :] * scales / scales[:, None]).max(axis=(1, 2))
        magnitudes = np.linalg.norm(self.x[first_rows] / scales, axis=1).clip(max=1)
        return float(np.max(np.maximum.reduceat(gains, first_rows) * magnitudes))

    @property
    def path_length(self) -> float:
        """The furthest that a state travels within a segment, in its standard deviations."""
        steps = np.abs(np.diff(self.x, axis=0, prepend=self.x[:1])) / self.problem.data.state_scales
        return float(np.add.reduceat(steps, self.problem.segments.offsets[:-1]).max())

    def to_runs(self) -> list[Run]:
        """The rollout of each segment."""
        data, offsets = self.problem.data, self.problem.segments.offsets
        run_indices = np.searchsorted(data.offsets, offsets[:-1], side="right") - 1
        runs = []
        for run_index, first, last in zip(run_indices, offsets[:-1], offsets[1:], strict=True):
            rows = slice(first - data.offsets[run_index], last - data.offsets[run_index])
            runs.append(replace(data.data.runs[run_index][rows], x=self.x[first:last]))
        return runs

    def estimate_noise(self) -> Noise:
        """The noise that the residuals show, which is more precise than an estimate from the data alone."""
        data = self.problem.data
        noise = estimate_noise(data.data.runs, self.x, self.problem.segments.offsets, data.correlation_times)
        is_hidden = np.arange(self.x.shape[1]) >= data.measured_count
        pairs = zip(astuple(data.noise), astuple(noise), strict=True)
        return Noise(*(np.where(is_hidden, present, estimated) for present, estimated in pairs))


def select_closest_fit(*fits: FitResult | None) -> FitResult | None:
    """The fit of lowest objective, or None if all failed."""
    return min(filter(None, fits), key=lambda fit: fit.objective, default=None)


def extend_segments(
    fit: FitResult, bounds: Floats | None = None, max_path_length: float = np.inf
) -> FitResult:
    """Refit on the longest segments over which the system still follows the data."""
    settings, run_count = fit.problem.settings, len(fit.problem.data.data.runs)
    while fit.problem.segment_count > run_count and 2 * fit.path_length < max_path_length:
        length = fit.problem.segment_length * settings.segment_growth_factor
        longer_fit = replace(fit.problem, segment_length=length).fit(fit.system, fit.x, bounds)
        if longer_fit is None or longer_fit.error_growth > settings.max_error_growth:
            break
        is_close = longer_fit.unexplained_fractions <= settings.max_unexplained_fraction
        is_no_worse = longer_fit.reduced_chi_square <= settings.max_chi_square_ratio * fit.reduced_chi_square
        if not (is_close | is_no_worse).all():
            break
        fit = longer_fit
    return fit
