"""The states from which forecasts of measured runs start."""

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.positions import add_velocities
from verode.data.trajectories import Trajectories
from verode.equations import System


def estimate_states(system: System, data: Trajectories) -> EstimationData:
    """`data` with its noise and a denoised copy, and with velocities if `system` is of second order."""
    has_velocities = len(system.symbols.states) > len(data.symbols.states)
    return add_velocities(data) if has_velocities else EstimationData.from_trajectories(data)


def find_start_row(x: Floats) -> int | None:
    """The first row of `x`, (samples, states), by which every state has had a value. None if none follows."""
    is_known = np.isfinite(x)
    if not is_known.any(axis=0).all():
        return None
    start_row = int(is_known.argmax(axis=0).max())
    return start_row if is_known[start_row + 1 :].any() else None
