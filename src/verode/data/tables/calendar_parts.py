"""Combine several columns into one time, such as year and month, or a date and a clock."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from verode.arrays import Floats, Ints
from verode.data.tables import clocks
from verode.data.tables.compact_times import MIN_VALID_FRACTION, build_dates
from verode.data.tables.names import CALENDAR_PARTS, find_calendar_part, is_run_name
from verode.data.tables.numbers import extract_text, to_real_numbers
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import Table, format_truncated_list
from verode.data.tables.times import ParsedTimes, parse_times
from verode.data.time_axis import get_seconds_per_unit
from verode.errors import InputError

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_QUARTER_NAMES = ("q1", "q2", "q3", "q4")
_NUMBERS_BY_NAME = {
    name: number for names in (_MONTH_NAMES, _QUARTER_NAMES) for number, name in enumerate(names, 1)
}
_OFFSET_PARTS = ("week", "day", "hour", "minute", "second")
# Each part's maximum value under each coarser part that it can complete.
_MAX_VALUES = {
    "quarter": {"year": 4},
    "month": {"year": 12},
    "week": {"year": 53},
    "day of year": {"year": 366},
    "day": {"month": 31, "week": 7, "year": 366},
    "hour": {"date": 24, "day": 24, "day of year": 24},
    "minute": {"hour": 60},
    "second": {"minute": 61},
}


def find_calendar_columns(
    table: Table, time_columns: list[int], available_columns: list[int], options: ReadOptions
) -> list[int]:
    """Find a date, year or day column and the finer ones that complete it, the coarsest first.

    Return no columns unless they account for all of `time_columns`, those that are named like a time.
    """
    columns_by_part = {find_calendar_part(table.names[column]): column for column in available_columns}
    date_columns = [column for column in time_columns if table.names[column].lower().startswith("date")]
    parts = {"date": date_columns[0]} if date_columns else {}
    for part in CALENDAR_PARTS:
        if (column := columns_by_part.get(part)) is None:
            continue
        is_coarsest = not parts and (column in time_columns or part == "year")
        if is_coarsest or _is_finer_part(table, parts, part, column, options):
            parts[part] = column
    other_columns = [column for column in time_columns if column not in parts.values()]
    if parts and len(other_columns) == 1 and _is_time_of_day(table, other_columns[0], options):
        return [
            column for part, column in parts.items() if part not in ("hour", "minute", "second")
        ] + other_columns
    if other_columns or len(parts) < 2:
        return []
    # Where the coarsest part is a time on its own, a month beside it is a variable, such as that of a peak.
    columns = list(parts.values())
    run_columns = table.find_columns(options.run, "--run") or table.select_columns(is_run_name)
    coarse_repeat_count = table.cells.duplicated(run_columns + columns[:1]).sum()
    fine_repeat_count = table.cells.duplicated(run_columns + columns).sum()
    is_dated_model = options.model_time is not None and " since " in options.model_time.label
    return columns if fine_repeat_count < coarse_repeat_count or is_dated_model else []


def combine_calendar_columns(
    table: Table, columns: list[int], options: ReadOptions, runs: Sequence[Ints]
) -> ParsedTimes:
    """Add up the date and the offsets in `columns`. `runs` holds the row indices of each run."""
    parts = {part: column for column in columns if (part := find_calendar_part(table.names[column]))}
    other_columns = [column for column in columns if column not in parts.values()]
    date_format = None
    if "year" in parts:
        times = _build_calendar_dates(table, parts, options)
    elif other_columns:
        # A format for the date and the clock together gives the date's format before its hours.
        day_format = options.date_format and re.sub(r"[ T]?%[HI].*", "", options.date_format)
        times, date_format = parse_times(
            table, other_columns.pop(0), replace(options, date_format=day_format), runs
        )
    else:
        times = np.zeros(len(table.cells), "m8[us]")
    offsets = [_read_offset(table, column, options, runs) for column in [*parts.values(), *other_columns]]
    if times.dtype.kind == "f" or any(offset.dtype.kind != "m" for offset in offsets):
        descriptions = format_truncated_list([table.describe_column(column) for column in columns])
        raise InputError(
            f"In {table.source}, {descriptions} do not make one time. Give --time one column, "
            "a date and a clock, or parts such as year,month,day."
        )
    times = sum(offsets, times)
    is_clock = times.dtype.kind == "m" and find_calendar_part(table.names[columns[0]]) == "hour"
    if is_clock and not options.split_runs:
        times = clocks.unwrap_clock(times, runs, clocks.HOURS_MINUTES)
    return ParsedTimes(times, date_format)


def _is_finer_part(table: Table, parts: dict[str, int], part: str, column: int, options: ReadOptions) -> bool:
    """Whether `column` stays in the range of `part`, and resets when the coarser `parts` change."""
    parent = next((coarser for coarser in _MAX_VALUES.get(part, ()) if coarser in parts), None)
    if parent is None:
        return False
    if part == "hour" and _is_time_of_day(table, column, options):
        return True
    cells = table.cells[column]
    values = pd.to_numeric(cells, errors="coerce")
    if cells.dtype.kind == "O":
        values = values.fillna(_parse_part_names(cells))
    is_valid = values.between(0, _MAX_VALUES[part][parent])
    if part not in ("hour", "minute", "second"):
        is_valid &= values % 1 == 0
    valid_fraction = is_valid[values.notna()].mean()  # NaN for an empty column
    if not valid_fraction >= MIN_VALID_FRACTION:
        return False
    ranges = values.groupby(table.cells[parts[parent]], sort=False).agg(["min", "max"]).dropna().to_numpy()
    is_running_total = len(ranges) > 1 and (ranges[1:, 0] > ranges[:-1, 1]).all()
    return not is_running_total or options.model_time is not None


def _is_time_of_day(table: Table, column: int, options: ReadOptions) -> bool:
    if clocks.is_clock(table.cells[column]):
        return True
    try:
        times = parse_times(
            table, column, ReadOptions(decimal=options.decimal), [np.arange(len(table.cells))]
        )
    except InputError:
        return False
    return times.values.dtype.kind == "m"


def _build_calendar_dates(table: Table, parts: dict[str, int], options: ReadOptions) -> np.ndarray:
    """Build the dates, and remove their columns from `parts`, which leaves the time of day."""

    def pop_part(name: str) -> Floats | int:
        return _read_part(table, parts.pop(name), options) if name in parts else 1

    first_column, present_parts = parts["year"], set(parts)
    year = _read_part(table, parts.pop("year"), options)
    quarter, week = pop_part("quarter"), pop_part("week")
    if np.nanmax(year) == 99 and np.nanmin(year) == 0:  # two digits, across the turn of a century
        year = year + np.where(year < 50, 2000, 1900)
    month, day, day_of_year = pop_part("month"), pop_part("day"), pop_part("day of year")
    # Parts may be redundant, as a quarter is beside a month. The finest one that gives a date is used.
    if "day of year" in present_parts:
        dates = build_dates(year, 1, 1, day_of_year)
    elif "month" in present_parts and ("day" in present_parts or "week" not in present_parts):
        dates = build_dates(year, month, day, 1)
    elif "week" in present_parts:  # ISO 8601: week 1 holds 4 January, and begins on a Monday
        weekdays = pd.DatetimeIndex(build_dates(year, 1, 4, 1)).day_of_week.to_numpy(np.float64)
        dates = build_dates(year, 1, 4, 7 * (week - 1) + day - weekdays)
    elif "day" in present_parts:
        dates = build_dates(year, 1, 1, day)
    else:
        dates = build_dates(year, 3 * quarter - 2, 1, 1)
    is_complete = np.isfinite(year + quarter + month + day)
    if (invalid_rows := table.cells.index[np.isnat(dates) & is_complete]).size:
        raise InputError(
            f"{table.describe_cell(first_column, invalid_rows[0])}, in a date that does not exist. "
            "Correct the row."
        )
    return dates


def _read_part(table: Table, column: int, options: ReadOptions) -> Floats:
    cells = table.cells[column]
    if cells.dtype.kind == "O" and (numbers := _parse_part_names(cells)).notna().all():
        return numbers.reindex(cells.index).to_numpy(np.float64)
    return to_real_numbers(table, column, options.decimal)


def _parse_part_names(cells: pd.Series) -> pd.Series:
    """Convert names of months and quarters, such as March and Q1, to numbers. Other text gives NaN."""
    return extract_text(cells).str[:3].str.lower().map(_NUMBERS_BY_NAME)


def _read_offset(table: Table, column: int, options: ReadOptions, runs: Sequence[Ints]) -> np.ndarray:
    """(rows,) of timedelta64, if the column holds a time of day or a duration."""
    cells, part = table.cells[column], find_calendar_part(table.names[column])
    if clocks.is_clock(cells):
        return parse_times(table, column, ReadOptions(date_format=clocks.HOURS_MINUTES), runs).values
    if seconds := get_seconds_per_unit(part if part in _OFFSET_PARTS else None):
        numbers = to_real_numbers(table, column, options.decimal)
        if part != "hour" or not (numbers > 24).any():
            return pd.to_timedelta(numbers * seconds, unit="s").to_numpy()
    return parse_times(table, column, ReadOptions(decimal=options.decimal), runs).values
