"""Enforce no slip on the cylinder, and find the streamfunction of the unbounded flow.

With p = streamfunction / spacing^2, the unbounded solution of -L p = w is the one with p = 0 on the ring
around the grid, plus the field of charges on that ring which equal its values just inside. So one cheap solve
gives the forces on the body and the true values on the ring, and a second gives p.
"""

import numpy as np

from verode.arrays import Floats
from verode.flow.body import build_marker_velocity_matrix, compute_marker_angles
from verode.flow.case import Case
from verode.flow.green import compute_green_matrix
from verode.flow.poisson import DirichletSolver


class Projection:
    """The immersed-boundary projection for the grid and the cylinder of `case`."""

    def __init__(self, case: Case) -> None:
        nx, ny = len(case.x), len(case.y)
        velocities = build_marker_velocity_matrix(case)
        support_indices = np.unique(velocities.indices)
        support = np.column_stack(np.divmod(support_indices, ny))
        support_velocities = velocities[:, support_indices]
        end_nodes = [(i, j) for i in (-1, nx) for j in range(ny)]
        side_nodes = [(i, j) for j in (-1, ny) for i in range(nx)]
        ring = np.array(end_nodes + side_nodes)
        ring_to_markers = support_velocities @ compute_green_matrix(support, ring)
        support_to_markers = support_velocities @ compute_green_matrix(support, support)
        # Slip is a small difference of large terms, so this inverse stays in double precision.
        self._slip_to_force = -np.linalg.inv(support_velocities @ support_to_markers.T)
        self._ring_to_markers = ring_to_markers.astype(np.float32)
        self._ring_to_ring = compute_green_matrix(ring, ring).astype(np.float32)

        # Only these rows are needed between the two solves: the two ends of the grid, and the body.
        self._body_rows = slice(support[:, 0].min(), support[:, 0].max() + 1)
        self._rows = np.r_[0, nx - 1, self._body_rows]
        node_indices = (self._rows[:, None] * ny + np.arange(ny)).ravel()
        self._interpolation = velocities[:, node_indices].astype(np.float32)
        self._regularization = self._interpolation.T
        angles = compute_marker_angles(case.spacing)
        self._free_stream = np.repeat(case.free_stream, len(angles)) / case.spacing
        self._tangent = np.r_[-np.sin(angles), np.cos(angles)] / case.spacing

        self._solver = DirichletSolver(nx, ny)
        self._source, self._solution = np.empty((2, 2, nx, ny // 2), np.float32)
        self._row_values = np.empty((len(self._rows), ny), np.float32)
        self._zero_boundary = np.zeros(nx, np.float32)

    def enforce_no_slip(self, w: np.ndarray, p: np.ndarray, surface_speed: float) -> Floats:
        """Correct the vorticity and compute the streamfunction, both in place.

        Args:
            w: the vorticity, (nx, ny).
            p: receives streamfunction / spacing^2, (nx + 2, ny + 2).
            surface_speed: the tangential speed of the cylinder's surface.

        Returns:
            The impulses at the markers, (2, markers).
        """
        solver, rows = self._solver, self._row_values
        source, solution = self._source, self._solution
        nx, ny = w.shape

        # The first solve, with p = 0 on the ring, gives the charges on the ring.
        solver.to_spectrum(w, out=source)
        solver.solve(source, self._zero_boundary, self._zero_boundary, solution)
        solver.to_values(solution[:, self._rows], rows)
        charges = np.concatenate([rows[0], rows[1], *solver.evaluate_edges(solution)])

        # The impulses cancel the slip. With the charges, they give the true values on the ring.
        slip = self._interpolation @ rows.ravel() + self._ring_to_markers @ charges
        impulses = self._slip_to_force @ (slip + self._free_stream - surface_speed * self._tangent)
        impulses_float32 = impulses.astype(np.float32)
        ring = self._ring_to_ring @ charges + impulses_float32 @ self._ring_to_markers
        ends = ring[: 2 * ny].reshape(2, ny)
        below, above = ring[2 * ny :].reshape(2, nx)

        # The second solve has the corrected vorticity and those boundary values.
        correction = (self._regularization @ impulses_float32).reshape(rows.shape)
        w[self._body_rows] += correction[2:]
        correction[:2] = ends
        spectrum = solver.to_spectrum(correction)
        source[:, 0] += spectrum[:, 0]
        source[:, -1] += spectrum[:, 1]
        source[:, self._body_rows] += spectrum[:, 2:]
        solver.solve(source, below, above, solution)
        solver.to_values(solution, p, margin=1)
        p[0, 1:-1], p[-1, 1:-1] = ends
        p[1:-1, 0], p[1:-1, -1] = below, above
        return impulses.reshape(2, -1)
