"""Patterns for numbers, dates and missing values in a cell."""

import re
from functools import lru_cache
from typing import Literal

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_MARKERS = frozenset(
    ["", "nan", "-nan", "nat", "na", "n/a", "n.a.", "<na>", "null", "none", "missing", "-", "--", "?", "."]
).union(SPREADSHEET_ERRORS)
MINUS_SIGN = "\N{MINUS SIGN}"
DIGIT_SEPARATORS = "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
OTHER_MARK = {".": ",", ",": "."}


def make_number_pattern(mark: str, separators: str = DIGIT_SEPARATORS) -> str:
    """Match a number with the decimal `mark`. The other mark or `separators` may group its thousands."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{separators}][0-9]{{3}})+"
    digits = rf"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return rf"[+{MINUS_SIGN}-]?{digits}(?:(?:[eE][+-]?|[dD][+-])[0-9]+)?"


_CLOCK_PATTERN = r"[0-9]+:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]+)?"
_DAY_PATTERN = r"[0-9]{1,4}(?:[-/.][0-9]{1,2}[-/.]|[-/ ][A-Za-z]{3,9}[-/ ])[0-9]{1,4}"
_MONTH_PATTERN = r"[0-9]{4}[-/][0-9]{2}|[A-Za-z]{3}[a-z]{0,6}[ -](?:[0-9]{1,2},? )?[0-9]{4}"
TIME_OF_DAY_PATTERN = rf"(?:[0-9]+ days?,? )?{_CLOCK_PATTERN}(?: ?[APap]\.?[Mm]\.?)?"
_CLOCK_SUFFIX_PATTERN = rf"(?:(?:T|,? ){_CLOCK_PATTERN}[ A-Za-z0-9:+-]*)"
DATE_PATTERN = rf"(?:(?:{_DAY_PATTERN}|{_MONTH_PATTERN}){_CLOCK_SUFFIX_PATTERN}?|{TIME_OF_DAY_PATTERN})"
_UNSIGNED_PATTERN = r"(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
# As Python, NumPy, MATLAB, R and Julia write them.
COMPLEX_PATTERN = rf"\(?(?:[+-]?{_UNSIGNED_PATTERN} ?(?:\+?-|\+) ?|[+-]?){_UNSIGNED_PATTERN}(?:[ij]|im)\)?"
_VALUE = re.compile(
    rf"{make_number_pattern('.')}|{make_number_pattern(',')}|{DATE_PATTERN}|{COMPLEX_PATTERN}|[+-]?(?i:inf|infinity)"
)


@lru_cache(maxsize=4096)
def classify_cell(cell: str) -> Literal["value", "missing", "word"]:
    cell = cell.strip()
    return "missing" if cell.lower() in MISSING_MARKERS else "value" if _VALUE.fullmatch(cell) else "word"
