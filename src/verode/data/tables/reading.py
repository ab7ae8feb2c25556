"""Read files or DataFrames into Trajectories, with notes that describe what was read."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from verode import limits
from verode.arrays import Floats
from verode.data.from_arrays import build_trajectories
from verode.data.tables.formats import read_tables
from verode.data.tables.long_format import pivot_long_format
from verode.data.tables.names import is_possible_counter_name
from verode.data.tables.notes import describe_reading
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import Roles, assign_roles, match_roles
from verode.data.tables.runs import TableRun, cut_runs, drop_empty_rows, separate_replicates
from verode.data.tables.table import Table, convert_frame_to_table, format_truncated_list, split_list
from verode.data.time_axis import compute_elapsed_times, format_time_label
from verode.data.trajectories import Trajectories
from verode.data.units import convert_variable, find_suffix_units, find_unit
from verode.errors import InputError

PathLike = str | os.PathLike[str]


def read_trajectories(paths: PathLike | Iterable[PathLike], **options: Any) -> Trajectories:
    """Read trajectories from text, spreadsheet, Parquet, NumPy or MATLAB files.

    Args:
        paths: one file or several, each with one run or several.
        **options: the attributes of `ReadOptions`.

    Raises:
        InputError: if a file cannot be read, or its layout is ambiguous.
    """
    read_options = ReadOptions(**options)
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    limits.enforce_limit(len(files), limits.MAX_RUNS, "files", "Use a subset.")
    stem_counts = Counter(file.stem for file in files)
    tables = []
    for file in files:
        file_tables = read_tables(file, read_options)
        unique_name = file.stem if stem_counts[file.stem] == 1 else str(file)
        prefix = unique_name if len(files) > 1 else ""
        for table in file_tables:
            suffix = table.part_name if len(file_tables) > 1 else ""
            table.part_name = f"{prefix} {suffix}".strip()
        tables += file_tables
    return _assemble_trajectories(tables, read_options)


def read_frames(frame: pd.DataFrame | Iterable[pd.DataFrame], **options: Any) -> Trajectories:
    """As `read_trajectories`, for one DataFrame or several."""
    if isinstance(frame, pd.DataFrame):
        return _assemble_trajectories(
            [convert_frame_to_table(frame, "The DataFrame")], ReadOptions(**options)
        )
    tables = [
        convert_frame_to_table(run_frame, f"DataFrame {index}") for index, run_frame in enumerate(frame)
    ]
    for index, table in enumerate(tables):
        table.part_name = str(index)
    return _assemble_trajectories(tables, ReadOptions(**options))


def _assemble_trajectories(tables: list[Table], options: ReadOptions) -> Trajectories:
    if not tables:
        raise InputError("There is no data: name at least one file.")
    dropped: Counter[str] = Counter()
    tables = [pivot_long_format(table, options, dropped) for table in tables]
    first_table = tables[0]
    roles = assign_roles(first_table, options)
    runs, was_sorted = _collect_runs(tables, roles, options, dropped)
    # Each column's index in the runs' values, which stays fixed when its role changes below.
    value_indices = {column: index for index, column in enumerate(roles.variables)}
    if options.states is None:
        _reclassify_states(first_table, roles, runs, value_indices)
    runs = drop_empty_rows(runs, [value_indices[column] for column in roles.states + roles.inputs], dropped)
    labels = _make_labels(first_table, roles, options)
    times, time_unit = compute_elapsed_times([run.times for run in runs], options.time_unit)
    parameters, inputs = {}, {}
    for column in roles.parameters:
        label, index = labels[column], value_indices[column]
        parameters[label] = [_extract_parameter_value(run, index, label) for run in runs]
    if isinstance(options.parameters, Mapping):
        parameters.update(options.parameters)
    for column in roles.inputs:
        inputs[labels[column]] = [run.values[:, value_indices[column]] for run in runs]
    state_indices = [value_indices[column] for column in roles.states]
    time_header = first_table.names[roles.time[0]] if roles.time else ""
    data = build_trajectories(
        [run.values[:, state_indices] for run in runs],
        times,
        names=[labels[column] for column in roles.states],
        parameters=parameters,
        inputs=inputs,
        run_names=[run.name for run in runs],
        time_label=format_time_label(time_header or "t", time_unit),
    )
    data = replace(data, date_format=runs[0].date_format)
    notes = describe_reading(tables, roles, data, dropped, options, labels, was_sorted=was_sorted)
    return data.with_notes(*notes)


def _collect_runs(
    tables: list[Table], first_roles: Roles, options: ReadOptions, dropped: Counter[str]
) -> tuple[list[TableRun], bool]:
    """Return the runs of all tables, in the units of the first, and whether any had to be sorted."""
    first_table = tables[0]
    runs: list[TableRun] = []
    was_sorted = False
    for table in tables:
        roles = first_roles if table is first_table else match_roles(table, first_table, first_roles, options)
        table_runs = cut_runs(table, roles, options, dropped)
        if not table.is_pivoted:
            was_sorted |= any((np.diff(run.times.values) < 0).any() for run in table_runs)
        # This cannot be left to `build_trajectories`, as `_reclassify_states` examines each replicate.
        table_runs = separate_replicates(table_runs, len(roles.inputs), table.notes)
        if table is not first_table:
            _convert_units(table_runs, table, roles, first_table, first_roles, runs[0].times.unit)
        for run in table_runs:
            run.name = f"{table.part_name} {run.name}".strip() or str(len(runs) + 1)
            runs.append(run)
    return runs, was_sorted


def _convert_units(
    runs: list[TableRun],
    table: Table,
    roles: Roles,
    first_table: Table,
    first_roles: Roles,
    first_time_unit: str | None,
) -> None:
    """Express the values of a further table's `runs` in the units of the first table, in place.

    A column without a header states no unit, and is assumed to be in that of the first table.
    """
    conversions = []
    for index, (column, target_column) in enumerate(zip(roles.variables, first_roles.variables, strict=True)):
        units = find_unit(table.names[column]), find_unit(first_table.names[target_column])
        if units == (None, None):
            units = find_suffix_units(table.names[column], first_table.names[target_column]) or units
        if table.names[column] and first_table.names[target_column] and units[0] != units[1]:
            descriptions = (
                f"{table.describe_column(column)} in {table.source}",
                f"{first_table.describe_column(target_column)} in {first_table.source}",
            )
            for run in runs:
                run.values[:, index] = convert_variable(run.values[:, index], *units, *descriptions)
            conversions.append(f"{table.describe_column(column)} to {units[1]}")
    if not (roles.time and table.names[roles.time[0]]):
        for run in runs:
            run.times = replace(run.times, unit=first_time_unit)
    elif runs[0].times.unit != first_time_unit:
        conversions.insert(0, f"{table.describe_column(roles.time[0])} to {first_time_unit}")
    if conversions:
        table.notes.append(f"Converted in {table.source}: {', '.join(conversions)}.")


def _reclassify_states(
    table: Table, roles: Roles, runs: list[TableRun], value_indices: Mapping[int, int]
) -> None:
    """Remove from the default states the columns that are constant, constant per run, or row numbers."""
    values = [run.values for run in runs]
    has_header = any(table.names) and not table.aliases
    minima = np.array([np.fmin.reduce(run, axis=0) for run in values])
    maxima = np.array([np.fmax.reduce(run, axis=0) for run in values])
    for column in list(roles.states):
        index = value_indices[column]
        if np.nanmin(minima[:, index], initial=np.inf) >= np.nanmax(maxima[:, index], initial=-np.inf):
            roles.unused[column] = "constant"
        elif (minima[:, index] == maxima[:, index]).all():
            roles.parameters.append(column)
        elif is_possible_counter_name(table.names[column]) and _is_row_counter(
            [run[:, index] for run in values], has_header
        ):
            roles.unused[column] = "a row number"
        else:
            continue
        roles.states.remove(column)
    if not roles.states:
        unused = format_truncated_list(
            [f"{table.describe_column(column)} is {reason}" for column, reason in roles.unused.items()]
        )
        raise InputError(f"{table.source} has no column that changes with time. {unused}".strip() + ".")


def _is_row_counter(runs: list[Floats], has_header: bool) -> bool:
    """Whether the values are integers that never repeat in a run. Without a header, they must step by 1."""
    if any((run != np.round(run)).any() or len(np.unique(run)) < len(run) for run in runs):
        return False
    return has_header or all((np.abs(np.diff(run)) == 1).all() for run in runs)


def _make_labels(table: Table, roles: Roles, options: ReadOptions) -> dict[int, str]:
    labels = {
        column: table.names[column] or f"{letter}{index}"
        for letter, columns in (("x", roles.states), ("p", roles.parameters), ("u", roles.inputs))
        for index, column in enumerate(columns)
    }
    if options.names is not None:
        names = split_list(options.names) if isinstance(options.names, str) else list(options.names)
        if len(names) != len(roles.states):
            states = format_truncated_list([table.describe_column(column) for column in roles.states])
            raise InputError(f"--names has {len(names)} name(s), but the states are {states}.")
        labels.update(zip(roles.states, names, strict=True))
    if duplicates := [label for label, count in Counter(labels.values()).items() if count > 1]:
        raise InputError(
            f"{table.source} has two columns named {duplicates[0]!r}. Rename the states with --names, "
            "or choose by index with --states."
        )
    return labels


def _extract_parameter_value(run: TableRun, index: int, label: str) -> complex:
    minimum, maximum = np.fmin.reduce(run.values[:, index]), np.fmax.reduce(run.values[:, index])
    if np.isnan(minimum):
        raise InputError(f"The parameter {label!r} has no value in run {run.name}.")
    if minimum != maximum:
        raise InputError(
            f"The parameter {label!r} changes within run {run.name}, from {minimum:g} to {maximum:g}. "
            "Give a column that varies in time with --inputs."
        )
    return minimum.item()
