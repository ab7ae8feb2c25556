"""Clock readings and durations, such as 23:59, 1:05:30 PM and 36:00:00."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from verode.arrays import Ints
from verode.data.replicates import ROWS_PER_REVERSAL, find_reversals
from verode.data.tables.cells import TIME_OF_DAY_PATTERN
from verode.data.tables.numbers import extract_text

DAY, HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")
HOURS_MINUTES, MINUTES_SECONDS = "%H:%M", "%M:%S"
_MERIDIEM = r" ?[APap]\.?[Mm]\.?$"


def is_clock(cells: pd.Series) -> bool:
    text = extract_text(cells.head(100))
    return bool(len(text)) and bool(text.str.fullmatch(TIME_OF_DAY_PATTERN).mean() > 0.5)


def is_clock_format(date_format: str) -> bool:
    return "%" in date_format and not re.search("%[^HIMSfp]", date_format)


def parse_clock(text: pd.Series, two_field_format: str = HOURS_MINUTES) -> pd.Series:
    """Parse the time since midnight or since the start, with NaT where a cell is not a clock time."""
    text = text.where(text.str.fullmatch(TIME_OF_DAY_PATTERN))
    has_meridiem = text.str.contains(_MERIDIEM, na=False)
    digits = text.str.replace(_MERIDIEM, "", regex=True).str.replace(r"(\d),(\d)", r"\1.\2", regex=True)
    three_field_digits = "00:" + digits if two_field_format == MINUTES_SECONDS else digits + ":00"
    durations = pd.to_timedelta(digits.where(digits.str.count(":") == 2, three_field_digits), errors="coerce")
    is_afternoon = text.str.contains("[Pp]", na=False)
    return durations.where(~has_meridiem, durations % (12 * HOUR) + is_afternoon.astype(int) * (12 * HOUR))


def find_two_field_formats(text: pd.Series, runs: Sequence[Ints], index: pd.Index) -> list[str]:
    """Decide whether `10:30` starts with hours or minutes. Return every format that the cells allow."""
    first_cell = text.iloc[0]
    if first_cell.count(":") == 2 or re.search(_MERIDIEM, first_cell):
        return [HOURS_MINUTES]
    if text.str.contains("[.,]").any():
        return [MINUTES_SECONDS]
    # The period is evident from where the clock wraps: after 23:59, or after 59:59.
    reversal_counts = {}
    for date_format in (HOURS_MINUTES, MINUTES_SECONDS):
        times = unwrap_clock(parse_clock(text, date_format).reindex(index).to_numpy(), runs, date_format)
        reversal_counts[date_format] = sum(len(find_reversals(times[rows])) for rows in runs)
    monotonic_formats = [date_format for date_format, count in reversal_counts.items() if not count]
    return monotonic_formats or list(reversal_counts)


def unwrap_clock(times: np.ndarray, runs: Sequence[Ints], date_format: str) -> np.ndarray:
    """Within each of `runs`, add a day wherever the clock passes midnight; an hour, if it shows no hours.

    A step in the direction of the rows is kept whatever its size, so a long gap stays a gap.
    """
    period = DAY if re.search("%[HI]", date_format) else HOUR
    period, zero = period.astype("m8[s]"), np.timedelta64(0, "s")
    if (times > period).any():  # a duration, which never wraps
        return times
    times = times.copy()
    for rows in runs:
        rows = rows[~np.isnat(times[rows])]
        steps = np.diff(times[rows])
        phases = steps % period
        forward_count = np.count_nonzero((phases > zero) & (phases <= period / 2))
        backward_count = np.count_nonzero(phases > period / 2)
        is_shuffled = (min(forward_count, backward_count) - 1) * ROWS_PER_REVERSAL > len(rows)
        if is_shuffled and not _is_periodic(steps):
            continue
        direction = 1 if forward_count >= backward_count else -1
        is_wrap = direction * steps <= -period / 2
        # A stopwatch that returns to zero after an unusually long pause was restarted for another run.
        if rows.size and times[rows[0]] == zero and not is_wrap.all():
            is_wrap &= (times[rows[1:]] != zero) | (phases <= steps[~is_wrap].max())
        times[rows[1:]] += np.cumsum(is_wrap) * direction * period
    return times


def _is_periodic(steps: np.ndarray) -> bool:
    """A daily schedule such as 06:00, 12:00, 20:00 repeats its steps, and shuffled rows do not."""
    return 2 * len(np.unique(steps)) <= len(steps)
