"""The paper's Figures 3 and S2 to S5. `snapshots` are the simulated, the reduced and the forecast fields."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Fields, Snapshots
from verode.data.trajectories import Run
from verode.data.windows import select_evenly_spaced_indices
from verode.reduce.diagnostics import retained_energy
from verode.reduce.errors import FieldErrors
from verode.report.style import (
    DATA_STYLE,
    GREEN,
    GREY,
    MODEL_STYLE,
    ORANGE,
    TEXT_COLOUR,
    apply_style,
    create_figure,
    save_figure,
)

_SOURCE_LABELS = ("simulation", "POD", "forecast")
_TIME_LABEL = "t U / D"
_VORTICITY_LIMIT = 5


def compute_wake_average(fields: Fields, snapshots: Snapshots) -> Floats:
    """(samples,): Eq. S30, the mean vorticity over 0.5 <= x <= 5 and |y| <= 1.5."""
    x, y = fields.coordinates["x"][:, None], fields.coordinates["y"]
    return snapshots.mean(axis=(1, 2), dtype=np.float64, where=(x >= 0.5) & (x <= 5) & (np.abs(y) <= 1.5))


@apply_style()
def draw_spectrum(spectrum: Floats, path: Path) -> Path:
    figure, ((values, energy),) = create_figure(1, 2)
    leading = spectrum[:20]
    modes = np.arange(1, len(leading) + 1)
    values.semilogy(modes, np.sqrt(leading / leading[0]), "o", markersize=4)
    values.set(title="Singular value, over the first", xlabel="mode", xticks=modes[1::2])
    energy.plot(modes, 100 * retained_energy(leading), "o-", markersize=4)
    energy.set(title="Fluctuation energy kept, %", xlabel="modes", xticks=modes[1::2])
    for axes in (values, energy):
        axes.grid(axis="y")
    return save_figure(figure, path)


@apply_style()
def draw_wake_average(fields: Fields, snapshots: Sequence[Snapshots], path: Path) -> Path:
    figure, ((axes,),) = create_figure()
    styles = (DATA_STYLE, {"color": ORANGE, "linewidth": 2.5}, MODEL_STYLE)
    for name, values, style in zip(_SOURCE_LABELS, snapshots, styles, strict=True):
        axes.plot(fields.runs[0].t, compute_wake_average(fields, values), label=name, **style)
    axes.set(title="Vorticity averaged over the wake", xlabel=_TIME_LABEL)
    figure.legend(loc="outside upper right", ncols=3)
    return save_figure(figure, path)


@apply_style()
def draw_coordinates(run: Run, forecast: Floats, path: Path) -> Path:
    pair_count = (run.x.shape[1] + 1) // 2
    figure, grid = create_figure(pair_count, 2, height=1.5 * pair_count + 0.6, sharex=True, sharey=True)
    for i, (axes, truth) in enumerate(zip(grid.flat, run.x.T, strict=False)):
        lines = axes.plot(run.t, truth, **DATA_STYLE) + axes.plot(run.t, forecast[:, i], **MODEL_STYLE)
        axes.set(ylabel=f"z{i + 1}", xlabel=_TIME_LABEL if i // 2 == pair_count - 1 else "")
    figure.legend(lines, _SOURCE_LABELS[1:], loc="outside upper right", ncols=2)
    return save_figure(figure, path)


@apply_style()
def draw_portraits(run: Run, forecast: Floats, errors: FieldErrors, path: Path) -> Path:
    pair_count = run.x.shape[1] // 2
    figure, (row,) = create_figure(
        1, pair_count + 1, width=11, height=2.9, width_ratios=[1] * pair_count + [1.8]
    )
    for i, axes in zip(range(0, 2 * pair_count, 2), row, strict=False):
        axes.plot(*run.x[:, i : i + 2].T, **DATA_STYLE, label="" if i else _SOURCE_LABELS[1])
        axes.plot(*forecast[:, i : i + 2].T, **MODEL_STYLE, label="" if i else _SOURCE_LABELS[2])
        axes.set(xlabel=f"z{i + 1}", ylabel=f"z{i + 2}", aspect="equal")
    for (name, values), colour in zip(errors._asdict().items(), (ORANGE, GREEN, TEXT_COLOUR), strict=True):
        row[-1].plot(run.t, 100 * values, color=colour, label=f"{name.replace('_', ' ')} error")
    row[-1].set(ylabel="field error, %", xlabel=_TIME_LABEL, ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=5)
    return save_figure(figure, path)


@apply_style()
def draw_fields(fields: Fields, snapshots: Sequence[Snapshots], path: Path) -> Path:
    from matplotlib.patches import Circle

    figure, grid = create_figure(3, 3, height=5.9, sharex=True, sharey=True)
    t, x, y = fields.runs[0].t, fields.coordinates["x"], fields.coordinates["y"]
    for row, sample in zip(grid, select_evenly_spaced_indices(len(t), 3), strict=True):
        for axes, name, values in zip(row, _SOURCE_LABELS, snapshots, strict=True):
            image = axes.imshow(values[sample].T, origin="lower", extent=(x[0], x[-1], y[0], y[-1]))
            image.set_clim(-_VORTICITY_LIMIT, _VORTICITY_LIMIT)
            axes.add_patch(Circle((0, 0), 0.5, color=GREY))
            axes.set(title=f"{name}, t = {t[sample]:g}", xlabel="x / D", ylabel="y / D")
            axes.label_outer()
    figure.colorbar(image, ax=grid, shrink=0.5, extend="both", label="vorticity D / U")
    return save_figure(figure, path)
