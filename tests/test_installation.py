"""Each make target installs what it uses, and nothing installs the name verode from a package index."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# As an installer's argument; or with extras or a version, which only a requirement has.
INDEX_REQUIREMENT = re.compile(
    r"\b(?:(?:pip3?|pipx|uv|poetry|conda|mamba)\b[ \w]* (?:install|add)|uvx|pipx run)"
    r"(?: +[^\s`#&;|]+)*? +[`'\"]?verode(?![\w/.-])"
    r"|(?<![\w/.-])verode(?:\[[\w, ]+\]|[=><~]=)"
)
ALL_EXTRAS = ".[pipeline,cluster,odeformer,peers,docs,dev]"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pip install -U numpy verode", True),
        ("uv add 'verode'", True),
        ("install `verode[cluster]` first", True),
        ("verode==0.1.0", True),
        ("pip install git+file:///path/to/verode", False),
        ("pip install . && verode discover", False),
    ],
)
def test_the_pattern_recognises_index_requirements(line, expected):
    assert bool(INDEX_REQUIREMENT.search(line)) == expected


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_no_tracked_text_installs_verode_from_an_index():
    command = ["git", "grep", "-I", "--line-number", "verode", "--", ".", f":!tests/{Path(__file__).name}"]
    lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line for line in lines if INDEX_REQUIREMENT.search(line)] == []


@pytest.fixture
def run_make(tmp_path):
    """Run make with stub tools, and return the last argument of each call to pip."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(ROOT / name, tmp_path)
    tools = tmp_path / ".venv/bin"
    tools.mkdir(parents=True)
    for name in ("pip", "python", "dvc", "verode", "ruff", "mypy", "lint-imports", "mkdocs", "pytest"):
        (tools / name).write_text(f'#!/bin/sh\necho "{name}: $*"\n')
        (tools / name).chmod(0o755)

    def run_targets(*arguments):
        command, environment = ["make", "--silent", *arguments], {"PATH": os.environ["PATH"]}
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        return re.findall(r"^pip: .* (\S+)$", output, re.MULTILINE)

    return run_targets


def test_each_target_installs_only_what_is_missing(run_make):
    assert run_make("ui") == ["."]
    assert run_make("run") == [".[pipeline]"]
    assert run_make("repro") == []
    assert run_make("test") == [ALL_EXTRAS, "odeformer"]
    assert run_make("run", "ui", "lint", "docs", "install") == []


def test_a_fresh_test_run_installs_once(run_make):
    assert run_make("--jobs=4", "test") == [ALL_EXTRAS, "odeformer"]


def test_the_docker_image_runs_without_installing_again(run_make):
    extras = re.search(r"make install (EXTRAS=\S+)", (ROOT / "Dockerfile").read_text())[1]
    assert run_make("install", extras) == [".[pipeline,cluster,odeformer]", "odeformer"]
    assert run_make("run", "repro", "ui") == []
