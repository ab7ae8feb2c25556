"""Named columns of cells: the intermediate form of every table format."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import pandas as pd

from verode.data.tables.options import Column, Columns
from verode.data.units import strip_unit
from verode.equations.symbols import make_safe_symbols
from verode.errors import InputError

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


def split_list(text: str) -> list[str]:
    """Split at the commas outside brackets: `a, x(1,2)` is two names."""
    return [part.strip() for part in _COMMA_OUTSIDE_BRACKETS.split(text) if part.strip()]


def list_columns(option: object) -> list[Column] | None:
    """The columns that an option lists, in a text with commas or a sequence. None for any other value."""
    if isinstance(option, str):
        return [*split_list(option)]
    return list(option) if isinstance(option, list | tuple) else None


def format_truncated_list(items: Sequence[str], max_count: int = 15) -> str:
    text = ", ".join(items[:max_count])
    return f"{text} and {len(items) - max_count:,} more" if len(items) > max_count else text


@dataclass(eq=False)
class Table:
    """`cells` has the columns 0, 1, ..., and its index holds the row numbers that the user sees.

    A column without a header has the name "". One cut from a matrix has an alias, such as "Y[0]".
    """

    source: str
    cells: pd.DataFrame
    names: list[str]
    aliases: dict[int, str] = field(default_factory=dict)
    part_name: str = ""  # which of its file's several tables this is
    dt: float | None = None  # a time step stored beside the data
    has_mismatched_header: bool = False  # a row of names lies above the data, but not one for each column
    notes: list[str] = field(default_factory=list)
    is_pivoted: bool = False  # it was in long format, so its rows are in order only for each variable

    def describe_column(self, column: int) -> str:
        name = self.names[column] or self.aliases.get(column)
        return repr(name) if name else f"column {column}"

    def describe_cell(self, column: int, row: int) -> str:
        """Return the start of an error message about one cell."""
        cell = str(self.cells.at[row, column]).strip()[:60]
        return f"{self.source}, row {row}: {self.describe_column(column)} holds {cell!r}"

    def describe_columns(self) -> str:
        if any(self.names) or self.aliases:
            headers = [self.describe_column(column) for column in range(len(self.names))]
            description = f"Its columns are {format_truncated_list(headers)}."
        else:
            description = f"It has {len(self.names)} column(s), counted from 0, and no header."
        return " ".join([description, *self.notes])

    def match_columns(self, requested: Column) -> list[int]:
        """Find the columns with the closest spelling of `requested`, or else the one at that index."""
        if not isinstance(requested, Integral):
            for spellings, name in self._iterate_spellings(str(requested).strip()):
                if columns := [column for column, spelling in enumerate(spellings) if spelling == name != ""]:
                    return columns
        index = str(requested).strip()
        return [int(index)] if index.isdecimal() and int(index) < len(self.names) else []

    def _iterate_spellings(self, name: str) -> Iterator[tuple[Sequence[str], str]]:
        """Yield the headers and `name` under increasingly lenient normalisations."""
        headers = [header or self.aliases.get(column, "") for column, header in enumerate(self.names)]
        bare_headers = list(map(strip_unit, headers))
        yield headers, name
        yield bare_headers, name
        yield [header.casefold() for header in headers], name.casefold()
        yield [header.casefold() for header in bare_headers], name.casefold()
        if all(self.names) and not name.isdecimal():
            yield make_safe_symbols(self.names), name

    def find_column(self, requested: Column, option: str) -> int:
        """Find the only column that matches `requested`. `option` names the argument in an error message."""
        columns = self.match_columns(requested)
        if not columns:
            raise InputError(
                f"{self.source} has no column {requested!r} ({option}). {self.describe_columns()}"
            )
        if len(columns) > 1:
            raise InputError(
                f"In {self.source}, {requested!r} could be any of the columns {columns}. "
                f"Give {option} an index."
            )
        return columns[0]

    def find_columns(self, requested: Columns, option: str) -> list[int]:
        """As `find_column`, for a list. The name of a matrix stands for all its columns."""
        if requested is None:
            return []
        if isinstance(requested, str):
            requested = [requested] if self.match_columns(requested) else split_list(requested)
        elif isinstance(requested, int | Integral):
            requested = [int(requested)]
        columns = []
        for name in requested:
            matrix_columns = [
                column for column, alias in self.aliases.items() if alias.rpartition("[")[0] == name
            ]
            columns += matrix_columns or [self.find_column(name, option)]
        return columns

    def select_columns(self, predicate: Callable[[str], bool]) -> list[int]:
        """Select the columns whose name satisfies `predicate`."""
        return [column for column, name in enumerate(self.names) if predicate(name)]


def convert_frame_to_table(frame: pd.DataFrame, source: str) -> Table:
    """Take the columns of `frame`, followed by each index level that has a name or holds times."""
    labels = [" ".join(map(str, label)) if isinstance(label, tuple) else label for label in frame.columns]
    has_default_labels = labels == list(range(len(labels)))
    names = ["" if has_default_labels else str(label).strip() for label in labels]
    cells = frame.set_axis(range(len(names)), axis="columns").reset_index(drop=True)
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is None and values.dtype.kind not in "fmM":
            continue
        name = "time" if label is None else str(label)
        if name not in names:
            cells[len(names)] = values
            names.append(name)
    return Table(source, cells, names)
