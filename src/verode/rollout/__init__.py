"""Compile a system to a register program; evaluate and integrate it."""

from verode.rollout.engine import compute_sensitivities, evaluate_system, integrate_system, simulate_runs
from verode.rollout.loss import RolloutLoss, compute_nmse, compute_rollout_losses

__all__ = [
    "RolloutLoss",
    "compute_nmse",
    "compute_rollout_losses",
    "compute_sensitivities",
    "evaluate_system",
    "integrate_system",
    "simulate_runs",
]
