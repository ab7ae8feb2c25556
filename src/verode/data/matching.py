"""Match held-out runs, such as test or validation data, to the variables and units of the training data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from verode.data.conversion import convert_trajectories
from verode.data.trajectories import Trajectories
from verode.data.units import strip_unit
from verode.equations.symbols import Symbols
from verode.errors import InputError

ROLES = ("states", "parameters", "inputs")
# The label of a column without a header is this letter and its index.
_DEFAULT_LETTERS = {"states": "x", "parameters": "p", "inputs": "u"}


def match_trajectories(data: Trajectories, reference: Trajectories, subject: str) -> Trajectories:
    """Return `data` with the symbols, the column order and the units of `reference`.

    Columns are matched by name, or by index if either side has no names. Other columns are dropped.

    Args:
        subject: what `data` is, for messages, such as "test data".

    Raises:
        InputError: if `data` lacks a variable of `reference`, or its unit cannot be converted.
    """
    indices = {role: _match_role(data, reference, role, subject) for role in ROLES}
    labels = {}
    for role in ROLES:
        for symbol, index in zip(getattr(reference.symbols, role), indices[role], strict=True):
            own_symbol = getattr(data.symbols, role)[index]
            labels[symbol] = data.labels.get(own_symbol, own_symbol)
    matched = _select_columns(data, indices, reference.symbols, labels)
    converted = convert_trajectories(matched, reference.labels, reference.time_label, "the training data")
    return replace(converted, labels=reference.labels)


def select_states(data: Trajectories, states: Sequence[str]) -> Trajectories:
    """Return `data` with only the states that have these symbols."""
    if tuple(states) == data.symbols.states:
        return data
    indices = [data.symbols.states.index(state) for state in states]
    symbols = replace(data.symbols, states=tuple(states))
    labels = {symbol: label for symbol, label in data.labels.items() if symbol in symbols.variables}
    runs = tuple(replace(run, x=run.x[:, indices]) for run in data.runs)
    return replace(data, runs=runs, symbols=symbols, labels=labels)


def count_shared_runs(data: Trajectories, reference: Trajectories) -> int:
    """Count the runs of `data` whose states equal those of a run of `reference`."""
    reference_hashes = {hash(run.x.tobytes()) for run in reference.runs}
    return sum(hash(run.x.tobytes()) in reference_hashes for run in data.runs)


def _match_role(data: Trajectories, reference: Trajectories, role: str, subject: str) -> list[int]:
    """For each variable of `reference` that has `role`, its index among those of `data`."""
    symbols, expected_symbols = getattr(data.symbols, role), getattr(reference.symbols, role)
    labels = [data.labels.get(symbol, symbol) for symbol in symbols]
    expected_labels = [reference.labels.get(symbol, symbol) for symbol in expected_symbols]
    for names, expected_names in (
        (labels, expected_labels),
        (list(map(strip_unit, labels)), list(map(strip_unit, expected_labels))),
        (symbols, expected_symbols),
    ):
        if set(expected_names) <= set(names) and len(set(expected_names)) == len(expected_names):
            return [names.index(name) for name in expected_names]
    default_labels = [f"{_DEFAULT_LETTERS[role]}{index}" for index in range(len(labels))]
    if len(labels) == len(expected_labels) and default_labels in (labels, expected_labels):
        return list(range(len(labels)))
    raise InputError(
        f"The {role} of the data are {_format_labels(expected_labels)}, and the {subject} has "
        f"{_format_labels(labels)}. Give both the same columns."
    )


def _format_labels(labels: Iterable[str]) -> str:
    return ", ".join(map(repr, labels)) or "none"


def _select_columns(
    data: Trajectories, indices: Mapping[str, list[int]], symbols: Symbols, labels: Mapping[str, str]
) -> Trajectories:
    runs = tuple(
        replace(
            run,
            x=np.ascontiguousarray(run.x[:, indices["states"]]),
            parameters=run.parameters[indices["parameters"]],
            inputs=np.ascontiguousarray(run.inputs[:, indices["inputs"]]),
        )
        for run in data.runs
    )
    return replace(data, runs=runs, symbols=symbols, labels=labels)
