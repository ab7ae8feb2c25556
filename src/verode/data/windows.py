"""Cut runs into short, complete windows, on which candidates can be proposed, ranked and refined."""

import numpy as np

from verode import limits
from verode.arrays import Ints
from verode.data.trajectories import Run, Trajectories
from verode.errors import InputError

# By default, up to this many windows partition a run. More of them overlap.
_MAX_DISJOINT_WINDOWS = 5


def select_evenly_spaced_indices(size: int, count: int) -> Ints:
    """Select at most `count` distinct indices in range(size), evenly spaced from the first to the last."""
    return np.unique(np.rint(np.linspace(0, size - 1, count)).astype(np.int64))


def drop_incomplete_rows(run: Run) -> Run:
    """Return `run` without the samples that have a missing value."""
    is_complete = np.isfinite(run.x).all(axis=1)
    return run if is_complete.all() else run[np.flatnonzero(is_complete)]


def cut_windows(data: Trajectories, count: int = 24, samples: int | None = None) -> list[Run]:
    """Cut windows of complete samples, evenly spaced over the runs and within each.

    Args:
        data: the runs to cut.
        count: the maximum number of windows.
        samples: the length of a window. A shorter run is one window. By default, a run with k windows is cut
            to 1 / min(k, 5) of its length, and to at least 20 samples.

    Returns:
        The windows, ordered by run and then by time.
    """
    if samples is not None and samples < limits.MIN_RUN_SAMPLES:
        raise InputError(f"window_samples is {samples}, and a window needs {limits.MIN_RUN_SAMPLES} or more.")
    runs = [run for run in map(drop_incomplete_rows, data.runs) if len(run) >= limits.MIN_RUN_SAMPLES]
    if not runs:
        raise InputError(
            f"No run has {limits.MIN_RUN_SAMPLES} samples without a missing cell, which a window needs. "
            "Fill the missing cells, or use the default settings, which accept them."
        )
    runs = [runs[i] for i in select_evenly_spaced_indices(len(runs), count)]
    windows = []
    window_counts = _allocate_window_counts(np.array([len(run) for run in runs]), count)
    for run, window_count in zip(runs, window_counts, strict=True):
        default_length = max(
            len(run) // min(window_count, _MAX_DISJOINT_WINDOWS) + 1, limits.MIN_SERIES_LENGTH
        )
        length = min(len(run), samples or default_length)
        starts = select_evenly_spaced_indices(len(run) - length + 1, window_count)
        windows += [run[start : start + length] for start in starts]
    return windows


def _allocate_window_counts(lengths: Ints, count: int) -> list[int]:
    """Give each run one window, and the rest of `count` in proportion to `lengths`."""
    cumulative_counts = np.rint(np.cumsum(lengths) * (count - len(lengths)) / lengths.sum()).astype(np.int64)
    return (1 + np.diff(cumulative_counts, prepend=0)).tolist()
