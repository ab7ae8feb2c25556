"""Result directories under injected failures. Each file of a stub result holds the name of its run."""

import csv
import errno
import io
import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from verode.errors import InputError
from verode.results import RESULT_FILES, check_writable, make_result_directory_name, to_csv, write_result


@pytest.fixture(autouse=True)
def stub_report(monkeypatch):
    monkeypatch.setattr("verode.report.page.render_report", lambda found: found.name)
    monkeypatch.setattr("verode.report.summary.render_verdict_json", lambda found: found.name)


def make_result(name, is_verified=True):
    table = pd.DataFrame(columns=[name])
    model = SimpleNamespace(save=lambda path: path.write_text(name)) if is_verified else None
    return SimpleNamespace(name=name, candidates=table, verifiers=table, discounted_cells=table, model=model)


def read_contents(directory):
    return {path.name: path.read_text().strip() for path in directory.iterdir() if path.is_file()}


def build_expected_contents(name):
    return dict.fromkeys(RESULT_FILES, name)


def inject_failure(step, fail, patch):
    """Call `fail` instead of the call to the file system whose index is `step`."""
    steps = itertools.count()

    def call_or_fail(original, *arguments, **options):
        return fail() if next(steps) == step else original(*arguments, **options)

    for name in ("fsync", "replace", "rename", "mkdir"):
        patch(os, name, partial(call_or_fail, getattr(os, name)))


def test_a_result_replaces_the_previous_one_and_keeps_other_files(tmp_path):
    directory = write_result(make_result("old"), tmp_path / "deep" / "out")
    (directory / "notes.txt").write_text("mine")
    write_result(make_result("new"), directory)
    assert read_contents(directory) == build_expected_contents("new") | {
        "notes.txt": "mine",
        "earlier-model.json": "old",
    }
    assert len(list(tmp_path.rglob("*"))) == len(RESULT_FILES) + 4


def test_an_unverified_run_backs_up_the_previous_model(tmp_path):
    write_result(make_result("old"), tmp_path)
    write_result(make_result("new", is_verified=False), tmp_path)
    assert read_contents(tmp_path) == dict.fromkeys(RESULT_FILES[:-1], "new") | {"earlier-model.json": "old"}


@pytest.mark.parametrize("is_verified", [True, False])
def test_a_full_disk_at_any_step_changes_nothing(is_verified, tmp_path, monkeypatch):
    def raise_disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    failure_count = 0
    for step in range(45):
        directory = write_result(make_result("old"), tmp_path / str(step))
        with monkeypatch.context() as patch:
            inject_failure(step, raise_disk_full, patch.setattr)
            try:
                write_result(make_result("new", is_verified), directory)
            except OSError:
                failure_count += 1
                assert read_contents(directory) == build_expected_contents("old")
                assert len(list(directory.iterdir())) == len(RESULT_FILES)
    assert failure_count > 10
    assert read_contents(directory)["report.html"] == "new"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("has_previous_result", [True, False])
def test_a_kill_at_any_step_leaves_no_mixed_result_and_loses_nothing(has_previous_result, tmp_path):
    write_result(make_result("first"), tmp_path / "imports")
    for step in itertools.count():
        directory = tmp_path / str(step)
        if has_previous_result:
            write_result(make_result("old"), directory)
        if (child := os.fork()) == 0:
            try:
                inject_failure(step, lambda: os.kill(os.getpid(), signal.SIGKILL), setattr)
                write_result(make_result("new"), directory)
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        if not has_previous_result:
            assert (
                not directory.exists()
                if was_killed
                else read_contents(directory) == build_expected_contents("new")
            )
        elif was_killed:
            contents = read_contents(directory)
            assert len(set(contents.values())) <= 1
            assert "model.json" not in contents or len(contents) == len(RESULT_FILES)
            preserved_names = {
                path.name for path in directory.rglob("*.*") if path.is_file() and "old" in path.read_text()
            }
            assert preserved_names == set(RESULT_FILES)
        if not was_killed:
            break
    assert step > 8


def test_concurrent_runs_leave_one_complete_result(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: write_result(make_result(f"run{run}"), tmp_path / "out"), range(16)))
    contents = read_contents(tmp_path / "out")
    assert {name: contents[name] for name in RESULT_FILES} == build_expected_contents(contents["model.json"])
    assert len({text for name, text in contents.items() if name.endswith(".json")}) == 16


def test_default_directories_differ_within_a_second():
    directories = {make_result_directory_name() for _ in range(50)}
    assert len(directories) == 50
    assert {directory.parent for directory in directories} == {Path("results")}


def test_an_unusable_directory_is_rejected(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "out" / "report.html").mkdir(parents=True)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "model.json").symlink_to(tmp_path / "file")
    for directory in ("file", "file/below", "out", "linked"):
        with pytest.raises(InputError, match="--out"):
            check_writable(tmp_path / directory)


def test_csv_escapes_formulas_but_not_numbers():
    texts = ["=1+1", "-x + 1", "+x", "@x", " =1", "\t=1"]
    frame = pd.DataFrame({"=name": [*texts, "x' = -x"], "loss": -0.5})
    rows = list(csv.reader(io.StringIO(to_csv(frame))))
    assert [row[0] for row in rows] == ["'=name", *(f"'{text}" for text in texts), "x' = -x"]
    assert {row[1] for row in rows[1:]} == {"-0.5"}
