"""Read a table's time columns as numbers, dates or clock times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from verode.arrays import Ints
from verode.data.tables import clocks, compact_times
from verode.data.tables.cells import DATE_PATTERN
from verode.data.tables.compact_times import NUMBER_FORMAT
from verode.data.tables.dates import find_date_formats, parse_dates
from verode.data.tables.names import find_calendar_part
from verode.data.tables.numbers import extract_text, is_number, to_real_numbers
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import Table
from verode.data.time_axis import find_time_unit, get_seconds_per_unit
from verode.errors import InputError

_MILLISECOND_FORMAT = "%Y%m%d%H%M%S%f"


class ParsedTimes(NamedTuple):
    """values: (rows,) of floats, datetime64 or timedelta64, with NaN or NaT where a time is missing."""

    values: np.ndarray
    date_format: str | None = None


def read_times(table: Table, column: int, options: ReadOptions, runs: Sequence[Ints]) -> ParsedTimes:
    """`runs` holds the row indices of each run, within which a clock runs on past midnight."""
    times = parse_times(table, column, options, runs)
    # With split_runs, a clock that starts again begins a new run.
    if times.date_format and clocks.is_clock_format(times.date_format) and not options.split_runs:
        return times._replace(values=clocks.unwrap_clock(times.values, runs, times.date_format))
    return times


def parse_times(table: Table, column: int, options: ReadOptions, runs: Sequence[Ints]) -> ParsedTimes:
    """As `read_times`, but a clock is the time since midnight."""
    cells = table.cells[column]
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind == "M":
        return ParsedTimes(pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy())
    if cells.dtype.kind == "m":
        return ParsedTimes(cells.to_numpy())
    if options.date_format:
        return _parse_with_formats(table, column, [options.date_format], options)
    model_time, name = options.model_time, table.names[column]
    # The model's format holds for its own column, whose name its label extends by the unit.
    if model_time and (model_format := model_time.date_format):
        is_model_column = model_time.label.startswith(f"{name} (")
        if model_format == NUMBER_FORMAT or is_model_column:
            with suppress(InputError):  # another table may use another format
                return _parse_with_formats(table, column, [model_format], options)
    return _parse_with_formats(table, column, _find_formats(table, column, options, runs), options)


def _find_formats(table: Table, column: int, options: ReadOptions, runs: Sequence[Ints]) -> list[str]:
    cells, name = table.cells[column], table.names[column]
    head = extract_text(cells.dropna().head(100))
    if head.str.fullmatch(DATE_PATTERN).any() and is_number(head).mean() <= 0.5:
        if not clocks.is_clock(head):
            return find_date_formats(head.iloc[0])
        if header_format := re.search(r"(?i)\b(h+:mm|m+:ss)", name):
            return [clocks.HOURS_MINUTES if header_format[1][0] in "hH" else clocks.MINUTES_SECONDS]
        return clocks.find_two_field_formats(extract_text(cells), runs, cells.index)
    if named_format := compact_times.find_named_format(name):
        return [named_format]
    # A column named "month" or "hour" may well hold YYYYMM or HHMM. One with a unit holds numbers.
    unit = find_time_unit(name)
    if get_seconds_per_unit(unit) and (unit != name or find_calendar_part(name) == "second"):
        return [NUMBER_FORMAT]
    # With milliseconds, there are more digits than a float holds.
    has_17_digits = len(head) and head.str.fullmatch(r"(19|20)\d{15}").all()
    if has_17_digits and parse_dates(head, _MILLISECOND_FORMAT).notna().all():
        return [_MILLISECOND_FORMAT]
    numbers = to_real_numbers(table, column, options.decimal)
    if date_format := compact_times.find_year_first_format(numbers):
        return [date_format]
    # A forecast's few rows are no evidence of a clock. The model's own format was tried before.
    if find_calendar_part(name) == "year" or options.model_time:
        return [NUMBER_FORMAT]
    is_padded = head.str.fullmatch(r"0\d+").any() and head.str.len().nunique() == 1
    return compact_times.find_short_formats(numbers, len(head.iloc[0]) if is_padded else None, runs)


def _parse_with_formats(table: Table, column: int, formats: list[str], options: ReadOptions) -> ParsedTimes:
    """The cells must rule out all of `formats` but one, or read the same under those that remain."""
    if formats == [NUMBER_FORMAT]:
        return ParsedTimes(to_real_numbers(table, column, options.decimal), options.date_format)
    cells = table.cells[column]
    if NUMBER_FORMAT in formats:
        _raise_ambiguity_error(table, column, cells.first_valid_index(), formats)
    text = extract_text(cells)
    times_by_format = {
        candidate: _parse_with_format(table, column, text, candidate, options) for candidate in formats
    }
    complete_times = [times for times in times_by_format.values() if times.notna().all()]
    if differing_times := [times for times in complete_times if not times.equals(complete_times[0])]:
        _raise_ambiguity_error(table, column, text.index[differing_times[0] != complete_times[0]][0], formats)
    date_format = max(times_by_format, key=lambda candidate: times_by_format[candidate].count())
    if (invalid_rows := text.index[times_by_format[date_format].isna()]).size:
        raise InputError(
            f"{table.describe_cell(column, invalid_rows[0])}, which cannot be read as a date or time "
            "like the others. Correct it, or give the format, such as --date-format '%d/%m/%Y %H:%M'. "
            f"For plain numbers, give --date-format {NUMBER_FORMAT}."
        )
    return ParsedTimes(times_by_format[date_format].reindex(cells.index).to_numpy(), date_format)


def _parse_with_format(
    table: Table, column: int, text: pd.Series, date_format: str, options: ReadOptions
) -> pd.Series:
    if compact_times.is_compact_format(date_format):
        times = compact_times.parse_compact_times(
            to_real_numbers(table, column, options.decimal), date_format
        )
        return pd.Series(times, table.cells.index).reindex(text.index)
    if not clocks.is_clock_format(date_format):
        is_float = table.cells[column].dtype.kind == "f"
        return parse_dates(text.str.removesuffix(".0") if is_float else text, date_format)
    if clocks.is_clock(text):
        has_hours = re.search("%[HI]", date_format)
        return clocks.parse_clock(text, clocks.HOURS_MINUTES if has_hours else clocks.MINUTES_SECONDS)
    dates = parse_dates(text, date_format)
    return dates - dates.dt.normalize()


def _raise_ambiguity_error(table: Table, column: int, row: int, formats: list[str]) -> NoReturn:
    choices = " or ".join(f"--date-format '{date_format}'" for date_format in formats)
    raise InputError(f"{table.describe_cell(column, row)}, which can be read in two ways. Give {choices}.")
