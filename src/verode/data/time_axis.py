"""Convert numeric times, dates and durations to elapsed time in one unit.

Discovery, verification, simulation and the MLflow model all call `compute_elapsed_times`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.units import find_unit, make_unit_error, strip_unit
from verode.errors import InputError

SECONDS_PER_UNIT = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
    "years": 365.25 * 86400,
}
_SECONDS_BY_SPELLING = {
    "fs|femtoseconds?": 1e-15,
    "ps|picoseconds?": 1e-12,
    "ns|nsecs?|nanoseconds?": 1e-9,
    "[uµμ]s|[uµμ]secs?|microseconds?": 1e-6,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": SECONDS_PER_UNIT["seconds"],
    "mins?|minutes?": SECONDS_PER_UNIT["minutes"],
    "h|hrs?|hours?": SECONDS_PER_UNIT["hours"],
    "d|days?": SECONDS_PER_UNIT["days"],
    "wks?|weeks?": 7 * SECONDS_PER_UNIT["days"],
    "months?": SECONDS_PER_UNIT["years"] / 12,
    "yrs?|years?": SECONDS_PER_UNIT["years"],
}
TIME_UNIT_PATTERN = f"(?:{'|'.join(_SECONDS_BY_SPELLING)})"
_UNIT_SUFFIX = re.compile(rf"(?:^|[\s_/,.]+(?:in[\s_])?)({TIME_UNIT_PATTERN})$", re.IGNORECASE)
_CALENDAR_SYNONYMS = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}


@dataclass(frozen=True, eq=False)
class StatedTimes:
    """Times in the form in which their source states them.

    Attributes:
        values: (samples,) of floats, datetime64 or timedelta64.
        source: their description in messages.
        unit: the unit of floats, with any CF epoch, as in "hours since 2000-01-01".
        calendar: the CF calendar of the epoch.
    """

    values: np.ndarray
    source: str
    unit: str | None = None
    calendar: str = "standard"


class ElapsedTimes(NamedTuple):
    """One (samples,) array for each run, and their unit with any epoch."""

    runs: list[Floats]
    unit: str | None


def split_epoch(unit: str | None) -> tuple[str, str]:
    """Split `hours since 2000-01-01` into the unit's name and the epoch. A missing part is empty."""
    name, _, epoch = (unit or "").partition(" since ")
    return name, epoch


def join_epoch(name: str, epoch: str) -> str:
    return f"{name} since {epoch}" if epoch else name


def get_seconds_per_unit(unit: str | None) -> float | None:
    name = split_epoch(unit)[0].strip()
    for pattern, seconds in _SECONDS_BY_SPELLING.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return seconds
    return None


def find_time_unit(label: str) -> str | None:
    """Find the unit in a label such as `Time (ms)`, `t/s`, `day` or `Date (days since 2021-05-01)`."""
    if unit_with_epoch := re.search(rf"\(({TIME_UNIT_PATTERN} since [^()]*)\)$", label, re.IGNORECASE):
        return unit_with_epoch[1]
    suffix = _UNIT_SUFFIX.search(label)
    return find_unit(label) or (suffix[1] if suffix else None)


def format_time_label(label: str, unit: str | None) -> str:
    """Return `label` with `unit` instead of any unit that it states."""
    stated_unit = find_time_unit(label)
    if unit is None or unit == stated_unit:
        return label
    name = strip_unit(label) if get_seconds_per_unit(find_unit(label)) else _UNIT_SUFFIX.sub("", label)
    return f"{name or label} ({unit})"


def compute_elapsed_times(runs: Sequence[StatedTimes], unit: str | None = None) -> ElapsedTimes:
    """Convert the times of every run to `unit`.

    Dates and durations count from the earliest one, by default in the unit that suits their spacing.
    Numbers are by default converted to the unit and epoch of the first run.
    """
    first = runs[0]
    if other := next((run for run in runs if run.values.dtype.kind != first.values.dtype.kind), None):
        kinds = {"f": "numbers", "M": "dates", "m": "clock times or durations"}
        raise InputError(
            f"{first.source} holds {kinds[first.values.dtype.kind]}, and {other.source} holds "
            f"{kinds[other.values.dtype.kind]}. Give them the same kind of time."
        )
    if first.values.dtype.kind != "f":
        return _convert_dates([run.values for run in runs], unit)
    if unit and first.unit is None:
        raise InputError(f"--time-unit cannot convert {first.source}: it holds numbers and states no unit.")
    target_unit = first.unit if unit is None else join_epoch(unit, split_epoch(first.unit)[1])
    return ElapsedTimes([_convert_numbers(run, first, target_unit) for run in runs], target_unit)


