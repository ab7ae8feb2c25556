"""What is simulated: a cylinder of unit diameter at the origin, in a stream of unit speed."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from verode.arrays import Floats

# The measured stability limits of the scheme, on dt / dx and on dt / (Re dx^2).
_ADVECTION_LIMIT = 5 / 6
_DIFFUSION_LIMIT = 0.28
_MAX_CELLS = 2_000_000
_MAX_VALUES = 2_000_000_000


class Case(BaseModel):
    """One simulation. The defaults are the paper's case.

    Lengths are in diameters, and times in diameters travelled.

    Attributes:
        reynolds: the Reynolds number, based on the diameter.
        spacing: the side of a grid cell.
        x_range: the streamwise limits of the grid.
        y_range: the transverse limits. They must hold an even number of cells.
        incidence_degrees: the angle of the free stream to the x axis.
        duration: the simulated time.
        snapshot_interval: the time between snapshots.
        saved_after: snapshots up to this time are discarded.
        kick: the peak speed of the brief rotation of the surface that starts shedding.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    reynolds: float = Field(300.0, gt=0)
    spacing: float = Field(0.02, gt=0, le=0.125)
    x_range: tuple[float, float] = (-1.0, 5.0)
    y_range: tuple[float, float] = (-2.0, 2.0)
    incidence_degrees: float = 2.0
    duration: float = Field(100.0, gt=0)
    snapshot_interval: float = Field(0.1, gt=0)
    saved_after: float = Field(0.0, ge=0)
    kick: float = 0.5

    @model_validator(mode="after")
    def _check_grid_and_times(self) -> "Case":
        min_extent = 0.5 + 4 * self.spacing
        if any(low > -min_extent or high < min_extent for low, high in (self.x_range, self.y_range)):
            raise ValueError(
                f"x_range and y_range must reach at least {min_extent:g} from the origin each way"
            )
        cell_count = math.prod((high - low) / self.spacing for low, high in (self.x_range, self.y_range))
        if cell_count > _MAX_CELLS or cell_count * self.duration / self.snapshot_interval > _MAX_VALUES:
            raise ValueError(
                f"the limits are {_MAX_CELLS:,} cells and {_MAX_VALUES:,} values in all snapshots: "
                "raise spacing or snapshot_interval"
            )
        if len(self.y) % 2:
            raise ValueError(f"y_range must hold an even number of cells, and it holds {len(self.y)}")
        if not self.saved_mask.any():
            raise ValueError("duration must exceed saved_after by at least snapshot_interval")
        return self

    @property
    def x(self) -> Floats:
        return self._compute_cell_centres(*self.x_range)

    @property
    def y(self) -> Floats:
        return self._compute_cell_centres(*self.y_range)

    @property
    def times(self) -> Floats:
        """The times of all snapshots, saved or not."""
        snapshot_count = round(self.duration / self.snapshot_interval)
        return np.round(np.arange(1, snapshot_count + 1) * self.snapshot_interval, 10)

    @property
    def saved_mask(self) -> np.ndarray:
        """Which of `times` are saved."""
        return self.times > self.saved_after

    @property
    def free_stream(self) -> tuple[float, float]:
        """The velocity (u, v) far from the cylinder."""
        angle = math.radians(self.incidence_degrees)
        return math.cos(angle), math.sin(angle)

    @property
    def steps_per_snapshot(self) -> int:
        max_step = min(_ADVECTION_LIMIT * self.spacing, _DIFFUSION_LIMIT * self.reynolds * self.spacing**2)
        return math.ceil(self.snapshot_interval / max_step - 1e-9)

    def compute_surface_speed(self, t: float) -> float:
        """The tangential speed of the surface at time `t`."""
        return self.kick * math.sin(math.pi * t / 2) ** 2 if t < 2 else 0.0

    def _compute_cell_centres(self, low: float, high: float) -> Floats:
        cell_count = round((high - low) / self.spacing)
        return low + self.spacing * (np.arange(cell_count) + 0.5)
