"""A network's input for a snapshot: its POD coefficients, or every cell.

The first and last layers are linear, so on coefficients they lose only the truncated modes.
"""

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Fields, Snapshots
from verode.data.trajectories import Run
from verode.reduce.pod import Pod


def fit_basis(fields: Fields, modes: int | None) -> Pod:
    """Raw cells need a basis too, for its mean, its mask and its weights."""
    return Pod.fit(fields, rank=modes or 1, standardise=False)


def compute_feature_runs(fields: Fields, basis: Pod, raw: bool) -> list[Run]:
    """Each run with x: (samples, features)."""
    return [
        Run(run.t, to_features(run.snapshots, basis, raw), run.parameters, np.empty((len(run), 0)), run.name)
        for run in fields.runs
    ]


def to_features(snapshots: Snapshots, basis: Pod, raw: bool) -> Floats:
    """(samples, *grid) to (samples, features), about the mean. Distances are those of the weighted fields."""
    coefficients = basis.compress(snapshots)
    if not raw:
        return coefficients
    cells = np.array(snapshots, basis.mean.dtype)
    is_missing = ~np.isfinite(cells)
    cells[is_missing] = basis.decompress(coefficients)[is_missing]
    return ((cells - basis.mean) * basis.metric)[:, basis.metric > 0]


def from_features(features: Floats, basis: Pod, raw: bool) -> Snapshots:
    if not raw:
        return basis.decompress(features)
    is_valid = basis.metric > 0
    snapshots = np.repeat(basis.mean[None], len(features), axis=0)
    snapshots[:, is_valid] += features / basis.metric[is_valid]
    return snapshots
