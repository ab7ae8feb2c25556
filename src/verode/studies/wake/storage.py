"""The wake's snapshot files: NetCDF-4, with vorticity(t, x, y) and the Reynolds number as a coordinate."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from verode.data.field_files import read_fields
from verode.data.fields import Fields
from verode.files import write_atomically
from verode.flow.case import Case

OUTPUTS, METRICS, PLOTS = Path("outputs/wake"), Path("metrics/wake"), Path("plots/wake")


def get_snapshot_path(reynolds: float | str) -> Path:
    return OUTPUTS / "snapshots" / f"re{float(reynolds):g}.nc"


def write_wake(path: Path, case: Case, vorticity: np.ndarray, source: str, **series: np.ndarray) -> None:
    """Write a snapshot file.

    Args:
        path: the file to write.
        case: gives the grid, the saved times and the Reynolds number.
        vorticity: (samples, nx, ny).
        source: the program that made the snapshots.
        **series: further variables, (samples,) each.
    """
    dataset = xr.Dataset(
        {"vorticity": (("t", "x", "y"), vorticity, {"long_name": "vorticity D / U"})}
        | {name: ("t", values) for name, values in series.items()},
        coords={
            "t": ("t", case.times[case.saved_mask], {"long_name": "time U / D"}),
            "x": ("x", case.x, {"long_name": "x / D"}),
            "y": ("y", case.y, {"long_name": "y / D"}),
            "Re": case.reynolds,
        },
        attrs={"title": "Flow past a cylinder", "source": source},
    )
    with write_atomically(path) as temporary_path:
        dataset.to_netcdf(temporary_path, engine="h5netcdf")


def read_wake_source(path: str | os.PathLike[str]) -> str:
    """Which program made the snapshots."""
    with xr.open_dataset(path, engine="h5netcdf") as dataset:
        return dataset.attrs["source"]


def read_wake(paths: Sequence[str | os.PathLike[str]], *, parameters: Sequence[str] = ()) -> Fields:
    fields = read_fields(paths, "vorticity", parameters=parameters, lazy=False)
    return fields.with_notes(
        f"Source of the snapshots: {', '.join(sorted(set(map(read_wake_source, paths))))}."
    )
