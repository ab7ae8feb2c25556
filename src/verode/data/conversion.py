"""Express data in the units of a model, or of other data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from verode.data.time_axis import (
    StatedTimes,
    convert_to_label,
    find_time_unit,
    format_time_label,
    join_epoch,
    split_epoch,
)
from verode.data.trajectories import Trajectories
from verode.data.units import convert_variable, find_unit


def convert_column(values: np.ndarray, label: str, target_label: str, owner: str = "the model") -> np.ndarray:
    """Convert `values` to the unit of `target_label`. They are kept unless both labels state a unit."""
    unit, target_unit = find_unit(label), find_unit(target_label)
    if unit is None or target_unit is None:
        return values
    return convert_variable(values, unit, target_unit, f"column {label!r}", f"{target_label!r} in {owner}")


def convert_trajectories(
    data: Trajectories, labels: Mapping[str, str], time_label: str, owner: str = "the model"
) -> Trajectories:
    """Convert `data` to the units that other labels state, and add a note for each conversion.

    Args:
        data: the trajectories to convert.
        labels: the target label of each symbol.
        time_label: the target label of the time.
        owner: what the target labels belong to, for messages.
    """
    symbols, time_unit = data.symbols, find_time_unit(data.time_label)
    changed_labels = {
        symbol: labels[symbol]
        for symbol, label in data.labels.items()
        if (unit := find_unit(label)) and find_unit(labels.get(symbol, "")) not in (None, unit)
    }

    def convert_columns(values: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        values = values.copy()
        for index, name in enumerate(names):
            if name in changed_labels:
                values[..., index] = convert_column(
                    values[..., index], data.labels[name], labels[name], owner
                )
        return values

    runs = [
        replace(
            run,
            t=convert_to_label(StatedTimes(run.t, repr(data.time_label), time_unit), time_label, owner),
            x=convert_columns(run.x, symbols.states),
            parameters=convert_columns(run.parameters, symbols.parameters),
            inputs=convert_columns(run.inputs, symbols.inputs),
        )
        for run in data.runs
    ]
    conversions = [f"{data.labels[symbol]!r} to {label!r}" for symbol, label in changed_labels.items()]
    new_time_label = data.time_label
    if not np.array_equal(runs[0].t, data.runs[0].t):
        unit = join_epoch(split_epoch(find_time_unit(time_label))[0], split_epoch(time_unit)[1])
        new_time_label = format_time_label(data.time_label, unit)
        conversions.append(f"{data.time_label!r} to {new_time_label!r}")
    if not conversions:
        return data
    converted = replace(
        data, runs=tuple(runs), labels={**data.labels, **changed_labels}, time_label=new_time_label
    )
    return converted.with_notes(f"Converted to the units of {owner}: {', '.join(conversions)}.")
