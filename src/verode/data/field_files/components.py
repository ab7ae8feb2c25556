"""Read a field's components from one file, and convert them to the axes and units of another file."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from verode.arrays import Floats
from verode.data.field_files.formats import StoredArray, open_field_file, supports_partial_reads
from verode.data.field_files.variables import FileVariables
from verode.data.fields import TIME_NAMES, Snapshots
from verode.data.named_axes import expand_to_axes, find_axis_order, get_axis_names, have_same_coordinates
from verode.data.time_axis import StatedTimes
from verode.data.units import convert_variable
from verode.errors import InputError

_CHUNK_BYTES = 32_000_000


@dataclass(frozen=True)
class ReadRequest:
    """What to read from each file, as given to `read_fields`. Data beyond `max_bytes` stays on disk."""

    names: list[str]
    time: str
    dt: float | None
    parameters: list[str]
    weights: str | None
    max_bytes: float


@dataclass(frozen=True, eq=False)
class Component:
    """One variable of one file. snapshots: (samples, *grid). `axis_names` are the grid's, if it has any.

    `parameters` holds each one's value and unit. `weights` broadcast to the grid.
    """

    path: Path
    name: str
    snapshots: Snapshots
    unit: str | None
    times: StatedTimes | None
    time_axis: int | None
    axis_names: tuple[str, ...]
    coordinates: dict[str, np.ndarray]
    latitudes: dict[str, Floats]
    parameters: dict[str, tuple[float, str | None]]
    weights: Floats | None

    @property
    def description(self) -> str:
        return f"{self.name!r} in {self.path}"


def read_components(path: Path, request: ReadRequest) -> dict[str, Component]:
    """Read those of `request.names` that the file holds, by name. An unnamed field has the name ""."""
    with open_field_file(path) as contents:
        variables = FileVariables(path, contents)
        keys = variables.find_field_keys(request.names)
        # Where each component has its own file, only the first one's needs parameters and weights.
        secondary_request = replace(request, parameters=[], weights=None)
        components = {}
        for name, key in keys.items():
            own_request = secondary_request if name in request.names[1:] else request
            components[name] = _read_component(variables, key, own_request, request.max_bytes / len(keys))
        return components


def align_component(component: Component, reference: Component) -> Component:
    """Order the axes of `component` as in `reference`. Raise InputError if their grids differ."""
    if order := find_axis_order(component.axis_names, reference.axis_names, component.description):
        component = replace(
            component,
            snapshots=component.snapshots.transpose(0, *(axis + 1 for axis in order)),
            coordinates={name: component.coordinates[name] for name in reference.axis_names},
        )
    has_same_grid = component.snapshots.shape[1:] == reference.snapshots.shape[1:] and all(
        map(have_same_coordinates, component.coordinates.values(), reference.coordinates.values())
    )
    if not has_same_grid:
        raise InputError(
            f"{component.description} and {reference.description} have different grids, and they need "
            "the same axes. Interpolate them onto one."
        )
    return component


def convert_component(component: Component, reference: Component) -> Component:
    """Convert `component` and its parameters to the units of `reference`, which is from another file."""
    parameters = {}
    for name, (value, unit) in component.parameters.items():
        _, target_unit = reference.parameters[name]
        descriptions = f"{name!r} in {component.path}", f"{name!r} in {reference.path}"
        converted = convert_variable(np.array(value), unit, target_unit, *descriptions)
        parameters[name] = float(converted), target_unit
    snapshots = convert_variable(
        component.snapshots, component.unit, reference.unit, component.description, reference.description
    )
    return replace(component, snapshots=snapshots, parameters=parameters)


def _read_component(variables: FileVariables, key: str, request: ReadRequest, max_bytes: float) -> Component:
    variable = variables.contents[key]
    if variable.dtype.kind not in "biufc" or len(variable.shape) < (1 if request.time == "files" else 2):
        raise InputError(
            f"{key!r} in {variables.path} is {variable.dtype} of shape {variable.shape}. A field holds "
            "numbers, with axes for time and space."
        )
    time_key, time_axis = _find_time_key_and_axis(variables, key, request.time, request.dt)
    axis_names = tuple(name for axis, name in enumerate(get_axis_names(variable)) if axis != time_axis)
    snapshots = _read_snapshots(variables, key, time_axis, max_bytes)
    grid = snapshots.shape[1:]
    coordinates = variables.read_coordinates(key, time_axis)
    weights_key = (
        variables.find_key(request.weights, "weights") if request.weights else variables.find_area_key(key)
    )
    return Component(
        path=variables.path,
        name=key,
        snapshots=snapshots,
        unit=variables.get_unit(key),
        times=variables.read_times(time_key) if time_key and not request.dt else None,
        time_axis=time_axis,
        axis_names=axis_names,
        coordinates=coordinates,
        latitudes=variables.find_latitudes(coordinates),
        parameters={name: _read_parameter(variables, name) for name in request.parameters},
        weights=_read_weights(variables, weights_key, axis_names, grid) if weights_key else None,
    )


def _read_parameter(variables: FileVariables, name: str) -> tuple[float, str | None]:
    value = variables.read_scalar(name, "--parameters")
    return value, variables.get_unit(variables.find_key(name, "--parameters"))


def _read_weights(
    variables: FileVariables, key: str, axis_names: tuple[str, ...], grid: tuple[int, ...]
) -> Floats:
    weights, description = variables.read_numbers(key), f"{key!r} in {variables.path}"
    if axis_names and (names := get_axis_names(variables.contents[key])):
        return expand_to_axes(weights, names, axis_names, description)
    axes = [axis for axis, size in enumerate(grid) if weights.shape == (size,)]
    if len(axes) > 1:
        raise InputError(
            f"{description} could lie along any of the axes {axes} of a snapshot {grid}, all unnamed. "
            "Store one weight for each cell."
        )
    if not axes:
        return weights
    trailing_shape = [1] * (len(grid) - 1 - axes[0])
    return weights.reshape(-1, *trailing_shape)


def _find_time_key_and_axis(
    variables: FileVariables, field_key: str, time: str, dt: float | None
) -> tuple[str | None, int | None]:
    """Resolve the `time` option to the key of the times and the field's time axis. Either may be None."""
    shape, axis_names = variables.contents[field_key].shape, get_axis_names(variables.contents[field_key])
    if time == "files":
        time_key = variables.find_time_key()
        time_names = get_axis_names(variables.contents[time_key]) if time_key else ()
        axes = [
            axis for axis, name in enumerate(axis_names) if name in time_names or name.lower() in TIME_NAMES
        ]
        return None if dt else time_key, axes[0] if axes else None
    if time in axis_names and (dt or time not in variables.contents):
        return None if dt else variables.find_time_key(), axis_names.index(time)
    axis_match = re.fullmatch(r"(?:(.+):)?(-?\d+)", time)
    name = axis_match[1] if axis_match else time
    time_key = variables.find_key(name, "--time") if name else variables.find_time_key()
    if time_key and math.prod(variables.contents[time_key].shape) == 1:
        if not dt:
            raise InputError(
                f"{variables.path} holds one time. If each file is a snapshot, give --time files."
            )
        time_key = None
    if not axis_match:
        return time_key, variables.find_time_axis(field_key, time_key)
    if not -len(shape) <= int(axis_match[2]) < len(shape):
        raise InputError(
            f"--time {time} names no axis of {field_key!r} in {variables.path}, of shape {shape}."
        )
    return time_key, int(axis_match[2]) % len(shape)


def _read_snapshots(variables: FileVariables, key: str, time_axis: int | None, max_bytes: float) -> Snapshots:
    variable = variables.contents[key]
    shape, dtype = variable.shape, np.result_type(variable.dtype, np.float32)
    byte_count = math.prod(shape) * dtype.itemsize
    values: Any
    if byte_count > max_bytes and supports_partial_reads(variables.path):
        import dask.array

        chunk_sizes = (
            {} if time_axis is None else {time_axis: max(1, _CHUNK_BYTES * shape[time_axis] // byte_count)}
        )
        values = dask.array.from_array(
            StoredArray(variables.path.resolve(), key, shape, dtype),
            chunks=tuple(chunk_sizes.get(axis, -1) for axis in range(len(shape))),
            name=False,
            meta=np.empty(0, dtype),
        )
        return values[None] if time_axis is None else np.moveaxis(values, time_axis, 0)
    values = np.asarray(variable[...])
    values = values[None] if time_axis is None else np.moveaxis(values, time_axis, 0)
    return np.require(values, dtype, ["C", "W"])
