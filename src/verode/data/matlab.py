"""Read a MATLAB file of any version as nested mappings of arrays and DataFrames."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from verode.errors import InputError

# Where v7.3 and older files keep objects, and the name under which SciPy returns an older file's object.
_OBJECT_KEYS = ("#subsystem#", "__function_workspace__", "None")
_OBJECT_CLASSES = ("table", "timetable", "datetime", "duration")


def read_matlab_variables(path: Path) -> dict[str, Any]:
    """Read the variables in the file's order, or sorted by name for v7.3. A table becomes a DataFrame."""
    import h5py
    import pymatreader

    with warnings.catch_warnings(action="ignore"):  # pymatreader warns of each object, which mat-io reads
        variables = pymatreader.read_mat(path)
        if any(key in variables for key in _OBJECT_KEYS):
            variables |= _read_objects(path)
    variables = {name: value for name, value in variables.items() if name not in _OBJECT_KEYS}
    return _sort_names(variables) if h5py.is_hdf5(path) else variables


def _read_objects(path: Path) -> dict[str, Any]:
    import matio

    try:
        listing = matio.whosmat(path)
        names = [name for name, (_, class_name) in listing.items() if class_name in _OBJECT_CLASSES]
        return matio.load_from_mat(path, variable_names=names, add_table_attrs=True) if names else {}
    except Exception as error:
        raise InputError(
            f"{path} holds a MATLAB object, such as a table or a timetable, that cannot be read ({error}). "
            "Save it as CSV with writetable or writetimetable."
        ) from error


def _sort_names(value: Any) -> Any:
    """pymatreader returns the members of a v7.3 group in the order of their hashes."""
    if isinstance(value, Mapping):
        return {name: _sort_names(value[name]) for name in sorted(value)}
    return value
