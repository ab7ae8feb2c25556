"""Subsample rows without favouring any period."""

from functools import lru_cache

import numpy as np

from verode.arrays import Floats, Ints


def sample_quasi_random_indices(size: int, count: int) -> Ints:
    """At most `count` sorted indices in range(size), from a scrambled Sobol sequence.

    A regular stride would alias with a periodic signal. The sample is the same on every call.
    """
    if size <= count:
        return np.arange(size)
    return np.unique((_generate_sobol_points(count) * size).astype(np.int64))


@lru_cache(maxsize=16)
def _generate_sobol_points(count: int) -> Floats:
    from scipy.stats import qmc  # Slow to import, and a loaded reduction does not need it.

    return qmc.Sobol(1, rng=0).random_base2((count - 1).bit_length())[:count, 0]
