"""A reduction as a user would write it, outside the package."""

from dataclasses import dataclass

import numpy as np

import verode


@dataclass(frozen=True, eq=False)
class Sensors(verode.Reduction):
    """The coordinates are the values in a few cells, and the field is a linear regression on them."""

    kind = "sensors"
    mean: np.ndarray
    cell_indices: np.ndarray
    patterns: np.ndarray

    @classmethod
    def fit(cls, fields, *, rank=4):
        snapshots = np.concatenate([run.snapshots for run in fields.runs])
        mean = snapshots.mean(axis=0)
        fluctuations = np.nan_to_num(snapshots - mean).reshape(len(snapshots), -1)
        valid_indices = np.flatnonzero(np.isfinite(mean))
        cell_indices = valid_indices[np.arange(rank) * len(valid_indices) // (rank + 1)]
        patterns = np.linalg.lstsq(fluctuations[:, cell_indices], fluctuations)[0]
        return cls(mean, cell_indices, patterns.reshape(rank, *mean.shape))

    def compress(self, snapshots, parameters=None):
        if snapshots.shape[1:] != self.mean.shape:
            raise verode.InputError(f"Expected snapshots of shape {self.mean.shape}.")
        return np.asarray(snapshots - self.mean).reshape(len(snapshots), -1)[:, self.cell_indices]

    def decompress(self, coordinates, parameters=None):
        return self.mean + np.tensordot(coordinates, self.patterns, 1)
