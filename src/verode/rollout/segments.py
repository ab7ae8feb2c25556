"""Concatenated runs, in the form that the integrator reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.inputs import is_piecewise_constant
from verode.data.trajectories import Run


class Segments(NamedTuple):
    """Intervals of samples that are integrated independently.

    Attributes:
        t: (samples,).
        offsets: (segments + 1,). Segment i covers the samples from offsets[i] up to offsets[i + 1].
        parameters: (segments, parameters).
        input_spline_coefficients: (samples, inputs, 4), each input's cubic from a sample to the next.
    """

    t: Floats
    offsets: Ints
    parameters: Floats
    input_spline_coefficients: Floats

    def split(self, values: Floats) -> list[Floats]:
        """`values`, (samples, ...), as one array for each segment."""
        return np.split(values, self.offsets[1:-1])

    def with_offsets(self, offsets: Ints) -> "Segments":
        """The same samples in shorter segments. `offsets` includes the present ones."""
        parent_indices = np.searchsorted(self.offsets, offsets[:-1], side="right") - 1
        return Segments(self.t, offsets, self.parameters[parent_indices], self.input_spline_coefficients)


def pack_runs(runs: Sequence[Run]) -> Segments:
    """One segment for each run."""
    return Segments(
        np.concatenate([run.t for run in runs], dtype=np.float64),
        np.cumsum([0, *map(len, runs)], dtype=np.int64),
        np.array([run.parameters for run in runs], dtype=np.float64).reshape(len(runs), -1),
        np.concatenate([_compute_input_coefficients(run) for run in runs]),
    )


def interpolate_input(times: Floats, t: Floats, u: Floats) -> Floats:
    """An input with the samples `u` at `t`, interpolated at `times` as the solvers do."""
    row = (np.searchsorted(t, times, side="right") - 1).clip(0)
    return np.polyval(_fit_cubics(t, u)[row].T, times - t[row])


def _compute_input_coefficients(run: Run) -> Floats:
    coefficients = np.empty((*run.inputs.shape, 4))
    for column, u in enumerate(run.inputs.T):
        coefficients[:, column] = _fit_cubics(run.t, u)
    return coefficients


def _fit_cubics(t: Floats, u: Floats) -> Floats:
    """(samples, 4): a zero-order hold for a piecewise constant input, and a cubic spline for any other."""
    cubics = np.zeros((len(t), 4))
    cubics[:, 3] = u
    if not is_piecewise_constant(u):
        from scipy.interpolate import CubicSpline

        cubics[:-1] = CubicSpline(t, u).c.T
    return cubics
