"""Read a saved model's variables from a table, in the model's units: for simulation and for MLflow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.complex_parts import make_part_names
from verode.data.conversion import convert_column
from verode.data.tables.long_format import pivot_long_format
from verode.data.tables.names import find_calendar_part, is_run_name
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import assign_roles
from verode.data.tables.runs import cut_runs
from verode.data.tables.table import Table
from verode.data.tables.time_columns import find_time_columns
from verode.data.time_axis import convert_to_label
from verode.data.units import strip_unit
from verode.equations.symbols import make_safe_symbols
from verode.errors import InputError


class ModelRun(NamedTuple):
    """One run, in the table's order. t and each of `columns`, by symbol: (samples,).

    `row_numbers` are the entries of its rows in the index of the table's cells.
    """

    t: Floats
    columns: dict[str, Floats]
    row_numbers: Ints


class _ColumnSource(NamedTuple):
    """`part` is 0 for a real column or a real part, and 1 for an imaginary part."""

    column: int
    part: int
    label: str


def read_model_columns(
    table: Table,
    labels: Mapping[str, str],
    optional_symbols: set[str],
    options: ReadOptions,
    parameters: Sequence[str] = (),
) -> list[ModelRun]:
    """Read the variables of a model from `table`, in the model's units.

    Args:
        table: the table to read.
        labels: the model's label for each symbol to read.
        optional_symbols: the symbols that the table may lack.
        options: how to read the table.
        parameters: the symbols whose columns identify the runs, if times repeat and no run column exists.
    """
    dropped: Counter[str] = Counter()
    time_label = options.model_time.label if options.model_time else "t"
    options = _add_time_column(table, time_label, options)
    if not any(_find_source(table, symbol, label) for symbol, label in labels.items()):
        table = pivot_long_format(table, options, dropped)
    sources = {}
    for symbol, label in labels.items():
        if source := _find_source(table, symbol, label):
            sources[symbol] = source
        elif symbol not in optional_symbols:
            raise InputError(
                f"{table.source} needs a column {label!r} for the model. {table.describe_columns()}"
            )
    if not sources:
        raise InputError(
            f"{table.source} has none of the columns {list(labels.values())}. {table.describe_columns()}"
        )
    columns = list(dict.fromkeys(source.column for source in sources.values()))
    run_columns = [column for column in table.select_columns(is_run_name) if column not in columns]
    roles = assign_roles(
        table, replace(options, states=columns, run=run_columns if run_columns[1:] else None)
    )
    if not roles.run and roles.time and table.cells.duplicated(roles.time).any():
        roles.run = [sources[symbol].column for symbol in parameters if symbol in sources]
    runs = []
    for run in cut_runs(table, roles, options, dropped, keep_empty_rows=True):
        values = {}
        for symbol, (column, part, label) in sources.items():
            cells = run.values[:, columns.index(column)]
            if label == (table.names[column] or label) and np.nan_to_num(cells.imag).any():
                raise InputError(
                    f"{table.describe_column(column)} in {table.source} is complex, "
                    f"and the model's {symbol} is real."
                )
            real_cells = np.where(np.isnan(cells), np.nan, cells.imag if part else cells.real)
            values[symbol] = convert_column(real_cells, label, labels[symbol])
        row_numbers = table.cells.index.to_numpy()[run.indices]
        runs.append(ModelRun(convert_to_label(run.times, time_label), values, row_numbers))
    return runs


def _add_time_column(table: Table, time_label: str, options: ReadOptions) -> ReadOptions:
    """Name the model's time column, unless it could be one part of a time, which detection completes."""
    if options.time is not None:
        return options
    names = (time_label, time_label.rpartition(" (")[0], strip_unit(time_label), "t")
    name = next((name for name in names if name and name in table.names), None)
    is_dated = name is not None and (name.lower().startswith("date") or find_calendar_part(name))
    if is_dated and name != time_label:
        with suppress(InputError):
            time_columns = find_time_columns(table, options)
            return replace(options, time=[table.names[column] for column in time_columns])
    return replace(options, time=name)


def _find_source(table: Table, symbol: str, label: str) -> _ColumnSource | None:
    for name in (label, strip_unit(label), symbol):
        if name in table.names or (not name.isdecimal() and table.match_columns(name)):
            column = table.find_column(name, "a variable of the model")
            return _ColumnSource(column, 0, table.names[column] or table.aliases.get(column, ""))
    for column, name in enumerate(table.names):
        part_labels = make_part_names(name)
        if name and symbol in (part_symbols := make_safe_symbols(part_labels)):
            part = part_symbols.index(symbol)
            return _ColumnSource(column, part, part_labels[part])
    return None
