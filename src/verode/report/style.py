"""The style of every figure. Figures are made without pyplot, so no window opens and no backend is changed.

with apply_style():
    figure, axes = create_figure(1, 2)
    axes[0, 0].plot(t, x, **DATA_STYLE)
    save_figure(figure, path)
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verode.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEXT_COLOUR, GREY, GRID_COLOUR = "#1f2933", "#8793a1", "#e4e8ed"
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS
FIELD_COLOURMAP = "RdBu_r"
DATA_STYLE: dict[str, Any] = {
    "color": GREY,
    "linestyle": "",
    "marker": "o",
    "markersize": 3,
    "markeredgewidth": 0,
}
MODEL_STYLE: dict[str, Any] = {"color": BLUE, "linewidth": 1.2}
DPI = 150
MISSING_GLYPH = "\N{REPLACEMENT CHARACTER}"

_RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 5),
    "grid.color": GRID_COLOUR,
    "grid.linewidth": 0.6,
    "image.cmap": FIELD_COLOURMAP,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], TEXT_COLOUR),
    **dict.fromkeys(["xtick.color", "ytick.color"], GREY),
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Draw and save inside this block (or decorate a function with it), whatever the user's matplotlibrc."""
    import matplotlib.style

    with matplotlib.style.context(["default", _RC_PARAMS]):
        yield


def create_figure(
    rows: int = 1, columns: int = 1, *, width: float = 9.0, height: float | None = None, **subplots: Any
) -> tuple["Figure", Any]:
    """A figure, sized in inches, and its (rows, columns) array of axes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height or 2.6 * rows), dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **subplots)


def sanitize_text(text: str, max_length: int = 40) -> str:
    """A user's text for a title or an axis: one short line that matplotlib will not read as mathematics."""
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Sans"))
    line = " ".join(text.split())
    line = "".join(character if font.get_char_index(ord(character)) else MISSING_GLYPH for character in line)
    if len(line) > max_length:
        line = line[: max_length - 1] + "…"
    return line.replace("$", r"\$")


def encode_png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DPI, metadata={"Software": None})
    return buffer.getvalue()


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> Path:
    """Write a PNG whose bytes depend on the figure alone."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_png(figure))
    return Path(path)
