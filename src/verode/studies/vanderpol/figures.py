"""The paper's Figures 2 and S1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from verode.report.style import BLUE, GREY, GRID_COLOUR, ORANGE, RED, TEXT_COLOUR, create_figure
from verode.studies.scores import forecast_runs
from verode.studies.vanderpol.comparison import STEPS, Comparison, get_system

COLOURS = {"baseline": ORANGE, "workflow": BLUE}
MARKERS = {"baseline": "o", "workflow": "s"}
LINE_STYLES = {"selected": (0, (1.5, 2)), "refined": "-"}


def draw_errors(cases: Sequence[Comparison]) -> Figure:
    """`cases` are ordered by trajectory set, then by mu."""
    row_count = len({case.construction for case in cases})
    figure, axes = create_figure(row_count, len(cases) // row_count, height=3.1 * row_count, sharey="row")
    for case, panel in zip(cases, axes.flat, strict=True):
        _draw_error_panel(panel, case)
    for panel in axes[:, 0]:
        panel.set_ylabel("NMSE from each test state")
    _add_legend(figure, axes[0, 0])
    return figure


def draw_rollouts(cases: Sequence[Comparison]) -> Figure:
    figure, axes = create_figure(len(cases), 2, height=2.1 * len(cases), width_ratios=(2.4, 1))
    for case, (history, portrait) in zip(cases, axes, strict=True):
        run = case.median_run
        curves: list[tuple[Any, dict[str, Any]]] = [
            (run.x, {"color": "#c9d0d8", "linewidth": 5, "label": "truth"})
        ]
        for method, discovery in {"baseline": case.median_baseline, "workflow": case.workflow}.items():
            for step in STEPS:
                style = {
                    "color": COLOURS[method],
                    "linestyle": LINE_STYLES[step],
                    "label": f"{method}, {step}",
                }
                curves.append((forecast_runs(get_system(discovery, step), [run])[0], style))
        for x, style in curves:
            history.plot(run.t, x[:, 0], **style)
            portrait.plot(*x.T, **style)
        x_range, v_range = 1.3 * np.abs(run.x).max(axis=0)[:, None] * [-1, 1]
        title = f"{case.title}: from the test state ({run.x[0, 0]:.2f}, {run.x[0, 1]:.2f})"
        history.set(title=title, xlabel="t", ylabel="x", ylim=x_range)
        portrait.set(xlabel="x", ylabel="v", xlim=x_range, ylim=v_range)
    _add_legend(figure, axes[0, 0])
    return figure


def _draw_error_panel(panel: Any, case: Comparison) -> None:
    names = list(case.test_errors)
    errors = np.array(list(case.test_errors.values()))
    x_positions = np.arange(len(names))[:, None] + np.linspace(-0.15, 0.15, errors.shape[1])
    published = case.published.get("test_nmse", {})
    panel.plot(x_positions, errors, color=GRID_COLOUR, linewidth=0.8)
    for index, name in enumerate(names):
        method, step = name.split("_")
        colour = COLOURS[method]
        line_ends = [index - 0.3, index + 0.3]
        face_colour = colour if step == "refined" else "white"
        panel.plot(
            x_positions[index],
            errors[index],
            MARKERS[method],
            color=colour,
            markerfacecolor=face_colour,
            markersize=4,
        )
        panel.plot(line_ends, [np.median(errors[index])] * 2, color=TEXT_COLOUR, label="median")
        if name in published:
            panel.plot(
                line_ends, [published[name]] * 2, "--", color=RED, label="the paper's median, with ODEFormer"
            )
        if failure_count := np.isinf(errors[index]).sum():
            text_options = {"transform": panel.get_xaxis_transform(), "ha": "center", "va": "top"}
            panel.text(index, 1, f"{failure_count} failed", color=GREY, **text_options)
    panel.set(title=case.title, yscale="log")
    panel.set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])


def _add_legend(figure: Figure, panel: Any) -> None:
    lines, labels = panel.get_legend_handles_labels()
    distinct = dict(zip(labels, lines, strict=True))
    figure.legend(distinct.values(), distinct.keys(), loc="outside lower center", ncols=len(distinct))
