"""Find and open the MLflow store, failing in seconds where it cannot be reached."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from verode.files import write_atomically

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_DATABASE = Path("mlruns/mlflow.db")
CONNECT_TIMEOUT_SECONDS = 5

_EQUATIONS_VIEW = {
    "selectedColumns": ["params.`equations`", "tags.`status`", "metrics.`free_run_nmse`", "metrics.`loss`"],
    "columnOrder": ["attributes.`Run Name`", "params.`equations`"],
    "columnWidths": {"params.`equations`": 700},
}
_EXPERIMENT_TAGS = {
    # The UI then opens on the table of runs, not on its pages for language models.
    "mlflow.experimentKind": "custom_model_development",
    # An entry in that table's Views menu, in the form that the UI saves one.
    "mlflow.sharedViewState.equations": json.dumps(
        {"name": "Equations", "createdAt": 0, "state": json.dumps(_EQUATIONS_VIEW)}
    ),
}


def tracking_uri() -> str:
    """MLFLOW_TRACKING_URI, or the SQLite store under the working directory."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _build_sqlite_uri(DEFAULT_DATABASE)


def open_store(uri: str) -> "MlflowClient":
    """A client of the store at `uri`. A missing SQLite database is created."""
    import sqlalchemy
    from mlflow import MlflowClient
    from mlflow.store.db.db_types import DATABASE_ENGINES
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    if database := _parse_sqlite_path(uri):
        _create_database(database)
        uri = _build_sqlite_uri(database)
    scheme = urlsplit(uri).scheme.split("+")[0]
    # Test the connection once first, because MLflow's clients retry for minutes.
    if scheme in ("http", "https"):
        http_request(
            get_default_host_creds(uri), "/health", "GET", max_retries=0, timeout=CONNECT_TIMEOUT_SECONDS
        )
    elif scheme in DATABASE_ENGINES:
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
    return MlflowClient(uri)


def find_experiment(client: "MlflowClient", name: str) -> str:
    """The experiment's id. A deleted experiment keeps its name, so its successor is `name-2`."""
    from mlflow.exceptions import MlflowException

    database = _parse_sqlite_path(client.tracking_uri)
    artifact_location = (database.parent / "artifacts").as_uri() if database else None
    number = 1
    while True:
        numbered_name = name if number == 1 else f"{name}-{number}"
        if (experiment := client.get_experiment_by_name(numbered_name)) is None:
            try:
                return client.create_experiment(numbered_name, artifact_location, tags=_EXPERIMENT_TAGS)
            except MlflowException:
                # A run that started at the same moment may have created it.
                if (experiment := client.get_experiment_by_name(numbered_name)) is None:
                    raise
        if experiment.lifecycle_stage == "active":
            return str(experiment.experiment_id)
        number += 1


def _build_sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=database.resolve().as_posix()).render_as_string()


def _parse_sqlite_path(uri: str) -> Path | None:
    from sqlalchemy import make_url

    if not uri.startswith("sqlite:///"):
        return None
    return Path(make_url(uri).database or "").resolve()


def _create_database(database: Path) -> None:
    """Migrate a temporary file under a lock, since MLflow's migrations are neither atomic nor concurrent."""
    from filelock import FileLock
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if database.exists():
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_suffix(".lock")):
        if not database.exists():
            with write_atomically(database) as temporary_path:
                artifact_location = (database.parent / "artifacts").as_uri()
                SqlAlchemyStore(_build_sqlite_uri(temporary_path), artifact_location).engine.dispose()
