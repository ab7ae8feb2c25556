"""The sweep's Optuna study on disk. Only the driver writes it, and each step is one transaction."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from filelock import FileLock, Timeout
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from verode.errors import InputError
from verode.files import write_atomically
from verode.studies.sweep.plan import Choice, Plan
from verode.studies.sweep.trial import FAILED, INADMISSIBLE, SCORED, TrialResult

FORMAT_VERSION = 1
STUDY_NAME = "sweep"
# TPE ranks pruned trials below scored ones, so it learns to avoid settings that give no admissible model.
OPTUNA_STATES = {SCORED: TrialState.COMPLETE, INADMISSIBLE: TrialState.PRUNED, FAILED: TrialState.FAIL}
OUTCOME_NAMES = {state: name for name, state in OPTUNA_STATES.items()}


class StudyStore:
    """The trials of one sweep.

    Attributes:
        identity: a random identifier of the study, by which a resumed sweep finds its MLflow runs.
    """

    def __init__(self, storage: RDBStorage, plan: Plan) -> None:
        self._storage, self._plan = storage, plan
        self._study = optuna.load_study(study_name=STUDY_NAME, storage=storage)
        format_version = self._study.user_attrs["format"]
        if format_version > FORMAT_VERSION:
            raise InputError(
                f"The stored sweep has format {format_version}, from a later verode. Upgrade to resume it."
            )
        self.identity: str = self._study.user_attrs["identity"]

    def start_trials(self, batch: range) -> dict[int, Choice]:
        """The choices of the batch's unfinished trials, by number. An interrupted trial keeps its number."""
        stored_trials = self._get_trials()
        if len(stored_trials) < batch.stop:
            batch_params = self._plan.sample_batch(batch, stored_trials[: batch.start])
            for params in batch_params[len(stored_trials) - batch.start :]:
                trial = optuna.trial.create_trial(
                    state=TrialState.RUNNING, params=params, distributions=self._plan.build_distributions()
                )
                self._study.add_trial(trial)
        return {
            trial.number: self._plan.decode_choice(trial.params)
            for trial in self._get_trials()[batch.start : batch.stop]
            if not trial.state.is_finished()
        }

    def finish_trial(self, number: int, result: TrialResult) -> None:
        study_id = self._storage.get_study_id_from_name(STUDY_NAME)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        metrics = {name: float(value) for name, value in result.outcome.metrics.items()}
        self._storage.set_trial_user_attr(trial_id, "record", {"metrics": metrics, "error": result.error})
        self._study.tell(number, result.outcome.score, OPTUNA_STATES[result.state])

    def get_choice(self, number: int) -> Choice:
        return self._plan.decode_choice(self._get_trials()[number].params)

    def build_table(self) -> pd.DataFrame:
        """One row for each finished trial: its number, choice, outcome, score, metrics and error."""
        finished = [trial for trial in self._get_trials() if trial.state.is_finished()]
        return pd.DataFrame([self._build_row(trial) for trial in finished])

    def _build_row(self, trial: FrozenTrial) -> dict[str, Any]:
        record = trial.user_attrs["record"]
        row = {
            "trial": trial.number,
            **self._plan.decode_choice(trial.params),
            "outcome": OUTCOME_NAMES[trial.state],
            "score": float("nan") if trial.value is None else trial.value,
        }
        metrics = {name: value for name, value in record["metrics"].items() if name not in row}
        return row | metrics | {"error": record["error"]}

    def _get_trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)


@contextmanager
def open_store(directory: Path, plan: Plan) -> Iterator[StudyStore]:
    """Lock the study in `directory` against other drivers, and create it if it does not exist."""
    database = directory / "study.db"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / "driver.lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"Another process is running the sweep in {directory}. Wait for it, or stop it."
        ) from error
    except OSError as error:
        raise InputError(
            f"The sweep cannot be stored in {directory}: {error.strerror}. Choose another directory."
        ) from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with lock:
        if not database.exists():
            with write_atomically(database) as temporary_path, _open_database(temporary_path) as storage:
                study = optuna.create_study(storage=storage, study_name=STUDY_NAME, direction="minimize")
                study.set_user_attr("format", FORMAT_VERSION)
                study.set_user_attr("identity", uuid.uuid4().hex)
        with _open_database(database) as storage:
            yield StudyStore(storage, plan)


@contextmanager
def _open_database(database: Path) -> Iterator[RDBStorage]:
    storage = RDBStorage(URL.create("sqlite", database=str(database.resolve())).render_as_string())
    try:
        yield storage
    finally:
        storage.engine.dispose()
