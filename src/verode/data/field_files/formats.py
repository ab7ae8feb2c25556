"""Open a NumPy, NetCDF, HDF5 or MATLAB file as a mapping from names to arrays."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from verode.data.field_files.cf_conventions import CF_ATTRIBUTES, CfVariable
from verode.data.field_files.netcdf import open_netcdf
from verode.data.matlab import read_matlab_variables
from verode.errors import InputError

FileContents = dict[str, Any]
"""Each value has a shape and a dtype, and is read by indexing. In NetCDF it has named `dims` as well."""


def _open_numpy_array(path: Path, exit_stack: ExitStack) -> FileContents:
    return {path.stem: np.load(path, mmap_mode="r")}


def _open_numpy_archive(path: Path, exit_stack: ExitStack) -> FileContents:
    return dict(np.load(exit_stack.enter_context(path.open("rb"))))


def _open_netcdf(path: Path, exit_stack: ExitStack) -> FileContents:
    return _flatten_groups(open_netcdf(path, exit_stack))


def _open_hdf5(path: Path, exit_stack: ExitStack) -> FileContents:
    import h5py

    file = exit_stack.enter_context(h5py.File(path, "r"))
    names: list[str] = []
    file.visit(names.append)
    datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    # A NetCDF-4 file is recognised by its attributes, whatever its suffix.
    if "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in data.attrs for data in datasets.values()):
        file.close()
        return _open_netcdf(path, exit_stack)
    return _flatten_groups(file.attrs) | {
        name: CfVariable(data, data.attrs) if any(key in data.attrs for key in CF_ATTRIBUTES) else data
        for name, data in datasets.items()
        if data.shape is not None
    }


def _open_matlab(path: Path, exit_stack: ExitStack) -> FileContents:
    return _flatten_groups(read_matlab_variables(path))


def _flatten_groups(values: Mapping[str, Any], prefix: str = "") -> FileContents:
    contents: FileContents = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            contents |= _flatten_groups(value, f"{prefix}{name}/")
        elif isinstance(value, CfVariable):
            contents[f"{prefix}{name}"] = value
        elif isinstance(value, np.ndarray | np.number | int | float):
            contents[f"{prefix}{name}"] = np.asarray(value)
    return contents


_OPENERS: dict[str, Callable[[Path, ExitStack], FileContents]] = {
    ".npy": _open_numpy_array,
    ".npz": _open_numpy_archive,
    **dict.fromkeys([".nc", ".nc4", ".cdf", ".netcdf"], _open_netcdf),
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".jld2"], _open_hdf5),
    ".mat": _open_matlab,
}
FIELD_SUFFIXES = tuple(_OPENERS)


@contextmanager
def open_field_file(path: Path) -> Iterator[FileContents]:
    """Yield the file's arrays by name. They can be read until the context exits."""
    if path.suffix.lower() not in _OPENERS:
        raise InputError(f"{path} is not a field file. Its name must end in {', '.join(FIELD_SUFFIXES)}.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with ExitStack() as exit_stack:
        try:
            contents = _OPENERS[path.suffix.lower()](path, exit_stack)
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from error
        try:
            yield contents
        except RuntimeError as error:  # netCDF4 finds a damaged or unknown compression only as it reads
            raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from error


def get_text_attribute(variable: Any, name: str) -> str | None:
    value = getattr(variable, "attrs", {}).get(name)
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    return (value.strip() or None) if isinstance(value, str) else None


def supports_partial_reads(path: Path) -> bool:
    return _OPENERS[path.suffix.lower()] not in (_open_numpy_archive, _open_matlab)


@dataclass(frozen=True)
class StoredArray:
    """A variable that opens its file for each read, so Dask can send it to any worker that sees the file."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        with open_field_file(self.path) as contents:
            return np.array(contents[self.name][index], self.dtype)
