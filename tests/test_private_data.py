"""A user's files reach their own DVC remote, and never git."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

dvc_cli = pytest.importorskip("dvc.cli")
ROOT = Path(__file__).parents[1]
PRIVATE = b"t,x\n0,private\n"
EXAMPLES = ["oscillator.csv", "pendulum.csv", "pendulum_validation.csv", "predator_prey.csv"]


def run_git(*arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def run_dvc(*arguments):
    return dvc_cli.main(list(arguments))


def find_private_copies(directory):
    return [path for path in Path(directory).rglob("*") if path.is_file() and path.read_bytes() == PRIVATE]


def stage_everything():
    run_git("add", "--all")
    return run_git("diff", "--cached", "--name-only").split()


@pytest.fixture(autouse=True)
def user_clone(tmp_path, monkeypatch):
    """A git clone in which a user has put two files, and then pulled the examples."""
    origin = tmp_path / "origin"
    shutil.copytree(
        ROOT / ".dvc", origin / ".dvc", ignore=shutil.ignore_patterns("cache", "tmp", "config.local")
    )
    for name in ("data.dvc", ".gitignore", ".dvcignore"):
        shutil.copy(ROOT / name, origin)
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
        monkeypatch.setenv(name, os.devnull)
    for name in ("DVC_SITE_CACHE_DIR", "DVC_GLOBAL_CONFIG_DIR", "DVC_SYSTEM_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.chdir(origin)
    for arguments in (["init"], ["add", "--all"], ["commit", "-m", "Copy"], ["clone", ".", "../clone"]):
        run_git(*arguments)
    monkeypatch.chdir(tmp_path / "clone")
    assert run_dvc("pull", "data.dvc") == 0
    Path("data/viscousflow").mkdir()
    for name in ("data/mine.csv", "data/viscousflow/re300.h5"):
        Path(name).write_bytes(PRIVATE)


def test_the_examples_are_pulled_beside_a_user_s_files():
    shutil.rmtree("data/examples")
    assert run_dvc("pull", "data.dvc") == 0
    assert sorted(path.name for path in Path("data/examples").iterdir()) == EXAMPLES
    assert len(find_private_copies("data")) == 2
    assert stage_everything() == []


@pytest.mark.parametrize(
    ("target", "expected_staged"),
    [
        ("data", [".dvc/config", ".gitignore", "data.dvc"]),
        ("data/mine.csv", [".dvc/config", "data/mine.csv.dvc"]),
        ("data/viscousflow", [".dvc/config", "data/viscousflow.dvc"]),
    ],
)
def test_added_files_are_pushed_only_to_the_user_s_remote(target, expected_staged, tmp_path):
    assert run_dvc("add", target) == 0
    run_dvc("push")
    assert run_dvc("remote", "add", "--default", "storage", str(tmp_path / "backup")) == 0
    assert run_dvc("push") == 0
    assert find_private_copies(".dvc/examples-remote") == []
    assert len(find_private_copies(tmp_path / "backup")) == 1
    assert stage_everything() == expected_staged


def test_git_ignores_a_push_that_names_the_examples_remote():
    assert run_dvc("add", "data/mine.csv") == 0
    assert run_dvc("push", "--remote", "examples") == 0
    assert len(find_private_copies(".dvc/examples-remote")) == 1
    assert stage_everything() == ["data/mine.csv.dvc"]


def test_a_stage_that_reads_a_user_s_files_does_not_add_them():
    Path("dvc.yaml").write_text("stages:\n  read:\n    cmd: exit 0\n    deps: [data/viscousflow]\n")
    assert run_dvc("repro") == 0
    assert find_private_copies(".dvc") == []
    assert stage_everything() == ["dvc.lock", "dvc.yaml"]
