"""Interpolate snapshots that were saved from ViscousFlow.jl onto the study's grid and times."""

from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from verode.arrays import Floats
from verode.data.field_files.formats import open_field_file
from verode.data.field_files.variables import FileVariables
from verode.errors import InputError
from verode.flow.case import Case

_SUFFIXES = (".h5", ".jld2", ".mat")
_REMEDY = "scripts/export_viscousflow.jl writes what is needed."


def import_wake(directory: Path, case: Case) -> np.ndarray:
    """(samples, nx, ny), from re<Re>.h5, .jld2 or .mat: x, y, t and Julia's vorticity[NX, NY, NT]."""
    candidate_paths = [directory / f"re{case.reynolds:g}{suffix}" for suffix in _SUFFIXES]
    path = next(filter(Path.is_file, candidate_paths), None)
    if path is None:
        raise InputError(
            f"wake.source is {directory}, which has no {candidate_paths[0].name}, .jld2 or .mat. {_REMEDY}"
        )
    with open_field_file(path) as contents:
        variables = FileVariables(path, contents)
        x, y, t = (variables.read_numbers(variables.find_key(name, "a vector")).ravel() for name in "xyt")
        stored = contents[variables.find_key("vorticity", "the snapshots")]
        # Julia is column-major, so an HDF5 reader sees its axes reversed. The MATLAB reader undoes that.
        stored = stored.T if path.suffix == ".mat" else stored
        if stored.shape != (len(t), len(y), len(x)):
            raise InputError(
                f"In Julia's order, vorticity in {path} is {stored.shape[::-1]}, but x, y and t have the "
                f"lengths {len(x), len(y), len(t)}. {_REMEDY}"
            )
        along_x = _build_interpolation_matrix(x, case.x, path)
        along_y = _build_interpolation_matrix(y, case.y, path)
        indices = _find_snapshot_indices(t, case, path)
        vorticity = np.array(
            [along_x @ stored[index][1:-1, 1:-1].T @ along_y.T for index in indices], np.float32
        )
    if not np.isfinite(vorticity).all():
        raise InputError(f"{path} holds NaN or infinite vorticity. Run it again with a lower grid Re.")
    return vorticity


def _build_interpolation_matrix(stored: Floats, target: Floats, path: Path) -> Floats:
    """(target, stored - 2): cubic interpolation from the nodes inside the ghost cell at each end."""
    if len(stored) < 6 or (np.diff(stored) <= 0).any() or target[0] < stored[0] or target[-1] > stored[-1]:
        raise InputError(
            f"An axis in {path} runs from {stored[0]:g} to {stored[-1]:g}, and it must rise through "
            f"{target[0]:g} to {target[-1]:g}. Change wake.case.x_range and y_range to lie inside it."
        )
    return make_interp_spline(stored[1:-1], np.eye(len(stored) - 2))(target)


def _find_snapshot_indices(t: Floats, case: Case, path: Path) -> list[int]:
    target = case.times[case.saved_mask]
    time_differences = np.abs(target[:, None] - t)
    is_stored = time_differences.min(axis=1) <= 1e-3 * case.snapshot_interval
    missing = target[~is_stored]
    if missing.size:
        raise InputError(
            f"{path} has no snapshot at t = {missing[0]:g}. Change wake.case.duration, saved_after and "
            "snapshot_interval to match its times."
        )
    return time_differences.argmin(axis=1).tolist()
