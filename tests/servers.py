"""Start processes for a test, and kill them with their children afterwards."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

TIMEOUT_SECONDS = 300  # It only ends a test that hangs.


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def start_process(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def start_mlflow_server(directory):
    """Serve the store in `directory` as `make ui` does, and yield the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    log_path = directory / "server.log"
    command = ("-m", "verode.tracking", "--host", "127.0.0.1", "--port", port)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    with (
        log_path.open("w") as file,
        start_process(*command, cwd=directory, env=environment, stderr=file) as server,
    ):
        wait_until(lambda: "Uvicorn running" in log_path.read_text() or server.poll() is not None)
        assert server.poll() is None, log_path.read_text()
        yield f"http://127.0.0.1:{port}"
