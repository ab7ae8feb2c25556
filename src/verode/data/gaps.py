"""The typical step of sampling times, and gaps in them."""

from collections.abc import Iterable

import numpy as np

from verode.arrays import Flags, Floats
from verode.data.trajectories import Run

_NEIGHBORHOOD_SIZE = 21


def compute_median_step(runs: Iterable[Run]) -> float:
    return float(np.median(np.concatenate([np.diff(run.t) for run in runs])))


def find_gaps(t: Floats, min_ratio: float) -> Flags:
    """(samples - 1,): whether each step of `t` is a gap.

    A gap exceeds `min_ratio` times both the median step and the median of its neighbours, so steps that
    grow gradually, as on a dense logarithmic grid, are not gaps.
    """
    steps = np.diff(t)
    is_gap = steps > min_ratio * np.median(steps) if steps.size else np.zeros(0, bool)
    if is_gap.any():
        from scipy.ndimage import median_filter

        is_gap &= steps > min_ratio * median_filter(steps, _NEIGHBORHOOD_SIZE, mode="mirror")
    return is_gap
