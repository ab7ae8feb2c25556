"""The runs at one parameter value, split into training and held-out samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from verode.arrays import Flags, Floats, Ints
from verode.data.gaps import find_gaps
from verode.data.trajectories import Run
from verode.reduce.manifold.sampling import sample_quasi_random_indices
from verode.regression.integral_form import IntegralForm, build_polynomial_quadrature

HELD_OUT_INTERVALS = ((0.09, 0.11), (0.2, 0.225), (0.36, 0.39), (0.55, 0.58), (0.72, 0.75), (0.92, 1.01))
"""In fractions of each run: short intervals, which leave most of a transient for training, and the end."""
MAX_INPUTS = 48
MAX_ROWS = 1200
MAX_WINDOWS = 600
LAG_CHANGE = 0.5
"""The change of the field over one lag, as a fraction of its RMS fluctuation."""
LAGS_PER_LONG_WINDOW = 6
MIN_GAP_RATIO = 4.0
MIN_ERROR_SCALE = 0.02
"""As a fraction of the RMS fluctuation."""
MAX_RELATIVE_ERROR = 2.0


@dataclass(frozen=True, eq=False)
class IntegrationWindows:
    """An integral form, restricted to the samples that it uses.

    Attributes:
        rows: the indices of those samples.
        change: sparse (windows, rows), from values to their change over each window.
        integral: sparse (windows, rows), from values to their integral over each window.
    """

    rows: Ints
    change: sparse.csr_array
    integral: sparse.csr_array


@dataclass(frozen=True, eq=False)
class RunGroup:
    """Runs of POD coefficients that share their parameter values.

    Attributes:
        zero_field: (modes,), the coefficients of a field of zeros.
        noise: the noise level, as a fraction of the RMS fluctuation.
    """

    runs: tuple[Run, ...]
    zero_field: Floats | float = np.inf
    noise: float = 0.0

    @property
    def parameters(self) -> Floats:
        return self.runs[0].parameters

    @cached_property
    def x(self) -> Floats:
        """(samples, modes): all runs, end to end."""
        return np.concatenate([run.x for run in self.runs])

    @cached_property
    def run_offsets(self) -> Ints:
        """(runs,): the row of `x` at which each run starts."""
        return np.cumsum([0, *map(len, self.runs[:-1])])

    @cached_property
    def rms_fluctuation(self) -> float:
        return float(np.sqrt(self.x.var(axis=0).sum())) or 1.0

    @cached_property
    def error_scales(self) -> Floats:
        """(samples,): the denominators of relative errors. They shrink with a field that decays to zero."""
        min_scale = max(MIN_ERROR_SCALE, 30 * self.noise) * self.rms_fluctuation
        return np.clip(np.linalg.norm(self.x - self.zero_field, axis=1), min_scale, self.rms_fluctuation)

    @cached_property
    def run_fractions(self) -> Floats:
        """(samples,): 0 at the start of each run and 1 at its end."""
        return np.concatenate([np.linspace(0, 1, len(run)) for run in self.runs])

    @cached_property
    def is_held_out(self) -> Flags:
        fractions = self.run_fractions
        return np.any([(low <= fractions) & (fractions < high) for low, high in HELD_OUT_INTERVALS], axis=0)

    @cached_property
    def training_rows(self) -> Ints:
        """The samples to fit a decoder on."""
        rows = np.flatnonzero(~self.is_held_out)
        return rows[sample_quasi_random_indices(len(rows), MAX_ROWS)]

    @cached_property
    def validation_rows(self) -> Ints:
        """The samples to score a decoder on."""
        rows = np.flatnonzero(self.is_held_out)
        return rows[sample_quasi_random_indices(len(rows), MAX_ROWS // 4)]

    @cached_property
    def input_map(self) -> Floats:
        """(modes + 1, inputs + 1): the affine map to this group's leading principal components, and a 1."""
        centre = self.x.mean(axis=0)
        energies, directions = np.linalg.eigh(np.atleast_2d(np.cov(self.x.T)))
        energies, directions = energies[::-1], directions[:, ::-1]
        peaks = directions[np.abs(directions).argmax(axis=0), range(len(energies))]
        directions = directions * np.sign(peaks)
        input_count = min(MAX_INPUTS, max(4, len(self.x) // 5), np.sum(energies >= 1e-9 * energies[0]))
        directions = directions[:, :input_count] / self.rms_fluctuation
        return np.block([[directions, np.zeros((len(centre), 1))], [-centre @ directions, 1.0]])

    @cached_property
    def inputs(self) -> Floats:
        """(samples, inputs + 1): every coordinate is a linear combination of these columns."""
        return apply_affine_map(self.x, self.input_map)

    @cached_property
    def lag(self) -> int:
        """The number of samples, a power of 2, over which the field changes by about LAG_CHANGE."""
        max_lag = max(map(len, self.runs)) // 16
        max_change = 1.4 * LAG_CHANGE * self.rms_fluctuation
        lag = 1
        while 2 * lag <= max_lag and self._compute_rms_change(2 * lag) < max_change:
            lag *= 2
        return lag

    @cached_property
    def training_windows(self) -> IntegrationWindows:
        return self._build_windows(self.is_held_out)

    @cached_property
    def all_windows(self) -> IntegrationWindows:
        return self._build_windows(np.zeros(len(self.x), bool))

    def compute_relative_error(self, distances: Floats, rows: Ints) -> Floats:
        """The mean relative error, from distances (..., rows) to the samples `rows`."""
        return np.fmin(distances / self.error_scales[rows], MAX_RELATIVE_ERROR).mean(axis=-1)

    def _compute_rms_change(self, lag: int) -> float:
        changes = np.concatenate([run.x[lag:] - run.x[:-lag] for run in self.runs])
        return float(np.sqrt(np.mean(np.sum(changes**2, axis=1))))

    def _build_windows(self, is_excluded: Flags) -> IntegrationWindows:
        """Short and long windows that cross no gap, no end of a run and no excluded sample."""
        is_break = np.concatenate([np.append(find_gaps(run.t, MIN_GAP_RATIO), True) for run in self.runs])
        is_invalid_step = is_break | is_excluded | np.roll(is_excluded, -1)
        # Over the long windows, a slow coordinate changes by more than its noise.
        long_length = max(self.lag, min(LAGS_PER_LONG_WINDOW * self.lag, max(map(len, self.runs)) // 12))
        short_starts = _select_window_starts(is_invalid_step, self.lag)
        long_starts = _select_window_starts(is_invalid_step, long_length)
        if not short_starts.size and is_excluded.any():
            return self.all_windows
        form = IntegralForm.from_intervals(
            build_polynomial_quadrature([run.t for run in self.runs], node_count=4),
            np.concatenate([short_starts, long_starts]),
            np.concatenate([short_starts + self.lag, long_starts + long_length]),
        )
        rows = np.unique(form.integral.indices).astype(np.int64)
        return IntegrationWindows(rows, form.change[:, rows], form.integral[:, rows])


def apply_affine_map(x: Floats, matrix: Floats) -> Floats:
    """x: (samples, n). matrix: (n + 1, m), whose last row is an offset. Returns (samples, m)."""
    return x @ matrix[:-1] + matrix[-1]


def group_runs(
    runs: Sequence[Run], zero_field: Floats | float = np.inf, noise: float = 0.0
) -> list[RunGroup]:
    """One group for each distinct row of parameter values, in increasing order."""
    runs_by_parameters: dict[tuple[float, ...], list[Run]] = {}
    for run in runs:
        runs_by_parameters.setdefault(tuple(run.parameters), []).append(run)
    return [RunGroup(tuple(runs_by_parameters[key]), zero_field, noise) for key in sorted(runs_by_parameters)]


def _select_window_starts(is_invalid_step: Flags, length: int) -> Ints:
    starts = np.flatnonzero(np.convolve(is_invalid_step, np.ones(length), "valid") == 0)
    return starts[sample_quasi_random_indices(len(starts), MAX_WINDOWS // 2)]
