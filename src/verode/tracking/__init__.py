"""MLflow runs. No other package imports MLflow, and this one does so only once a run starts."""

import os
from typing import TYPE_CHECKING

from verode.tracking.store import tracking_uri
from verode.tracking.tracker import Tracker, tracked_run

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

__all__ = ["Tracker", "create_lightning_logger", "tracked_run", "tracking_uri"]

# MLflow reads these as it is imported. A value that the user has set takes precedence.
for _name, _value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default, requests to a server that stops during a run are retried for 15 minutes.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
}.items():
    os.environ.setdefault(_name, _value)


def create_lightning_logger(tracker: Tracker) -> "Logger":
    """A Lightning logger that writes to the tracker's run."""
    from verode.tracking.training import TrackerLogger

    return TrackerLogger(tracker)
