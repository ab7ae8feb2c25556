"""Parse dates that are written as text."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from verode.errors import InputError

# Spreadsheets write these, and pandas guesses neither two-digit years nor every twelve-hour clock.
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
_DAY_FORMATS = [
    mark.join([*order, year])
    for order in (("%d", "%m"), ("%m", "%d"), ("%d", "%b"))
    for mark in "/.-"
    for year in ("%y", "%Y")
]
_FALLBACK_FORMATS = [
    *_DAY_FORMATS,
    *(f"{day} {clock}" for day in _DAY_FORMATS for clock in _CLOCK_FORMATS),
]


def parse_dates(text: pd.Series, date_format: str) -> pd.Series:
    """Parse dates in UTC, with NaT where a cell does not fit `date_format`."""
    try:
        return pd.to_datetime(text, format=date_format, errors="coerce", utc=True).dt.tz_localize(None)
    except ValueError as error:
        raise InputError(f"--date-format {date_format!r} cannot be used: {error}.") from error


def find_date_formats(example: str) -> list[str]:
    """Find the formats that fit `example`: day-first and month-first are both candidates."""
    if _is_parsable(example, "ISO8601") and example[:4].isdigit():
        return ["ISO8601"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns where the example overrules `dayfirst`
        guesses = [guess_datetime_format(example, dayfirst=is_day_first) for is_day_first in (True, False)]
    formats = list(dict.fromkeys(filter(None, guesses)))
    if not formats:
        formats = [date_format for date_format in _FALLBACK_FORMATS if _is_parsable(example, date_format)]
    # "May" is both the short and the long name of its month.
    formats += [date_format.replace("%B", "%b") for date_format in formats if "%B" in date_format]
    return formats or ["ISO8601"]


def _is_parsable(text: str, date_format: str) -> bool:
    return pd.notna(pd.to_datetime(text, format=date_format, errors="coerce"))
