"""Sweep the settings of a discovery, and score each model on validation data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from verode import limits
from verode.data.trajectories import Run, Trajectories
from verode.discovery.evaluation.starts import estimate_states
from verode.discovery.held_out import prepare_held_out
from verode.discovery.settings import Settings
from verode.errors import InputError
from verode.model.model import Model
from verode.presets import compose_pipeline, create_settings
from verode.results import write_result
from verode.studies.scores import compute_forecast_errors
from verode.studies.sweep.plan import Choice, Plan
from verode.studies.sweep.runner import SweepResult, run_sweep
from verode.studies.sweep.trial import Outcome
from verode.tracking import discovery as record

VALIDATION_FRACTION = 0.25
# From this many runs on, whole runs are held out.
MIN_RUNS_FOR_RUN_SPLIT = 3


@dataclass(frozen=True)
class DiscoveryObjective:
    """The median NMSE of a verified model's forecasts of the validation runs.

    Attributes:
        data: the runs to discover from.
        validation: the runs to forecast.
        options: the settings that every trial shares.
        horizon: the number of samples after which a forecast restarts. None forecasts whole runs.
        denoise: whether forecasts start from denoised samples.
    """

    data: Trajectories
    validation: Trajectories
    options: Mapping[str, Any]
    horizon: int | None = None
    denoise: bool = True

    def __post_init__(self) -> None:
        if self.validation.symbols != self.data.symbols:
            raise InputError(
                f"The validation data has the variables {self.validation.symbols.variables}, and the data "
                f"has {self.data.symbols.variables}. Give both the same columns."
            )
        if self.validation.compute_digest() == self.data.compute_digest():
            raise InputError(
                "The validation data is the data itself. Give other runs, or none to hold some out."
            )

    def create_trial_settings(self, choice: Choice) -> Settings:
        return create_settings(**{**self.options, **choice})

    def __call__(self, choice: Choice, directory: Path) -> Outcome:
        pipeline = compose_pipeline(self.create_trial_settings(choice))
        discovery = pipeline.discover(self.data)
        write_result(discovery, directory)
        validation = prepare_held_out(pipeline, discovery, self.validation).data
        error = self._compute_validation_error(discovery.best, validation)
        metrics = {
            **discovery.metrics,
            "selected_validation_nmse": self._compute_validation_error(
                discovery.selected or discovery.best, validation
            ),
            "validation_nmse": error,
        }
        return Outcome(
            error if discovery.model else None,
            metrics,
            record.build_params(discovery),
            record.build_tags(discovery),
        )

    def _compute_validation_error(self, model: Model, truth: Trajectories) -> float:
        needs_estimates = self.denoise or model.measured != model.states
        starts = estimate_states(model.system, truth).smoothed if needs_estimates else truth
        errors = compute_forecast_errors(
            model.system, self._split_segments(truth), self._split_segments(starts)
        )
        return float(np.median(errors))

    def _split_segments(self, data: Trajectories) -> list[Run]:
        segments = []
        for run in data.runs:
            length = min(self.horizon or len(run), len(run))
            for start in range(0, len(run) - length + 1, length):
                segments.append(run[start : start + length])
        return segments


def split_validation_data(data: Trajectories) -> tuple[Trajectories, Trajectories]:
    """Split off the validation data: the last quarter of three or more runs, or else of each run.

    Returns:
        The training data and the validation data.
    """
    if len(data.runs) >= MIN_RUNS_FOR_RUN_SPLIT:
        run_count = len(data.runs) - math.ceil(VALIDATION_FRACTION * len(data.runs))
        training, validation = list(data.runs[:run_count]), list(data.runs[run_count:])
    else:
        training, validation = [], []
        for run in data.runs:
            sample_count = math.ceil((1 - VALIDATION_FRACTION) * len(run))
            training.append(run[:sample_count])
            validation.append(run[sample_count:])
    validation = [run for run in validation if len(run) >= limits.MIN_RUN_SAMPLES]
    if not validation or sum(map(len, training)) < limits.MIN_SERIES_LENGTH:
        raise InputError("There are too few samples to hold a quarter out. Give --validation another file.")
    return data.with_runs(training), data.with_runs(validation)


def sweep_discovery(
    name: str, plan: Plan, objective: DiscoveryObjective, **sweep_options: Any
) -> SweepResult:
    """Call `run_sweep` with `sweep_options`. Invalid settings are rejected before the first trial."""
    for choice in plan.list_boundary_choices():
        objective.create_trial_settings(choice)
    context = {
        "settings": {key: value for key, value in objective.options.items() if key != "threads"},
        "data": objective.data.compute_digest(),
        "validation": objective.validation.compute_digest(),
        "horizon": objective.horizon,
    }
    return run_sweep(name, plan, objective, context=context, **sweep_options)
