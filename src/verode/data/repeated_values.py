"""Exact repeats of one value in a varying signal: a logger's code for a dropout, or a sensor's limit."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats, Ints

# A step is a jump from this multiple of the typical step beside it.
_MIN_JUMP_RATIO = 6.0
_NEARBY_STEP_COUNT = 4
_NEARBY_VALUE_COUNT = 10
# A signal that comes this close to a value, as a fraction of its range, has converged to it.
_CONVERGED_FRACTION = 1e-4
_MIN_CLIPPED_COUNT = 3
# A code is not inferred from more than this fraction of the cells, since it may then be the signal.
_MAX_DROPOUT_FRACTION = 0.6


class _Bursts(NamedTuple):
    """Stretches of one value within the runs.

    Attributes:
        edges: (bursts, 2), the index of the cell before and after each, or -1 where a run ends.
    """

    first_indices: Ints
    lengths: Ints
    edges: Ints


def find_dropouts(y: Floats, run_indices: Ints, can_rest: bool) -> Flags:
    """The cells of a repeated value, such as 0 or -999, to and from which the signal jumps.

    Args:
        y: one state's values in all runs, without NaN.
        can_rest: whether a run may start at rest at any value, as a driven system does. Otherwise only at 0.
    """
    is_dropout = np.zeros(len(y), bool)
    while True:
        kept = np.flatnonzero(~is_dropout)
        values, counts = np.unique(y[kept], return_counts=True)
        is_candidate = (counts == counts.max()) & (np.cumsum(counts == counts.max()) == 1) | (values == 0)
        is_candidate[[0, -1]] = True
        is_candidate &= (counts > 1) & (counts <= _MAX_DROPOUT_FRACTION * len(y))
        matches = (_match_code(y[kept], run_indices[kept], v, can_rest) for v in values[is_candidate])
        if (is_code := next((match for match in matches if match.any()), None)) is None:
            return is_dropout
        is_dropout[kept[is_code]] = True


def find_clip_limit(y: Floats, run_indices: Ints, can_rest: bool) -> float:
    """The value from which `y` is cut off, or else infinity. The arguments are those of `find_dropouts`."""
    values, counts = np.unique(y, return_counts=True)
    limit, bursts = values[-1], _find_bursts(y, run_indices, values[-1])
    is_cut = (bursts.edges >= 0).any(axis=1) & ~_is_initial_state(bursts, limit, can_rest)
    nearby = slice(-_NEARBY_VALUE_COUNT - 1, -1)
    nearby_values, nearby_counts = values[nearby], counts[nearby]
    count, edges = bursts.lengths[is_cut].sum(), bursts.edges[is_cut]
    if 2 * len(nearby_values) < _NEARBY_VALUE_COUNT or count < max(
        _MIN_CLIPPED_COUNT, 2 * nearby_counts.max() + 1
    ):
        return np.inf
    edge_step, quantum = np.median(limit - y[edges[edges >= 0]]), _estimate_quantum(nearby_values)
    if edge_step <= _CONVERGED_FRACTION * (limit - values[0]):
        return np.inf
    if edge_step <= 3 * quantum:
        # A quantised signal that converges, or peaks, stays ever longer at each level.
        is_steady = nearby_counts[-1] <= 2 * np.median(nearby_counts) + 1
        has_all_levels = np.ptp(nearby_values) < 1.5 * quantum * len(nearby_values)
        is_cut_off = limit and is_steady and has_all_levels and count > 3 * nearby_counts[-1]
        return limit if is_cut_off else np.inf
    # A reading below a detection limit is often written as 0, which leaves a gap in the values.
    is_detection_limit = not limit and limit - nearby_values[-1] > np.ptp(
        nearby_values[-_NEARBY_VALUE_COUNT // 2 :]
    )
    return nearby_values[-1] if is_detection_limit else limit


def _match_code(y: Floats, run_indices: Ints, value: float, can_rest: bool) -> Flags:
    """The cells in which `value` is a code."""
    is_equal, bursts = y == value, _find_bursts(y, run_indices, value)
    others = y[~is_equal]
    steps = np.abs(np.diff(others))[np.diff(run_indices[~is_equal]) == 0]
    if len(steps) < _NEARBY_STEP_COUNT or not steps.any():
        return np.zeros(len(y), bool)
    typical_steps = np.fmax(_measure_nearby_steps(y, is_equal, bursts.edges), steps[steps > 0].min())
    typical_steps = np.fmax(typical_steps, np.median(steps))
    is_jump = np.abs(y[bursts.edges] - value) > _MIN_JUMP_RATIO * typical_steps
    has_edge, is_initial = (bursts.edges >= 0).any(axis=1), _is_initial_state(bursts, value, can_rest)
    is_tested = has_edge & ~is_initial
    is_code = is_tested & (is_jump | (bursts.edges < 0)).all(axis=1)
    if bursts.lengths[is_code].sum() < 2:
        return np.zeros(len(y), bool)
    # The bursts that happen to lie near the signal are codes too, unless the signal is quantised and so may
    # take the value itself. 0 is also a state of rest.
    is_quantised = _estimate_quantum(np.unique(others)[:_NEARBY_VALUE_COUNT]) > 0
    if 2 * is_code.sum() > is_tested.sum() or not is_quantised:
        is_code = is_tested | bool(value)
    is_equal[is_equal] = np.repeat(is_code, bursts.lengths)
    return is_equal


def _measure_nearby_steps(y: Floats, is_equal: Flags, edges: Ints) -> Floats:
    """(bursts, 2): the median absolute step among the other cells before and after each burst."""
    steps = np.abs(np.diff(y[~is_equal]))
    other_indices = (np.cumsum(~is_equal) - 1)[edges]
    offsets = np.arange(_NEARBY_STEP_COUNT)
    step_indices = other_indices[:, :, None] + np.array([-1 - offsets, offsets])
    nearby = steps[step_indices.clip(0, len(steps) - 1)]
    return np.maximum(np.median(nearby, axis=2), nearby[:, :, 0] / _MIN_JUMP_RATIO)


def _find_bursts(y: Floats, run_indices: Ints, value: float) -> _Bursts:
    is_equal, is_run_start = y == value, np.diff(run_indices, prepend=-1) != 0
    is_run_end = np.roll(is_run_start, -1)
    firsts = np.flatnonzero(is_equal & (is_run_start | ~np.roll(is_equal, 1)))
    lasts = np.flatnonzero(is_equal & (is_run_end | ~np.roll(is_equal, -1)))
    edges = [np.where(is_run_start[firsts], -1, firsts - 1), np.where(is_run_end[lasts], -1, lasts + 1)]
    return _Bursts(firsts, lasts - firsts + 1, np.column_stack(edges))


def _is_initial_state(bursts: _Bursts, value: float, can_rest: bool) -> Flags:
    """Runs often share their first value, and may rest there until something drives them."""
    return (bursts.edges[:, 0] < 0) & ((bursts.lengths == 1) | can_rest | (value == 0))


def _estimate_quantum(values: Floats) -> float:
    """The spacing of the lattice on which the sorted `values` lie, or 0 if they lie on none."""
    gaps = np.diff(values)
    if not len(gaps):
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - multiples.round()).max() < 0.05 else 0.0
