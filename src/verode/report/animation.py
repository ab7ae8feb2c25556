"""A field beside its forecast and their difference, as an animated GIF.

Frames are palette images made straight from the arrays, which is far quicker than redrawing a figure.
"""

import io
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from verode.arrays import Floats, Ints
from verode.data.fields import Fields
from verode.data.trajectories import Run
from verode.report.excerpts import find_mean_crossings
from verode.report.style import BLUE, FIELD_COLOURMAP, GREY, TEXT_COLOUR

if TYPE_CHECKING:
    from verode.fields.result import FieldDiscovery

MAX_FRAMES = 40
FRAMES_PER_CROSSING = 10  # of the mean, by the first coordinate
FRAME_MILLISECONDS = 90
PANEL_WIDTH, PANEL_GAP, TEXT_HEIGHT = 320, 12, 26  # pixels
# The palette holds the field's levels, the mask's and the line's colours, and greys for antialiased text.
LEVEL_COUNT = 63  # odd, so that the middle of the range has a colour of its own
MASK_INDEX, LINE_INDEX, BACKGROUND_INDEX = range(LEVEL_COUNT, LEVEL_COUNT + 3)
GREY_COUNT = 16


def render_animation(found: "FieldDiscovery") -> bytes:
    """The end of the middle run, against a forecast made from that run's first snapshot alone."""
    fields, latent_runs = found.fields, found.latent.data.runs
    run_index = len(fields.runs) // 2
    run = fields.runs[run_index]
    rows = _select_frame_rows(len(run), latent_runs[run_index % len(latent_runs)])
    times = np.unique(np.r_[run.t[0], run.t[rows]])
    parameters = dict(zip(fields.parameters, run.parameters, strict=True))
    model = replace(found.best, coverage=None)  # no ExtrapolationWarning: the animation shows the error
    forecast = model.forecast(np.asarray(run.snapshots[0]), times, parameters=parameters)[-len(rows) :]
    observed = np.array([_extract_plane(run.snapshots[row], fields) for row in rows])
    forecast = np.array([_extract_plane(snapshot, fields) for snapshot in forecast])
    low, high = _compute_colour_range(observed)
    middle, half_range = (low + high) / 2, (high - low) / 2
    panels = [
        (observed - middle) / half_range,
        (forecast - middle) / half_range,
        (forecast - observed) / half_range,
    ]
    scale_text = f"blue {low:.3g}, red {high:.3g}" if observed.ndim == 3 else f"from {low:.3g} to {high:.3g}"
    parameter_text = "".join(f", {name} = {value:.4g}" for name, value in parameters.items())
    frames = []
    for index, time in enumerate(run.t[rows]):
        caption = f"t = {time:.5g}, forecast from t = {run.t[0]:.5g}{parameter_text}; {scale_text}"
        frames.append(_draw_frame([panel[index] for panel in panels], caption))
    buffer = io.BytesIO()
    options = {"duration": FRAME_MILLISECONDS, "loop": 0, "optimize": False}
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], **options)
    return buffer.getvalue()


def _select_frame_rows(sample_count: int, coordinates: Run) -> Ints:
    """The last rows, as far apart as they can be before the motion would alias."""
    crossing_count = len(find_mean_crossings(coordinates.t, coordinates.x[:, 0]))
    stride = max(1, round(sample_count / max(MAX_FRAMES, FRAMES_PER_CROSSING * crossing_count)))
    return np.arange(sample_count - 1, -1, -stride)[:MAX_FRAMES][::-1]


def _extract_plane(snapshot: Any, fields: Fields) -> Floats:
    """The first component, cut through the middle of all but its two longest axes. The longest is last."""
    if fields.component_axis is not None and snapshot.ndim > 1:
        snapshot = np.take(snapshot, 0, fields.component_axis)
    while snapshot.ndim > 2 or (snapshot.ndim == 2 and min(snapshot.shape) < 4):
        axis = int(np.argmin(snapshot.shape))
        snapshot = np.take(snapshot, snapshot.shape[axis] // 2, axis)
    stride = max(1, max(snapshot.shape) // PANEL_WIDTH)
    downsampled = snapshot[(slice(None, None, stride),) * snapshot.ndim]
    plane = np.asarray(downsampled, dtype=float)
    return plane.T if plane.shape[0] > plane.shape[-1] else plane


def _compute_colour_range(values: Floats) -> tuple[float, float]:
    """Symmetric where the field takes both signs. An image ignores its extremes, such as those at a wall."""
    finite = values[np.isfinite(values)]
    quantiles = [0.005, 0.995] if values.ndim == 3 else [0, 1]
    low, high = np.quantile(finite, quantiles) if finite.size else (0, 0)
    if low == high:
        return low - 1, high + 1
    max_magnitude = max(-low, high)
    return (-max_magnitude, max_magnitude) if low < 0 < high else (low, high)


def _draw_frame(panels: list[Floats], caption: str) -> Image.Image:
    """`panels` are planes or lines, scaled so that the colour range is -1 to 1."""
    shape = panels[0].shape
    height = PANEL_WIDTH // 2
    if len(shape) == 2:
        height = max(PANEL_WIDTH // 4, PANEL_WIDTH * shape[0] // shape[1])
    left_edges = [index * (PANEL_WIDTH + PANEL_GAP) for index in range(3)]
    text_layer = Image.new("L", (3 * PANEL_WIDTH + 2 * PANEL_GAP, height + 2 * TEXT_HEIGHT))
    draw, font = ImageDraw.Draw(text_layer), ImageFont.truetype(findfont("DejaVu Sans"), 13)
    draw.text((0, height + TEXT_HEIGHT + 6), caption, 255, font)
    for left, title in zip(left_edges, ("data", "forecast", "forecast \N{MINUS SIGN} data"), strict=True):
        draw.text((left, 4), title, 255, font)
    frame = text_layer.point(lambda opacity: BACKGROUND_INDEX + opacity * GREY_COUNT // 256)
    frame.putpalette(_build_palette())
    draw = ImageDraw.Draw(frame)
    for left, values in zip(left_edges, panels, strict=True):
        fractions = (np.clip(values, -1, 1) + 1) / 2
        if values.ndim == 2:
            image = Image.fromarray(fractions[::-1].astype("f4"))
            resized = np.asarray(image.resize((PANEL_WIDTH, height), Image.Resampling.BILINEAR))
            levels = np.nan_to_num(np.rint(resized * (LEVEL_COUNT - 1)), nan=MASK_INDEX).astype(np.uint8)
            frame.paste(Image.frombytes("P", (PANEL_WIDTH, height), levels.tobytes()), (left, TEXT_HEIGHT))
        else:
            x = left + np.linspace(0, PANEL_WIDTH - 1, len(fractions))
            y = TEXT_HEIGHT + height * (0.95 - 0.9 * fractions)
            points = np.c_[x, y]
            draw.line(points[np.isfinite(fractions)].ravel().tolist(), LINE_INDEX, width=2)
        draw.rectangle((left, TEXT_HEIGHT, left + PANEL_WIDTH - 1, TEXT_HEIGHT + height), outline=MASK_INDEX)
    return frame


def _build_palette() -> bytes:
    field = colormaps[FIELD_COLOURMAP](np.linspace(0, 1, LEVEL_COUNT))[:, :3]
    greys = np.linspace((1, 1, 1), to_rgb(TEXT_COLOUR), GREY_COUNT)
    colours = np.r_[field, [to_rgb(GREY), to_rgb(BLUE)], greys]
    return np.rint(255 * colours).astype(np.uint8).tobytes()
