"""Assemble Fields from the components that were read from each file."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from verode.data.field_files.cells import compute_cell_areas, find_component_axis
from verode.data.field_files.components import (
    Component,
    ReadRequest,
    align_component,
    convert_component,
    read_components,
)
from verode.data.fields import Fields, Snapshots, build_fields
from verode.data.time_axis import StatedTimes, compute_elapsed_times, format_time_label
from verode.errors import InputError

_MAX_IN_MEMORY_BYTES = 1_000_000_000
_MAX_LISTED_COUNT = 5
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_fields(
    paths: Paths,
    name: str | Sequence[str] | None = None,
    *,
    time: str | int | None = None,
    dt: float | None = None,
    parameters: Sequence[str] = (),
    weights: str | None = None,
    component_axis: int | Literal["files"] | None = None,
    grid: Sequence[int] | None = None,
    lazy: bool | None = None,
) -> Fields:
    """Read snapshots from NumPy, NetCDF, HDF5 or MATLAB files. By default, each file is a run.

    Args:
        paths: one file or several.
        name: the field's variable, or several ("u,v"), which become the first axis of the grid.
        time: the variable of times, the index of the time axis, both ("NAME:AXIS"), or "files" if the
            files are consecutive parts of one run.
        dt: the interval between snapshots, instead of stored times.
        parameters: names of scalars that each file stores, or a value for each run ("Re=150:200").
        weights: the variable of cell areas. By default they are computed from the coordinates.
        component_axis: the axis that indexes quantities, or "files" if each file is one component.
        grid: the shape of a snapshot that is stored as a vector, in the memory order of the file's format.
        lazy: whether to leave the snapshots on disk as Dask arrays. By default, data beyond 1 GB stays there.

    Raises:
        InputError: if a file cannot be read, or its contents are ambiguous or inconsistent.
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if not files:
        raise InputError("Name at least one file of snapshots.")
    if dt is not None and not 0 < dt < math.inf:
        raise InputError(f"--dt must be a positive number, not {dt}.")
    names = [part for part in (name.split(",") if isinstance(name, str) else name or ()) if part]
    parameters = [parameters] if isinstance(parameters, str) else parameters
    stored_parameters = [parameter for parameter in parameters if "=" not in parameter]
    max_bytes = _MAX_IN_MEMORY_BYTES / len(files)
    if lazy is not None:
        max_bytes = 0 if lazy else math.inf
    request = ReadRequest(names, "" if time is None else str(time), dt, stored_parameters, weights, max_bytes)
    series = _read_series(files, request, is_file_a_component=component_axis == "files")
    series, time_unit = _convert_times(series)
    if time == "files":
        series = [[_concatenate_in_time(components)] for components in series]
    runs = _pair_components(series)
    if grid is not None:
        runs = [[_reshape_grid(component, tuple(grid)) for component in run] for run in runs]
    reference = runs[0][0]
    keys = [component.path.stem if component_axis == "files" else component.name for component in runs[0]]
    coordinates = ({"component": np.array(keys)} if len(keys) > 1 else {}) | reference.coordinates
    fields = build_fields(
        list(map(_stack_components, runs)),
        [_get_times(run, dt) for run in runs],
        parameters={key: [run[0].parameters[key][0] for run in runs] for key in stored_parameters}
        | dict(
            _parse_parameter_values(parameter)
            for parameter in parameters
            if parameter not in stored_parameters
        ),
        weights=reference.weights,
        component_axis=component_axis
        if isinstance(component_axis, int)
        else find_component_axis(coordinates),
        coordinates=coordinates,
        name=", ".join(keys),
        run_names=[run[0].path.stem for run in runs],
        time_label=format_time_label("t", time_unit),
    )
    fields = fields.with_notes(*_describe_sources(runs))
    layout = "one per file" if reference.time_axis is None else f"along axis {reference.time_axis}"
    fields = fields.with_notes(f"Read {fields.samples:,} snapshots of {fields.name} {fields.grid}, {layout}.")
    if reference.weights is None:
        areas = compute_cell_areas(fields.coordinates, reference.latitudes, fields.component_axis)
        fields = replace(fields, weights=areas)
    if weights is None and fields.weights is not None:
        fields = fields.with_notes("Cells are weighted by their areas.")
    return fields


def _describe_sources(runs: list[list[Component]]) -> Iterator[str]:
    """Yield notes on the files that were paired, and on the units that were converted."""
    paths_by_run = [dict.fromkeys(str(component.path) for component in run) for run in runs]
    if pairs := [" with ".join(paths) for paths in paths_by_run if len(paths) > 1]:
        ellipsis = "; ..." if len(pairs) > _MAX_LISTED_COUNT else ""
        yield f"Components were paired by file name: {'; '.join(pairs[:_MAX_LISTED_COUNT])}{ellipsis}."
    conversions = (
        f"{component.description} was converted from {component.unit} to {reference.unit}."
        for run in runs
        for component, reference in zip(run, runs[0], strict=True)
        if component.unit != reference.unit
    )
    yield from islice(conversions, _MAX_LISTED_COUNT)


