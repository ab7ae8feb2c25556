"""Kernels run without a writable cache, and are recompiled when a file compiled into them changes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "src/verode"
SCRIPT = """
from verode.compiled import compile_kernel
from verode.rollout.program import TEST_FACTOR

@compile_kernel
def scale_value(x):
    return TEST_FACTOR * x

print(scale_value(3), sum(scale_value.stats.cache_hits.values()))
"""


@pytest.fixture
def site_directory(tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "verode", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "script.py").write_text(SCRIPT)
    set_factor(tmp_path, 2)
    return tmp_path


def set_factor(site_directory, factor):
    with (site_directory / "verode/rollout/program.py").open("a") as file:
        file.write(f"TEST_FACTOR = {factor}\n")


def run_script(site_directory, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    process = subprocess.run(
        [sys.executable, site_directory / "script.py"], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process


def test_kernels_run_without_a_writable_cache(site_directory):
    # Files in place of the directories, because root ignores permissions.
    for directory in [site_directory, *(path.parent for path in site_directory.rglob("__init__.py"))]:
        (directory / "__pycache__").touch()
    process = run_script(site_directory, HOME=os.devnull, XDG_CACHE_HOME=os.devnull)
    assert process.stdout == "6 0\n"
    assert process.stderr.count("Set NUMBA_CACHE_DIR") == 1


def test_a_change_to_an_inlined_module_invalidates_the_cache(site_directory):
    assert [run_script(site_directory).stdout for _ in range(2)] == ["6 0\n", "6 1\n"]
    set_factor(site_directory, 5)
    assert run_script(site_directory).stdout == "15 0\n"


def test_only_the_compiled_module_asks_numba_for_a_cache():
    sources = PACKAGE_DIRECTORY.rglob("*.py")
    assert [path.name for path in sources if re.search(r"jit\(.*cache=True", path.read_text())] == [
        "compiled.py"
    ]
