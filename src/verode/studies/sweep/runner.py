"""Drive a sweep: start trials, submit them to workers, and record each exactly once."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from verode.files import write_atomically
from verode.results import to_csv
from verode.studies.sweep.plan import Choice, Plan
from verode.studies.sweep.store import open_store
from verode.studies.sweep.trial import Objective, TrialResult
from verode.studies.sweep.workers import open_workers
from verode.tracking import Tracker, tracked_run


@dataclass(frozen=True)
class SweepResult:
    """A finished sweep.

    Attributes:
        directory: the directory of the stored study.
        trials: one row for each trial: its number, choice, outcome, score, metrics and error.
        best_trial: the number of the trial of lowest score. None if no trial found an admissible model.
        best: that trial's choice.
    """

    directory: Path
    trials: pd.DataFrame
    best_trial: int | None
    best: Choice | None

    @property
    def best_directory(self) -> Path | None:
        return None if self.best_trial is None else _get_trial_directory(self.directory, self.best_trial)

    def raise_for_failures(self) -> None:
        """Raise RuntimeError if any trial failed, so that a pipeline stage's table cannot hide a crash."""
        if errors := [error for error in self.trials["error"] if error]:
            raise RuntimeError(
                f"{len(errors)} trial(s) in {self.directory} failed, the first with {errors[0]}"
            )


def run_sweep(
    name: str,
    plan: Plan,
    objective: Objective,
    *,
    root: Path,
    context: Mapping[str, Any],
    scheduler: str | None = None,
    parent: str | None = None,
    track: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> SweepResult:
    """Run the trials that the stored study still lacks.

    Args:
        name: the name of the MLflow run, and the prefix of the study's directory.
        plan: the search space and its sampler.
        objective: called with each trial's choice and a directory for its files.
        root: the directory under which studies are stored.
        context: whatever else the scores depend on, such as fixed settings and the data's digest. Another
            context or space is another study, in its own directory, so stale scores are never reused.
        scheduler: a Dask scheduler's address. None runs the trials in this process.
        parent: the ID of the MLflow run to nest the sweep's run in.
        track: whether to record the sweep and its trials in MLflow.
        progress: called with each line of progress.
    """
    directory = root / re.sub(r"[^\w.-]", "_", f"{name[:100]}-{_compute_study_hash(plan, context)}")
    with (
        open_store(directory, plan) as store,
        open_workers(objective, scheduler, progress) as workers,
        _start_tracking(name, parent, store.identity, track) as tracker,
    ):
        progress(f"{len(store.build_table())} of {plan.trial_count} trials are stored in {directory}")
        for batch in plan.split_batches():
            choices = store.start_trials(batch)
            for number, result in workers(choices):
                files = _write_trial_files(result, _get_trial_directory(directory, number))
                if tracker.id is not None:
                    _log_trial(tracker.id, store.identity, number, choices[number], result, files)
                # Last, because the steps above are idempotent and can be repeated after an interruption.
                store.finish_trial(number, result)
                status = result.error or result.state
                progress(f"Trial {number} ({describe_trial(choices[number])}): {status}")
        trials = store.build_table()
        with write_atomically(directory / "trials.csv") as temporary_path:
            temporary_path.write_text(to_csv(trials), encoding="utf-8")
        scores = trials.set_index("trial")["score"].dropna()
        best_trial = None if scores.empty else int(scores.idxmin())
        if track:
            tracker.log_params(plan.model_dump(exclude={"trials"}) | {"context": context})
            tracker.log_metrics(
                {"trials": len(trials), "best_trial": best_trial, "best_score": scores.get(best_trial)}
            )
            tracker.log_files(directory / "trials.csv")
        best_choice = None if best_trial is None else store.get_choice(best_trial)
        return SweepResult(directory, trials, best_trial, best_choice)


def describe_trial(choice: Choice) -> str:
    return ", ".join(f"{name}={value}" for name, value in choice.items())


def _start_tracking(
    name: str, parent: str | None, study_id: str, track: bool
) -> AbstractContextManager[Tracker]:
    return tracked_run(name, parent=parent, key=study_id) if track else nullcontext(Tracker(""))


def _compute_study_hash(plan: Plan, context: Mapping[str, Any]) -> str:
    """The trial count is left out, so that raising it extends a TPE study."""
    parts = [plan.model_dump_json(exclude={"trials"}), context]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:10]


def _get_trial_directory(directory: Path, number: int) -> Path:
    return directory / f"trial-{number}"


def _write_trial_files(result: TrialResult, directory: Path) -> list[Path]:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for name, content in result.files.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)
    return sorted(directory.iterdir())


def _log_trial(
    parent: str, study_id: str, number: int, choice: Choice, result: TrialResult, files: list[Path]
) -> None:
    tags = {**result.outcome.tags, "trial": number, "outcome": result.state}
    with tracked_run(f"trial {number}", parent=parent, key=f"{study_id}-{number}", tags=tags) as run:
        run.log_params({**choice, **result.outcome.params})
        run.log_metrics({**result.outcome.metrics, "score": result.outcome.score})
        run.log_files(*files)
        if result.error:
            run.set_tags({"error": result.error})
