"""Handle rows with equal times: replicates, or consecutive runs without a label."""

from typing import NamedTuple

import numpy as np

from verode import limits
from verode.arrays import Ints
from verode.errors import InputError

# Ordered rows reverse direction at most once in this many. More reversals mean that they are shuffled.
ROWS_PER_REVERSAL = 5
# Differences between replicates are systematic if their signs are autocorrelated beyond this z-score.
_SYSTEMATIC_Z_SCORE = 3.0


class Replicate(NamedTuple):
    """t: (samples,), increasing. values: (samples, variables)."""

    name: str
    t: np.ndarray
    values: np.ndarray


def is_increasing(t: np.ndarray) -> bool:
    return bool((t[1:] > t[:-1]).all())


def find_reversals(t: np.ndarray) -> Ints:
    """Find the indices at which `t` steps against its dominant direction."""
    is_forward, is_backward = t[1:] > t[:-1], t[1:] < t[:-1]
    return np.flatnonzero(is_backward if is_forward.sum() >= is_backward.sum() else is_forward) + 1


def is_shuffled(t: np.ndarray) -> bool:
    return len(t) < ROWS_PER_REVERSAL * len(find_reversals(t))


def find_restart(t: np.ndarray) -> tuple[int, int] | None:
    """Find two non-adjacent indices with the same time, as when a second run starts. None for replicates."""
    if is_increasing(t):
        return None
    if not find_reversals(t).size:
        return None
    # Consecutive short runs also look shuffled, but only replicates have each time equally often.
    if is_shuffled(t) and not np.ptp(np.unique(t, return_counts=True)[1]):
        return None
    order = np.argsort(t, kind="stable")
    recurrences = np.flatnonzero((t[order][1:] == t[order][:-1]) & (np.diff(order) > 1))
    if not recurrences.size:
        return None
    return int(order[recurrences[0]]), int(order[recurrences[0] + 1])


def find_replicate_rows(t: np.ndarray) -> list[Ints]:
    """The indices of each replicate's rows, in the order of time.

    The k-th row at each time goes to the k-th replicate. That is right both for repeated readings of one
    trajectory and for interleaved trajectories, whose mean would not satisfy the equations.
    Rows beyond the median count of a time go to the last replicate.
    """
    order = np.argsort(t, kind="stable")
    starts = _find_group_starts(t[order])
    counts = np.diff(starts, append=len(t))
    replicate_count = int(np.quantile(counts, 0.5, method="lower"))
    limits.enforce_limit(replicate_count, limits.MAX_RUNS, "rows at each time", "Check the times.")
    occurrences = np.arange(len(t)) - np.repeat(starts, counts)
    replicate_indices = np.minimum(occurrences, replicate_count - 1)
    rows = order[np.argsort(replicate_indices, kind="stable")]
    return np.split(rows, np.cumsum(np.bincount(replicate_indices))[:-1])


def split_replicates(t: np.ndarray, values: np.ndarray, input_count: int) -> list[tuple[np.ndarray, ...]]:
    """Times and values (samples, variables) of each replicate, sorted by time. Inputs are the last columns.

    Rows that still share a time are merged, and a replicate that copies another exactly is dropped.
    """
    if not is_increasing(t):
        order = np.argsort(t, kind="stable")
        t, values = t[order], values[order]
    if is_increasing(t):
        return [(t, values)]
    _check_replicate_assignment(t, values[:, : values.shape[1] - input_count])
    replicates = {}
    for rows in find_replicate_rows(t):
        times, merged = _merge_equal_times(t[rows], values[rows], input_count)
        replicates[times.tobytes(), merged.tobytes()] = times, merged
    return list(replicates.values())


def split_run(
    name: str, t: np.ndarray, values: np.ndarray, input_count: int
) -> tuple[list[Replicate], list[str]]:
    """As `split_replicates`, but name the replicates after the run, and add a note if times are equal."""
    arrays = split_replicates(t, values, input_count)
    replicates = [
        Replicate(f"{name} replicate {number}".strip() if len(arrays) > 1 else name, times, merged)
        for number, (times, merged) in enumerate(arrays, 1)
    ]
    actions = []
    if len(replicates) > 1:
        actions.append(f"read as {len(replicates):,} replicate runs, by their order")
    if merged_count := len(t) - sum(len(replicate.t) for replicate in replicates):
        actions.append(f"averaged, which merged {merged_count:,} row(s)")
    return replicates, [f"Rows at equal times were {', and otherwise '.join(actions)}."] if actions else []


def _check_replicate_assignment(t: np.ndarray, values: np.ndarray) -> None:
    """If rows are missing, order cannot assign the rest to trajectories. Repeated readings are exempt."""
    starts = _find_group_starts(t)
    counts = np.diff(starts, append=len(t))
    if not np.ptp(counts):
        return
    first_rows, last_rows = starts[counts > 1], (starts + counts - 1)[counts > 1]
    signs = np.nan_to_num(np.sign((values[last_rows] - values[first_rows]).real))
    sign_products = signs[1:] * signs[:-1]
    if (sign_products.sum(axis=0) > _SYSTEMATIC_Z_SCORE * np.sqrt(np.abs(sign_products).sum(axis=0))).any():
        raise InputError(
            f"Rows at equal times follow different curves, and each time has from {counts.min()} to "
            f"{counts.max()} of them, so their order does not tell which is which. Label the runs (--run), "
            "or add the missing rows with empty cells."
        )


def _find_group_starts(t: np.ndarray) -> Ints:
    return np.flatnonzero(np.append(True, t[1:] != t[:-1]))


def _merge_equal_times(t: np.ndarray, values: np.ndarray, input_count: int) -> tuple[np.ndarray, np.ndarray]:
    """States are averaged. An input keeps its last value, since a repeated time marks its switch."""
    starts, is_known = _find_group_starts(t), np.isfinite(values)
    last_known_rows = np.maximum.reduceat(np.where(is_known, np.arange(len(t))[:, None], -1), starts)
    last_values = np.where(last_known_rows < 0, np.nan, np.take_along_axis(values, last_known_rows, axis=0))
    # Deviations from the last value are averaged, so that equal values such as a parameter's stay exact.
    deviations = np.where(
        is_known, values - np.repeat(last_values, np.diff(starts, append=len(t)), axis=0), 0
    )
    deviations[:, values.shape[1] - input_count :] = 0
    counts = np.add.reduceat(is_known.astype(int), starts).clip(1)
    return t[starts], last_values + np.add.reduceat(deviations, starts) / counts
