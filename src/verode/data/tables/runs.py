"""Cut a table's rows into runs."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from verode import limits
from verode.arrays import Ints
from verode.data.replicates import find_reversals, split_run
from verode.data.tables.cells import classify_cell
from verode.data.tables.numbers import to_numbers
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import Roles
from verode.data.tables.row_order import check_row_order
from verode.data.tables.table import Table
from verode.data.tables.time_columns import read_time_columns
from verode.data.time_axis import StatedTimes, find_time_unit
from verode.errors import InputError

_EMPTY_ROW_REASON = "without values"
_MAX_FOOTER_ROWS = 8
_TOTAL = re.compile(r"(?i)(totals?|sum|mean|average):?$")


@dataclass
class TableRun:
    """One run. values: (samples, variables), in the order of the roles. `indices`: its rows in the table."""

    name: str
    times: StatedTimes
    values: np.ndarray
    indices: Ints | None = None
    date_format: str | None = None


def cut_runs(
    table: Table, roles: Roles, options: ReadOptions, dropped: Counter[str], *, keep_empty_rows: bool = False
) -> list[TableRun]:
    """Return the runs, with their rows in the table's order. `dropped` counts omitted rows by reason."""
    drop_non_data_rows(table, (roles.time or roles.states)[0], dropped)
    values = np.column_stack([to_numbers(table, column, options.decimal) for column in roles.variables])
    state_count, parameter_count = len(roles.states), len(roles.parameters)
    groups = _group_rows(table, roles, values[:, state_count : state_count + parameter_count])
    t, date_format = _read_times(table, roles, options, [rows for _, rows in groups])
    has_time = ~pd.isna(t.values)
    is_empty = np.isnan(values).all(axis=1) & (not keep_empty_rows)
    dropped["without a time"] += int((~has_time & ~is_empty).sum())
    dropped[_EMPTY_ROW_REASON] += int(is_empty.sum())
    is_usable = has_time & ~is_empty
    runs = []
    for name, rows in groups:
        rows = rows[is_usable[rows]]
        restarts = find_reversals(t.values[rows]) if options.split_runs else np.empty(0, int)
        limits.enforce_limit(len(restarts), limits.MAX_RUNS, "runs", "Check the time column.")
        for number, segment in enumerate(np.split(rows, restarts), 1):
            if not segment.size:
                continue
            checked_rows = segment
            if table.is_pivoted:  # Only the rows of a single state are in order. Check the sparsest one.
                is_known = np.isfinite(values[segment, :state_count])
                checked_rows = segment[is_known[:, is_known.sum(axis=0).argmin()]]
            check_row_order(table, roles, checked_rows, t.values[checked_rows], options, date_format)
            label = f"{name} {number}".strip() if restarts.size else name
            times = replace(t, values=t.values[segment])
            runs.append(TableRun(label, times, values[segment], segment, date_format))
    if not runs:
        raise InputError(
            f"{table.source} has no row with both a time and a value. {table.describe_columns()}"
        )
    return runs


def separate_replicates(runs: list[TableRun], input_count: int, notes: list[str]) -> list[TableRun]:
    """Split each run into replicates that are sorted by time. Notes on equal times are added to `notes`."""
    separated = []
    for run in runs:
        replicates, run_notes = split_run(run.name, run.times.values, run.values, input_count)
        notes += run_notes
        for name, t, values in replicates:
            separated.append(TableRun(name, replace(run.times, values=t), values, None, run.date_format))
    return separated


def drop_empty_rows(runs: list[TableRun], value_indices: list[int], dropped: Counter[str]) -> list[TableRun]:
    """Drop the rows that have no value at any of `value_indices`, and the runs that become empty."""
    kept_runs = []
    for run in runs:
        has_value = np.isfinite(run.values[:, value_indices]).any(axis=1)
        dropped[_EMPTY_ROW_REASON] += int((~has_value).sum())
        if has_value.any():
            times = replace(run.times, values=run.times.values[has_value])
            kept_runs.append(replace(run, times=times, values=run.values[has_value]))
    if not kept_runs:
        raise InputError("The columns chosen as states hold no values. Check --states.")
    return kept_runs


