"""Validate a user's arrays and build Trajectories from them. Every reader calls this module last."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verode import limits
from verode.arrays import Floats
from verode.data.array_values import as_numbers, as_times, is_list_of, repeat_for_runs
from verode.data.complex_parts import split_variables
from verode.data.replicates import find_restart, split_run
from verode.data.time_axis import compute_elapsed_times, format_time_label
from verode.data.trajectories import Run, Trajectories
from verode.equations.symbols import Symbols, make_safe_symbols
from verode.errors import InputError


def build_trajectories(
    x: Any,
    t: Any,
    *,
    names: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    run_names: Sequence[str] | None = None,
    time_label: str = "t",
) -> Trajectories:
    """Validate arrays and build Trajectories. Rows are sorted by time, and split into replicates.

    Args:
        x: (samples, states), or a list with one such array per run.
        t: (samples,), shared by all runs, or a list with one array per run.
        names: the label of each state. The default is x0, x1, ...
        parameters: for each name, one value per run.
        inputs: for each name, one (samples,) array per run.
        run_names: the name of each run. The default is its index.
        time_label: the label of the time.

    Raises:
        InputError: if the shapes do not match, a value is invalid, or a limit is exceeded.
    """
    if t is None:
        raise InputError("The times are missing: pass t, with one time for each row of x.")
    x_by_run = list(x) if _has_several_runs(x, t) else [x]
    limits.enforce_limit(len(x_by_run), limits.MAX_RUNS, "runs", "Use a subset.")
    run_names = run_names or [str(index) for index in range(len(x_by_run))]
    t_by_run = repeat_for_runs(t, len(x_by_run), 1, "t")
    limits.enforce_limit(
        sum(map(np.size, t_by_run)), limits.MAX_SAMPLES, "samples", "Downsample or truncate the data."
    )
    t_by_run, time_unit = compute_elapsed_times(
        [as_times(t, f"t of run {name}") for t, name in zip(t_by_run, run_names, strict=True)]
    )
    states = _name_columns(list(map(_check_states, x_by_run, t_by_run, run_names)), names)
    parameter_values = _list_values_by_run(parameters, len(x_by_run), 0, "Parameter")
    input_values = _list_values_by_run(inputs, len(x_by_run), 1, "Input")
    groups = [split_variables(group) for group in (states, parameter_values, input_values)]
    symbols, labels = _name_variables(*map(list, groups))
    runs, notes = [], []
    for index, name in enumerate(run_names):
        run_groups = ({label: entries[index] for label, entries in group.items()} for group in groups)
        replicates, run_notes = _build_runs(t_by_run[index], name, *run_groups)
        runs += replicates
        notes += run_notes
    limits.enforce_limit(len(runs), limits.MAX_RUNS, "runs", "Check the times: many of them are equal.")
    data = Trajectories(
        tuple(runs), symbols, labels, format_time_label(time_label, time_unit), tuple(notes[:1])
    )
    _check_sample_counts(data)
    return data


def _has_several_runs(x: Any, t: Any) -> bool:
    if is_list_of(t, 1):
        return True
    is_nested = is_list_of(x, 2) or (is_list_of(x, 1) and len(x) != np.size(t))
    return is_nested and (not isinstance(x, np.ndarray) or x.ndim == 3)


def _check_states(x: Any, t: Floats, run_name: str) -> np.ndarray:
    x = as_numbers(x, "x", allow_complex=True)
    x = x[:, None] if x.ndim == 1 else x
    if t.ndim != 1 or x.ndim != 2 or len(x) != len(t) or not x.size:
        raise InputError(
            f"In run {run_name}, x has shape {x.shape} and t has shape {t.shape}. "
            "They must be (samples, states) and (samples,)."
        )
    if not np.isfinite(t).all() or np.isinf(x).any():
        raise InputError(f"Run {run_name} has a missing time or an infinite value. Remove those rows.")
    return x


def _name_columns(x_by_run: list[np.ndarray], names: Sequence[str] | None) -> dict[str, list[np.ndarray]]:
    """Map each state's label to its column in every run."""
    state_counts = {x.shape[1] for x in x_by_run}
    if len(state_counts) > 1:
        raise InputError(f"The runs have different numbers of states: {sorted(state_counts)}.")
    state_count = state_counts.pop()
    _check_state_count(state_count)
    if names is None:
        names = [f"x{index}" for index in range(state_count)]
    labels = [names] if isinstance(names, str) else names
    if len(labels) != state_count:
        raise InputError(f"There are {len(labels)} names, {list(labels)}, for {state_count} states.")
    _check_distinct_labels(list(map(str, labels)))
    return {str(label): [x[:, column] for x in x_by_run] for column, label in enumerate(labels)}