def convert_to_label(times: StatedTimes, time_label: str, owner: str = "the model") -> Floats:
    """Convert `times` to the unit in `time_label`, which belongs to `owner`. Unitless numbers are kept."""
    unit = split_epoch(find_time_unit(time_label))[0]
    is_numeric = times.values.dtype.kind == "f"
    if is_numeric and (not unit or times.unit is None or split_epoch(times.unit)[0] == unit):
        return times.values
    if get_seconds_per_unit(unit) is None or (is_numeric and get_seconds_per_unit(times.unit) is None):
        raise InputError(
            f"{times.source} cannot be converted to the time of {owner}, {time_label!r}, because one of them "
            "states no known unit. Give the times as numbers in the unit of the equations."
        )
    return compute_elapsed_times([times], unit).runs[0]


def _convert_dates(runs: list[np.ndarray], unit: str | None) -> ElapsedTimes:
    """Express dates or durations as the time since the earliest one."""
    import pandas as pd

    origin = min(run.min() for run in runs)
    seconds = [(run - origin) / np.timedelta64(1, "s") for run in runs]
    if unit is None:
        steps = np.concatenate([np.diff(np.unique(run)) for run in seconds])
        step = np.median(steps) if steps.size else 0.0
        coarse_units = (name for name in ("days", "hours", "minutes") if step >= 0.9 * SECONDS_PER_UNIT[name])
        unit = next(coarse_units, "seconds")
    if origin.dtype.kind == "M":
        epoch = str(pd.Timestamp(origin)).removesuffix(" 00:00:00")
    else:
        epoch = str(pd.Timedelta(origin)).removeprefix("0 days ")
    return ElapsedTimes([run / get_seconds_per_unit(unit) for run in seconds], join_epoch(unit, epoch))


def _convert_numbers(times: StatedTimes, reference: StatedTimes, target_unit: str | None) -> Floats:
    calendars = [_CALENDAR_SYNONYMS.get(run.calendar, run.calendar) for run in (reference, times)]
    # These two differ only before 1582, and xarray writes the second where other programs write the first.
    if calendars[0] != calendars[1] and set(calendars) != {"standard", "proleptic_gregorian"}:
        raise InputError(
            f"{reference.source} has the calendar {calendars[0]!r}, and {times.source} has {calendars[1]!r}. "
            "Convert them to one calendar."
        )
    if times.unit == target_unit and calendars[0] == calendars[1]:
        return times.values
    seconds, target_seconds = get_seconds_per_unit(times.unit), get_seconds_per_unit(target_unit)
    if seconds is None or target_seconds is None:
        if times is reference:
            raise InputError(f"--time-unit cannot convert {times.source}: {times.unit!r} is not a time unit.")
        raise make_unit_error(times.unit, reference.unit, times.source, reference.source)
    return (times.values * seconds + _compute_epoch_offset(times, reference)) / target_seconds


def _compute_epoch_offset(times: StatedTimes, reference: StatedTimes) -> float:
    """Seconds from the epoch of `reference` to that of `times`, or 0 where either has none."""
    epoch, reference_epoch = (split_epoch(run.unit)[1] for run in (times, reference))
    if not epoch or not reference_epoch or times is reference:
        return 0.0
    import cftime

    try:
        origin = cftime.num2date(0, f"seconds since {epoch}", times.calendar)
        if times.calendar != reference.calendar and origin.calendar in ("standard", "proleptic_gregorian"):
            origin = origin.change_calendar(reference.calendar)
        return float(cftime.date2num(origin, f"seconds since {reference_epoch}", reference.calendar))
    except (ValueError, TypeError) as error:
        if epoch == reference_epoch:
            return 0.0
        raise make_unit_error(times.unit, reference.unit, times.source, reference.source) from error