def _read_times(
    table: Table, roles: Roles, options: ReadOptions, runs: list[Ints]
) -> tuple[StatedTimes, str | None]:
    """Return every row's time, and the format of any dates."""
    if not roles.time:
        # With a time step, a row without values still advances the time.
        t = np.empty(len(table.cells))
        for rows in runs:
            t[rows] = np.arange(len(rows)) * float(options.dt or table.dt or 1)
        return StatedTimes(t, f"the time step of {table.source}"), None
    t, date_format = read_time_columns(table, roles.time, options, runs)
    unit = find_time_unit(table.names[roles.time[0]]) if t.dtype.kind == "f" else None
    return StatedTimes(t, f"{table.describe_column(roles.time[0])} in {table.source}", unit), date_format


def drop_non_data_rows(table: Table, column: int, dropped: Counter[str]) -> None:
    """Drop the header where joined files repeat it, and lines such as "Total" below the data."""
    cells = table.cells
    if cells[column].dtype.kind == "O" and table.names[column]:
        is_header = cells[column].astype("str").str.strip() == table.names[column]
        dropped["that repeat the header"] += int(is_header.sum())
        cells = cells[~is_header]
    end = len(cells)
    for row in range(end - 1, max(end - 1 - _MAX_FOOTER_ROWS, 0), -1):
        first_cell, key = str(cells[0].iloc[row]).strip(), str(cells[column].iloc[row]).strip()
        if _TOTAL.match(first_cell) or (classify_cell(key) == "word" and key[0].isalpha()):
            end = row
        elif classify_cell(key) != "missing":
            break
    if end < len(cells) and classify_cell(str(cells[column].iloc[end - 1])) != "word":
        dropped["of text below the data"] += len(cells) - end
        cells = cells.iloc[:end]
    table.cells = cells


def get_run_labels(table: Table, columns: list[int]) -> pd.DataFrame:
    """The cells of `columns`, forward-filled, because a sheet often labels only the first row of a run."""
    labels = table.cells[columns].apply(
        lambda cells: cells.astype("str").str.strip().replace("", None) if cells.dtype.kind == "O" else cells
    )
    return labels.ffill().bfill()


def _group_rows(table: Table, roles: Roles, parameters: np.ndarray) -> list[tuple[str, Ints]]:
    """Return each run's name and rows. Group by the run columns, or else by the parameters' values."""
    if roles.run:
        keys = get_run_labels(table, roles.run)
        remedy = "Check the column that marks them (--run)."
    else:
        keys = pd.DataFrame(np.real_if_close(parameters)).ffill().bfill()
        remedy = "A parameter is fixed in a run: give a column that varies with --inputs."
    if keys.empty or keys.isna().all(axis=None):
        return [("", np.arange(len(keys)))]
    run_indices = keys.groupby(list(keys.columns), sort=False, dropna=False).ngroup().to_numpy()
    run_count = int(run_indices.max()) + 1
    if run_count > 1 and np.bincount(run_indices).max() < limits.MIN_RUN_SAMPLES:
        raise InputError(f"{table.source} falls into {run_count:,} runs of one or two rows. {remedy}")
    limits.enforce_limit(run_count, limits.MAX_RUNS, f"runs in {table.source}", remedy)
    rows_by_run = np.split(np.argsort(run_indices, kind="stable"), np.cumsum(np.bincount(run_indices))[:-1])
    labels = keys.iloc[[rows[0] for rows in rows_by_run]].itertuples(index=False)
    names = [" ".join(str(key).removesuffix(".0") for key in label) for label in labels]
    return list(zip(names, rows_by_run, strict=True))
