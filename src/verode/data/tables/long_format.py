"""Pivot a table in long format (time, variable, value) to one column for each variable."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from verode import limits
from verode.data.tables.names import (
    is_possible_counter_name,
    is_possible_replicate_name,
    is_possible_value_name,
    is_possible_variable_name,
    is_run_name,
)
from verode.data.tables.numbers import extract_text, is_numeric_column, to_numbers
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import MAX_COLUMNS, find_run_columns
from verode.data.tables.runs import drop_non_data_rows, get_run_labels
from verode.data.tables.table import Table, format_truncated_list, list_columns
from verode.data.tables.time_columns import find_time_columns
from verode.data.units import find_unit
from verode.errors import InputError


def pivot_long_format(table: Table, options: ReadOptions, dropped: Counter[str]) -> Table:
    """Return `table` in wide format, unchanged if it already is. Dropped rows are counted in `dropped`."""
    if (variable_column := _find_variable_column(table, options)) is None:
        return table
    time_columns = find_time_columns(table, options, [variable_column])
    if not time_columns:
        raise InputError(
            f"{table.source} is in long format (--variable), which needs a time column (--time)."
        )
    run_columns = find_run_columns(table, options, [*time_columns, variable_column], [])
    if (
        value_column := _find_value_column(table, options, [*time_columns, *run_columns, variable_column])
    ) is None:
        return table
    is_requested = options.variable is not None or options.value is not None
    if not is_requested:
        label_columns = run_columns + _find_parameter_columns(table, options)
        if not _has_long_rows(table, time_columns, label_columns, variable_column, value_column):
            return table
    return _pivot_table(table, time_columns, run_columns, variable_column, value_column, options, dropped)


def _pivot_table(
    table: Table,
    time_columns: list[int],
    run_columns: list[int],
    variable_column: int,
    value_column: int,
    options: ReadOptions,
    dropped: Counter[str],
) -> Table:
    drop_non_data_rows(table, time_columns[0], dropped)
    names = extract_text(table.cells[variable_column]).str.removesuffix(".0").reindex(table.cells.index)
    values = to_numbers(table, value_column, options.decimal)
    dropped["without a variable's name"] += int((names.isna() & np.isfinite(values)).sum())
    cells = table.cells.copy()
    if run_columns:
        cells[run_columns] = get_run_labels(table, run_columns)
    cells, values = cells[names.notna()], values[names.notna()]
    variable_indices, variable_names = pd.factorize(names.dropna())
    limits.enforce_limit(
        len(variable_names), MAX_COLUMNS, f"variables in {table.source}", "Check --variable."
    )

    unit_column = next(iter(table.select_columns(lambda name: name.lower() in ("unit", "units"))), None)
    key_columns = time_columns + run_columns
    used_columns = (*key_columns, variable_column, value_column, unit_column)
    other_columns = [column for column in cells if column not in used_columns]
    rows_by_key = _compute_wide_row_indices(cells[key_columns], variable_indices)
    shared_columns = _find_shared_columns(cells, other_columns, rows_by_key)
    kept_columns = sorted(key_columns + shared_columns)
    row_indices = _compute_wide_row_indices(cells[kept_columns], variable_indices)
    wide_cells = cells[kept_columns].iloc[np.unique(row_indices, return_index=True)[1]]
    limits.enforce_limit(
        len(wide_cells) * len(variable_names),
        limits.MAX_SAMPLES * limits.MAX_STATES,
        "cells",
        "Use fewer variables.",
    )
    matrix = np.full((len(wide_cells), len(variable_names)), np.nan, values.dtype)
    matrix[row_indices, variable_indices] = values
    labels = []
    for index, name in enumerate(variable_names):
        unit_cells = None if unit_column is None else cells[unit_column][variable_indices == index]
        labels.append(_append_unit(table, name, unit_cells, value_column))
    variable_name, value_name = table.describe_column(variable_column), table.describe_column(value_column)
    note = f"Long format: {variable_name} names the variable of each {value_name}."
    if unused_names := [
        table.describe_column(column) for column in other_columns if column not in shared_columns
    ]:
        note += f" Not used, as they differ between variables: {format_truncated_list(unused_names)}."
    pivoted = pd.concat(
        [wide_cells, pd.DataFrame(matrix, wide_cells.index)], axis="columns", ignore_index=True
    )
    kept_names = [table.names[column] for column in kept_columns]
    return replace(
        table, cells=pivoted, names=kept_names + labels, notes=[*table.notes, note], is_pivoted=True
    )


def _find_variable_column(table: Table, options: ReadOptions) -> int | None:
    if options.variable is not None:
        return table.find_column(options.variable, "--variable")
    run_columns = table.find_columns(options.run, "--run")
    candidates = [
        column
        for column in table.select_columns(is_possible_variable_name)
        if column not in run_columns
        and not is_numeric_column(table.cells[column])
        and extract_text(table.cells[column]).nunique() > 1
    ]
    if options.value is not None and len(candidates) != 1:
        raise InputError(
            f"--value needs --variable, the column of variables' names. {table.describe_columns()}"
        )
    states = list_columns(options.states)
    is_wide = options.dt or (states is not None and all(map(table.match_columns, states)))
    return candidates[0] if len(candidates) == 1 and (options.value is not None or not is_wide) else None


def _find_value_column(table: Table, options: ReadOptions, excluded: list[int]) -> int | None:
    """Return None if the table has several numeric columns, and so is not in long format."""
    if options.value is not None:
        return table.find_column(options.value, "--value")
    excluded = excluded + _find_parameter_columns(table, options)
    for predicate in (is_possible_counter_name, is_run_name, is_possible_replicate_name):
        excluded += table.select_columns(predicate)
    numeric_columns = [
        column
        for column in range(len(table.names))
        if column not in excluded and is_numeric_column(table.cells[column])
    ]
    candidates = [
        column for column in numeric_columns if is_possible_value_name(table.names[column])
    ] or numeric_columns
    if len(candidates) != 1 and options.variable is not None:
        raise InputError(
            f"In {table.source}, name the column of values with --value. {table.describe_columns()}"
        )
    return candidates[0] if len(candidates) == 1 else None


def _find_parameter_columns(table: Table, options: ReadOptions) -> list[int]:
    """Those of `options.parameters` that are columns already. The others may be among the variables."""
    return [column for name in list_columns(options.parameters) or () for column in table.match_columns(name)]


def _has_long_rows(
    table: Table, time_columns: list[int], run_columns: list[int], variable_column: int, value_column: int
) -> bool:
    """Whether the labels name variables: a label of a run, or an occasional remark, does not."""
    names = extract_text(table.cells[variable_column]).reindex(table.cells.index)
    if names.count() < table.cells[value_column].count() / 2:
        return False
    rows = get_run_labels(table, run_columns).assign(name=names) if run_columns else names.to_frame("name")
    if run_columns and rows.groupby(run_columns)["name"].nunique().max() < 2:
        return False
    rows = pd.concat([rows, table.cells[time_columns]], axis="columns").dropna().drop_duplicates()
    if rows.duplicated(run_columns + time_columns).any():
        return True
    # Each variable may have its own times. Labels that follow each other once, as time goes on, are phases.
    is_recurring = (rows["name"] != rows["name"].shift()).sum() > rows["name"].nunique()
    return is_possible_value_name(table.names[value_column]) and (
        is_recurring or not rows[time_columns[0]].is_monotonic_increasing
    )


def _compute_wide_row_indices(keys: pd.DataFrame, variable_indices: np.ndarray) -> np.ndarray:
    """Each long row's index in the wide table. A variable that repeats under equal keys begins a new row."""
    key_indices = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    pairs = pd.DataFrame({"key": key_indices, "variable": variable_indices})
    pairs["occurrence"] = pairs.groupby(["key", "variable"]).cumcount()
    return pairs.groupby(["key", "occurrence"], sort=False).ngroup().to_numpy()


def _find_shared_columns(cells: pd.DataFrame, columns: list[int], row_indices: np.ndarray) -> list[int]:
    """Find the columns with one value per wide row, such as a dose, unlike a standard error."""
    is_merged = np.bincount(row_indices) > 1
    value_counts = cells[columns].groupby(row_indices).nunique(dropna=False)[is_merged]
    return [column for column in columns if not (value_counts[column] > 1).mean() > 0.5]


def _append_unit(table: Table, name: str, unit_cells: pd.Series | None, value_column: int) -> str:
    units = [] if unit_cells is None else list(extract_text(unit_cells).unique())
    if len(units) > 1:
        raise InputError(
            f"In {table.source}, {name!r} is in {units[0]!r} and in {units[1]!r}. Give it one unit."
        )
    unit = units[0] if units else find_unit(table.names[value_column])
    return f"{name} ({unit})" if unit and not find_unit(name) else name
