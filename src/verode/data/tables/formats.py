"""Select a file's reader by its suffix. An unknown suffix is read as text."""

from pathlib import Path

import pandas as pd

from verode.data.tables.options import ReadOptions
from verode.data.tables.sheets import read_sheets
from verode.data.tables.table import Table, convert_frame_to_table
from verode.data.tables.text import read_text
from verode.data.tables.variables import read_matlab, read_numpy
from verode.errors import InputError


def read_tables(path: Path, options: ReadOptions) -> list[Table]:
    """Read the tables of one file. A workbook or a file of arrays may hold several."""
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name the files in it, such as {path / '*.csv'}.")
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    suffix = path.suffix.lower()
    try:
        match suffix:
            case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
                return read_sheets(path, options.sheet)
            case ".parquet" | ".pq":
                return [convert_frame_to_table(pd.read_parquet(path), str(path))]
            case ".npy" | ".npz":
                return read_numpy(path, options)
            case ".mat":
                return read_matlab(path, options)
            case ".nc" | ".h5" | ".hdf5":
                raise InputError(f"{path} is read as snapshots of a field: name its variable with --field.")
            case _:
                return read_text(path, options.decimal)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path} cannot be read as a {suffix or 'text'} file: {error}") from error
