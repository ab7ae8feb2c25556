"""Stored, resumable Optuna studies over any objective, in this process or on Dask workers."""

from verode.studies.sweep.plan import Choice, Plan
from verode.studies.sweep.runner import SweepResult, run_sweep
from verode.studies.sweep.trial import Objective, Outcome

__all__ = ["Choice", "Objective", "Outcome", "Plan", "SweepResult", "run_sweep"]
