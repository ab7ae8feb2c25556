"""The inputs that drive `verode simulate`, read from a table of any length."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.from_arrays import interpolate_missing
from verode.data.replicates import split_replicates
from verode.data.tables.formats import read_tables
from verode.data.tables.model_columns import read_model_columns
from verode.data.tables.options import ModelTime, ReadOptions
from verode.errors import InputError
from verode.model.model import Model


class InputSignals(NamedTuple):
    """t: (samples,), increasing. columns: a complete (samples,) array for each input, by symbol."""

    t: Floats
    columns: dict[str, Floats]


def read_input_signals(model: Model, path: Path | None, options: ReadOptions) -> InputSignals | None:
    """Read the table at `path` in the units of the model. None if there is no table and none is required."""
    if path is None:
        if required := [name for name in model.inputs if name not in model.optional_variables]:
            raise InputError(f"The model is driven by {', '.join(required)}: give a table with --inputs.")
        return None
    if not model.inputs:
        raise InputError("The model has no inputs, so --inputs does not apply.")
    labels = {name: model.labels.get(name, name) for name in model.inputs}
    options = replace(options, model_time=ModelTime(model.time_label, model.date_format))
    runs = []
    for table in read_tables(path, options):
        for t, columns, _ in read_model_columns(table, labels, model.optional_variables, options):
            values = np.column_stack(list(columns.values()))
            has_value = np.isfinite(values).any(axis=1)
            if empty_names := [name for name, column in columns.items() if np.isnan(column).all()]:
                raise InputError(f"The input {labels[empty_names[0]]!r} has no values in {path}.")
            for times, signals in split_replicates(t[has_value], values[has_value], len(columns)):
                complete_signals = interpolate_missing(times, signals)
                runs.append(InputSignals(times, dict(zip(columns, complete_signals.T, strict=True))))
    if len(runs) > 1:
        raise InputError(f"{path} holds {len(runs)} runs. Give the inputs of one.")
    return runs[0]
