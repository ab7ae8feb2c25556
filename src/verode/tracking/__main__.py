"""`python -m verode.tracking [OPTION...]` serves the store's MLflow UI. Options go to `mlflow server`."""

import os
import sys

from verode.redaction import describe_error, redact_address
from verode.tracking.store import open_store, tracking_uri

# By default the server fetches a catalogue of language models, starts workers for their jobs and, if it
# finds docker on the path, connects to the Docker engine to remove its old containers.
SERVER_ENVIRONMENT = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PATH": "",
}


def serve_ui(options: list[str]) -> None:
    """Replace this process with `mlflow server`, unless the store is already a server."""
    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {redact_address(uri)}")
        return
    try:
        store_uri = open_store(uri).tracking_uri
    except Exception as error:  # noqa: BLE001 - a driver's traceback can quote the password
        sys.exit(f"Cannot open the MLflow store {redact_address(uri)}: {describe_error(error, uri)}")
    print("Open an experiment's runs, and choose Views > Equations to see what each run found.", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", *options]
    # Any user can read a command line. MLflow also passes the URI to its workers through the environment.
    os.execve(
        sys.executable, command, os.environ | SERVER_ENVIRONMENT | {"MLFLOW_BACKEND_STORE_URI": store_uri}
    )


if __name__ == "__main__":
    serve_ui(sys.argv[1:])
