"""Rollouts from initial states in and around the data, which show how a system behaves away from it."""

from dataclasses import replace

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.trajectories import Run
from verode.data.windows import select_evenly_spaced_indices
from verode.equations import System
from verode.rollout.segments import Segments, pack_runs
from verode.rollout.solver import Solver
from verode.search.domain import StateDomain
from verode.search.probe_conditions import vary_conditions
from verode.search.settings import ScoreSettings

# Probes are compared by a few percent of their variance, so a coarse solution does.
_RTOL, _MAX_STEPS, _MAX_STEPS_PER_SAMPLE = 1e-3, 200, 2
# A positive state starts from at least this fraction of its maximum, since 0 is often an equilibrium.
_MIN_FRACTION = 0.02


class Probes:
    """Each probe lasts as long as `length` samples of a run, under that run's parameters and inputs.

    Attributes:
        domain: the bounds on the states, which the initial states respect.
        magnitudes: (states,), each state's largest absolute value in the data.
        initial_states: (probes, states).
        changes: for each probe, clauses on its parameters and inputs where no measured run had them.
    """

    def __init__(self, data: EstimationData, length: int, solver: Solver, settings: ScoreSettings) -> None:
        x = data.smoothed.x
        self.domain = StateDomain.from_data(data)
        self.magnitudes = np.maximum(np.abs(x).max(axis=0), 1e-300)
        self.initial_states = self._sample_initial_states(x, settings)
        runs, count = data.smoothed.runs, settings.probe_count
        sources = [runs[i][:length] for i in np.resize(select_evenly_spaced_indices(len(runs), count), count)]
        conditions = vary_conditions(sources, data, settings.probe_condition_margin)
        self.changes = [entry.changes for entry in conditions]
        self._segments = _build_segments([entry.run for entry in conditions], settings.probe_sample_count)
        self._solver = replace(
            solver,
            rtol=_RTOL,
            max_steps=_MAX_STEPS + min(length, len(x)),
            max_steps_per_sample=_MAX_STEPS_PER_SAMPLE,
            max_steps_factor=1,
            operation_count=np.zeros(1),
        )

    def simulate_system(self, system: System) -> Floats:
        """(probes, samples, states), NaN from where a probe blows up."""
        probe_count, state_count = self.initial_states.shape
        x = self._solver.integrate_system(system, self.initial_states, self._segments)
        return x.reshape(probe_count, -1, state_count)

    def _sample_initial_states(self, x: Floats, settings: ScoreSettings) -> Floats:
        from scipy.stats import qmc

        low, high = x.min(axis=0), x.max(axis=0)
        margin = settings.probe_margin * np.maximum(high - low, 0.5 * self.magnitudes * (high > low))
        low = np.where(self.domain.is_positive, np.maximum(low - margin, _MIN_FRACTION * high), low - margin)
        high = np.minimum(high + margin, self.domain.upper_bounds)
        # `seed` is used as it is, whereas `rng` is first spawned into another stream.
        design = qmc.LatinHypercube(x.shape[1], scramble=False, seed=0).random(settings.probe_count)
        # Columns go to the states by their relative spread, so that the order of the states has no effect.
        columns = np.argsort(np.argsort(x.std(axis=0) / self.magnitudes))
        return low + (high - low) * design[:, columns]


def _build_segments(runs: list[Run], sample_count: int) -> Segments:
    """A driven run keeps its own samples, between which its inputs are interpolated."""
    if runs[0].inputs.size:
        length = min(map(len, runs))
        return pack_runs([run[:length] for run in runs])
    no_inputs = np.empty((sample_count, 0))
    return pack_runs(
        [replace(run, t=np.linspace(run.t[0], run.t[-1], sample_count), inputs=no_inputs) for run in runs]
    )


def compute_disagreement(reference: Floats, other: Floats, is_pooled: bool = False) -> Floats:
    """(probes,): the mean squared difference of two sets of probe rollouts, over the reference's variance.

    With `is_pooled`, that variance is the mean over the probes, so a nearly constant probe counts little.
    It is 0 where both blow up, and infinite where only one does.
    """
    with np.errstate(all="ignore"):
        variances = reference.var(axis=1)
        scales = np.nanmean(np.where(np.isfinite(variances), variances, 0.0), axis=0) + 1e-300
        errors = np.mean((other - reference) ** 2, axis=1)
        totals = len(scales) if is_pooled else (variances / scales).sum(axis=1)
        fractions = (errors / scales).sum(axis=1) / totals
    has_reference_failed, has_other_failed = np.isnan(reference[:, -1, 0]), np.isnan(other[:, -1, 0])
    fractions = np.nan_to_num(fractions, nan=np.inf, posinf=np.inf)
    return np.where(has_reference_failed, np.where(has_other_failed, 0.0, np.inf), fractions)
