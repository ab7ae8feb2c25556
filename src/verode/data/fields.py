"""Runs of snapshots of one field: the input of every reduction."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from verode import limits
from verode.arrays import Flags, Floats, Ints
from verode.data.array_values import as_numbers, as_times, repeat_for_runs
from verode.data.named_axes import expand_to_axes, find_axis_order, get_axis_names, have_same_coordinates
from verode.data.time_axis import compute_elapsed_times, format_time_label
from verode.errors import InputError

TIME_NAMES = ("t", "time", "times", "valid_time")
Snapshots = Any
"""(samples, *grid) of float32 or float64: a NumPy array, or a Dask array that is read a block at a time."""


@dataclass(frozen=True, eq=False)
class FieldRun:
    """One run of snapshots. Indexing selects samples.

    Attributes:
        t: (samples,), increasing.
        snapshots: (samples, *grid).
        parameters: (parameters,).
        name: the run's name in messages and reports.
    """

    t: Floats
    snapshots: Snapshots
    parameters: Floats
    name: str

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | Ints) -> "FieldRun":
        return replace(self, t=self.t[rows], snapshots=self.snapshots[rows])


@dataclass(frozen=True, eq=False)
class Fields:
    """Runs of one field on one grid.

    Attributes:
        runs: the runs of snapshots.
        parameters: the names of the parameters.
        weights: (*grid), the cell areas. None means equal cells.
        component_axis: the axis of the grid, if any, that indexes quantities such as u, v and p.
        coordinates: one entry for each axis of the grid, in order, or none.
        name: the name of the field.
        time_label: the label of the time, with any unit.
        notes: messages on what was read or assumed.
    """

    runs: tuple[FieldRun, ...]
    parameters: tuple[str, ...] = ()
    weights: Floats | None = None
    component_axis: int | None = None
    coordinates: Mapping[str, np.ndarray] = field(default_factory=dict)
    name: str = "field"
    time_label: str = "t"
    notes: tuple[str, ...] = ()

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape of one snapshot."""
        return self.runs[0].snapshots.shape[1:]

    @property
    def samples(self) -> int:
        """The total number of snapshots."""
        return sum(map(len, self.runs))

    @cached_property
    def valid(self) -> Flags:
        """(*grid): False in masked cells, such as those of a solid body."""
        return np.logical_and.reduce([np.isfinite(np.asarray(run.snapshots[0])) for run in self.runs])

    def __getitem__(self, rows: slice | Ints) -> "Fields":
        """Select the same samples of every run."""
        return self.with_runs(run[rows] for run in self.runs)

    def with_runs(self, runs: Iterable[FieldRun]) -> "Fields":
        """Return a copy that holds `runs` instead."""
        return replace(self, runs=tuple(runs))

    def with_notes(self, *notes: str) -> "Fields":
        """Return a copy with `notes` appended."""
        return replace(self, notes=self.notes + notes)

    def compute_digest(self) -> str:
        """Compute a SHA-256 of the grid, times, parameters and eight evenly spaced snapshots per run."""
        digest = hashlib.sha256(repr((self.grid, self.parameters)).encode())
        for run in self.runs:
            sampled_snapshots = run.snapshots[np.linspace(0, len(run) - 1, 8).astype(int)]
            for values in (run.t, run.parameters, sampled_snapshots):
                digest.update(np.asarray(values, np.float64).tobytes())
        return digest.hexdigest()


