"""A model as an MLflow model: its model.json, and this module as the loader. Nothing is pickled."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from verode.arrays import Floats
from verode.data.from_arrays import interpolate_missing
from verode.data.replicates import find_replicate_rows
from verode.data.tables.model_columns import read_model_columns
from verode.data.tables.options import ModelTime, ReadOptions
from verode.data.tables.table import convert_frame_to_table
from verode.errors import InputError

if TYPE_CHECKING:
    from verode.model.model import Model

_SIMULATE_ARGUMENTS = {"x0", "t", "parameters", "inputs"}


class Forecaster:
    """MLflow's `predict` interface over a Model or a FieldModel."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """Forecast from a table, or from a dict of the arguments of `simulate` (for a field, `forecast`)."""
        if hasattr(self.model, "forecast"):
            if not isinstance(model_input, Mapping):
                raise InputError('A field model needs {"snapshot": ..., "t": ...}, with any "parameters".')
            return self.model.forecast(**model_input)
        if isinstance(model_input, Mapping) and {"x0", "t"} <= set(model_input) <= _SIMULATE_ARGUMENTS:
            return self.model.simulate(**model_input)
        try:
            frame = pd.DataFrame(model_input)
        except ValueError as error:
            raise InputError(
                f"The input must be a table, or a dict with keys of {sorted(_SIMULATE_ARGUMENTS)}: {error}"
            ) from error
        return _forecast_table(self.model, frame)


def _forecast_table(model: "Model", frame: pd.DataFrame) -> pd.DataFrame:
    """Each row is a time. A run's first row gives its states and parameters; inputs come from every row."""
    symbols = [name for name in model.system.symbols.variables if name not in model.unused_variables]
    labels = {name: model.labels.get(name, name) for name in symbols}
    options = ReadOptions(model_time=ModelTime(model.time_label, model.date_format))
    table = convert_frame_to_table(frame, "The table")
    forecast = np.full((len(frame), len(model.states)), np.nan)
    runs = read_model_columns(table, labels, model.optional_variables, options, model.parameters)
    for run in runs:
        is_backward = len(run.t) > 1 and (np.diff(run.t) <= 0).all()
        ordered_times = -run.t if is_backward else run.t
        for rows in find_replicate_rows(ordered_times):
            _, first_indices, inverse = np.unique(ordered_times[rows], return_index=True, return_inverse=True)
            distinct_rows = rows[first_indices]
            columns = {name: values[distinct_rows] for name, values in run.columns.items()}
            states = _forecast_run(model, run.t[distinct_rows], columns)
            forecast[run.row_numbers[rows]] = states[inverse]
    # Rows of a long table share a forecast, and a row without a time has none.
    rows = np.sort(np.concatenate([run.row_numbers for run in runs]))
    return pd.DataFrame(forecast[rows], frame.index[rows], [labels[state] for state in model.states])


def _forecast_run(model: "Model", t: Floats, columns: dict[str, Floats]) -> Floats:
    elapsed = np.abs(t - t[0])
    return model.simulate(
        [columns[state][0] for state in model.states],
        t,
        parameters={name: columns[name][0] for name in model.parameters if name in columns},
        inputs={
            name: interpolate_missing(elapsed, columns[name][:, None])[:, 0]
            for name in model.inputs
            if name in columns
        },
    )


def _load_pyfunc(path: str, model_config: Mapping[str, Any] | None = None) -> Forecaster:
    """MLflow's loader hook. `model_config` comes from the MLmodel file, never from model.json."""
    from verode.loading import load

    for module_name in (model_config or {}).get("reduction_modules", ()):
        import_module(module_name)  # Defining a reduction registers it.
    return Forecaster(load(path))
