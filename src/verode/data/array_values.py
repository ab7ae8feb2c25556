"""Convert a user's arrays to real numbers, complex numbers or times."""

import datetime
from typing import Any

import numpy as np

from verode.arrays import Floats
from verode.data.time_axis import StatedTimes
from verode.errors import InputError


def as_numbers(values: Any, description: str, *, allow_complex: bool = False) -> Floats:
    """Convert to a float array, or a complex one if `allow_complex` is set, with NaN in masked cells."""
    try:
        array = np.asanyarray(values)
        is_complex = allow_complex and array.dtype.kind == "c"
        if array.dtype.kind in "cmM" and not is_complex:
            raise TypeError(f"it holds {array.dtype} values")
        return np.ma.filled(array.astype(np.complex128 if is_complex else np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{description} must be an array of real numbers: {error}.") from error


def as_times(values: Any, source: str) -> StatedTimes:
    """Accept numbers, or dates and durations of NumPy, pandas or the standard library."""
    first = next(iter(values), None) if np.iterable(values) else None
    if isinstance(first, datetime.date | datetime.timedelta):
        import pandas as pd

        is_date = isinstance(first, datetime.date)
        values = pd.to_datetime(pd.Index(values), utc=True).tz_localize(None) if is_date else pd.Index(values)
    dtype = getattr(first if isinstance(values, list) else values, "dtype", None)
    if getattr(dtype, "kind", "") not in ("m", "M"):
        unit = getattr(values, "attrs", {}).get("units")
        return StatedTimes(as_numbers(values, source), source, unit)
    times = np.asarray(values)
    if np.isnat(times).any():
        raise InputError(f"{source} has a missing time. Remove those rows.")
    return StatedTimes(times, source)


def is_list_of(values: Any, ndim: int) -> bool:
    """Whether `values` is a sequence of arrays with `ndim` axes each."""
    if not isinstance(values, list | tuple | np.ndarray) or not np.iterable(values) or not len(values):
        return False
    try:
        return np.ndim(values[0]) == ndim
    except ValueError as error:
        raise InputError(f"Each run must be an array of real numbers: {error}.") from error


def repeat_for_runs(values: Any, run_count: int, ndim: int, description: str) -> list[Any]:
    """Return one entry for each run, from one shared entry with `ndim` axes or from a list of them."""
    entries = values.to_numpy() if hasattr(values, "to_numpy") else values
    if not is_list_of(entries, ndim):
        return [values] * run_count
    if len(entries) != run_count:
        raise InputError(
            f"{description} has {len(entries)} entries, but x has {run_count} run(s): give one for each run."
        )
    return list(entries)
