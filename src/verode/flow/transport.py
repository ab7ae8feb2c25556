"""Advection and diffusion of vorticity, in central differences."""

import numpy as np

from verode.compiled import compile_fastmath_kernel
from verode.flow.case import Case

# Smaller vorticity is set to zero before it becomes subnormal, and slow.
_MIN_VORTICITY = np.float32(1e-15)


class Transport:
    """The explicit update of the vorticity on the grid of `case`, with the time step `dt`."""

    def __init__(self, case: Case, dt: float) -> None:
        self._diffusion = np.float32(dt / (case.reynolds * case.spacing**2))
        self._courant = np.float32(dt / 4)
        self._free_stream = np.array(case.free_stream, np.float32) * np.float32(dt / (2 * case.spacing))
        # u w, v w and w, in a margin of zeros: vorticity that leaves the grid is lost.
        self._fluxes = np.zeros((3, len(case.x) + 2, len(case.y) + 2), np.float32)

    def advance_stage(self, start: np.ndarray, w: np.ndarray, p: np.ndarray, euler_weight: float) -> None:
        """Set w = (1 - euler_weight) start + euler_weight (w + dt dw/dt), in place.

        Args:
            start: the vorticity at the start of the time step, (nx, ny).
            w: the vorticity of the previous stage, (nx, ny).
            p: streamfunction / spacing^2, (nx + 2, ny + 2).
            euler_weight: the Runge-Kutta stage's weight on its Euler step.
        """
        _compute_fluxes(w, p, self._courant, self._free_stream[0], self._free_stream[1], self._fluxes)
        _update_vorticity(start, w, self._fluxes, self._diffusion, np.float32(euler_weight))


@compile_fastmath_kernel
def _compute_fluxes(
    w: np.ndarray, p: np.ndarray, courant: np.float32, u: np.float32, v: np.float32, out: np.ndarray
) -> None:
    nx, ny = w.shape
    for i in range(nx):
        for j in range(ny):
            out[0, i + 1, j + 1] = w[i, j] * (u + courant * (p[i + 1, j + 2] - p[i + 1, j]))
        for j in range(ny):
            out[1, i + 1, j + 1] = w[i, j] * (v - courant * (p[i + 2, j + 1] - p[i, j + 1]))
        for j in range(ny):
            out[2, i + 1, j + 1] = w[i, j]
    # A zero gradient lets vortices leave. With w = 0 here they would reflect as a sawtooth.
    out[:, nx + 1] = out[:, nx]


@compile_fastmath_kernel
def _update_vorticity(
    start: np.ndarray, w: np.ndarray, fluxes: np.ndarray, diffusion: np.float32, euler_weight: np.float32
) -> None:
    uw, vw, old = fluxes[0], fluxes[1], fluxes[2]
    start_weight = np.float32(1) - euler_weight
    for i in range(w.shape[0]):
        for j in range(w.shape[1]):
            centre = old[i + 1, j + 1]
            neighbour_sum = old[i, j + 1] + old[i + 2, j + 1] + old[i + 1, j] + old[i + 1, j + 2]
            inflow = uw[i, j + 1] - uw[i + 2, j + 1] + vw[i + 1, j] - vw[i + 1, j + 2]
            value = start_weight * start[i, j] + euler_weight * (
                centre + inflow + diffusion * (neighbour_sum - np.float32(4) * centre)
            )
            w[i, j] = np.float32(0) if abs(value) < _MIN_VORTICITY else value
