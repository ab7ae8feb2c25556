"""Classify measured input signals."""

import numpy as np

from verode.arrays import Floats

_MIN_UNCHANGED_FRACTION = 0.5


def is_piecewise_constant(u: Floats) -> bool:
    """Whether at least half the samples of `u`, (samples,), repeat the previous one, as a switch's do."""
    return len(u) < 2 or bool(np.mean(np.diff(u) == 0) >= _MIN_UNCHANGED_FRACTION)
