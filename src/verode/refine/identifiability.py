"""Local identifiability (S2.4 of the paper): which changes of the constants would the rollouts show?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats
from verode.data.noise import compute_state_scales
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout import compute_sensitivities

# Sensitivities are finite differences, good to about 1e-6, so a weaker direction cannot be told from none.
_MIN_SINGULAR_VALUE = 1e-5
_MIN_COLUMN_RMS = 1e-2


@dataclass(frozen=True, eq=False)
class Identifiability:
    """`strengths` (constants,), falling, are the singular values of the sensitivity matrix with unit columns.

    `unresolved` (constants - rank, constants) holds the changes that leave the rollouts alone,
    each with a largest entry of 1. `entangled` lists the indices of the constants that take part in them.
    """

    strengths: Floats
    unresolved: Floats
    entangled: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.strengths) - len(self.unresolved)

    @property
    def identifiable(self) -> bool:
        return not len(self.unresolved)

    def __str__(self) -> str:
        if self.identifiable:
            return f"The runs determine all {self.rank} constants locally."
        return (
            f"The runs determine only {self.rank} combinations of the {len(self.strengths)} constants: "
            f"{len(self.entangled)} of them can change without changing the rollouts."
        )


def identifiability(system: System, runs: Sequence[Run]) -> Identifiability:
    """The rank of the rollouts' sensitivity to the constants, with each run's initial state left free.

    Each rollout starts at its run's first sample. Give short segments of chaotic runs, since over a long one
    a single direction dominates the others.
    """
    constant_count = len(system.constants)
    scales = compute_state_scales(np.concatenate([run.x for run in runs]))
    triangle, squared_norms = np.zeros((constant_count, constant_count)), np.zeros(constant_count)
    for run, (_, derivatives) in zip(runs, compute_sensitivities(system, runs), strict=True):
        rows = (derivatives / scales[:, None])[np.isfinite(run.x) & np.isfinite(derivatives).all(axis=2)]
        constant_columns, initial_state_basis = (
            rows[:, :constant_count],
            np.linalg.qr(rows[:, constant_count:])[0],
        )
        squared_norms += (constant_columns**2).sum(axis=0)
        projected = constant_columns - initial_state_basis @ (initial_state_basis.T @ constant_columns)
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, projected]), mode="r"))
    # A column that is only rounding error must not be stretched to unit length.
    min_norms = (
        _MIN_COLUMN_RMS * np.sqrt(sum(map(len, runs))) / np.array([abs(c) or 1.0 for c in system.constants])
    )
    norms = np.maximum(np.sqrt(squared_norms), min_norms)
    _, strengths, directions = np.linalg.svd(triangle / norms)
    null_directions = directions[strengths < _MIN_SINGULAR_VALUE]
    entangled = np.flatnonzero(np.linalg.norm(null_directions, axis=0) > 0.01)
    changes = null_directions / norms
    return Identifiability(
        strengths, changes / np.abs(changes).max(axis=1, keepdims=True, initial=0), tuple(entangled.tolist())
    )
