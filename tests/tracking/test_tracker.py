import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from verode.tracking import store, tracked_run, tracking_uri
from verode.tracking.provenance import collect_source_tags


def read_run(run_id):
    return store.open_store(tracking_uri()).get_run(run_id)


def test_a_run_keeps_its_parameters_metrics_and_files(project_directory):
    (project_directory / "table.csv").write_text("a\n1\n")
    with tracked_run("first", tags={"study": "demo"}) as tracker:
        tracker.log_params(
            {"beam": 20, "verifiers": {"bound": 1.5}, "proposers": ("a", "b"), "x(1)": "y" * 9000}
        )
        tracker.log_params({"beam": 50} | {f"p{i}": i for i in range(150)})
        tracker.log_metrics({"loss": np.float32(0.5), "none": None, "text": "a", "verified": True}, step=3)
        tracker.log_files("table.csv")
    run = read_run(tracker.id)
    assert tracker.error is None
    assert (run.info.status, run.info.run_name, run.data.tags["study"]) == ("FINISHED", "first", "demo")
    assert run.data.params.items() >= {"beam": "20", "verifiers.bound": "1.5", "proposers": "a, b"}.items()
    assert len(run.data.params) == 154
    assert run.data.metrics == {"loss": 0.5, "verified": 1.0}
    assert (
        project_directory / "mlruns/artifacts" / tracker.id / "artifacts/table.csv"
    ).read_text() == "a\n1\n"


def test_any_name_is_logged_under_a_distinct_key(project_directory):
    names = ["a b", "a_b", "a?b", "θ ≤ π", "≤", "≥", "", "..", "a//b", "a/../b", "a/./b", "/a/", "\n\0\udc80"]
    names += ["x" * 240 + "/y", "y" * 300, "y" * 301]
    with tracked_run("names") as tracker:
        tracker.log_metrics({"verifier": {name: index for index, name in enumerate(names)}})
        tracker.log_params({"names": names})
    assert tracker.error is None
    metrics = read_run(tracker.id).data.metrics
    assert sorted(metrics.values()) == list(range(len(names)))
    assert metrics.items() >= {"verifier.a_b": 0, "verifier.a_b_2": 1, "verifier.θ_π": 3}.items()


@pytest.mark.parametrize(("error", "status"), [(ValueError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_an_error_in_the_block_is_raised_and_recorded(project_directory, error, status):
    with pytest.raises(error), tracked_run("broken") as tracker:
        raise error("why")
    assert read_run(tracker.id).info.status == status
    assert "why" in read_run(tracker.id).data.tags["error"]


def test_a_key_continues_the_run_that_has_it(project_directory):
    ids = []
    for key in ("it's-1", "other", "it's-1"):
        with tracked_run("resumed", key=key) as tracker:
            tracker.log_params({"attempt": len(ids)})
            assert read_run(tracker.id).info.status == "RUNNING"
        assert tracker.error is None
        ids.append(tracker.id)
    assert ids[0] == ids[2] != ids[1]


def test_a_deleted_experiment_gets_a_successor(project_directory):
    client = store.open_store(tracking_uri())
    client.delete_experiment(store.find_experiment(client, "gone"))
    with tracked_run("again", experiment="gone") as tracker:
        pass
    assert client.get_experiment(read_run(tracker.id).info.experiment_id).name == "gone-2"


def run_python(code, *arguments, cwd):
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.strip()


def test_a_run_nests_from_another_process_and_directory(project_directory, tmp_path):
    code = """
import sys
from verode.tracking import tracked_run
with tracked_run("trial", parent=sys.argv[1], uri=sys.argv[2]) as tracker:
    from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY
    assert MLFLOW_DISABLE_TELEMETRY.get()
    print(tracker.id)
"""
    with tracked_run("sweep", experiment="sweeps") as parent:
        child = read_run(run_python(code, parent.id, parent.uri, cwd=tmp_path))
    assert child.data.tags["mlflow.parentRunId"] == parent.id
    assert child.info.experiment_id == read_run(parent.id).info.experiment_id


def test_processes_that_start_together_create_and_share_one_store(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    code = "from verode.tracking import tracked_run\nwith tracked_run('concurrent') as t: print(t.id)"
    with ThreadPoolExecutor() as pool:
        runs = [read_run(run) for run in pool.map(lambda _: run_python(code, cwd=tmp_path), range(2))]
    assert len({run.info.run_id for run in runs}) == 2
    assert len({run.info.experiment_id for run in runs}) == 1


def test_an_interrupted_creation_leaves_no_partial_store(tmp_path, monkeypatch):
    def raise_interrupt(engine):
        raise KeyboardInterrupt

    monkeypatch.setattr("mlflow.store.db.utils._upgrade_db", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        store.open_store(f"sqlite:///{tmp_path}/mlflow.db")
    assert not list(tmp_path.glob("*.db"))


def assert_only_tracking_fails(uri, caplog):
    with tracked_run("lost", uri=uri) as tracker:
        tracker.log_params({"a": 1})
        tracker.log_metrics({"b": 2})
    assert tracker.id is None
    assert caplog.text.count("MLflow is not recording") == 1
    return tracker.error


@pytest.mark.parametrize("is_listening", [False, True], ids=["closed", "silent"])
def test_an_unreachable_server_is_tried_once(is_listening, caplog, monkeypatch):
    monkeypatch.setattr(store, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        error = assert_only_tracking_fails(f"http://127.0.0.1:{server.getsockname()[1]}", caplog)
        assert "/health" in error
        if is_listening:
            server.setblocking(False)
            server.accept()[0].close()
            with pytest.raises(BlockingIOError):
                server.accept()


def test_a_damaged_store_is_reported_and_left_unchanged(tmp_path, caplog):
    (tmp_path / "mlflow.db").write_text("not a database, but long enough to be read as one")
    assert "not a database" in assert_only_tracking_fails(f"sqlite:///{tmp_path}/mlflow.db", caplog)
    assert (tmp_path / "mlflow.db").read_text().startswith("not a database")


def test_the_commit_is_recorded_without_the_remote_s_password(tmp_path, monkeypatch):
    def run_git(*arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        return subprocess.run(
            ["git", *identity, *arguments], check=True, capture_output=True, text=True
        ).stdout

    monkeypatch.chdir(tmp_path)
    run_git("init")
    assert "mlflow.source.git.commit" not in collect_source_tags()
    run_git("commit", "--allow-empty", "-m", "First")
    run_git("remote", "add", "origin", "https://me:se/cr#et@example.org/lab.git?token=secret")
    tags = collect_source_tags()
    assert tags["mlflow.source.git.commit"] == run_git("rev-parse", "HEAD").strip()
    assert tags["mlflow.source.git.repoURL"] == "https://example.org/lab.git"


def test_the_error_tag_holds_no_credentials(project_directory):
    with pytest.raises(OSError), tracked_run("broken") as tracker:
        tracker.uri = "postgresql://me:Alpha%2FOmega@db.test/runs"
        raise OSError("port 'omega' is invalid\nCannot read https://me:Be ta@files.test/a.csv")
    expected = "OSError: port '***' is invalid\nCannot read https://files.test/a.csv"
    assert read_run(tracker.id).data.tags["error"] == expected
