"""Quantiles of a forecast over draws of the constants, computed in blocks of samples."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout.ensemble import integrate_ensemble
from verode.rollout.segments import Segments, pack_runs

_RTOL = 1e-6
# Values of all the draws that are held at once: 64 MB.
_BLOCK_VALUE_COUNT = 8_000_000
# Each draw may take this fraction of the implicit steps of a single forecast.
_IMPLICIT_STEPS_FACTOR = 0.1


class Bands(NamedTuple):
    """Each (samples, states). They are NaN from where too many draws exhausted the step budget."""

    low: Floats
    high: Floats


def compute_bands(system: System, constants: Floats, run: Run, level: float) -> Bands:
    """`constants` has shape (draws, constants). `run` holds the times and the initial state."""
    packed_run = pack_runs([run])
    draw_count, state_count = len(constants), run.x.shape[1]
    tail_index = int((1 - level) / 2 * (draw_count - 1))
    block_size = _BLOCK_VALUE_COUNT // (draw_count * (state_count + 1 + 4 * run.inputs.shape[1]))
    low, high = np.full((2, len(run.t), state_count), np.nan)
    initial_states = np.tile(run.x[0], (draw_count, 1))
    was_exhausted = np.zeros(draw_count, bool)
    low[0] = high[0] = run.x[0]
    for start in range(0, len(run.t) - 1, block_size):
        rows = slice(start, start + block_size + 1)
        t = packed_run.t[rows]
        block = Segments(
            t, np.array([0, len(t)]), packed_run.parameters, packed_run.input_spline_coefficients[rows]
        )
        x, is_exhausted = integrate_ensemble(
            system,
            constants,
            initial_states,
            block,
            _RTOL,
            budget_fraction=(t[-1] - t[0]) / run.duration,
            implicit_steps_factor=_IMPLICIT_STEPS_FACTOR,
            max_failure_count=tail_index,
        )
        initial_states = x[:, -1].copy()
        was_exhausted |= is_exhausted
        is_unknown = np.isnan(x[was_exhausted, :, 0]).sum(axis=0) > tail_index
        low[rows], high[rows] = _compute_quantiles(x, tail_index)
        if is_unknown.any():
            first_unknown = start + is_unknown.argmax()
            low[first_unknown:] = high[first_unknown:] = np.nan
            break
    return Bands(low, high)


def _compute_quantiles(x: Floats, tail_index: int) -> tuple[Floats, Floats]:
    """`x` has shape (draws, samples, states). A failed draw could lie anywhere, so it widens both bounds."""
    ordered = np.moveaxis(x, 0, -1).copy()
    ordered.sort()  # NaN comes last
    failure_counts = np.count_nonzero(np.isnan(x), axis=0)
    low_indices = (tail_index - failure_counts).clip(0)
    low = np.take_along_axis(ordered, low_indices[..., None], axis=-1)[..., 0]
    high = ordered[..., -1 - tail_index]
    is_unbounded = failure_counts > tail_index
    return np.where(is_unbounded, -np.inf, low), np.where(is_unbounded, np.inf, high)
