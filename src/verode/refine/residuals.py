"""Residuals that are standard normal and independent under each kind of noise."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.compiled import compile_kernel
from verode.data.noise import compute_correlations

# Below this fraction of the measurement, the logarithm of a rollout is continued by its tangent.
_MIN_LOG_RATIO = 0.05


def compute_log_residuals(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """`log(y / x)` for positive `y`, and minus its derivative by `x`. Both are finite at any `x`."""
    tangent_points = np.maximum(x, _MIN_LOG_RATIO * y)
    return np.log(y / tangent_points) + 1 - x / tangent_points, 1 / tangent_points


def compute_censored_residuals(z: Floats) -> tuple[Floats, Floats]:
    """The residual r with `r**2 / 2 = -log(Phi(z))`, and minus its derivative by `z`.

    `z` is how far a rollout lies beyond the limit at which a cell was clipped, in standard deviations.
    """
    from scipy.special import erfcx, log_ndtr

    residuals = np.sqrt(-2 * log_ndtr(z))
    inverse_mills_ratios = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
    return residuals, inverse_mills_ratios / np.maximum(residuals, 1e-300)


class Decorrelation(NamedTuple):
    """The Prais-Winsten transform of first-order autoregressive noise, on uneven times with missing cells.

    Attributes:
        previous_rows: (samples, states), the row of each cell's previous observation.
        correlations: (samples, states), with that observation. 0 if the segment has none.
    """

    previous_rows: Ints
    correlations: Floats

    @classmethod
    def from_observations(
        cls, t: Floats, is_observed: Flags, offsets: Ints, correlation_times: Floats
    ) -> "Decorrelation":
        rows = np.arange(len(t))[:, None]
        latest_rows = np.maximum.accumulate(np.where(is_observed, rows, -1), axis=0)
        previous_rows = np.vstack([np.full((1, is_observed.shape[1]), -1), latest_rows[:-1]])
        has_previous = is_observed & (previous_rows >= np.repeat(offsets[:-1], np.diff(offsets))[:, None])
        lags = np.where(has_previous, t[:, None] - t[previous_rows], 1.0)
        return cls(previous_rows, has_previous * compute_correlations(lags, correlation_times))

    def apply_to(self, values: Floats) -> None:
        """Transform `values`, (samples, states, columns), in place."""
        _subtract_predictions(values, self.previous_rows, self.correlations)


@compile_kernel
def _subtract_predictions(values: Floats, previous_rows: Ints, correlations: Floats) -> None:
    for row in range(values.shape[0] - 1, 0, -1):
        for state in range(values.shape[1]):
            correlation = correlations[row, state]
            if correlation:
                current, previous = values[row, state], values[previous_rows[row, state], state]
                scale = 1 / np.sqrt(1 - correlation**2)
                for column in range(len(current)):
                    current[column] = (current[column] - correlation * previous[column]) * scale
