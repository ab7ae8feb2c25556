"""The physical domain of the states, as far as the data show it."""

from dataclasses import dataclass

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.data.estimation import EstimationData

# A smoothed state may pass a bound by this fraction of its maximum or, if that is more, by this many standard
# deviations of its noise. Beyond the last fraction it is no longer at the bound, however noisy.
_MIN_TOLERANCE, _NOISE_TOLERANCE, _MAX_TOLERANCE = 0.01, 2.0, 0.2


@dataclass(frozen=True)
class StateDomain:
    """Each attribute is (states,).

    Attributes:
        is_positive: the state is never negative, but for noise.
        is_in_unit_interval: it never exceeds 1 either.
        reaches_one: it is in that interval and reaches 1, so it may well be a fraction.
        upper_bounds: the total of the positive states, if they conserve it. Otherwise infinite.
    """

    is_positive: Flags
    is_in_unit_interval: Flags
    reaches_one: Flags
    upper_bounds: Floats

    @classmethod
    def from_data(cls, data: EstimationData) -> "StateDomain":
        x, states = data.smoothed.x, np.arange(data.smoothed.x.shape[1])
        low, high = x.min(axis=0), x.max(axis=0)

        def compute_tolerances(rows: Ints) -> Floats:
            noise = _NOISE_TOLERANCE * data.sigma[rows, states]
            return np.maximum(_MIN_TOLERANCE * high, np.minimum(noise, _MAX_TOLERANCE * high))

        is_positive = low > -compute_tolerances(x.argmin(axis=0))
        tolerances = compute_tolerances(x.argmax(axis=0))
        is_in_unit_interval = is_positive & (high < 1 + tolerances)
        totals = x[:, is_positive].sum(axis=1)
        # Only a sum that is far steadier than its parts is conserved.
        max_change = min(
            tolerances[is_positive].sum(), _MAX_TOLERANCE * (high - low)[is_positive].max(initial=0)
        )
        is_conserved = is_positive & (np.abs(totals - totals.mean()).max() < max_change)
        reaches_one = is_in_unit_interval & (high > 1 - tolerances)
        return cls(
            is_positive, is_in_unit_interval, reaches_one, np.where(is_conserved, totals.mean(), np.inf)
        )
