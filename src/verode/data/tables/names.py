"""Infer a column's role from its name."""

import re

from verode.data.time_axis import TIME_UNIT_PATTERN
from verode.data.units import BRACKETED_SUFFIX_PATTERN, strip_unit

_UNIT_SUFFIX = rf"(?:[\s_/,.]+(?:in[\s_])?{TIME_UNIT_PATTERN})"
_TIME_WORD = r"(?:t|(?i:times?|time[\s_]?stamp|date[\s_/]?time|dates?|years?|elapsed(?:[\s_]time)?))"
_TIME = re.compile(rf"{_TIME_WORD}(?:{BRACKETED_SUFFIX_PATTERN}|(?i:{_UNIT_SUFFIX}))?")
# A capital T is often a temperature, and "day" a part of a date: they are time only where nothing else is.
_POSSIBLE_TIME = re.compile(
    rf"T(?i:\s*[(\[]{TIME_UNIT_PATTERN}[)\]]|{_UNIT_SUFFIX})?|(?i:(?:second|minute|hour|day|week|month)s?)"
)
_RUN = re.compile(
    rf"(?:run|trial|traj|trajectory|replicate|experiment)(?:[\s_.-]?(?:id|no\.?|number|#)|{BRACKETED_SUFFIX_PATTERN})?",
    re.IGNORECASE,
)
# These often label something other than a run, so they mark runs only where times repeat.
_REPLICATE = re.compile(
    r"(?:reps?|repeat|repetition|replicates|well|subject|patient|individual|culture|flask|batch)"
    r"(?:[\s_.-]?(?:id|no\.?|number|#))?",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    r"(?:variable|var|name|key|species|channel|signal|sensor|quantity|parameter|observable|analyte|compound"
    r"|metric|measure|measurement|component|tag)s?(?:[\s_.-]?(?:name|id))?",
    re.IGNORECASE,
)
_VALUE = re.compile(r"(?:value|val|reading|measurement|result)s?", re.IGNORECASE)
# From the coarsest to the finest.
_CALENDAR_PARTS = {
    "year": "years?|yr|yyyy",
    "quarter": "quarter|qtr",
    "month": "months?|mon|mo",
    "week": "weeks?|wk",
    "day of year": "doy|day[ _]?of[ _]?year|j(?:ulian)?[ _]?day|yday",
    "day": "days?|dy",
    "hour": "hours?|hr",
    "minute": "minutes?|min",
    "second": "seconds?|sec",
}
CALENDAR_PARTS = tuple(_CALENDAR_PARTS)
_COUNTER_NAMES = {
    "",
    "unnamed: 0",
    "index",
    "idx",
    "id",
    "row",
    "no",
    "#",
    "sample",
    "frame",
    "step",
    "record",
    "scan",
    "sequence",
}


def is_time_name(name: str) -> bool:
    return bool(_TIME.fullmatch(name))


def is_possible_time_name(name: str) -> bool:
    return is_time_name(name) or bool(_POSSIBLE_TIME.fullmatch(name))


def is_run_name(name: str) -> bool:
    return bool(_RUN.fullmatch(name))


def is_possible_replicate_name(name: str) -> bool:
    return bool(_REPLICATE.fullmatch(name))


def is_possible_variable_name(name: str) -> bool:
    return bool(_VARIABLE.fullmatch(name))


def is_possible_value_name(name: str) -> bool:
    return bool(_VALUE.fullmatch(strip_unit(name)))


def is_possible_counter_name(name: str) -> bool:
    return name.lower().rstrip(".") in _COUNTER_NAMES


def find_calendar_part(name: str) -> str | None:
    """Find which of CALENDAR_PARTS a column is named after."""
    for part, pattern in _CALENDAR_PARTS.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return part
    return None