def _read_series(files: list[Path], request: ReadRequest, is_file_a_component: bool) -> list[list[Component]]:
    """Read each component from every file that holds it, and convert these to one grid and one unit."""
    by_name: dict[object, list[Component]] = defaultdict(list)
    for index, path in enumerate(files):
        for name, component in read_components(path, request).items():
            by_name[(index, name) if is_file_a_component else name].append(component)
    if not is_file_a_component and list(by_name) != [""]:
        if missing := [name for name in request.names if name not in by_name]:
            raise InputError(
                f"No file has a variable {missing[0]!r} (--field): {', '.join(map(str, files[:4]))}."
            )
        if len({len(components) for components in by_name.values()}) > 1 or "" in by_name:
            counts = ", ".join(f"{name!r} is in {len(components)}" for name, components in by_name.items())
            raise InputError(f"Every component needs the same number of files, and {counts}.")
        by_name = {name: by_name[name] for name in request.names}
    reference = next(iter(by_name.values()))[0]
    return [
        [convert_component(align_component(component, reference), components[0]) for component in components]
        for components in by_name.values()
    ]


def _convert_times(series: list[list[Component]]) -> tuple[list[list[Component]], str | None]:
    """Convert every component's times to the unit and epoch of the first. Also return that unit."""
    stated_times = {
        component: component.times for components in series for component in components if component.times
    }
    if not stated_times:
        return series, None
    elapsed, unit = compute_elapsed_times(list(stated_times.values()))
    times = {
        component: StatedTimes(t, component.description)
        for component, t in zip(stated_times, elapsed, strict=True)
    }
    return [
        [replace(component, times=times.get(component)) for component in components] for components in series
    ], unit


def _make_natural_sort_key(component: Component) -> str:
    """Order file names by their numbers, so that 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(component.path))


def _concatenate_in_time(components: list[Component]) -> Component:
    components = sorted(components, key=_make_natural_sort_key)
    first = components[0]
    if other := next((part for part in components if part.parameters != first.parameters), None):
        raise InputError(
            f"{other.path} and {first.path} differ in their parameters, so they are not one run."
        )
    times = [
        part.times.values
        for part in components
        if part.times and len(part.times.values) == len(part.snapshots)
    ]
    has_all_times = len(times) == len(components)
    return replace(
        first,
        snapshots=np.concatenate([part.snapshots for part in components]),
        times=StatedTimes(np.concatenate(times), first.description) if has_all_times else None,
    )


def _pair_components(series: list[list[Component]]) -> list[list[Component]]:
    """Group the components by run. Separate files are paired in the order of their names."""
    runs = zip(*(sorted(components, key=_make_natural_sort_key) for components in series), strict=True)
    runs_by_first_component = {run[0]: list(run) for run in runs}
    return [runs_by_first_component[component] for component in series[0]]


def _get_times(run: list[Component], dt: float | None) -> np.ndarray:
    first = run[0]
    if dt:
        return np.arange(len(first.snapshots)) * dt
    if first.times is None:
        raise InputError(f"{first.path} has no variable named t or time. Name it with --time, or give --dt.")
    t = first.times.values
    for other in run[1:]:
        if other.times and not np.allclose(other.times.values - t, 0, atol=1e-6 * np.ptp(t)):
            raise InputError(f"{other.description} and {first.description} have different times.")
    return t


def _stack_components(run: list[Component]) -> Snapshots:
    first = run[0]
    for other in run[1:]:
        if len(other.snapshots) != len(first.snapshots):
            raise InputError(
                f"{other.description} and {first.description} have different numbers of snapshots."
            )
    return np.stack([component.snapshots for component in run], axis=1) if len(run) > 1 else first.snapshots


def _reshape_grid(component: Component, grid: tuple[int, ...]) -> Component:
    shape = component.snapshots.shape[1:]
    if shape != (math.prod(grid),) or min(grid, default=0) < 1:
        raise InputError(
            f"--grid {','.join(map(str, grid))} needs snapshots of {math.prod(grid):,} values in a vector, "
            f"and those of {component.description} have the shape {shape}."
        )

    def reshape_rows(rows: Snapshots) -> Snapshots:
        if component.path.suffix.lower() != ".mat":
            return rows.reshape(len(rows), *grid)
        # MATLAB flattens with the first index changing fastest.
        return rows.reshape(len(rows), *grid[::-1]).transpose(0, *range(len(grid), 0, -1))

    weights = component.weights
    return replace(
        component,
        snapshots=reshape_rows(component.snapshots),
        coordinates={f"axis {axis}": np.arange(size) for axis, size in enumerate(grid)},
        weights=reshape_rows(weights[None])[0] if weights is not None and weights.shape == shape else weights,
    )


def _parse_parameter_values(parameter: str) -> tuple[str, list[float] | float]:
    """Parse `Re=150:200` into the name and one value per run, or `Re=150` into one value for all runs."""
    name, _, text = parameter.partition("=")
    try:
        values = [float(value) for value in text.split(":")]
    except ValueError as error:
        raise InputError(
            f"--parameters {parameter} needs a number for each file, as in Re=150:200."
        ) from error
    return name, values if len(values) > 1 else values[0]
