"""LabVIEW measurement files (.lvm): blocks of settings, each followed by a segment of the data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from verode.data.tables.table import Table
from verode.errors import InputError

SIGNATURE = "LabVIEW Measurement"
_END_OF_HEADER, _TIME_NAME = "***End_of_Header***", "X_Value"


def read_labview(path: Path, lines: list[str]) -> Table:
    """Read all segments into one table, whose first column is the time."""
    separator = "," if re.search(r"^Separator.Comma", "\n".join(lines[:20]), re.MULTILINE) else "\t"
    settings: dict[str, list[str]] = {}
    names: list[str] = []
    rows, times = {}, []
    sample_index, is_special = 0, False
    for line_number, line in enumerate(lines, 1):
        cells = line.split(separator)
        if line.startswith(("***Start_Special***", "***End_Special***")) or is_special:
            is_special = not line.startswith("***End")
        elif cells[0] == _TIME_NAME:
            if names and cells != names:
                raise InputError(
                    f"{path}, row {line_number}: the channels change. Save each set in its own file."
                )
            names = cells
        elif cells[0] == _END_OF_HEADER:
            sample_index = 0
        elif cells[0][:1].isalpha() and cells[0] != "NaN":
            settings[cells[0]] = cells[1:]
        elif names and any(cells):
            rows[line_number] = cells
            times.append(cells[0] or _compute_time(path, settings, sample_index))
            sample_index += 1
    if not rows:
        raise InputError(f"{path} is a LabVIEW measurement file without rows of data below {_TIME_NAME}.")
    table = pd.DataFrame(list(rows.values()), list(rows)).reindex(columns=range(len(names))).replace("", None)
    return _label_channels(path, table, times, names, settings)


def _compute_time(path: Path, settings: dict[str, list[str]], sample_index: int) -> str:
    """A file without a time column states each segment's start and step."""
    try:
        start, step = (float(settings[key][0].replace(",", ".")) for key in ("X0", "Delta_X"))
    except (KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path} has neither times nor the settings X0 and Delta_X.") from error
    return f"{start + sample_index * step:.15e}"


def _label_channels(
    path: Path, cells: pd.DataFrame, times: list[str], names: list[str], settings: dict[str, list[str]]
) -> Table:
    time_columns = [column for column, name in enumerate(names) if name == _TIME_NAME]
    steps = {step for step in settings.get("Delta_X", []) if step}
    if cells[0].isna().all():
        has_one_time = len(steps) <= 1
    else:
        has_one_time = all(cells[column].equals(cells[0]) for column in time_columns)
    if not has_one_time:
        raise InputError(f"The channels of {path} have different times. Save each rate in its own file.")
    channels = [column for column, name in enumerate(names) if name not in (_TIME_NAME, "Comment", "")]
    units = dict(enumerate(settings.get("Y_Unit_Label", []), 1))
    labels = [
        f"{names[column]} ({units[column]})" if units.get(column) else names[column] for column in channels
    ]
    dimension = next(iter(settings.get("X_Dimension", [])), "Time")
    table = cells[channels].set_axis(range(1, len(channels) + 1), axis="columns").astype("str")
    table.insert(0, 0, np.array(times))
    return Table(str(path), table, ["Time (s)" if dimension == "Time" else dimension, *labels])