def build_fields(
    snapshots: Any,
    t: Any,
    *,
    parameters: Mapping[str, Any] | None = None,
    weights: Any = None,
    component_axis: int | None = None,
    coordinates: Mapping[str, Any] | None = None,
    name: str = "field",
    run_names: Sequence[str] | None = None,
    time_label: str = "t",
) -> Fields:
    """Validate arrays of snapshots and build Fields.

    A cell that is NaN throughout a run is masked. Other NaN values are interpolated in time. The axes of
    xarray arrays are matched by name. Complex snapshots gain a first axis for the real and imaginary part.

    Args:
        snapshots: (samples, *grid), or a list with one such array per run.
        t: (samples,), shared by all runs, or a list with one array per run.
        parameters: for each name, one value per run.
        weights: cell areas, which broadcast to the grid.
        component_axis: the axis of the grid that indexes quantities such as u, v and p.
        coordinates: the coordinate values along each axis of the grid, by axis name.
        name: the name of the field.
        run_names: the name of each run. The default is its index.
        time_label: the label of the time.

    Raises:
        InputError: if the shapes do not match, a value is invalid, or a limit is exceeded.
    """
    if t is None:
        raise InputError("The times are missing: pass t, with one time for each snapshot.")
    stacks = list(snapshots) if _has_several_runs(snapshots, t) else [snapshots]
    limits.enforce_limit(len(stacks), limits.MAX_RUNS, "runs", "Use a subset.")
    t_by_run = repeat_for_runs(t, len(stacks), 1, "t")
    stated_times = [as_times(run_t, f"t of run {index}") for index, run_t in enumerate(t_by_run)]
    times, time_unit = compute_elapsed_times(stated_times)
    stacks, axis_names = _align_named_axes(stacks)
    if axis_names and get_axis_names(weights):
        weights = expand_to_axes(
            as_numbers(weights, "The weights"), get_axis_names(weights), axis_names, "weights"
        )
    runs = _build_runs(stacks, times, parameters or {}, run_names)
    grid = runs[0].snapshots.shape[1:]
    if component_axis is not None and not -len(grid) <= component_axis < len(grid):
        raise InputError(f"component_axis is {component_axis}, but one snapshot has the shape {grid}.")
    component_axis = None if component_axis is None else component_axis % len(grid)
    coordinates = coordinates or dict(zip(axis_names, map(np.arange, grid), strict=False))
    if any(np.iscomplexobj(run.snapshots) for run in runs):
        runs = [replace(run, snapshots=split_complex_field(run.snapshots, axis=1)) for run in runs]
        grid = (2, *grid)
        component_axis = 0 if component_axis is None else component_axis + 1
        coordinates = coordinates and {"part": np.array(["real", "imaginary"]), **coordinates}
    filled = [_fill_missing_values(run) for run in runs]
    fields = Fields(
        tuple(run for run, _ in filled),
        tuple(parameters or ()),
        None if weights is None else _broadcast_weights(weights, grid),
        component_axis,
        {axis: np.asarray(values) for axis, values in coordinates.items()},
        name,
        format_time_label(time_label, time_unit),
    )
    if fields.samples < limits.MIN_SNAPSHOTS:
        raise InputError(
            f"Too few snapshots: there are {fields.samples}, and {limits.MIN_SNAPSHOTS} are needed."
        )
    if not fields.valid.any():
        raise InputError("Every cell is NaN or infinite. Check that this is the variable that you meant.")
    notes = []
    if masked_count := np.count_nonzero(~fields.valid):
        notes.append(f"{masked_count:,} masked cells are left out.")
    if filled_count := sum(count for _, count in filled):
        notes.append(f"{filled_count:,} missing values were interpolated in time.")
    return fields.with_notes(*notes)


def is_lazy(snapshots: Snapshots) -> bool:
    """Whether `snapshots` is a Dask array."""
    return hasattr(snapshots, "__dask_graph__")


def split_complex_field(values: Snapshots, axis: int) -> Snapshots:
    """Stack the real and the imaginary part along a new `axis`. A masked cell is NaN in both."""
    return np.stack([values.real, np.where(np.isnan(values), np.nan, values.imag)], axis=axis)


def _has_several_runs(snapshots: Any, t: Any) -> bool:
    if np.iterable(t) and np.iterable(next(iter(t), None)):
        return True
    return isinstance(snapshots, list | tuple) and len(snapshots) != np.size(t)


def _align_named_axes(stacks: list[Any]) -> tuple[list[Any], tuple[str, ...]]:
    """Put time first in xarray arrays, and the grid's axes as in the first run. Also return their names."""
    arrays = []
    grid_names: tuple[str, ...] = ()
    for index, stack in enumerate(stacks):
        if names := get_axis_names(stack):
            names = tuple(sorted(names, key=lambda name: name.lower() not in TIME_NAMES))
            grid_names = grid_names or names[1:]
            order = find_axis_order(names[1:], grid_names, f"Run {index}")
            for name in set(names[1:]) & set(stack.coords) & set(getattr(stacks[0], "coords", ())):
                if not have_same_coordinates(stack[name].to_numpy(), stacks[0][name].to_numpy()):
                    raise InputError(
                        f"Run {index} and run 0 differ along {name!r}. Reindex them onto one grid."
                    )
            stack = stack.transpose(names[0], *(grid_names if order else names[1:])).data
        arrays.append(stack)
    return arrays, grid_names


