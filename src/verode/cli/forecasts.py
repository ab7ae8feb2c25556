"""Compute and write the output of `verode simulate`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from verode.arrays import Floats
from verode.cli.signals import InputSignals
from verode.cli.terminal import print_result
from verode.errors import InputError
from verode.files import write_atomically
from verode.model.model import Model
from verode.results import to_csv
from verode.rollout.segments import interpolate_input

if TYPE_CHECKING:
    from verode.fields.model import FieldModel

_ROWS_PER_WRITE = 50_000
# Output times may exceed the inputs' range by this fraction of it, to allow for rounding.
_RELATIVE_TIME_TOLERANCE = 1e-9


def write_states(
    model: Model,
    x0: Sequence[float] | Mapping[str, float],
    t: Floats,
    parameters: Mapping[str, float],
    signals: InputSignals | None,
    *,
    bands: bool,
    out: Path | None,
) -> bool:
    """Write the times, the states and their bands as CSV. Returns whether they reach the last time."""
    solver_times, inputs = (t, {}) if signals is None else _resample_inputs(t, signals)
    output_rows = slice(None) if signals is None else np.isin(solver_times, t)
    names = ["time" if "t" in model.states else "t", *model.states]
    bounds = []
    # The bands are computed first, since their limit on the number of times is lower.
    if bands:
        bounds = [bound[output_rows] for bound in model.bands(x0, solver_times, parameters, inputs)]
        names += [f"{state}_{side}" for side in ("low", "high") for state in model.states]
    states = model.simulate(x0, solver_times, parameters, inputs)[output_rows]
    column_blocks = [t, states, *bounds]
    if out is None:
        for text in _format_rows(column_blocks, names):
            print_result(text.removesuffix("\n"))
    else:
        with write_atomically(out) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
            file.writelines(_format_rows(column_blocks, names))
    return not any(np.isnan(block[-1]).any() for block in column_blocks)


def _format_rows(column_blocks: list[Floats], names: list[str]) -> Iterator[str]:
    """Yield CSV in chunks, because the text takes several times the memory of the numbers."""
    for offset in range(0, len(column_blocks[0]), _ROWS_PER_WRITE):
        values = np.column_stack([block[offset : offset + _ROWS_PER_WRITE] for block in column_blocks])
        yield to_csv(pd.DataFrame(values, columns=names), header=offset == 0)


def _resample_inputs(t: Floats, signals: InputSignals) -> tuple[Floats, dict[str, Floats]]:
    """The union of `t` and the input times within it, and the inputs there. A coarse `t` loses no detail."""
    if not t.size or not (np.diff(t) > 0).all():
        raise InputError("With --inputs, the times must be increasing.")
    first, last = signals.t[[0, -1]]
    tolerance = _RELATIVE_TIME_TOLERANCE * (last - first)
    if t[0] < first - tolerance or t[-1] > last + tolerance:
        raise InputError(f"The inputs cover the times {first:g} to {last:g}, not {t[0]:g} to {t[-1]:g}.")
    is_interior = (signals.t > t[0]) & (signals.t < t[-1])
    times = np.union1d(t, signals.t[is_interior])
    inputs = {name: interpolate_input(times, signals.t, values) for name, values in signals.columns.items()}
    return times, inputs


def write_field(
    model: "FieldModel", snapshot_path: Path, t: Floats, parameters: Mapping[str, float], out: Path
) -> bool:
    """Write `t` and `field` to an .npz file. Returns whether the forecast reaches the last time."""
    try:
        with snapshot_path.open("rb") as file:
            snapshot = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"--x0 must be a .npy file with one snapshot, and {snapshot_path} is not: {error}"
        ) from error
    field = model.forecast(snapshot, t, parameters=parameters)
    with write_atomically(out) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, t=t, field=field)
    return bool(np.isfinite(field[-1]).any())
