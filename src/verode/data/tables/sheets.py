"""Excel and OpenDocument workbooks."""

from pathlib import Path

import pandas as pd

from verode.data.tables.header import SAMPLED_ROW_COUNT, build_table_with_header, find_first_data_row
from verode.data.tables.table import Table, format_truncated_list, split_list
from verode.errors import InputError

_MIN_DATA_SHEET_ROWS = 10  # a shorter sheet beside a longer one holds notes or settings


def read_sheets(path: Path, requested: str | None) -> list[Table]:
    """Read the `requested` sheets, or the only one that holds a table."""
    tables = []
    with pd.ExcelFile(path, engine="calamine") as book:
        sheets = _select_sheets(path, [str(sheet) for sheet in book.sheet_names], requested)
        for sheet in sheets:
            cells = pd.read_excel(book, sheet, header=None, dtype=object)
            if (table := _convert_sheet_to_table(cells, path, sheet)) is not None:
                tables.append(table)
    if not tables:
        raise InputError(f"{path} has no rows of numbers in the sheet(s) {format_truncated_list(sheets)}.")
    if requested is None:
        tables = [table for table in tables if len(table.cells) >= _MIN_DATA_SHEET_ROWS] or tables
        if len(tables) > 1:
            names = format_truncated_list([table.part_name for table in tables])
            raise InputError(
                f"{path} has tables in the sheets {names}. "
                "Choose with --sheet NAME, or read each as a run with --sheet all."
            )
    return tables


def _select_sheets(path: Path, sheets: list[str], requested: str | None) -> list[str]:
    if requested is None or requested == "all":
        return sheets
    selected = [requested] if requested in sheets else split_list(requested)
    if unknown := [sheet for sheet in selected if sheet not in sheets]:
        raise InputError(
            f"{path} has no sheet {unknown[0]!r} (--sheet). It has {format_truncated_list(sheets)}."
        )
    return selected


def _convert_sheet_to_table(cells: pd.DataFrame, path: Path, sheet: str) -> Table | None:
    cells = cells.set_axis(cells.index + 1).dropna(how="all")
    rows = (
        cells.head(SAMPLED_ROW_COUNT).map(lambda cell: "" if pd.isna(cell) else str(cell)).to_numpy().tolist()
    )
    start = find_first_data_row(rows)
    if start is None:
        return None
    preamble = [[row] for row in rows[:start]]
    table = build_table_with_header(f"{path} (sheet {sheet})", cells.iloc[start:].infer_objects(), preamble)
    table.part_name = sheet
    return table
