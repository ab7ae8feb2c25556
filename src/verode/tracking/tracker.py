"""One MLflow run. An error of the store disables logging with a warning, and is never raised."""

import itertools
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from verode.redaction import describe_error, redact_address, redact_text
from verode.tracking.provenance import collect_source_tags
from verode.tracking.store import find_experiment, open_store, tracking_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from verode.report.outcome import Outcome

MAX_KEY_LENGTH = 250  # MLflow's limit for a key, and for a run's name
MAX_VALUE_LENGTH = 6000  # MLflow's limit for a parameter
KEY_TAG = "verode.key"
_logger = logging.getLogger(__name__)


class Tracker:
    """Logs to one MLflow run. `tracked_run` creates one.

    Attributes:
        uri: the address of the store.
        id: the run's id, or None if it could not start.
        error: why logging stopped, or None.
    """

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.id: str | None = None
        self.error: str | None = None
        self._client: MlflowClient | None = None
        self._logged_params: set[str] = set()

    def log_params(self, params: Mapping[str, Any]) -> None:
        """Nested mappings get dotted names. MLflow cannot change a parameter, so its first value is kept."""
        from mlflow.entities import Param

        new_params = {
            key: value for key, value in _flatten_mapping(params).items() if key not in self._logged_params
        }
        self._logged_params |= set(new_params)
        batch = [Param(key, _format_value(value)) for key, value in new_params.items()]
        self.call_client(lambda client, run_id: client.log_batch(run_id, params=batch))

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Nested mappings get dotted names. Values that are None or text are skipped."""
        from mlflow.entities import Metric

        timestamp_ms = int(1000 * time.time())
        numbers = {
            key: value for key, value in _flatten_mapping(metrics).items() if hasattr(value, "__float__")
        }
        batch = [Metric(key, float(value), timestamp_ms, step or 0) for key, value in numbers.items()]
        self.call_client(lambda client, run_id: client.log_batch(run_id, metrics=batch))

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        """Nested mappings get dotted names. Credentials are removed from the tag `error`."""
        from mlflow.entities import RunTag

        values = _flatten_mapping(tags)
        if "error" in values:  # An exception's message can quote any address.
            values["error"] = redact_text(str(values["error"]), self.uri)
        batch = [RunTag(key, _format_value(value)) for key, value in values.items()]
        self.call_client(lambda client, run_id: client.log_batch(run_id, tags=batch))

    def log_files(self, *paths: str | os.PathLike[str]) -> None:
        """Copy files or directories to the root of the run's artifacts."""

        def upload_files(client: "MlflowClient", run_id: str) -> None:
            for path in paths:
                client.log_artifact(run_id, os.fspath(path))

        self.call_client(upload_files)

    def log_discovery(self, found: "Outcome", directory: str | os.PathLike[str] | None = None) -> None:
        """Log a result's settings, metrics, files and model. Call it once for each run.

        Args:
            found: what `discover`, `verify` or `discover_field` returned.
            directory: where `write_result` wrote its files. By default they are written to a temporary one.
        """
        from verode.results import write_result
        from verode.tracking import discovery

        self.log_params(discovery.build_params(found))
        self.log_metrics(discovery.build_metrics(found))
        self.set_tags(discovery.build_tags(found))

        def log_artifacts(client: "MlflowClient", run_id: str) -> None:
            with tempfile.TemporaryDirectory() as name:
                temporary_directory = Path(name)
                result_directory = Path(directory or write_result(found, temporary_directory / "result"))
                discovery.log_artifacts(client, run_id, found, result_directory, temporary_directory)

        self.call_client(log_artifacts)

    def call_client(self, action: Callable[["MlflowClient", str], object]) -> None:
        """Call action(client, run_id), unless logging has stopped. An exception stops it."""
        if self._client is not None and self.id is not None:
            with self._disable_on_error():
                action(self._client, self.id)

    def _start_run(
        self, name: str, experiment: str, parent: str | None, tags: Mapping[str, Any], key: str | None
    ) -> None:
        with self._disable_on_error():
            client = open_store(self.uri)
            run_tags = collect_source_tags()
            run_tags |= {tag: _format_value(value) for tag, value in _flatten_mapping(tags).items()}
            if parent is None:
                experiment_id = find_experiment(client, experiment)
            else:
                experiment_id = client.get_run(parent).info.experiment_id
                run_tags["mlflow.parentRunId"] = parent
            run = None
            if key is not None:
                run_tags[KEY_TAG] = quote(key)
                matches = client.search_runs([experiment_id], f"tags.`{KEY_TAG}` = '{run_tags[KEY_TAG]}'")
                run = next(iter(matches), None)
            if run is None:
                run = client.create_run(experiment_id, tags=run_tags, run_name=name[:MAX_KEY_LENGTH])
            else:
                client.update_run(run.info.run_id, "RUNNING")
            self.id = run.info.run_id
            self._client = client
            self._logged_params = set(run.data.params)

    @contextmanager
    def _disable_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - each kind of store raises its own exception types
            self._client = None
            self.error = f"{redact_address(self.uri)}: {describe_error(error, self.uri)}"
            _logger.warning(
                "MLflow is not recording this run, which continues without it. "
                "Check MLFLOW_TRACKING_URI and the store. %s",
                self.error,
            )


@contextmanager
def tracked_run(
    name: str,
    *,
    experiment: str | None = None,
    parent: str | None = None,
    tags: Mapping[str, Any] | None = None,
    uri: str | None = None,
    key: str | None = None,
) -> Iterator[Tracker]:
    """Record a block as an MLflow run. No global state is used, so any thread or process can nest one.

    Args:
        name: the run's name.
        experiment: by default MLFLOW_EXPERIMENT_NAME, or "verode".
        parent: the id of a run to nest under, in that run's experiment.
        tags: nested mappings get dotted names.
        uri: the store, by default `tracking_uri()`. A process in another working directory than the
            parent's passes the parent's `uri`.
        key: a run with the same key as an earlier one continues it, so that resumed work is recorded once.
    """
    experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "verode"
    tracker = Tracker(uri or tracking_uri())
    tracker._start_run(name, experiment, parent, tags or {}, key)
    status = "FINISHED"
    try:
        yield tracker
    except BaseException as error:
        status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        tracker.set_tags({"error": f"{type(error).__name__}: {error}"})
        raise
    finally:
        tracker.call_client(lambda client, run_id: client.set_terminated(run_id, status))


def _flatten_mapping(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """One level, under distinct keys that MLflow accepts. A key that is taken gets a number: a_b, a_b_2."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = _sanitize_key(str(key), prefix)
        entries = _flatten_mapping(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        for entry_name, entry in entries.items():
            flat[_make_unique_key(entry_name, flat)] = entry
    return flat


def _sanitize_key(key: str, prefix: str) -> str:
    """MLflow accepts word characters, "-", "." and "/", in a key that is also a normalised relative path."""
    name = re.sub(r"[^\w.\-/]+", "_", key).strip("./") or "_"
    segments = (prefix + name)[:MAX_KEY_LENGTH].split("/")
    return "/".join(segment for segment in segments if segment.strip("."))


def _make_unique_key(key: str, taken_keys: Mapping[str, Any]) -> str:
    suffixes = (f"_{number}" for number in itertools.count(2))
    unique_key = key
    while unique_key in taken_keys:
        suffix = next(suffixes)
        unique_key = key[: MAX_KEY_LENGTH - len(suffix)] + suffix
    return unique_key


def _format_value(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    # Databases reject null characters and lone surrogates.
    return text.replace("\0", "").encode(errors="replace").decode()[:MAX_VALUE_LENGTH]
