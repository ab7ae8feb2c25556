"""The probes' parameters and inputs. Laws that agree at the observed values can differ at others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.trajectories import Run


class ProbeConditions(NamedTuple):
    """`run` holds the times, parameters and inputs. `changes` are clauses on what no measured run had."""

    run: Run
    changes: tuple[str, ...]


def vary_conditions(sources: list[Run], data: EstimationData, margin: float) -> list[ProbeConditions]:
    """Of each three `sources`, one moves between the observed values, one beyond them, and one stays.

    `margin` is how far beyond, as a fraction of each variable's range.
    """
    if not data.conditions.size:
        return [ProbeConditions(run, ()) for run in sources]
    symbols, count = data.data.symbols, len(data.data.symbols.parameters)
    low, high = data.conditions.min(axis=0), data.conditions.max(axis=0)
    # A variable that is never negative in the data stays so.
    lowest = np.where(low >= 0, np.maximum(low - margin * (high - low), low / 2), low - margin * (high - low))
    extremes = np.array([high + margin * (high - low), lowest])[:, :count]
    means = np.mean([run.parameters for run in data.data.runs], axis=0)
    is_switch = [len(np.unique(u)) == 2 for u in data.conditions.T[count:]]
    varied = []
    for index, run in enumerate(sources):
        is_between, is_beyond = index % 3 == 0, index % 3 == 2 and margin > 0
        parameters = extremes[index % 2] if is_beyond else run.parameters
        parameters = (parameters + means) / 2 if is_between else parameters
        changes = [
            f"{name} = {value:.4g}"
            for name, value, original in zip(symbols.parameters, parameters, run.parameters, strict=True)
            if not np.isclose(value, original, atol=0)
        ]
        inputs = run.inputs.copy()
        for column, (name, least, most) in enumerate(
            zip(symbols.inputs, low[count:], high[count:], strict=True)
        ):
            # On two levels any function is linear. A switch may have no level beyond them.
            if is_switch[column] and is_between:
                inputs[:, column] = (inputs[:, column] + least) / 2
                changes.append(f"a level of {name} between {least:g} and {most:g}, its only two in the data")
            elif not is_switch[column] and is_beyond and most > least:
                inputs[:, column] = _stretch_input(inputs[:, column], least, most, 1 + margin)
                changes.append(f"{name} over {1 + margin:g} times its range in the data")
        varied.append(ProbeConditions(replace(run, parameters=parameters, inputs=inputs), tuple(changes)))
    return varied


def _stretch_input(u: Floats, low: float, high: float, factor: float) -> Floats:
    center = low if low >= 0 else (low + high) / 2
    return center + factor * (u - center)
