"""Runs as concatenated arrays, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from verode import limits
from verode.arrays import Flags, Floats, Ints
from verode.data.trajectories import Run, Trajectories


def concatenate_times(runs: Sequence[Run]) -> Floats:
    return np.concatenate([run.t for run in runs])


def get_run_indices(runs: Sequence[Run]) -> Ints:
    """(samples,): the index of each sample's run."""
    return np.repeat(np.arange(len(runs)), [len(run) for run in runs])


def replace_states(data: Trajectories, x: Floats) -> Trajectories:
    """`data` with the values `x`, (samples, states), over all of its runs."""
    x_by_run = np.split(x, np.cumsum([len(run) for run in data.runs])[:-1])
    return data.with_runs(replace(run, x=run_x) for run, run_x in zip(data.runs, x_by_run, strict=True))


def flag_zero_runs(runs: Sequence[Run]) -> Flags:
    """(samples, states): true over each run in which a state is exactly 0, unless it is 0 in all runs."""
    zero_counts = np.array([np.count_nonzero(run.x == 0, axis=0) for run in runs])
    value_counts = np.array([np.isfinite(run.x).sum(axis=0) for run in runs])
    is_zero = (zero_counts == value_counts) & (zero_counts >= limits.MIN_RUN_SAMPLES)
    is_zero &= (zero_counts < value_counts).any(axis=0)
    return np.repeat(is_zero, [len(run) for run in runs], axis=0)
