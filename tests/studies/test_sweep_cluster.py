"""A real Dask scheduler, two worker processes and a real `mlflow server`, all started here on loopback."""

import os
import signal
import socket
from pathlib import Path

import optuna
import pandas as pd
import pytest

from tests.servers import start_mlflow_server, start_process, wait_until
from verode.errors import InputError
from verode.studies.sweep import Outcome, Plan, run_sweep, workers
from verode.tracking.store import open_store

distributed = pytest.importorskip("distributed")
DRIVER = Path(__file__).with_name("sweep_driver.py")


@pytest.fixture(scope="module")
def tracking_server(tmp_path_factory):
    with start_mlflow_server(tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture(scope="module")
def cluster():
    """Each worker has a nanny, which replaces it when it dies."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running.scheduler_address


@pytest.fixture(autouse=True)
def use_tracking_server(tracking_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)


def list_trial_pids(root, x):
    """The ids of the processes that have begun the trial of this x."""
    return [int(path.name.rpartition("-")[2]) for path in root.glob(f"started-{x}-*")]


def find_sweep_runs(server, root):
    client = open_store(server)
    experiments = [client.get_experiment_by_name("verode").experiment_id]
    (parent,) = client.search_runs(experiments, f"run_name = '{root.name}'")
    return parent, client.search_runs(experiments, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")


def assert_each_trial_counted_once(server, root):
    (database,) = root.glob("*/study.db")
    trials = optuna.load_study(study_name=None, storage=f"sqlite:///{database}").trials
    assert [(trial.params["x"], trial.value) for trial in trials] == [
        (str(x), (x - 2) ** 2) for x in range(6)
    ]
    parent, runs = find_sweep_runs(server, root)
    assert sorted(run.data.params["x"] for run in runs) == list("012345")
    assert {run.info.status for run in [parent, *runs]} == {"FINISHED"}
    assert parent.data.metrics["best_trial"] == 2
    assert [file.path for file in open_store(server).list_artifacts(runs[0].info.run_id)] == ["choice.txt"]
    return pd.read_csv(database.with_name("trials.csv"))


def test_a_killed_workers_trial_is_counted_once(tracking_server, cluster, tmp_path):
    with start_process(DRIVER, tmp_path, cluster) as driver:
        (worker,) = wait_until(lambda: list_trial_pids(tmp_path, 3))
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: len(list_trial_pids(tmp_path, 3)) == 2)
        (tmp_path / "continue").touch()
        assert driver.wait() == 0
    table = assert_each_trial_counted_once(tracking_server, tmp_path)
    assert table["pid"][3] != worker
    assert driver.pid not in set(table["pid"])


def test_a_killed_driver_resumes(tracking_server, cluster, tmp_path):
    with start_process(DRIVER, tmp_path, cluster):
        wait_until(lambda: list_trial_pids(tmp_path, 3) and len(list(tmp_path.glob("*/trial-*"))) >= 3)
    (tmp_path / "continue").touch()
    for marker in tmp_path.glob("started-*"):
        marker.unlink()
    with start_process(DRIVER, tmp_path, cluster) as driver:
        assert driver.wait() == 0
    assert_each_trial_counted_once(tracking_server, tmp_path)
    assert len(list(tmp_path.glob("started-*"))) <= 4


def test_workers_make_the_choices_that_one_process_makes(cluster, tmp_path):
    plan = Plan.of({"sampler": "tpe", "trials": 12, "space": {"x": {"low": -1.0, "high": 1.0}}})

    def run_trials(name, scheduler):
        options = {"root": tmp_path, "context": {}, "scheduler": scheduler, "track": False}
        return run_sweep(name, plan, lambda choice, _: Outcome(choice["x"] ** 2), **options).trials

    pd.testing.assert_frame_equal(run_trials("local", None), run_trials("remote", cluster))


def test_an_unreachable_scheduler_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistening_socket, pytest.raises(InputError, match="No Dask scheduler answers"):
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        run_sweep("s", Plan.of({"space": {"x": [1]}}), print, root=tmp_path, context={}, scheduler=address)
