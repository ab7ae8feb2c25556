"""The ranges of the discovery data, so that a forecast can warn when it extrapolates."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import BaseModel

from verode.arrays import Floats
from verode.data.fields import Snapshots

RANGE_MARGIN = 0.1
"""How far a coordinate may leave its range, as a fraction of that range."""
# A start's RMS residual may be a multiple of the data's largest, or a fraction of their fluctuation.
_MAX_RESIDUAL_FACTOR, _MIN_FLUCTUATION_FRACTION = 2.0, 0.3


class ExtrapolationWarning(UserWarning):
    """A forecast goes beyond the data that the model was discovered from."""


class Coverage(BaseModel, frozen=True, allow_inf_nan=False):
    """The region in which a forecast is no extrapolation.

    Attributes:
        parameters: the range of each parameter.
        coordinates: the range of each coordinate.
        distance: the largest RMS distance of a first snapshot from its reconstruction.
    """

    parameters: list[tuple[float, float]]
    coordinates: list[tuple[float, float]]
    distance: float

    @classmethod
    def from_data(cls, parameters: Floats, z: Floats, snapshots: Snapshots, reduced: Snapshots) -> "Coverage":
        """parameters: (runs, parameters). z: (samples, coordinates). `reduced` reconstructs `snapshots`."""
        max_residual = max(map(compute_rms_distance, snapshots, reduced))
        fluctuation = compute_rms_distance(snapshots, snapshots.mean(axis=0))
        return cls(
            parameters=[(column.min(), column.max()) for column in parameters.T],
            coordinates=[(column.min(), column.max()) for column in z.T],
            distance=max(_MAX_RESIDUAL_FACTOR * max_residual, _MIN_FLUCTUATION_FRACTION * fluctuation),
        )

    def find_violations(
        self, parameters: Mapping[str, float], distance: float, t: Floats, z: Floats
    ) -> Iterator[str]:
        """One message for each limit that a forecast z (samples, coordinates) or its start exceeds."""
        for (name, value), (low, high) in zip(parameters.items(), self.parameters, strict=True):
            if not low <= value <= high:
                yield f"{name} = {value:g} is outside the discovery range, {low:g} to {high:g}"
        if distance > self.distance:
            yield "The snapshot is unlike those of the discovery, and its coordinates miss much of it"
        lows, highs = np.transpose(self.coordinates)
        is_outside = (np.abs(z - (lows + highs) / 2) > (0.5 + RANGE_MARGIN) * (highs - lows)).any(axis=1)
        if is_outside.any():
            yield f"At time {t[is_outside.argmax()]:.12g} the coordinates are outside the range of the data"


def compute_rms_distance(first: Snapshots, second: Snapshots) -> float:
    """The root mean square difference, over the cells that are NaN in neither."""
    return float(np.sqrt(np.nanmean(np.square(first - second, dtype=np.float64))))
