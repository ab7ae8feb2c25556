"""Derive cell areas and the component axis from a grid's coordinates."""

import re
from collections.abc import Mapping

import numpy as np

from verode.arrays import Floats

# CF identifies latitude by these units, whatever the coordinate's name.
_DEGREES_NORTH = re.compile(r"degrees?_?(north|N)")


def convert_to_latitude(
    name: str, values: np.ndarray, unit: str | None, standard_name: str | None
) -> Floats | None:
    """Convert a coordinate to latitudes in radians. Return None if it is not a latitude."""
    is_named = name.lower() in ("lat", "latitude") or standard_name in ("latitude", "grid_latitude")
    if values.dtype.kind not in "iuf":
        return None
    if _DEGREES_NORTH.fullmatch(unit or "") or (is_named and re.match("(?i)$|deg|°", unit or "")):
        return np.radians(values.astype(float))
    return values if is_named and (unit or "").startswith("rad") else None


def find_component_axis(coordinates: Mapping[str, np.ndarray]) -> int | None:
    """Find the axis that indexes quantities: one named like "component", or whose coordinate is text."""
    for axis, (name, values) in enumerate(coordinates.items()):
        if name.lower() in ("component", "components", "variable") or values.dtype.kind in "OSU":
            return axis
    return None


def compute_cell_areas(
    coordinates: Mapping[str, np.ndarray], latitudes: Mapping[str, Floats], component_axis: int | None
) -> Floats | None:
    """(*grid): relative areas on a stretched or a latitude grid. None where the cells are equal."""
    areas = np.ones(())
    for axis, (name, values) in enumerate(coordinates.items()):
        widths = np.ones(len(values))
        if axis != component_axis and values.dtype.kind in "iuf" and len(values) > 1:
            steps = np.diff(values.astype(float))
            if (steps > 0).all() or (steps < 0).all():
                widths = np.abs(np.gradient(values.astype(float)))
            if name in latitudes:
                widths *= np.abs(np.cos(latitudes[name]))
        areas = np.multiply.outer(areas, widths / widths.mean())
    return None if np.allclose(areas, 1, rtol=1e-3) else areas
