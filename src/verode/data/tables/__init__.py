"""Read text, spreadsheet, Parquet, NumPy and MATLAB tables into Trajectories."""

from verode.data.tables.reading import read_frames, read_trajectories

__all__ = ["read_frames", "read_trajectories"]
