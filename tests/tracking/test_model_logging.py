"""A logged model installs verode from its own wheel, never by name."""

import subprocess
import sys
from importlib.metadata import distribution, distributions
from pathlib import Path
from types import SimpleNamespace

import yaml

from verode.tracking import tracked_run
from verode.tracking.model_logging import log_model

ROOT = Path(__file__).parents[2]


def test_the_requirements_install_this_copy_of_verode_without_an_index(project_directory, tmp_path):
    directory, site = tmp_path / "model", tmp_path / "site"
    directory.mkdir()
    with tracked_run("model") as tracker:
        tracker.call_client(
            lambda client, run: log_model(client, run, SimpleNamespace(save=Path.touch), directory)
        )
    assert tracker.error is None

    def read_yaml(name):
        return yaml.safe_load((directory / name).read_text())

    wheel = f"wheels/verode-{distribution('verode').version}-py3-none-any.whl"
    environment_files = read_yaml("MLmodel")["flavors"]["python_function"]["env"]
    assert (directory / "requirements.txt").read_text() == f"{wheel}\n"
    assert read_yaml(environment_files["virtualenv"])["dependencies"] == ["-r requirements.txt"]
    assert read_yaml(environment_files["conda"])["dependencies"][1:] == ["pip", {"pip": [wheel]}]

    options = ["--no-index", "--no-deps", "--no-compile", "--target", site, "-r", "requirements.txt"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options], cwd=directory, check=True)
    assert read_package(site / "verode") == read_package(ROOT / "src/verode")
    (installed,) = distributions(path=[str(site)])
    assert installed.requires == distribution("verode").requires


def read_package(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory): path.read_bytes() for path in paths}
