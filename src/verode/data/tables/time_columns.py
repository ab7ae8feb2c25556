"""Find the columns that hold the time, and read them."""

from collections.abc import Sequence

from verode import limits
from verode.arrays import Ints
from verode.data.tables.calendar_parts import combine_calendar_columns, find_calendar_columns
from verode.data.tables.names import is_possible_time_name, is_time_name
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import Table, format_truncated_list
from verode.data.tables.times import ParsedTimes, read_times
from verode.data.time_axis import get_seconds_per_unit
from verode.data.units import find_unit
from verode.errors import InputError


def find_time_columns(table: Table, options: ReadOptions, excluded: Sequence[int] = ()) -> list[int]:
    """Several columns are the parts of one time, the coarsest first. There are none with a time step."""
    if options.time is not None:
        return table.find_columns(options.time, "--time") or [table.find_column("", "--time")]
    if options.dt is not None:
        return []
    available = [column for column in range(len(table.names)) if column not in excluded]
    named_columns = [column for column in available if is_time_name(table.names[column])]
    candidates = named_columns or [
        column for column in available if is_possible_time_name(table.names[column])
    ]
    if candidates and (parts := find_calendar_columns(table, candidates, available, options)):
        return parts
    if len(candidates) > 1:
        headers = format_truncated_list([table.describe_column(column) for column in candidates])
        raise InputError(f"In {table.source}, time could be any of {headers}. Choose with --time.")
    # An instrument's first column may have any name, such as "x-axis (second)".
    if not candidates and 0 in available and get_seconds_per_unit(find_unit(table.names[0])):
        return [0]
    if not candidates and table.dt is None:
        is_transposed = len(table.names) > max(len(table.cells), limits.MIN_SERIES_LENGTH)
        raise InputError(
            f"{table.source} has no column named like time (t, time, year, date). Give its name or index "
            f"with --time, or the time step with --dt. {table.describe_columns()}"
            + (" Each variable must be a column, and each time a row." if is_transposed else "")
        )
    return candidates


def read_time_columns(
    table: Table, columns: list[int], options: ReadOptions, runs: Sequence[Ints]
) -> ParsedTimes:
    if len(columns) == 1:
        return read_times(table, columns[0], options, runs)
    return combine_calendar_columns(table, columns, options, runs)
