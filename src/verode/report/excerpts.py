"""Select a bounded part of the data to draw, so that a report's cost does not grow with the record."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.discovery.evaluation.free_run import FreeRun
from verode.equations import System
from verode.rollout import simulate_runs

if TYPE_CHECKING:
    from verode.discovery.result import Discovery

COLUMN_COUNT = 3
# With more states than this, the columns of a figure show the states of one run instead of several runs.
MAX_STATES_FOR_RUN_COLUMNS = 4
MAX_POINTS = 2000
# More crossings of the mean than this, in one row of panels, blur into a band.
MAX_CROSSINGS_PER_ROW = 120


@dataclass(frozen=True)
class Excerpt:
    """The part of one run that is drawn.

    Attributes:
        run: the data.
        segments: the model's rollouts over `run`, which do not overlap.
        full_rollout: if there are several segments, the first one continued without a restart.
    """

    run: Run
    segments: list[Run]
    full_rollout: Run | None


def select_excerpts(found: "Discovery") -> list[Excerpt]:
    """One excerpt for each column of a figure, or a single one if there are many states."""
    segments_by_run: dict[str, list[Run]] = {}
    for segment in found.rollouts():
        segments = segments_by_run.setdefault(segment.name, [])
        # Windows may overlap, and overlapping curves are unreadable.
        if not segments or segment.t[0] >= segments[-1].t[-1]:
            segments.append(segment)
    runs = [run for run in found.data.runs if run.name in segments_by_run] or list(found.data.runs)
    indices, max_crossings = _select_run_indices(found.data, len(runs))
    system = found.best.system
    return [
        extract_excerpt(system, runs[i], segments_by_run.get(runs[i].name, []), max_crossings)
        for i in indices
    ]


def select_free_run_excerpts(system: System, free_run: FreeRun) -> list[Excerpt]:
    """As `select_excerpts`, with each run's free run as its only segment."""
    indices, max_crossings = _select_run_indices(free_run.data, len(free_run.rollouts))
    rollouts = [free_run.rollouts[index] for index in indices]
    return [extract_excerpt(system, r.run, [replace(r.run, x=r.x)], max_crossings) for r in rollouts]


def _select_run_indices(data: Trajectories, run_count: int) -> tuple[Ints, int]:
    """The runs that a figure shows, and the most crossings of the mean in each."""
    has_run_columns = len(data.symbols.states) <= MAX_STATES_FOR_RUN_COLUMNS
    indices = select_evenly_spaced_indices(run_count, COLUMN_COUNT if has_run_columns else 1)
    return indices, MAX_CROSSINGS_PER_ROW // (len(indices) if has_run_columns else COLUMN_COUNT)


def extract_excerpt(system: System, run: Run, segments: list[Run], max_crossings: int) -> Excerpt:
    """`run` from the start of its first segment, until its first state has crossed its mean too often."""
    if segments:
        run = run[int(np.searchsorted(run.t, segments[0].t[0])) :]
    crossing_times = find_mean_crossings(run.t, run.x[:, 0])
    end_time = crossing_times[max_crossings] if crossing_times.size > max_crossings else run.t[-1]
    run = _truncate_run(run, end_time)
    segments = [_truncate_run(segment, end_time) for segment in segments if segment.t[0] <= end_time]

    spacing = run.duration / MAX_POINTS
    shown_run = _downsample_run(run, spacing)
    segments = [_downsample_run(segment, spacing) for segment in segments]
    if not segments:
        return Excerpt(shown_run, [], None)
    # Inputs are interpolated between samples, so a driven system needs all of them.
    simulated_run = run if system.symbols.inputs else shown_run
    [x] = simulate_runs(system, [simulated_run], starts=segments[0].x[:1])
    full_rollout = _downsample_run(replace(simulated_run, x=x), spacing)
    if len(segments) > 1:
        return Excerpt(shown_run, segments, full_rollout)
    return Excerpt(shown_run, [full_rollout] if np.isfinite(x).all() else segments, None)


def find_mean_crossings(t: Floats, x: Floats) -> Floats:
    """The times at which `x` (samples,) crosses its mean, with a hysteresis of half a standard deviation."""
    t, x = t[np.isfinite(x)], x[np.isfinite(x)]
    if not x.size:
        return t
    is_outside_band = np.abs(x - x.mean()) > 0.5 * x.std()
    is_above = x[is_outside_band] > x.mean()
    return t[is_outside_band][1:][np.diff(is_above)]


def _truncate_run(run: Run, end_time: float) -> Run:
    return run[: int(np.searchsorted(run.t, end_time, "right"))]


def _downsample_run(run: Run, spacing: float) -> Run:
    """The first sample in each interval of `spacing`, and the last sample."""
    if len(run) < 3:
        return run
    _, first_indices = np.unique((run.t - run.t[0]) // spacing, return_index=True)
    return run[np.union1d(first_indices, [len(run) - 1])]
