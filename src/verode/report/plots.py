"""The report's plots of trajectories."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from verode.arrays import Floats
from verode.data.noise_model import DiscountedCell
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import select_evenly_spaced_indices
from verode.report.excerpts import COLUMN_COUNT, MAX_POINTS, MAX_STATES_FOR_RUN_COLUMNS, Excerpt
from verode.report.style import (
    BLUE,
    COLOURS,
    DATA_STYLE,
    GREY,
    MISSING_GLYPH,
    MODEL_STYLE,
    ORANGE,
    RED,
    create_figure,
    sanitize_text,
)
from verode.rollout import evaluate_system, simulate_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verode.discovery.result import Discovery

MAX_STATES, MAX_RIVALS = 12, 3
_ARROWS_PER_AXIS = 14
_FULL_ROLLOUT_STYLE = {"color": ORANGE, "linewidth": 0.9, "zorder": 2.2}
_RESTART_STYLE = {"color": BLUE, "linestyle": "", "marker": "|", "markersize": 5}
_DISCOUNTED_STYLE = {"color": RED, "linestyle": "", "markersize": 4.5, "zorder": 2.6, "clip_on": False}


def plot_rollouts(
    data: Trajectories, excerpts: list[Excerpt], discounted_cells: Sequence[DiscountedCell] = ()
) -> "Figure":
    """One panel for each state and run."""
    state_count = min(len(data.symbols.states), MAX_STATES)
    panels = [(state_index, excerpt) for state_index in range(state_count) for excerpt in excerpts]
    column_count = len(excerpts) if state_count <= MAX_STATES_FOR_RUN_COLUMNS else COLUMN_COUNT
    figure, axes = _create_panels(len(panels), column_count)
    for ax, (state_index, excerpt) in zip(axes, panels, strict=True):
        run = excerpt.run
        curves = [(segment.t, segment.x[:, state_index]) for segment in excerpt.segments]
        _draw_data_and_model(ax, run.t, run.x[:, state_index], curves)
        if (rollout := excerpt.full_rollout) is not None:
            ax.plot(
                rollout.t, rollout.x[:, state_index], label="model, never restarted", **_FULL_ROLLOUT_STYLE
            )
            start_times = [segment.t[0] for segment in excerpt.segments]
            heights = [0.02] * len(start_times)
            ax.plot(
                start_times, heights, transform=ax.get_xaxis_transform(), label="restart", **_RESTART_STYLE
            )
        state = data.symbols.states[state_index]
        _mark_cells(ax, [cell for cell in discounted_cells if (cell.run, cell.state) == (run.name, state)])
        if excerpt is excerpts[0]:
            ax.set_ylabel(_format_state_label(data, state_index))
        if ax.get_subplotspec().is_last_row() or ax is axes[-1]:
            ax.set_xlabel(sanitize_text(data.time_label))
        if len(data.runs) > 1 and state_index == 0:
            ax.set_title(_format_run_title(data, run))
    _add_legend(figure)
    return figure


def plot_portraits(found: "Discovery", excerpts: list[Excerpt]) -> "Figure":
    """Phase portraits: one for each run if there are one or two states, or else of three pairs of states."""
    data, state_count = found.data, len(found.data.symbols.states)
    if state_count <= 2:
        panels = [(0, 1, [excerpt]) for excerpt in excerpts]
    else:
        pairs = list(combinations(range(3), 2)) if state_count < 6 else [(0, 1), (2, 3), (4, 5)]
        panels = [(x_index, y_index, excerpts) for x_index, y_index in pairs]
    figure, axes = create_figure(1, len(panels), width=min(9, 4.2 * len(panels)), height=3.2)
    for ax, (x_index, y_index, panel_excerpts) in zip(axes[0], panels, strict=True):
        points = np.concatenate([_compute_phase_coordinates(excerpt.run) for excerpt in panel_excerpts])
        segments = [segment for excerpt in panel_excerpts for segment in excerpt.segments]
        curves = [(x[:, x_index], x[:, y_index]) for x in map(_compute_phase_coordinates, segments)]
        _draw_data_and_model(ax, points[:, x_index], points[:, y_index], curves)
        x_label = _format_state_label(data, x_index)
        ax.set_xlabel(x_label)
        ax.set_ylabel(_format_state_label(data, y_index) if state_count > 1 else f"rate of {x_label}")
        if state_count <= 2 and len(data.runs) > 1:
            ax.set_title(_format_run_title(data, panel_excerpts[0].run))
        if state_count == 2 and not data.symbols.inputs:
            _draw_direction_field(ax, found, panel_excerpts[0].run.parameters)
    return figure


def plot_rivals(found: "Discovery", start: dict[str, float], run: Run) -> "Figure":
    """The model and its rivals over the times of `run`, from the states and parameters in `start`."""
    data, symbols = found.data, found.data.symbols
    values = [start.get(name, value) for name, value in zip(symbols.parameters, run.parameters, strict=True)]
    simulated_run = replace(run, parameters=np.array(values, dtype=float))
    x0 = np.array([[start[state] for state in symbols.states]])
    state_count = min(len(symbols.states), 6)
    figure, axes = _create_panels(state_count, 2 if state_count == 4 else min(state_count, 3))
    for model_index, model in enumerate([found.best, *found.rivals[:MAX_RIVALS]]):
        [x] = simulate_runs(model.system, [simulated_run], starts=x0)
        is_rival = model_index > 0
        label, line_style = (f"rival {model_index}", "--") if is_rival else ("model", "-")
        for state_index, ax in enumerate(axes):
            ax.plot(run.t, x[:, state_index], line_style, color=COLOURS[model_index], label=label)
            ax.set(xlabel=sanitize_text(data.time_label), ylabel=_format_state_label(data, state_index))
            if not is_rival and np.isfinite(x[:, state_index]).any():
                _set_axis_limits(ax.set_ylim, np.r_[x[:, state_index], run.x[:, state_index]], margin=0.5)
    _add_legend(figure)
    return figure


def _create_panels(panel_count: int, column_count: int) -> tuple["Figure", list[Any]]:
    row_count = math.ceil(panel_count / column_count)
    row_height = 2.2 if row_count == 1 else 1.6
    figure, axes = create_figure(row_count, column_count, height=0.7 + row_count * row_height)
    for unused_ax in axes.flat[panel_count:]:
        unused_ax.remove()
    return figure, list(axes.flat[:panel_count])


def _draw_data_and_model(ax: Any, x: Floats, y: Floats, curves: list[tuple[Floats, Floats]]) -> None:
    """The data sets the limits, so that a diverging rollout leaves the panel instead of flattening it."""
    marker_size = float(np.clip(80 / len(y) ** 0.5, 3, 5.5))
    ax.plot(x, y, label="data", **DATA_STYLE | {"color": "#b3bcc7", "markersize": marker_size})
    if curves:
        # One line, which a NaN breaks after each curve.
        model_x = np.concatenate([np.r_[curve_x, np.nan] for curve_x, _ in curves])
        model_y = np.concatenate([np.r_[curve_y, np.nan] for _, curve_y in curves])
        line_width = 1.2 if len(y) < 1000 else 0.9
        ax.plot(model_x, model_y, label="model", zorder=2.4, **MODEL_STYLE | {"linewidth": line_width})
    _set_axis_limits(ax.set_xlim, x, margin=0.04)
    _set_axis_limits(ax.set_ylim, y, margin=0.1)
    ax.locator_params(nbins=5)


def _mark_cells(ax: Any, cells: Sequence[DiscountedCell]) -> None:
    """The limits stay those of the kept data. A value past them, such as -999, is a triangle on the edge."""
    (first_time, last_time), (low, high) = ax.get_xlim(), ax.get_ylim()
    points = np.array([(cell.time, cell.value) for cell in cells if first_time <= cell.time <= last_time])
    if not len(points):
        return
    t, values = points[select_evenly_spaced_indices(len(points), MAX_POINTS)].T
    is_below, is_above = values < low, values > high
    for marker, is_shown in (("v", is_below), ("^", is_above), ("x", ~(is_below | is_above))):
        if is_shown.any():
            ax.plot(
                t[is_shown],
                values[is_shown].clip(low, high),
                marker=marker,
                label="discounted",
                **_DISCOUNTED_STYLE,
            )


def _set_axis_limits(set_limits: Any, values: Floats, margin: float) -> None:
    values = values[np.isfinite(values)]
    if values.size and (span := np.ptp(values)) > 0:
        set_limits(values.min() - margin * span, values.max() + margin * span)


def _compute_phase_coordinates(run: Run) -> Floats:
    """The states, or a single state and its derivative."""
    if run.x.shape[1] > 1:
        return run.x
    return np.c_[run.x, np.gradient(run.x[:, 0], run.t) if len(run) > 1 else [np.nan]]


def _draw_direction_field(ax: Any, found: "Discovery", parameters: Floats) -> None:
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    spans = np.ptp(limits, axis=1)
    cell_indices = np.indices((_ARROWS_PER_AXIS, _ARROWS_PER_AXIS)).reshape(2, -1).T
    grid_points = limits[:, 0] + spans * (cell_indices + 0.5) / _ARROWS_PER_AXIS
    variables = np.c_[grid_points, np.tile(parameters, (len(grid_points), 1))]
    rates = evaluate_system(found.best.system, variables)
    with np.errstate(all="ignore"):
        arrows = rates / np.linalg.norm(rates / spans, axis=1, keepdims=True) / 24
    ax.quiver(
        *grid_points.T, *arrows.T, angles="xy", scale_units="xy", scale=1, pivot="mid", color=GREY, alpha=0.35
    )


def _add_legend(figure: "Figure") -> None:
    lines = {line.get_label(): line for ax in figure.axes for line in ax.lines}
    figure.legend(lines.values(), map(str, lines), loc="outside upper right", ncols=5, markerscale=1.5)


def _format_state_label(data: Trajectories, state_index: int) -> str:
    """The user's header, unless the bundled font cannot draw it."""
    symbol = data.symbols.states[state_index]
    label = sanitize_text(data.labels.get(symbol, symbol), 24)
    return symbol if MISSING_GLYPH in label else label


def _format_run_title(data: Trajectories, run: Run) -> str:
    values = [
        f"{name} = {value:.4g}" for name, value in zip(data.symbols.parameters, run.parameters, strict=True)
    ]
    return sanitize_text(", ".join([f"run {run.name}", *values]), 34)
