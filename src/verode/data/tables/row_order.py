"""Reject rows that belong to different runs, which sorting by time would interleave."""

import numpy as np

from verode import limits
from verode.arrays import Ints
from verode.data.replicates import find_restart, find_reversals, is_increasing, is_shuffled
from verode.data.tables.clocks import is_clock_format
from verode.data.tables.names import is_time_name
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import Roles
from verode.data.tables.table import Table
from verode.errors import InputError

_SEVERAL_RUNS_REMEDY = (
    "If these are several runs, name the column that identifies them with --run, or use --split-runs "
    "to begin a run wherever time goes back."
)


def check_row_order(
    table: Table, roles: Roles, rows: Ints, t: np.ndarray, options: ReadOptions, date_format: str | None
) -> None:
    """Raise InputError if the order of `rows` suggests unlabelled runs. `t` holds the times of `rows`."""
    if not roles.time or is_increasing(t):
        return
    column, row_numbers = roles.time[0], table.cells.index[rows]
    reversals, order = find_reversals(t), np.argsort(t, kind="stable")
    if (t[order][1:] == t[order][:-1]).any():
        _check_label_columns(table, roles, rows, t)
    if restart := find_restart(t):
        first_row, second_row = row_numbers[list(restart)]
        cell = table.describe_cell(column, second_row)
        raise InputError(f"{cell}, a time repeated from row {first_row}. {_SEVERAL_RUNS_REMEDY}")
    if not reversals.size:
        return
    location = f"{table.describe_cell(column, row_numbers[reversals[0]])}, where time goes back."
    if options.time is None and len(roles.time) == 1 and not is_time_name(table.names[column]):
        raise InputError(
            f"{location} If that column is time, name it with --time; otherwise give --time or --dt."
        )
    if is_shuffled(t):
        return
    if date_format and is_clock_format(date_format):
        raise InputError(
            f"{location} If it is on the next day, add a column of dates. {_SEVERAL_RUNS_REMEDY}"
        )
    segment_indices = np.searchsorted(reversals, order, side="right")
    if np.count_nonzero(np.diff(segment_indices)) > 4 * len(reversals):
        raise InputError(f"{location} {_SEVERAL_RUNS_REMEDY}")


def _check_label_columns(table: Table, roles: Roles, rows: Ints, t: np.ndarray) -> None:
    """Rows at equal times are replicates only if no label column distinguishes them."""
    time_counts = np.unique(t, return_counts=True)[1]
    repeat_count = len(t) - len(time_counts)
    if repeat_count <= len(t) / 10:
        return
    for column in sorted({*roles.unused, *roles.states}):
        labels = table.cells[column].iloc[rows]
        label_counts = labels.value_counts()
        remaining_count = labels.to_frame().assign(time=t).duplicated().sum()
        is_text_label = column in roles.unused and labels.dtype.kind == "O" and remaining_count < repeat_count
        # A numeric label, unlike a measurement, has no more values than there are rows at one time.
        is_numeric_label = not remaining_count and len(label_counts) <= time_counts.max()
        if (is_text_label or is_numeric_label) and label_counts.median() >= limits.MIN_RUN_SAMPLES:
            header = table.describe_column(column)
            raise InputError(
                f"In {table.source}, times are repeated with different labels in {header}. "
                f"Give --run {header} if the labels are runs, or --variable {header} if they name "
                "variables, as in long format. If they divide the time, give one column of times."
            )