def _as_snapshots(values: Any) -> Snapshots:
    """Floating-point arrays are not copied, as they may fill most of the memory."""
    is_floating = getattr(values, "dtype", None) in ("f4", "f8", "c8", "c16")
    if is_lazy(values) and values.dtype.kind in "biufc":
        return values if is_floating else values.astype(np.float32)
    if isinstance(values, np.ndarray) and not np.ma.is_masked(values) and is_floating:
        return np.asarray(values)
    return as_numbers(values, "The snapshots", allow_complex=True)


def _build_runs(
    stacks: list[Any], times: list[Floats], parameters: Mapping[str, Any], run_names: Sequence[str] | None
) -> list[FieldRun]:
    """Build one run for each of `stacks`, all on the same grid."""
    values_by_parameter = [
        repeat_for_runs(values, len(stacks), 0, f"parameter {name!r}") for name, values in parameters.items()
    ]
    runs = []
    for index, stack in enumerate(stacks):
        run_parameters = [values[index] for values in values_by_parameter]
        runs.append(
            _build_run(stack, times[index], run_parameters, run_names[index] if run_names else str(index))
        )
    grids = {run.snapshots.shape[1:] for run in runs}
    if len(grids) != 1:
        raise InputError(f"The runs need one grid, and they have {sorted(grids)}. Interpolate them onto one.")
    return runs


def _build_run(snapshots: Any, t: Floats, parameters: list[Any], name: str) -> FieldRun:
    snapshots = _as_snapshots(snapshots)
    if t.ndim != 1 or snapshots.ndim < 2 or len(snapshots) != len(t) or not snapshots.size:
        raise InputError(
            f"In run {name}, the snapshots have shape {snapshots.shape} and t has shape {t.shape}. "
            "They must be (samples, *grid) and (samples,): move the time axis to the front."
        )
    values = as_numbers(parameters, "Each parameter")
    if not np.isfinite(t).all() or values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(f"Run {name} needs a finite time for each snapshot, and finite parameter values.")
    run = FieldRun(t, snapshots, values, name)
    if (np.diff(t) < 0).any():
        run = run[np.argsort(t, kind="stable")]
    if (repeated := run.t[1:][np.diff(run.t) == 0]).size:
        raise InputError(f"The time {repeated[0]:.12g} is repeated in run {name}. Remove the repeats.")
    return run


def _fill_missing_values(run: FieldRun) -> tuple[FieldRun, int]:
    """Interpolate the cells that are NaN at some times only. Also return the number of filled values.

    A Dask array is skipped, which saves a pass over it: the reduction rejects one with missing values.
    """
    if is_lazy(run.snapshots):
        return run, 0
    missing_counts = np.zeros(run.snapshots.shape[1:], np.int32)
    for snapshot, time in zip(run.snapshots, run.t, strict=True):
        if np.isinf(snapshot).any():
            raise InputError(f"Run {run.name} has an infinite value at time {time:g}. Cut the run before it.")
        missing_counts += np.isnan(snapshot)
    is_incomplete = (missing_counts > 0) & (missing_counts < len(run))
    if not is_incomplete.any():
        return run, 0
    snapshots = run.snapshots.copy()
    for series in (snapshots[:, *cell] for cell in np.argwhere(is_incomplete)):
        is_missing = np.isnan(series)
        series[is_missing] = np.interp(run.t[is_missing], run.t[~is_missing], series[~is_missing])
    return replace(run, snapshots=snapshots), int(missing_counts[is_incomplete].sum())


def _broadcast_weights(weights: Any, grid: tuple[int, ...]) -> Floats:
    areas = as_numbers(weights, "The weights")
    try:
        areas = np.broadcast_to(np.nan_to_num(areas, posinf=-1.0), grid)
    except ValueError as error:
        raise InputError(f"The weights have shape {areas.shape}, but one snapshot has {grid}.") from error
    if (areas < 0).any() or not areas.any():
        raise InputError("The weights are cell areas: they must be finite, not negative and not all zero.")
    return areas
