"""Read the named arrays of NumPy and MATLAB files as columns of tables, one table per run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from verode import limits
from verode.data.matlab import read_matlab_variables
from verode.data.tables.array_axes import split_stacked_runs
from verode.data.tables.names import is_possible_time_name, is_time_name
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import Table, convert_frame_to_table, format_truncated_list, split_list
from verode.data.units import strip_unit
from verode.errors import InputError

RunArrays = list[np.ndarray]  # a variable's array in each run


def read_numpy(path: Path, options: ReadOptions) -> list[Table]:
    with path.open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        variables = {"array": stored} if isinstance(stored, np.ndarray) else dict(stored)
    if len(variables) == 1 and (records := next(iter(variables.values()))).dtype.names:
        return [convert_frame_to_table(pd.DataFrame(records), str(path))]
    return _build_tables(str(path), variables, options)


def read_matlab(path: Path, options: ReadOptions) -> list[Table]:
    variables = read_matlab_variables(path)
    frames = {name: value for name, value in variables.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        return _build_tables(str(path), variables, options, is_matlab=True)
    selected_names = list(frames) if options.sheet in (None, "all") else split_list(options.sheet or "")
    if not set(selected_names) <= set(frames) or (options.sheet is None and len(frames) > 1):
        raise InputError(
            f"{path} has the tables {format_truncated_list(list(frames))}. "
            "Choose with --sheet NAME, or read each as a run with --sheet all."
        )
    tables = []
    for name in selected_names:
        frame = frames[name]
        table = convert_frame_to_table(frame, f"{path} (table {name})")
        table.part_name = name
        units = frame.attrs.get("varUnits") or frame.attrs.get("VariableUnits")
        if units and len(units) == frame.shape[1]:
            for column, unit in enumerate(units):
                table.names[column] += f" ({unit})" if unit else ""
        tables.append(table)
    return tables


def _iterate_numeric_variables(
    variables: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, RunArrays]]:
    """Yield the numeric variables by name, with the fields of structures as `structure.field`."""
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _iterate_numeric_variables(value, f"{prefix}{name}.")
        elif not name.startswith("__") and (arrays := _convert_to_run_arrays(value)):
            yield prefix + name, arrays


def _convert_to_run_arrays(value: Any) -> RunArrays:
    """Each cell of a cell array is a run, and a 3-D array stays whole. Empty if `value` is not numeric."""
    is_cell_array = isinstance(value, list) or np.asarray(value).dtype == object
    cells = list(value) if is_cell_array and np.iterable(value) else [value]
    arrays = [np.asarray(cell) for cell in cells if not isinstance(cell, list | Mapping)]
    # In a 3-D array, an axis of length 1 still distinguishes runs from states.
    arrays = [array if array.ndim == 3 and not is_cell_array else np.squeeze(array) for array in arrays]
    max_ndim = 2 if is_cell_array else 3
    if not all(array.dtype.kind in "iufcmM" and array.size and array.ndim <= max_ndim for array in arrays):
        return []
    if is_cell_array and arrays and not any(array.ndim for array in arrays):
        return [np.array(arrays)]
    return arrays


def _describe_variables(variables: Mapping[str, RunArrays]) -> str:
    def describe_shape(arrays: RunArrays) -> str:
        dimensions = "x".join(map(str, arrays[0].shape)) or "one number"
        return dimensions if len(arrays) == 1 else f"{len(arrays)} runs of {dimensions}"

    return format_truncated_list([f"{name} ({describe_shape(arrays)})" for name, arrays in variables.items()])


def _build_tables(
    source: str, stored: Mapping[str, Any], options: ReadOptions, is_matlab: bool = False
) -> list[Table]:
    variables = _shorten_names(dict(_iterate_numeric_variables(stored)))
    series = {name: arrays for name, arrays in variables.items() if arrays[0].ndim}
    if not series:
        raise InputError(
            f"{source} has no numeric vector or matrix. Save a MATLAB table that lies in a structure as "
            "CSV, with writetable. For snapshots of a field, use --field."
        )
    time_name = _find_time_variable(source, series, options)
    notes = split_stacked_runs(source, variables, time_name, options, is_matlab)
    series = {name: variables[name] for name in series if variables[name][0].ndim < 3}
    if time_name and is_possible_time_name(time_name):
        split_series = _split_run_matrices(series, series[time_name])
        series |= split_series
        variables |= split_series
    reference_name = _find_reference_variable(series, time_name, options)
    lengths = _compute_run_lengths(series, reference_name, is_time=bool(time_name))
    columns, unused = {}, {}
    for name, arrays in variables.items():
        if not (oriented_arrays := _orient_arrays(arrays, lengths)):
            unused[name] = arrays
        elif name.lower() != "dt":
            columns[name] = oriented_arrays
    if unused:
        notes.append(
            f"Not used, as their sizes do not match {reference_name}: {_describe_variables(unused)}."
        )
    step = next((arrays[0] for name, arrays in variables.items() if name.lower() == "dt"), np.empty(0))
    tables = []
    for run_index in range(len(lengths)):
        table = _concatenate_columns(source, {name: arrays[run_index] for name, arrays in columns.items()})
        table.part_name = str(run_index + 1) if len(lengths) > 1 else ""
        table.notes += notes
        table.dt = float(step.real) if step.ndim == 0 and step.real > 0 else None
        tables.append(table)
    return tables


def _shorten_names(variables: Mapping[str, RunArrays]) -> dict[str, RunArrays]:
    """Rename `structure.field` to `field` wherever that name is unique."""
    base_names = {name: name.rpartition(".")[2] for name in variables}
    counts = Counter(base_names.values())
    return {base if counts[base] == 1 else name: variables[name] for name, base in base_names.items()}


def _split_run_matrices(series: Mapping[str, RunArrays], times: RunArrays) -> dict[str, RunArrays]:
    """If `times` is one matrix, split every matrix of its shape into runs that lie along the longer axis."""
    if len(times) != 1 or times[0].ndim != 2:
        return {}
    matrices = {name: arrays[0] for name, arrays in series.items() if len(arrays) == 1}
    return {
        name: list(matrix if len(matrix) < len(matrix.T) else matrix.T)
        for name, matrix in matrices.items()
        if matrix.shape == times[0].shape
    }


def _compute_run_lengths(series: Mapping[str, RunArrays], reference_name: str, is_time: bool) -> list[int]:
    lengths = [max(array.shape) for array in series[reference_name]]
    run_count = len(lengths)
    if is_time and run_count == 1:  # one time vector may serve every run
        matching = (
            arrays for arrays in series.values() if all(lengths[0] in array.shape for array in arrays)
        )
        run_count = max(map(len, matching))
    limits.enforce_limit(run_count, limits.MAX_RUNS, "runs", "For snapshots of a field, use --field.")
    return lengths * (run_count // len(lengths))


def _find_time_variable(source: str, series: Mapping[str, RunArrays], options: ReadOptions) -> str | None:
    if options.time is not None:
        requested = str(options.time)
        if options.time in series:
            return requested
        return next((name for name in series if name.casefold() == requested.casefold()), None)
    if options.dt is not None:
        return None
    candidates = list(filter(is_time_name, series)) or list(filter(is_possible_time_name, series))
    if len(candidates) == 1:
        return candidates[0]
    similar_names = candidates or [name for name in series if re.search(r"(?i)time|(\b|_)t(\b|_)", name)]
    if similar_names and len(series) > 1:
        raise InputError(
            f"Name the variable of {source} that holds the times, such as --time {similar_names[0]}. "
            f"It has {_describe_variables(series)}."
        )
    return None


def _find_reference_variable(
    series: Mapping[str, RunArrays], time_name: str | None, options: ReadOptions
) -> str:
    """Find the variable whose sizes the others must match: the times, a requested state, or the largest."""
    if time_name:
        return time_name
    state_names = split_list(options.states) if isinstance(options.states, str) else []
    for name in map(strip_unit, [str(options.time), *state_names]):
        if name in series:
            return name
    return max(series, key=lambda name: sum(array.size for array in series[name]))


def _orient_arrays(arrays: RunArrays, lengths: list[int]) -> RunArrays | None:
    """Shape a variable as (samples,) or (samples, columns) per run. None if it does not fit `lengths`."""
    first = arrays[0]
    if first.ndim == 3:
        return None
    if len(arrays) == 1 and first.shape in ((), (len(lengths),)) and first.shape != (lengths[0],):
        values = np.broadcast_to(first, len(lengths))
        return [np.full(length, value) for length, value in zip(lengths, values, strict=True)]
    arrays = arrays * len(lengths) if len(arrays) == 1 else arrays
    if len(arrays) != len(lengths) or any(
        length not in array.shape for length, array in zip(lengths, arrays, strict=True)
    ):
        return None
    oriented = [
        array if len(array) == length else array.T for length, array in zip(lengths, arrays, strict=True)
    ]
    return oriented if len({array.shape[1:] for array in oriented}) == 1 else None


def _concatenate_columns(source: str, variables: Mapping[str, np.ndarray]) -> Table:
    names: list[str] = []
    aliases, blocks = {}, []
    for name, values in variables.items():
        if values.ndim == 1:
            names.append(name)
        else:
            aliases.update({len(names) + index: f"{name}[{index}]" for index in range(values.shape[1])})
            names += [""] * values.shape[1]
        blocks.append(pd.DataFrame(values.astype(values.dtype.newbyteorder("="))))
    return Table(source, pd.concat(blocks, axis="columns", ignore_index=True), names, aliases)
