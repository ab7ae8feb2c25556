"""The figures of the study across Reynolds numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from verode.data.fields import Fields
from verode.report.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    TEXT_COLOUR,
    apply_style,
    create_figure,
    save_figure,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verode.studies.reynolds.withheld import Forecast

DIAGNOSTICS = {
    "field_error": "reconstruction error",
    "roughness": "roughness",
    "concentration": "spectral concentration",
    "participation": "participation ratio",
}


def save_forecast_figures(stem: Path, fields: Fields, cases: Sequence["Forecast"]) -> list[Path]:
    with apply_style():
        figures = {
            "fields": draw_fields(fields, cases),
            "latent": draw_latent_rollouts(cases),
            "average": draw_wake_averages(cases),
        }
        return [save_figure(figure, f"{stem}-{name}.png") for name, figure in figures.items()]


def draw_representation(rows: Mapping[str, Mapping[str, Any]]) -> "Figure":
    """Each diagnostic of Table S6 against the outcome in Table S7."""
    figure, axes = create_figure(1, len(DIAGNOSTICS), sharey=True, height=2.9)
    families = list(dict.fromkeys(name.rsplit("-", 1)[0] for name in rows))
    for ax, (key, label) in zip(axes[0], DIAGNOSTICS.items(), strict=True):
        for name, row in rows.items():
            family = name.rsplit("-", 1)[0]
            colour = f"C{families.index(family)}"
            face_colour = colour if row["verified"] else "none"
            ax.plot(row[key], row["loss"], "o", color=colour, markerfacecolor=face_colour)
        ax.set_xlabel(label)
    axes[0, 0].set(ylabel="rollout loss of the best system", ylim=(0, None))
    axes[0, 0].xaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:g} %")
    axes[0, 0].locator_params(axis="x", nbins=4)
    handles = [
        axes[0, 0].plot([], [], "s", color=f"C{i}", label=family)[0] for i, family in enumerate(families)
    ]
    for label, face_colour in {"verified": TEXT_COLOUR, "not verified": "none"}.items():
        handles += axes[0, 0].plot([], [], "o", color=TEXT_COLOUR, markerfacecolor=face_colour, label=label)
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def draw_fields(fields: Fields, cases: Sequence["Forecast"]) -> "Figure":
    """Figures 4 and S9. The colours saturate in the boundary layer, or the wake would not show."""
    figure, axes = create_figure(len(cases), 3, height=0.5 + 1.85 * len(cases), sharex=True, sharey=True)
    x, y = fields.coordinates.values()
    limit = np.quantile(np.abs([case.snapshots[0] for case in cases]), 0.99)
    for row, case in zip(axes, cases, strict=True):
        for ax, source, snapshot in zip(row, _get_source_labels(case), case.snapshots, strict=True):
            image = ax.pcolormesh(x, y, snapshot.T, vmin=-limit, vmax=limit)
            ax.set(title=f"Re {case.reynolds:g}, {source}", aspect="equal")
        row[0].set_ylabel("y / D")
    for ax in axes[-1]:
        ax.set_xlabel("x / D")
    figure.colorbar(image, ax=axes, label=f"vorticity at t = {cases[0].time:.4g}", shrink=0.6, extend="both")
    return figure


def draw_latent_rollouts(cases: Sequence["Forecast"]) -> "Figure":
    """Figure S7. A rollout that leaves the range of the data leaves its panel."""
    rank = cases[0].encoded.x.shape[1]
    figure, axes = create_figure(len(cases), rank, height=0.6 + 1.45 * len(cases), sharex=True)
    for row, case in zip(axes, cases, strict=True):
        t, z = case.encoded.t, case.encoded.x
        for i, ax in enumerate(row):
            ax.plot(t, z[:, i], color=GREY, linewidth=2.4, alpha=0.6, label="encoded")
            for name, rollout in case.rollouts.items():
                colour, label = (BLUE, _get_source_labels(case)[-1]) if name == "final" else (ORANGE, name)
                ax.plot(t, rollout[:, i], color=colour, linewidth=0.9, label=label)
            margin = 0.35 * np.ptp(z[:, i])
            ax.set(
                title=f"Re {case.reynolds:g}, z{i + 1}", ylim=(z[:, i].min() - margin, z[:, i].max() + margin)
            )
    return _add_labels_and_legend(figure, axes)


def draw_wake_averages(cases: Sequence["Forecast"]) -> "Figure":
    """Figure S8."""
    figure, axes = create_figure(len(cases), 1, height=0.6 + 1.3 * len(cases), sharex=True)
    styles: list[dict[str, Any]] = [
        {"color": GREY, "linewidth": 2.4, "alpha": 0.6},
        {"color": GREEN, "linestyle": ":"},
        {"color": BLUE, "linewidth": 0.9},
    ]
    for (ax,), case in zip(axes, cases, strict=True):
        for source, average, style in zip(_get_source_labels(case), case.averages, styles, strict=True):
            ax.plot(case.encoded.t, average, label=source, **style)
        limit = 1.6 * np.abs(case.averages[0]).max()
        ax.set(title=f"Re {case.reynolds:g}", ylim=(-limit, limit))
    figure.supylabel("mean vorticity of the wake", fontsize="medium")
    return _add_labels_and_legend(figure, axes)


def _get_source_labels(case: "Forecast") -> tuple[str, ...]:
    return ("simulation", "autoencoder", "forecast" if case.verified else "unverified forecast")


def _add_labels_and_legend(figure: "Figure", axes: Any) -> "Figure":
    for ax in axes[-1]:
        ax.set_xlabel("t U / D")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
