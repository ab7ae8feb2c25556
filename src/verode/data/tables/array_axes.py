"""Infer which axes of a 3-D array index samples, states and runs."""

from itertools import permutations

import numpy as np

from verode import limits
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import list_columns, split_list
from verode.data.units import strip_unit
from verode.errors import InputError

_NUMPY_ROLES = ("runs", "samples", "states")
_MATLAB_ROLES = ("samples", "states", "runs")
# A shorter middle axis is as likely to index states as samples.
_MIN_UNAMBIGUOUS_SAMPLES = 10


def split_stacked_runs(
    source: str,
    variables: dict[str, list[np.ndarray]],
    time: str | None,
    options: ReadOptions,
    is_matlab: bool,
) -> list[str]:
    """Replace each 3-D array in `variables` by a (samples, states) array for each run. Return notes."""
    stacked = {name: arrays[0] for name, arrays in variables.items() if arrays[0].ndim == 3}
    if options.axes is not None and (not stacked or sorted(split_list(options.axes)) != sorted(_NUMPY_ROLES)):
        raise InputError(
            f"--axes gives the order of samples, states and runs in a 3-D array, as in samples,states,runs. "
            f"It is {options.axes!r}, and {source} has {len(stacked)} such array(s)."
        )
    time_shape = variables[time][0].shape if time and time not in stacked else None
    requested_names = {strip_unit(str(name)) for name in list_columns(options.states) or ()}
    largest_size = max(sum(run_array.size for run_array in arrays) for arrays in variables.values())
    notes = []
    # The layout is inferred from the largest array, and applied to the others.
    roles = split_list(options.axes) if options.axes else None
    for name, array in sorted(stacked.items(), key=lambda item: -item[1].size):
        if time_shape and not set(time_shape) & set(array.shape):
            continue  # it is reported as unused
        if roles is None:
            is_minor = name not in requested_names and not time and array.size < largest_size
            are_states_named = bool(requested_names) and requested_names <= variables.keys()
            if is_minor or (are_states_named and name not in {*requested_names, time}):
                continue
            single_arrays = (arrays[0] for arrays in variables.values() if len(arrays) == 1)
            vector_sizes = {vector.size for vector in single_arrays if vector.ndim == 1}
            roles = _infer_roles(f"{name!r} in {source}", array, time_shape, vector_sizes, is_matlab)
        limits.enforce_limit(array.shape[roles.index("runs")], limits.MAX_RUNS, "runs", "Check --axes.")
        runs = array.transpose([roles.index(role) for role in _NUMPY_ROLES])
        variables[name] = [run[:, 0] if run.shape[1] == 1 else run for run in runs]
        notes.append(f"{name} {array.shape} was read as {', '.join(roles)} (--axes).")
    return notes


def _infer_roles(
    description: str,
    array: np.ndarray,
    time_shape: tuple[int, ...] | None,
    vector_sizes: set[int],
    is_matlab: bool,
) -> list[str]:
    """Return the role of each axis. Raise InputError if the shapes and the file type leave it ambiguous."""
    layouts = [dict(zip(roles, array.shape, strict=True)) for roles in permutations(_NUMPY_ROLES)]
    min_samples = min(limits.MIN_SERIES_LENGTH, max(array.shape))
    if time_shape:
        layouts = [sizes for sizes in layouts if sizes["samples"] in time_shape]
        layouts = [sizes for sizes in layouts if sizes["samples"] == max(time_shape)] or layouts
    else:
        layouts = [
            sizes
            for sizes in layouts
            if sizes["samples"] >= (limits.MIN_RUN_SAMPLES if tuple(sizes) == _NUMPY_ROLES else min_samples)
        ]
    orders = [tuple(sizes) for sizes in layouts]
    if not is_matlab and time_shape and orders[0][0] == "runs":
        return list(orders[0])
    may_be_runs_first = _NUMPY_ROLES in orders and (
        array.shape[1] >= _MIN_UNAMBIGUOUS_SAMPLES or _is_smoother_along_middle_axis(array)
    )
    if may_be_runs_first and not is_matlab:
        return list(_NUMPY_ROLES)
    # A matrix of times, or a vector with one value for each run, has the length of the axis of runs.
    run_counts = {*(time_shape or ()), *vector_sizes}
    supported = [tuple(sizes) for sizes in layouts if sizes["runs"] in run_counts - {sizes["samples"]}]
    if is_matlab and _MATLAB_ROLES in (supported or orders) and not may_be_runs_first:
        return list(_MATLAB_ROLES)
    if len(supported) == 1 or _NUMPY_ROLES in supported:
        return list(supported[0])
    choices = " or ".join(f"--axes {','.join(roles)}" for roles in orders)
    raise InputError(
        f"{description} has the shape {array.shape}, and the order of its axes is unclear. "
        f"Give {choices}, or --field for snapshots."
    )


def _is_smoother_along_middle_axis(array: np.ndarray) -> bool:
    first_variation, middle_variation = (
        np.nansum(np.abs(np.diff(array.astype(complex), axis=axis))) for axis in (0, 1)
    )
    return bool(middle_variation <= first_variation)
