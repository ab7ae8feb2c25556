"""Trajectories with the derived quantities that every fit needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.data.gaps import compute_median_step
from verode.data.noise import (
    Noise,
    NoiseStructure,
    compute_correlations,
    compute_state_scales,
    estimate_noise,
)
from verode.data.runs import replace_states
from verode.data.smoothing import smooth_trajectories
from verode.data.trajectories import Trajectories


@dataclass(frozen=True, eq=False)
class EstimationData:
    """Trajectories prepared for fitting.

    Attributes:
        data: the measured runs.
        smoothed: the same runs, denoised and without missing values.
        noise: the size of each state's measurement noise.
        structure: its other properties.
        censoring: (samples, states), 1 for a cell that was clipped at its upper limit, -1 at its lower one,
            and otherwise 0. `data` holds NaN in those cells.
        hidden_count: how many of the last states were not measured. `data` holds estimates of them, which
            no likelihood uses.
    """

    data: Trajectories
    smoothed: Trajectories
    noise: Noise
    structure: NoiseStructure
    censoring: Ints
    hidden_count: int = 0

    @classmethod
    def from_trajectories(
        cls, data: Trajectories, structure: NoiseStructure | None = None
    ) -> "EstimationData":
        """Estimate the noise of `data`, and smooth it. By default the errors are independent and Gaussian."""
        structure = structure or NoiseStructure.create_plain(len(data.symbols.states))
        censoring, data = structure.compute_censoring(data.x), structure.mask_clipped_cells(data)
        noise = estimate_noise(data.runs, correlation_times=structure.correlation_times)
        smoothed = smooth_trajectories(data, noise)
        if censoring.any():
            lower, upper = structure.clip_limits
            x = smoothed.x.clip(
                np.where(censoring > 0, upper, -np.inf), np.where(censoring < 0, lower, np.inf)
            )
            smoothed = replace_states(smoothed, x)
        return cls(data, smoothed, noise, structure, censoring)

    def with_noise(self, noise: Noise) -> "EstimationData":
        """Return a copy with another noise model. `smoothed` is not recomputed."""
        return replace(self, noise=noise)

    @property
    def measured_count(self) -> int:
        return len(self.data.symbols.states) - self.hidden_count

    @cached_property
    def offsets(self) -> Ints:
        """(runs + 1,): the index of each run's first sample, followed by the number of samples."""
        return np.cumsum([0, *map(len, self.data.runs)], dtype=np.int64)

    @cached_property
    def sigma(self) -> Floats:
        """(samples, states): the standard deviation of the noise."""
        return self.noise.compute_std(self.smoothed.x)

    @property
    def correlation_times(self) -> Floats:
        """(states,): the lag at which the noise's autocorrelation is 1/e. 0 for white noise."""
        return self.structure.correlation_times

    @cached_property
    def independent_fractions(self) -> Floats:
        """(states,): the effective sample size of the noise's mean, over the sample count."""
        correlations = compute_correlations(compute_median_step(self.data.runs), self.correlation_times)
        return (1 - correlations) / (1 + correlations)

    @cached_property
    def is_log_normal(self) -> Flags:
        """(states,). Only proportional noise on positive values can be."""
        is_positive = (np.nanmin(self.data.x, axis=0) > 0) & (self.smoothed.x.min(axis=0) > 0)
        return self.structure.is_log_normal & is_positive & (self.noise.relative > 0)

    @cached_property
    def state_scales(self) -> Floats:
        """(states,): the standard deviation of each smoothed state."""
        return compute_state_scales(self.smoothed.x)

    @cached_property
    def conditions(self) -> Floats:
        """(samples, parameters + inputs): the known variables at each sample."""
        parameters = np.array([run.parameters for run in self.data.runs]).reshape(len(self.data.runs), -1)
        inputs = np.concatenate([run.inputs for run in self.data.runs])
        return np.hstack([np.repeat(parameters, np.diff(self.offsets), axis=0), inputs])

    @property
    def variables(self) -> Floats:
        """(samples, variables): the smoothed states, followed by `conditions`."""
        return np.hstack([self.smoothed.x, self.conditions])