def _list_values_by_run(
    variables: Mapping[str, Any] | None, run_count: int, ndim: int, role: str
) -> dict[str, list[np.ndarray]]:
    return {
        str(label): [
            as_numbers(entry, f"{role} {label!r}", allow_complex=True)
            for entry in repeat_for_runs(values, run_count, ndim, f"{role.lower()} {label!r}")
        ]
        for label, values in (variables or {}).items()
    }


def _build_runs(
    t: Floats, name: str, states: dict[str, Floats], parameters: dict[str, Floats], inputs: dict[str, Floats]
) -> tuple[list[Run], list[str]]:
    """Build one Run for each replicate. Also return a note if any times are equal."""
    if any(np.ndim(value) or not np.isfinite(value) for value in parameters.values()):
        raise InputError(f"Each parameter needs one finite value per run; run {name} has {parameters}.")
    if restart := find_restart(t):
        raise InputError(
            f"The time {t[restart[0]]:.12g} is repeated in run {name}, after time goes back. "
            "If these are several runs, pass a list with one array for each."
        )
    columns = list(states.values())
    for label, u in inputs.items():
        if u.shape != t.shape or not np.isfinite(u).any():
            raise InputError(f"Input {label!r} needs a value at each of the {len(t)} times of run {name}.")
        columns.append(u)
    replicates, notes = split_run(name, t, np.column_stack(columns), len(inputs))
    parameter_values = np.array(list(parameters.values()), dtype=np.float64)
    runs = []
    for replicate in replicates:
        x = replicate.values[:, : len(states)].copy()
        input_values = interpolate_missing(replicate.t, replicate.values[:, len(states) :])
        runs.append(Run(replicate.t, x, parameter_values, input_values, replicate.name))
    return runs, notes


def interpolate_missing(t: Floats, signals: Floats) -> Floats:
    """Interpolate the missing values of `signals`, (samples, inputs), linearly over the increasing `t`."""
    filled = signals.copy()
    for signal in filled.T:
        is_known = np.isfinite(signal)
        if not is_known.any():
            raise InputError("An input has no value in one of the runs. Give it a value in each.")
        signal[:] = np.interp(t, t[is_known], signal[is_known])
    return filled


def _name_variables(
    states: list[str], parameters: list[str], inputs: list[str]
) -> tuple[Symbols, dict[str, str]]:
    _check_state_count(len(states))
    limits.enforce_limit(len(parameters), limits.MAX_PARAMETERS, "parameters", "Choose some.")
    limits.enforce_limit(len(inputs), limits.MAX_INPUTS, "inputs", "Choose some.")
    labels = states + parameters + inputs
    _check_distinct_labels(labels)
    names = make_safe_symbols(labels)
    input_offset = len(states) + len(parameters)
    symbols = Symbols(names[: len(states)], names[len(states) : input_offset], names[input_offset:])
    return symbols, dict(zip(names, labels, strict=True))


def _check_state_count(count: int) -> None:
    limits.enforce_limit(
        count, limits.MAX_STATES, "states", "Choose some (--states), or treat them as a field."
    )


def _check_distinct_labels(labels: list[str]) -> None:
    if duplicates := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"The name {duplicates[0]!r} is used twice. Give each variable its own.")


def _check_sample_counts(data: Trajectories) -> None:
    """Each state's values must outnumber the unknowns of its smallest model, in the runs that are fitted."""
    runs = [run for run in data.runs if len(run) >= limits.MIN_RUN_SAMPLES]
    if not runs:
        raise InputError(
            f"Too few samples: no run has {limits.MIN_RUN_SAMPLES} different times. "
            "Check the time column, and what marks the runs."
        )
    counts_by_run = np.array([np.isfinite(run.x).sum(axis=0) for run in runs])
    for state, counts in zip(data.symbols.states, counts_by_run.T, strict=True):
        unknown_count = 1 + max(int(np.count_nonzero(counts)), 1)
        if counts.sum() <= unknown_count:
            raise InputError(
                f"Too few samples: {data.labels[state]!r} has {counts.sum()} value(s), and "
                f"{unknown_count + 1} are needed to outnumber the unknowns of the smallest model: a "
                "constant, and an initial value for each run. Add samples, or leave the state out (--states)."
            )
