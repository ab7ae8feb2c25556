"""Read the data arguments of the Python calls: arrays, DataFrames or lists of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from verode.data.from_arrays import build_trajectories
from verode.data.trajectories import Trajectories
from verode.errors import InputError

_TABLE_OPTIONS = frozenset(
    ("time", "run", "states", "time_unit", "date_format", "decimal", "split_runs", "variable", "value")
) | {"model_time"}


def read_arguments(
    x: Any, t: Any, names: Any, parameters: Any, inputs: Any, dt: float | None, options: Mapping[str, Any]
) -> tuple[Trajectories, dict[str, Any]]:
    """Return the trajectories, and those of `options` that are not options of the table reader."""
    if isinstance(x, Trajectories):
        return x, dict(options)
    is_sequence = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.ndim == 3)
    first_run = x[0] if is_sequence and len(x) else x
    is_frame = hasattr(first_run, "columns")
    if t is None and (is_frame or dt is not None):
        import pandas as pd

        from verode.data.tables import read_frames

        has_several_runs = first_run is not x and np.ndim(first_run) == 2
        frames = [pd.DataFrame(run) for run in x] if has_several_runs else pd.DataFrame(x)
        table_options = {key: value for key, value in options.items() if key in _TABLE_OPTIONS}
        data = read_frames(frames, dt=dt, names=names, parameters=parameters, inputs=inputs, **table_options)
        return data, {key: value for key, value in options.items() if key not in _TABLE_OPTIONS}
    if is_frame and first_run is not x:
        x = [_order_columns(run, list(first_run.columns), index) for index, run in enumerate(x)]
    if is_frame and names is None:
        names = [str(name) for name in first_run.columns]
    return build_trajectories(x, t, names=names, parameters=parameters, inputs=inputs), dict(options)


def _order_columns(run: Any, columns: list[Any], index: int) -> Any:
    """Put a DataFrame's columns in the order of `columns`, matching them by name."""
    if not hasattr(run, "columns") or list(run.columns) == columns:
        return run
    if set(run.columns) != set(columns):
        raise InputError(
            f"Run {index} has the columns {list(run.columns)}, and run 0 has {columns}. Give them the same."
        )
    return run[columns]
