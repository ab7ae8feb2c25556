"""An installed copy works outside the checkout, and the pinned versions fit the declared ranges."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from verode.studies.examples import build_van_der_pol, integrate_with_scipy

ROOT = Path(__file__).parents[1]
DISCOVER_SCRIPT = """
import sys
def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(arguments)
        raise OSError("no network")
attempts = []
sys.addaudithook(block_network)
import verode.cli
assert verode.cli.__file__.startswith(sys.argv[1]), verode.cli.__file__
status = verode.cli.main(["discover", "run.csv", "--proposers", "transformer", "--out", "result"])
assert not attempts, attempts
sys.exit(status)
"""


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr


def install_package(source, target):
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", target]
    run_command(sys.executable, "-m", "pip", "install", *options, source)
    return {path.relative_to(target) for path in (target / "verode").rglob("*") if path.is_file()}


def copy_compiled_kernels(site):
    """Avoid recompiling. numba accepts a cache if its source has the same modification time and size."""
    for cache in {index.parent for index in (ROOT / "src").rglob("*.nbi")}:
        copy = site / cache.relative_to(ROOT / "src")
        shutil.copytree(cache, copy, ignore=shutil.ignore_patterns("*.pyc"))
        for module in copy.parent.glob("*.py"):
            shutil.copystat(cache.parent / module.name, module)


def test_a_wheel_and_a_git_url_install_the_same_working_package(tmp_path):
    source, site, working_directory = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run_command("git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments, cwd=source)
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)

    files = install_package(next(tmp_path.glob("*.whl")), site)
    assert files == install_package(f"git+{source.as_uri()}", tmp_path / "from-git")
    assert any(path.suffix == ".safetensors" for path in files)
    assert (site / "bin/verode").exists()

    copy_compiled_kernels(site)
    working_directory.mkdir()
    t = np.linspace(0, 20, 301)
    table = np.c_[t, integrate_with_scipy(build_van_der_pol(0.5), [0.5, 0], t)]
    np.savetxt(working_directory / "run.csv", table, delimiter=",", header="t,x,v", comments="")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW", "PYTEST"))
    }
    run_command(
        sys.executable,
        "-c",
        DISCOVER_SCRIPT,
        site,
        cwd=working_directory,
        env=environment | {"PYTHONPATH": str(site)},
    )
    assert json.loads((working_directory / "result/model.json").read_text())["states"] == ["x", "v"]
    assert len(list(working_directory.glob("mlruns/artifacts/*/artifacts/report.html"))) == 1


def test_every_dependency_is_pinned_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    pins = {canonicalize_name(name): version for name, version in lines}
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
