"""One trial. It returns everything as a value, so a worker needs no study, MLflow or shared disk."""

import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from verode.studies.sweep.plan import Choice

SCORED, INADMISSIBLE, FAILED = "scored", "no admissible model", "failed"


@dataclass(frozen=True)
class Outcome:
    """What an objective returns.

    Attributes:
        score: lower is better. None means that the trial ran and found no admissible model.
        metrics: further columns of the trials' table, which are also logged to MLflow.
        params: parameters of the trial's MLflow run, besides its choice.
        tags: tags of that run.
    """

    score: float | None
    metrics: Mapping[str, float] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)


# Takes the trial's choice, and an empty directory for the files to store.
Objective = Callable[[Choice, Path], Outcome]


@dataclass(frozen=True)
class TrialResult:
    """An objective's outcome with the contents of the files that it wrote, or its error message."""

    outcome: Outcome
    files: Mapping[str, bytes] = field(default_factory=dict)
    error: str = ""

    @classmethod
    def from_error(cls, error: BaseException) -> "TrialResult":
        return cls(Outcome(None), error=f"{type(error).__name__}: {error}")

    @property
    def state(self) -> str:
        if self.error:
            return FAILED
        return INADMISSIBLE if self.outcome.score is None else SCORED


def run_trial(objective: Objective, choice: Choice) -> TrialResult:
    """Call `objective` in a temporary directory. An exception is returned as a failed result."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, "trial")
        directory.mkdir()
        try:
            outcome = objective(choice, directory)
            if outcome.score is not None and math.isnan(outcome.score):
                raise ValueError("the score is NaN")
        except Exception as error:  # noqa: BLE001 - one trial's crash is recorded, and the others go on
            return TrialResult.from_error(error)
        paths = [path for path in directory.rglob("*") if path.is_file()]
        files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
        return TrialResult(outcome, files)
