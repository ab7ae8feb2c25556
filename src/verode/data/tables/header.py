"""Find where the data begins among the first rows of a text file or sheet, and the names above it."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from verode.data.tables.cells import classify_cell
from verode.data.tables.names import is_possible_counter_name, is_possible_time_name, is_time_name
from verode.data.tables.table import Table
from verode.data.time_axis import TIME_UNIT_PATTERN
from verode.data.units import is_unit

Row = Sequence[str]

SAMPLED_ROW_COUNT = 400
_POSITIVE_NUMBER = r"(?=[^eE]*[1-9])\+?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?"
_UNIT = re.compile(rf"[(\[].*[)\]]|-|{TIME_UNIT_PATTERN}", re.IGNORECASE)


def find_first_data_row(rows: Sequence[Row]) -> int | None:
    """Find the first row with values in the columns where later rows have them. This skips a preamble."""
    cell_types = [[classify_cell(cell) for cell in row] for row in rows]
    value_rows = [row for row in cell_types if "value" in row]
    if not value_rows:
        return None
    body = value_rows[len(value_rows) // 2 :]
    type_counts = Counter((column, cell) for row in body for column, cell in enumerate(row))
    numeric_columns = {
        column for column, _ in type_counts if type_counts[column, "value"] > type_counts[column, "word"]
    }
    width = min(map(len, body[:-1] or body))
    counts = [
        Counter(cell for column, cell in enumerate(row) if column in numeric_columns) for row in cell_types
    ]
    for index, (row, count) in enumerate(zip(rows, counts, strict=True)):
        next_count = counts[min(index + 1, len(rows) - 1)]
        is_above_header = next_count["word"] > next_count["value"]
        if count["word"]:  # A data row with one invalid cell must be reported, not skipped as a title.
            is_data = count["value"] >= max(count["word"], len(numeric_columns) - 1) and not _is_header_row(
                row
            )
        else:
            is_data = count["value"] > 0 and len(row) >= width and not _is_header_row(row)
        if is_data and not is_above_header and not _has_numbered_header(rows[index : index + 9]):
            return index
    return None


def _is_header_row(row: Row) -> bool:
    """Recognise a header with numeric names: `time,1,2`, and pandas's `,0,1`."""
    cells = [cell.strip() for cell in row]
    is_numbered = len(cells) > 2 and cells == ["", *map(str, range(len(cells) - 1))]
    return is_numbered or any(map(is_possible_time_name, cells))


def _has_numbered_header(rows: Sequence[Row]) -> bool:
    """`0,1,2` is data, or pandas's header for unnamed columns. Only a header differs from the next rows."""
    if len(rows) < 3 or list(rows[0]) != [str(column) for column in range(len(rows[0]))]:
        return False
    cells = pd.DataFrame(rows)
    steps = cells.apply(pd.to_numeric, errors="coerce").diff().abs()
    has_jump = (steps.iloc[1] > 3 * steps.iloc[2:].max()).any()
    has_float_integers = any(cell.endswith(".0") for row in rows for cell in row)
    return all("." in cell for cell in rows[1]) and bool(has_jump or has_float_integers)


def build_table_with_header(source: str, cells: pd.DataFrame, preamble: Sequence[Sequence[Row]]) -> Table:
    """Name the columns. `preamble` holds each line above the data, in every way that it could be split."""
    width = cells.shape[1]
    filled_columns = [column for column, has_value in enumerate(cells.notna().any()) if has_value]
    header_rows = []
    for splits in preamble:
        aligned_splits = (_align_names(row, width, filled_columns) for row in splits)
        if names := next(filter(None, aligned_splits), None):
            header_rows.append(names)
    if not header_rows:
        table = Table(source, cells, [""] * width)
        if preamble:
            last_line = " ".join(preamble[-1][0]).strip()[:80]
            table.notes.append(
                f"The line {last_line!r} does not have a name for each of the {len(filled_columns)} columns."
            )
        return table
    names = header_rows[-1]
    if names == [str(column) for column in range(width)]:
        return Table(source, cells, [""] * width, notes=["The first row was taken for the columns' numbers."])
    if len(header_rows) > 1:
        upper_cells, lower_cells = ([row[column] for column in filled_columns] for row in header_rows[-2:])
        if _is_unit_row(lower_cells, upper_cells):
            return _build_table_with_units(source, cells, names=header_rows[-2], units=header_rows[-1])
    rows_with_time = (row for row in reversed(header_rows) if any(map(is_possible_time_name, row)))
    return Table(source, cells, next(rows_with_time, names))


def _build_table_with_units(source: str, cells: pd.DataFrame, names: list[str], units: list[str]) -> Table:
    table = Table(source, cells, [_append_unit(name, unit) for name, unit in zip(names, units, strict=True)])
    # An oscilloscope that numbers its samples states their interval in the row of units.
    step = dict(zip(names, units, strict=True)).get("Increment")
    if step and is_possible_counter_name(units[0]):
        table.names[0] = units[0]
        table.dt = float(step) if re.fullmatch(_POSITIVE_NUMBER, step) else None
    return table


def _align_names(row: Row, width: int, filled_columns: list[int]) -> list[str] | None:
    """Return one name per column, or None if `row` does not fit the columns."""
    names = [" ".join(cell.split()) for cell in row]
    nonempty_names = [name for name in names if name]
    if not nonempty_names:
        return None
    if len(names) > filled_columns[-1] and not any(names[width:]):
        names = (names + [""] * width)[:width]
        if all(names[column] for column in filled_columns[1:]):  # an index column may have no name
            return names
    if len(nonempty_names) == len(filled_columns):
        names_by_column = dict(zip(filled_columns, nonempty_names, strict=True))
        return [names_by_column.get(column, "") for column in range(width)]
    return None


def _is_unit_row(row: list[str], names: list[str]) -> bool:
    time_units = [cell for cell, name in zip(row, names, strict=True) if is_possible_time_name(name)]
    if time_units:
        return all(not cell or _UNIT.fullmatch(cell) for cell in time_units)
    if any(map(is_time_name, row)):
        return False
    bare_units = [cell for cell in row[1:] if not re.fullmatch(r"[(\[].*[)\]]|-|", cell)]
    # Bare words are units only below an instrument's first column, which is in time or counts samples.
    starts_with_unit = not row[0] or _UNIT.fullmatch(row[0]) or is_possible_counter_name(row[0])
    return bool(starts_with_unit) and all(map(is_unit, bare_units))


def _append_unit(name: str, unit: str) -> str:
    unit = unit[1:-1] if re.fullmatch(r"[(\[].*[)\]]", unit) else unit
    return name if unit in ("", "-") or not name else f"{name} ({unit})"
