"""Read delimited text: CSV, TSV and whitespace-separated tables."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import mode

import pandas as pd

from verode import limits
from verode.data.tables import labview
from verode.data.tables.cells import SPREADSHEET_ERRORS, classify_cell
from verode.data.tables.header import SAMPLED_ROW_COUNT, build_table_with_header, find_first_data_row
from verode.data.tables.separators import SEPARATORS, WHITESPACE, choose_separator, split_line
from verode.data.tables.table import Table
from verode.errors import InputError
from verode.files import read_text_file

_ERROR_CELL = "|".join(re.escape(error[1:]) for error in SPREADSHEET_ERRORS)
_COMMENT = re.compile(rf"\s*(?:#(?!{_ERROR_CELL})|%|//|```)+", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r'(?<=[0-9])\s+#\s[^"]*$')
_OPEN_QUOTE = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*$')
_ZERO_PADDED = re.compile(r"0[0-9]{3,}")
_NAME_WITH_UNIT = re.compile(r"\S+(?:\s+[(\[][^)\]]*[)\]])?")


def read_text(path: Path, decimal: str | None) -> list[Table]:
    """Read the table of a text file, skipping its comments and any preamble."""
    lines = read_text_file(path).replace("\0", "\ufffd").split("\n")
    limits.enforce_limit(
        len(lines) - SAMPLED_ROW_COUNT, limits.MAX_SAMPLES, "rows", "Downsample or truncate the data."
    )
    if lines[0].startswith(labview.SIGNATURE):
        return [labview.read_labview(path, lines)]
    _join_quoted_line_breaks(lines)
    line_numbers = [
        number for number, line in enumerate(lines, 1) if line.strip() and not _COMMENT.match(line)
    ]
    content_lines = [lines[number - 1] for number in line_numbers]
    content_lines = [_TRAILING_COMMENT.sub("", line) if "#" in line else line for line in content_lines]
    separator = choose_separator(content_lines[:SAMPLED_ROW_COUNT], decimal)
    rows = [split_line(line, separator) for line in content_lines[:SAMPLED_ROW_COUNT]]
    start = find_first_data_row(rows)
    if start is None:
        raise InputError(
            f"{path} has no rows of numbers. It must be a table in UTF-8 or UTF-16 text, or an Excel, "
            "Parquet, NumPy or MATLAB file with its usual suffix."
        )
    header = rows[start - 1] if start and separator != WHITESPACE else []
    width = max(mode(map(len, rows[start:])), len(header))
    text = "\n".join(
        _normalize_line_widths(path, content_lines[start:], line_numbers[start:], separator, width)
    )
    # With commas inside cells, 1.234 may be a thousand: keep the spelling until the decimal mark is known.
    has_commas_in_values = any(
        "," in cell and classify_cell(cell) == "value" for row in rows[start:] for cell in row
    )
    # Leading zeros show that 0610 is a clock time.
    padded_columns = {
        column for row in rows[start:] for column, cell in enumerate(row) if _ZERO_PADDED.fullmatch(cell)
    }
    cells = _parse_cells(
        path, text, separator, width, range(width) if has_commas_in_values else padded_columns
    )
    preamble_lines = [line for line in lines[: line_numbers[start] - 1] if line.strip()][-SAMPLED_ROW_COUNT:]
    if start and sum(map(bool, rows[start - 1])) >= max(width - 1, 2):  # then no comment is the header
        preamble_lines = [line for line in preamble_lines if not _COMMENT.match(line)]
    preamble = [_list_header_splits(line, separator) for line in preamble_lines]
    if preamble and content_lines[start].startswith(
        '"1"'
    ):  # R writes row names, and no name for their column
        preamble[-1].append(["", *preamble[-1][0]])
    table = build_table_with_header(
        str(path), cells.set_axis(line_numbers[start : start + len(cells)]), preamble
    )
    table.has_mismatched_header = (
        not any(table.names) and sum(classify_cell(name) == "word" for name in header) > 1
    )
    return [table]


def _join_quoted_line_breaks(lines: list[str]) -> None:
    """Spreadsheets break lines inside quoted cells. Pad with blank lines to keep the row numbers."""
    unbalanced_indices = [index for index, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for first, last in pairwise(unbalanced_indices):
        line = lines[first]
        if line.count('"') % 2 and _OPEN_QUOTE.search(line) and not _COMMENT.match(line):
            lines[first : last + 1] = [" ".join(lines[first : last + 1]), *[""] * (last - first)]


def _list_header_splits(line: str, separator: str) -> list[list[str]]:
    """A header may be a comment, and then often has another separator, as numpy.savetxt writes it."""
    comment = _COMMENT.match(line)
    content = line[comment.end() :].lstrip(" ") if comment else line
    whitespace_splits = [
        split_line(content, WHITESPACE),
        _NAME_WITH_UNIT.findall(content),
        re.split(r"\s{2,}|\t", content.strip()),
    ]
    other_splits = [split_line(content, other) for other in SEPARATORS if other in content] if comment else []
    if separator == WHITESPACE:
        return other_splits + whitespace_splits
    return [split_line(content, separator), *other_splits, *(whitespace_splits if comment else [])]


def _normalize_line_widths(
    path: Path, lines: list[str], line_numbers: list[int], separator: str, width: int
) -> Iterator[str]:
    """Cut lines to `width` cells, and reject one whose values could be assigned to the wrong columns.

    A line that starts with a word may be a footer, and is checked later.
    """
    is_spaced = separator == WHITESPACE
    for number, line in zip(line_numbers, lines, strict=True):
        may_be_uneven = len(line.split()) != width if is_spaced else line.count(separator) >= width
        if may_be_uneven and line.count('"') % 2 == 0:
            row = split_line(line, separator)
            is_uneven = len(row) != width if is_spaced else any(cell.strip() for cell in row[width:])
            if is_uneven and classify_cell(row[0]) != "word":
                remedy = (
                    "Write NaN for a missing cell." if len(row) < width else "Correct or remove that row."
                )
                raise InputError(
                    f"{path}, row {number} has {len(row)} cells, and the others {width}. {remedy}"
                )
            quoted_cells = ('"' + cell.replace('"', '""') + '"' for cell in row[:width])
            line = (" " if is_spaced else separator).join(quoted_cells)
        yield line


def _parse_cells(
    path: Path, text: str, separator: str, width: int, text_columns: Iterable[int]
) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(
                io.BytesIO(text.encode()),
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(text_columns, str),
                keep_default_na=False,  # a run may be called "none"
                na_values=["", "NaN", "nan"],
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(f"{path} is not one table. Look for a stray quotation mark. {error}") from error
