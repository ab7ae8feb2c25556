"""NetCDF variables, read by the netCDF4 library."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from verode.data.field_files.cf_conventions import CfVariable

# The C library is not thread-safe, and Dask reads from several threads.
_LIBRARY_LOCK = threading.RLock()


def open_netcdf(path: Path, exit_stack: ExitStack) -> dict[str, Any]:
    """Return every group's variables and attributes, keyed as `group/name`."""
    import netCDF4

    exit_stack.enter_context(_LIBRARY_LOCK)
    dataset = exit_stack.enter_context(netCDF4.Dataset(path.absolute(), auto_complex=True))
    if dataset.data_model in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"):
        _check_file_size(path)
    return dict(_iterate_members(dataset, ""))


def _iterate_members(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    yield from ((prefix + name, group.getncattr(name)) for name in group.ncattrs())
    yield from ((prefix + name, _wrap_variable(variable)) for name, variable in group.variables.items())
    for name, child in group.groups.items():
        yield from _iterate_members(child, f"{prefix}{name}/")


def _wrap_variable(variable: Any) -> CfVariable:
    import netCDF4

    attrs, dims = {name: variable.getncattr(name) for name in variable.ncattrs()}, variable.dimensions
    # Its own masking would take byte 255 for a fill value, and a physical range for a packed one.
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    dtype = np.dtype(variable.dtype)
    if dtype == "S1" and dims:  # characters lie along a last axis
        return CfVariable(netCDF4.chartostring(variable[...]), {}, dims[:-1])
    if dims == (variable.name,):  # a coordinate has no missing values, whatever range it claims
        attrs = {name: value for name, value in attrs.items() if not name.startswith("valid_")}
    elif dtype.kind in "iuf" and dtype.itemsize > 1:
        attrs.setdefault("_FillValue", dtype.type(netCDF4.default_fillvals[dtype.str[1:]]))
    # The library generates names for the axes of a plain HDF5 file.
    return CfVariable(variable, attrs, () if any(name.startswith("phony_dim") for name in dims) else dims)


def _check_file_size(path: Path) -> None:
    """The C library reads zeros past the end of a truncated classic file. SciPy's reader raises."""
    from scipy.io import netcdf_file

    with warnings.catch_warnings(action="ignore"):
        netcdf_file(path, mmap=True).close()
