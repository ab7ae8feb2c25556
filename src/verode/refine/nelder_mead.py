"""The paper's refinement: Nelder-Mead on the rollout loss."""

from collections.abc import Sequence

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout import RolloutLoss


def refine_by_nelder_mead(system: System, windows: Sequence[Run], iterations: int = 300) -> System:
    """The same structure with constants whose loss over `windows` is no higher."""
    from scipy.optimize import minimize

    losses = RolloutLoss(windows)

    def compute_loss(constants: Floats) -> float:
        return float(losses([system.with_constants(constants)])[0])

    if not system.constants or iterations < 1:
        return system
    # SciPy's stopping test subtracts losses, and failed rollouts have infinite ones.
    with np.errstate(invalid="ignore"):
        best = minimize(compute_loss, system.constants, method="Nelder-Mead", options={"maxiter": iterations})
    return system.with_constants(best.x) if np.isfinite(best.fun) else system
