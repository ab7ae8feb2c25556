"""One scale, in nats, for weighing a closer fit against a longer equation."""

import math

import numpy as np
from numpy.typing import ArrayLike

from verode.arrays import Floats

# Residuals above the noise are smooth, so they count as about this many observations at any sampling rate.
EFFECTIVE_SAMPLE_SIZE = 20.0


def compute_deviance(
    reduced_chi_square: ArrayLike,
    observation_count: ArrayLike,
    effective_sample_size: ArrayLike = EFFECTIVE_SAMPLE_SIZE,
) -> Floats:
    """The negative log likelihood of residuals whose mean square is `reduced_chi_square` noise variances.

    It is Gaussian up to a `reduced_chi_square` of 1, where it is 0. Beyond that, the number of independent
    observations falls from `observation_count` to `effective_sample_size`.
    """
    chi_square = np.asarray(reduced_chi_square)
    independent_count = np.minimum(observation_count, effective_sample_size)
    excess = np.maximum(chi_square, 1.0)
    return (
        observation_count * (np.minimum(chi_square, 1.0) - 1)
        + (observation_count - independent_count) * (1 - 1 / excess)
        + independent_count * np.log(excess)
    ) / 2


def compute_constant_penalty(signal_variance: float, error_variance: float) -> float:
    """Occam's factor for one constant: 1 nat, and 1 more for each significant digit that the data fix."""
    return 1.0 + max(0.0, math.log10(max(signal_variance, 1e-300) / error_variance) / 2 + 1)
