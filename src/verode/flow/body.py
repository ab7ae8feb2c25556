"""Markers on the cylinder, and the velocity that a streamfunction on the lattice gives them."""

import numpy as np
from scipy import sparse

from verode.arrays import Floats
from verode.flow.case import Case

# Closer markers make the no-slip equations singular; wider ones let fluid cross the surface.
_MARKER_SPACING_CELLS = 1.4


def compute_marker_angles(spacing: float) -> Floats:
    """The angles of equally spaced markers on the cylinder, for a grid of this `spacing`: (markers,)."""
    marker_count = round(np.pi / (_MARKER_SPACING_CELLS * spacing))
    return 2 * np.pi * np.arange(marker_count) / marker_count


def evaluate_smoothed_delta(offset: Floats) -> Floats:
    """The three-point delta function averaged over one cell (Yang and others, 2009). Offsets are in cells."""
    r = np.abs(offset)
    sqrt3 = np.sqrt(3)
    s = np.where(r < 1, 2 * r - 1, 2 * np.minimum(r, 2) - 3)
    arc = s * np.sqrt(4 - 3 * s * s) / 16 + sqrt3 / 12 * np.arcsin(sqrt3 / 2 * s)
    inner = 17 / 48 + sqrt3 * np.pi / 108 + (r - r * r) / 4 - arc
    outer = 55 / 48 - sqrt3 * np.pi / 108 - 13 * r / 12 + r * r / 4 + arc / 3
    return np.select([r < 1, r < 2], [inner, outer])


def build_marker_velocity_matrix(case: Case) -> sparse.csr_array:
    """The map from streamfunction / spacing to u, then v, at the markers, without the free stream.

    Velocities are differences across the staggered edges, so a node's weight is a difference of deltas.

    Returns:
        A sparse matrix, (2 * markers, nodes).
    """
    angles = compute_marker_angles(case.spacing)
    dx = (case.x - np.cos(angles)[:, None] / 2) / case.spacing
    dy = (case.y - np.sin(angles)[:, None] / 2) / case.spacing

    def differentiate_delta(offset: Floats) -> Floats:
        return evaluate_smoothed_delta(offset - 0.5) - evaluate_smoothed_delta(offset + 0.5)

    along_x = np.vstack([evaluate_smoothed_delta(dx), -differentiate_delta(dx)])
    along_y = np.vstack([differentiate_delta(dy), evaluate_smoothed_delta(dy)])
    rows = [sparse.csr_array(np.outer(a, b).reshape(1, -1)) for a, b in zip(along_x, along_y, strict=True)]
    return sparse.vstack(rows, format="csr")
