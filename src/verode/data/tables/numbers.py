"""Convert a column's cells to numbers, with either decimal mark."""

import numpy as np
import pandas as pd

from verode.arrays import Floats
from verode.data.tables.cells import (
    COMPLEX_PATTERN,
    DATE_PATTERN,
    DIGIT_SEPARATORS,
    MINUS_SIGN,
    MISSING_MARKERS,
    OTHER_MARK,
    make_number_pattern,
)
from verode.data.tables.table import Table
from verode.errors import InputError

_DIGIT_SEPARATORS = DIGIT_SEPARATORS + " "
_SAMPLED_CELL_COUNT = 1000
_COMPLEX_PARTS = r"^(?:(.*[^eE])(?=[+-]))?(.+)$"  # split at the last sign that is not an exponent's
_ANNOTATED_NUMBER = rf"[(<>~$+{MINUS_SIGN}-]*[0-9.,]*[0-9][0-9eE+-]* ?\S{{0,10}}"  # <0.1, 12 %, (3), 1.5 m/s


def extract_text(cells: pd.Series) -> pd.Series:
    """Return the cells that are not missing, as stripped text."""
    text = cells.dropna().astype("str").str.strip()
    return text[~text.str.lower().isin(MISSING_MARKERS)]


def is_number(text: pd.Series, mark: str | None = None) -> pd.Series:
    return text.str.fullmatch(
        "|".join(make_number_pattern(decimal_mark, _DIGIT_SEPARATORS) for decimal_mark in mark or ".,")
    )


def is_numeric_column(cells: pd.Series) -> bool:
    """Whether a column is meant as numbers. Some words or units are allowed, to be reported later."""
    if cells.dtype.kind != "O":
        return cells.dtype.kind in "iufc" and bool(cells.notna().any())
    text = extract_text(cells).head(_SAMPLED_CELL_COUNT)
    is_numeric = (
        is_number(text)
        | text.str.fullmatch(COMPLEX_PATTERN)
        | (text.str.fullmatch(_ANNOTATED_NUMBER) & ~text.str.fullmatch(DATE_PATTERN))
    )
    return bool(len(text)) and bool(is_numeric.mean() >= 0.5)


def to_real_numbers(table: Table, column: int, decimal: str | None) -> Floats:
    values = to_numbers(table, column, decimal)
    if np.iscomplexobj(values):
        row = table.cells.index[values.imag != 0][0]
        raise InputError(f"{table.describe_cell(column, row)}, which must be real.")
    return values


def to_numbers(table: Table, column: int, decimal: str | None) -> np.ndarray:
    """(rows,), with NaN in missing cells. It is complex only if a cell has an imaginary part."""
    cells = table.cells[column]
    if cells.dtype.kind == "c":
        values = cells.to_numpy(dtype=np.complex128)
    elif cells.dtype.kind in "iufb":
        values = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = _parse_text_column(table, column, decimal)
    if (infinite_rows := cells.index[np.isinf(values)]).size:
        raise InputError(
            f"{table.describe_cell(column, infinite_rows[0])}, which is infinite. Correct or empty the cell."
        )
    return values if np.iscomplexobj(values) and np.nan_to_num(values.imag).any() else values.real


def _parse_text_column(table: Table, column: int, decimal: str | None) -> np.ndarray:
    text = extract_text(table.cells[column])
    is_complex = text.str.fullmatch(COMPLEX_PATTERN)
    if not is_complex.any():
        return _parse_real_text(table, column, text, decimal or _infer_decimal_mark(table, column, text))
    complex_text = text[is_complex].str.replace(r"[() ]|\+(?=-)|im|[ij]", "", regex=True)
    parts = complex_text.str.extract(_COMPLEX_PARTS)
    real_text, imaginary_text = text.mask(is_complex, parts[0].fillna("0")), parts[1]
    mark = decimal or _infer_decimal_mark(table, column, pd.concat([real_text, imaginary_text]))
    real_part = _parse_real_text(table, column, real_text, mark)
    return real_part + 1j * np.nan_to_num(_parse_real_text(table, column, imaginary_text, mark))


def _parse_real_text(table: Table, column: int, text: pd.Series, mark: str) -> Floats:
    if (invalid_rows := text.index[~is_number(text, mark)]).size:
        raise InputError(
            f"{table.describe_cell(column, invalid_rows[0])}, which is not a number such as 1{mark}5. "
            "Correct or empty the cell, or choose other columns with --states."
        )
    normalized = text.str.replace(f"[{OTHER_MARK[mark]}{_DIGIT_SEPARATORS}+]", "", regex=True)
    for old, new in ((mark, "."), (MINUS_SIGN, "-"), ("d", "e"), ("D", "e")):
        normalized = normalized.str.replace(old, new)
    return (
        normalized.astype("float64[pyarrow]").reindex(table.cells.index).to_numpy(np.float64, na_value=np.nan)
    )


def _find_majority_mark(text: pd.Series) -> str | None:
    """Find the decimal mark under which more of the cells are numbers. None in a tie."""
    point_count, comma_count = (int(is_number(text, mark).sum()) for mark in ".,")
    if point_count == comma_count:
        return None
    return "." if point_count > comma_count else ","


def _infer_decimal_mark(table: Table, column: int, text: pd.Series) -> str:
    """1,234 and 1.234 are ambiguous, so the column's other cells decide, or else the other columns."""
    if mark := _find_majority_mark(text):
        return mark
    cells_with_mark = text[is_number(text) & text.str.contains("[.,]")]
    if cells_with_mark.empty:
        return "."
    text_columns = table.cells.select_dtypes(exclude="number").head(_SAMPLED_CELL_COUNT)
    marks = {
        mark
        for other_column in text_columns
        if (mark := _find_majority_mark(extract_text(text_columns[other_column])))
    }
    if len(marks) == 1:
        return marks.pop()
    if not marks and not cells_with_mark.str.contains(",").any():
        return "."
    raise InputError(
        f"{table.describe_cell(column, cells_with_mark.index[0])}, and nothing shows whether its mark "
        "separates decimals or thousands. Give the decimal mark: --decimal ',' or --decimal '.'."
    )
