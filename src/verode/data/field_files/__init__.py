"""Read field snapshots from NumPy, NetCDF, HDF5 and MATLAB files."""

from verode.data.field_files.reading import read_fields

__all__ = ["read_fields"]
