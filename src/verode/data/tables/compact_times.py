"""Dates and clock times written as bare digits, such as 202401200610 or 0610.

Such a column is also a column of numbers. It is a timestamp where nearly every cell is a valid one, and the
digits carry as a calendar's do: from 0659 to 0700, a jump of 41 in the number and of one minute in time.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from verode.arrays import Floats, Ints
from verode.data.tables.clocks import is_clock_format, unwrap_clock

NUMBER_FORMAT = "number"
# With a four-digit year in front, valid values do not occur by chance.
_YEAR_FIRST_FORMATS = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d", "%Y%m", "%Y.%m")
_SHORT_FORMATS = (
    *("%H%M", "%H%M%S", "%Y%j", "%d%m%Y", "%m%d%Y"),
    *("%y%m%d", "%d%m%y", "%m%d%y", "%y%m%d%H", "%y%m%d%H%M", "%y%m%d%H%M%S"),
)
# Each directive's spelling in a header, its minimum and its maximum.
_FIELDS = {
    "Y": ("yyyy", 1, 9999),
    "y": ("yy", 0, 99),
    "m": ("mm", 1, 12),
    "d": ("dd", 1, 31),
    "j": ("ddd", 1, 366),
    "H": ("hh", 0, 24),
    "M": ("mm", 0, 59),
    "S": ("ss", 0, 59),
}
# A few invalid cells must be reported as such, and must not turn a time into plain numbers.
MIN_VALID_FRACTION = 0.9
# In summed changes of log step. One carry of a ten-minute clock gives 3.2, and doubling steps give 0.
_MIN_REGULARITY_GAIN = 3.0
_SAMPLED_RUN_COUNT, _SAMPLED_ROW_COUNT = 50, 10_000
_PLAUSIBLE_YEARS = (1600, 2199)


class _Spacing(NamedTuple):
    """The summed change of log step, and how many steps differ from the median one."""

    irregularity: float
    uneven_count: int


def is_compact_format(date_format: str) -> bool:
    return bool(re.fullmatch(rf"(%[{''.join(_FIELDS)}])+(\.%[mM])?", date_format))


def find_named_format(label: str) -> str | None:
    """Find the format that a header such as `time (HHMM)` spells out."""
    words = re.findall(r"[a-z]+", label.lower())
    return next(
        (
            date_format
            for date_format in _YEAR_FIRST_FORMATS + _SHORT_FORMATS
            if _spell_format(date_format) in words
        ),
        None,
    )


def parse_compact_times(numbers: Floats, date_format: str) -> np.ndarray:
    """(rows,) of datetime64, or of timedelta64 for a clock. NaT where a number does not fit the format."""
    fields, is_valid = _split_fields(numbers, date_format)
    seconds = (
        3600 * fields.get("H", 0)
        + 60 * fields.get("M", 0)
        + fields.get("S", 0)
        + _remove_decimal_point(numbers, date_format) % 1
    )
    offsets = pd.to_timedelta(np.where(is_valid, np.round(1e6 * seconds), np.nan), unit="us").to_numpy()
    if is_clock_format(date_format):
        return offsets
    short_year = fields.get("y", 0)
    year = fields.get("Y", short_year + np.where(short_year < 69, 2000, 1900))  # POSIX's pivot
    return build_dates(year, fields.get("m", 1), fields.get("d", 1), fields.get("j", 1)) + offsets


def build_dates(
    year: Floats, month: Floats | int, day: Floats | int, day_of_year: Floats | int
) -> np.ndarray:
    """(rows,) of datetime64, NaT where there is no such date. The day of the year counts from 1."""
    months, days = 12 * (year - 1970) + month - 1, day + day_of_year - 2
    is_valid = np.isfinite(months + days) & (months % 1 == 0) & (month >= 1) & (month <= 12) & (day >= 1)
    first_days = np.where(is_valid, months, 0).astype(np.int64).astype("M8[M]")
    is_valid &= day < ((first_days + 1).astype("M8[D]") - first_days).astype(int) + 1
    dates = first_days + np.round(np.where(is_valid, days, 0) * 86400e6).astype("m8[us]")
    return np.where(is_valid, dates, np.datetime64("NaT", "us"))


def find_year_first_format(numbers: Floats) -> str | None:
    """Find the format, such as %Y%m%d, under which nearly all of `numbers` are dates."""
    finite_numbers = numbers[np.isfinite(numbers)]
    sample = finite_numbers[:: 1 + len(finite_numbers) // _SAMPLED_ROW_COUNT]
    for date_format in _YEAR_FIRST_FORMATS if finite_numbers.size else ():
        # Decimal years pass x.12, or else stay within one year.
        is_dated = _has_valid_fields(sample, date_format) & (
            "." not in date_format or np.ptp(finite_numbers) > 0.5
        )
        if is_dated.mean() >= MIN_VALID_FRACTION:
            return date_format
    return None


def find_short_formats(numbers: Floats, padded_width: int | None, runs: Sequence[Ints]) -> list[str]:
    """Find the best formats for digits without a leading year, with NUMBER_FORMAT for plain numbers.

    Several formats mean that the column is ambiguous. `padded_width` is the cells' number of digits, if
    leading zeros make it the same in all.
    """
    finite_numbers = numbers[np.isfinite(numbers)]
    if (
        not finite_numbers.size
        or finite_numbers.min() < 0
        or finite_numbers.max() < 100
        or (finite_numbers % 1).any()
    ):
        return [NUMBER_FORMAT]
    sample = finite_numbers[:: 1 + len(finite_numbers) // _SAMPLED_ROW_COUNT]
    seconds_by_format = {}
    for date_format in _SHORT_FORMATS:
        if _has_valid_fields(sample, date_format).all():
            times = parse_compact_times(numbers, date_format)
            times = unwrap_clock(times, runs, date_format) if is_clock_format(date_format) else times
            seconds_by_format[date_format] = (times - times[~np.isnat(times)][0]) / np.timedelta64(1, "s")
    if "%H%M" in seconds_by_format:  # such numbers are also valid as minutes and seconds of hour 0
        del seconds_by_format["%H%M" if padded_width == len("hhmmss") else "%H%M%S"]
    if not seconds_by_format:
        return [NUMBER_FORMAT]
    runs = runs[:_SAMPLED_RUN_COUNT]
    spacings = {date_format: _measure_spacing(t, runs) for date_format, t in seconds_by_format.items()}
    # Among equally regular formats, the earlier one is the more common.
    best_format = min(spacings, key=lambda date_format: round(spacings[date_format].irregularity, 6))
    time_spacing, number_spacing = spacings[best_format], _measure_spacing(numbers, runs)
    regularity_gain = round(number_spacing.irregularity - time_spacing.irregularity, 6)
    if padded_width == len(_spell_format(best_format)) and (
        regularity_gain >= 0 or number_spacing.uneven_count
    ):
        return [best_format] if regularity_gain >= 0 else [best_format, NUMBER_FORMAT]
    carry_count = number_spacing.uneven_count - time_spacing.uneven_count
    if regularity_gain < _MIN_REGULARITY_GAIN or (number_spacing.uneven_count == 1 and not carry_count):
        return [NUMBER_FORMAT]
    # One gap may fall at a carry by chance, and bursts from time 0 may be planned at every hundred.
    return [best_format] if carry_count > 1 and finite_numbers[0] > 0 else [best_format, NUMBER_FORMAT]


def _spell_format(date_format: str) -> str:
    return "".join(_FIELDS[directive][0] for directive in re.findall("%(.)", date_format))


def _has_valid_fields(numbers: Floats, date_format: str) -> np.ndarray:
    fields, is_valid = _split_fields(numbers, date_format)
    year = fields.get("Y", _PLAUSIBLE_YEARS[0])
    return is_valid & (year >= _PLAUSIBLE_YEARS[0]) & (year <= _PLAUSIBLE_YEARS[1])


def _split_fields(numbers: Floats, date_format: str) -> tuple[dict[str, Floats], np.ndarray]:
    """Each directive's digits, and whether each number has only such digits, all in their ranges."""
    numbers = _remove_decimal_point(numbers, date_format)
    remaining_digits, fields = np.floor(numbers), {}
    is_valid = (remaining_digits == numbers) | date_format.endswith("%S")
    for directive in reversed(re.findall("%(.)", date_format)):
        spelling, minimum, maximum = _FIELDS[directive]
        remaining_digits, fields[directive] = np.divmod(remaining_digits, 10 ** len(spelling))
        is_valid &= (fields[directive] >= minimum) & (fields[directive] <= maximum)
    return fields, is_valid & (remaining_digits == 0)


def _remove_decimal_point(numbers: Floats, date_format: str) -> Floats:
    """Restore the two digits after the point: 2024.1 is October 2024."""
    return np.round(100 * numbers, 6) if "." in date_format else numbers


def _measure_spacing(t: Floats, runs: Sequence[Ints]) -> _Spacing:
    """Take the maximum over the runs, which often share a schedule and so are not independent."""
    irregularity, uneven_count = 0.0, 0
    for rows in runs:
        steps = np.abs(np.diff(t[rows][np.isfinite(t[rows])]))
        if (log_steps := np.log(steps[steps > 0])).size:
            irregularity = max(irregularity, np.abs(np.diff(log_steps)).sum())
            median = np.quantile(log_steps, 0.5, method="lower")
            uneven_count = max(uneven_count, int(np.sum(~np.isclose(log_steps, median))))
    return _Spacing(irregularity, uneven_count)
