"""Detect the separator of delimited text, and split its lines into cells."""

import csv
import re

from verode.data.tables.cells import classify_cell

WHITESPACE = r"\s+"
SEPARATORS = ("\t", ";", "|", ",")
_SAMPLED_LINE_COUNT = 20
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+(,[0-9]+([eE][+-]?[0-9]+)?)?")


def split_line(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line, separator = re.sub(r"[ \t]+", " ", line.strip()), " "
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell of over 131,072 characters, as in a binary file
        return [line[:80]]


def choose_separator(lines: list[str], decimal: str | None) -> str:
    """Choose the separator under which the most characters of the last lines belong to valid values."""
    body = lines[len(lines) // 2 :][-_SAMPLED_LINE_COUNT:]
    if decimal != "." and _is_one_column(lines, body, decimal):
        return SEPARATORS[0]
    splits = {
        separator: [split_line(line, separator) for line in body] for separator in (*SEPARATORS, WHITESPACE)
    }

    def count_value_characters(separator: str) -> int:
        cells = (cell.strip() for row in splits[separator] if len(row) > 1 for cell in row)
        return sum(len(cell) for cell in cells if classify_cell(cell) == "value")

    def is_consistent(separator: str) -> bool:
        rows = splits[separator]
        return len(set(map(len, rows))) == 1 and all(
            classify_cell(cell) != "word" for row in rows for cell in row
        )

    best_separator = max(SEPARATORS, key=count_value_characters)
    if not count_value_characters(WHITESPACE):
        return best_separator
    if not count_value_characters(best_separator):
        return WHITESPACE
    # Spaces also separate the words of a text cell, so they must fit strictly better than a separator.
    return WHITESPACE if is_consistent(WHITESPACE) and not is_consistent(best_separator) else best_separator


def _is_one_column(lines: list[str], body: list[str], decimal: str | None) -> bool:
    """`3,25` is two integers, unless a single name above it or a cell like `0,05` shows otherwise."""
    if not all(_DECIMAL_COMMA.fullmatch(line.strip()) for line in body):
        return False
    text_lines = [line for line in lines if classify_cell(line) == "word"]
    if text_lines and "," in text_lines[-1]:
        return False
    has_single_name = bool(text_lines) and not any("," in line for line in text_lines)
    return decimal == "," or has_single_name or any(re.search(r"^-0,|,0[0-9]", line) for line in body)
