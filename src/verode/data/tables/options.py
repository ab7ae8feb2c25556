"""Options of the table reader. An option that is not set is inferred from the table, if unambiguous."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from verode.data.time_axis import SECONDS_PER_UNIT
from verode.errors import InputError

Column = str | int
Columns = Column | Iterable[Column] | None


class ModelTime(NamedTuple):
    """A model's time label, and the format in which its data wrote dates, if it had any."""

    label: str
    date_format: str | None


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table.

    A column is a header name or a zero-based index. Several columns are a list, or one string with commas.

    Attributes:
        time: the time column, or the columns that make up one time.
        dt: the time step per row, instead of a time column.
        run: the columns whose values identify a run.
        states: the columns to model. By default, the numeric ones that vary and have no other role.
        parameters: columns that are constant in each run, or a mapping from each name to one value per run.
        inputs: the columns of signals that drive the system.
        names: labels for the states, instead of their headers.
        split_runs: whether to start a new run wherever time goes back.
        sheet: the sheets of a workbook or the tables of a MATLAB file to read, or "all".
        decimal: the decimal mark, "." or ",".
        date_format: the strptime format of the times, or "number" for plain numbers.
        time_unit: the unit to convert the times to: seconds, minutes, hours, days or years.
        variable: in long format, the column of the variables' names.
        value: in long format, the column of values.
        axes: the order of the axes of a 3-D array, such as "samples,states,runs".
        model_time: the time label and date format of the model that the table is read for.
    """

    time: Columns = None
    dt: float | None = None
    run: Columns = None
    states: Columns = None
    parameters: Columns | Mapping[str, Any] = None
    inputs: Columns = None
    names: str | Iterable[str] | None = None
    split_runs: bool = False
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    time_unit: str | None = None
    variable: Column | None = None
    value: Column | None = None
    axes: str | None = None
    model_time: ModelTime | None = None

    def __post_init__(self) -> None:
        if self.time is not None and self.dt is not None:
            raise InputError("Give the time column (--time) or the time step (--dt), not both.")
        if self.dt is not None and not (isinstance(self.dt, Real) and 0 < self.dt < math.inf):
            raise InputError(f"The time step (--dt) must be a positive number, not {self.dt!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark (--decimal) must be '.' or ',', not {self.decimal!r}.")
        if self.time_unit not in (None, *SECONDS_PER_UNIT):
            raise InputError(
                f"--time-unit must be one of {', '.join(SECONDS_PER_UNIT)}, not {self.time_unit!r}."
            )
