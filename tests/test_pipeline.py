"""Every stage of dvc.yaml runs on the small profile, in a copy of the project."""

import json
import shlex
import shutil
from functools import reduce
from pathlib import Path

import networkx
import pytest
import yaml

from verode.config import read_settings
from verode.studies.stages import merge_params, run_stage

Repo = pytest.importorskip("dvc.repo").Repo
ROOT = Path(__file__).parents[1]
SMALL_PARAMS = merge_params(read_settings(ROOT / "params.yaml"), read_settings(ROOT / "params.small.yaml"))


def nest_value(key, value):
    """{"a": {"b": value}} for the key "a.b"."""
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


def select_stage_params(stage):
    """The part of the small profile that dvc.yaml lists for `stage`."""
    selected = {}
    for dependency in stage.params:
        for key in dependency.params:
            value = reduce(dict.__getitem__, key.split("."), SMALL_PARAMS)
            selected = merge_params(selected, nest_value(key, value))
    return selected


def write_params(directory, params):
    (directory / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def read_metrics(repo, name):
    return json.loads(Path(repo.root_dir, f"metrics/{name}.json").read_bytes())


def open_project_copy(directory):
    """What a fresh clone holds of the pipeline."""
    shutil.copytree(
        ROOT / ".dvc", directory / ".dvc", ignore=shutil.ignore_patterns("cache", "tmp", "config.local")
    )
    shutil.copytree(ROOT / "src", directory / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "data.dvc", ".dvcignore"):
        shutil.copy(ROOT / name, directory)
    write_params(directory, SMALL_PARAMS)
    return Repo(
        str(directory), config={"core": {"no_scm": True, "site_cache_dir": str(directory / ".dvc/tmp/site")}}
    )


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """Each stage sees only the parameters that dvc.yaml lists for it, so an unlisted one is an error."""
    directory = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch, open_project_copy(directory) as project:
        patch.chdir(directory)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        project.pull(["data.dvc"])
        for stage in list(networkx.dfs_postorder_nodes(project.index.graph)):
            if stage.cmd:
                write_params(directory, select_stage_params(stage))
                command = shlex.split(stage.cmd)
                assert command[:3] == ["python", "-m", "verode.studies"]
                run_stage(*command[3:])
        write_params(directory, SMALL_PARAMS)
        project.commit(None, force=True)  # fails on any output that a stage did not write
        yield project


def test_a_second_run_has_nothing_to_do(repo):
    assert repo.status() == {}


@pytest.mark.parametrize(
    ("key", "stages"),
    [
        ("discovery.seed", {"vanderpol_discover"}),
        ("vanderpol.settings.auto.seed", {"vanderpol_study@auto"}),
        ("vanderpol.settings.paper.beam", {"vanderpol_study@paper", "vanderpol_sweep"}),
        ("sweeps.wide.trials", set()),
    ],
)
def test_a_parameter_changes_only_its_own_stages(repo, key, stages):
    write_params(Path(repo.root_dir), merge_params(SMALL_PARAMS, nest_value(key, 7)))
    try:
        assert set(repo.status()) == stages
    finally:
        write_params(Path(repo.root_dir), SMALL_PARAMS)


def test_dvc_can_show_every_metric_and_plot(repo):
    directory = Path(repo.root_dir)
    shown = repo.metrics.show()[""]["data"]
    assert set(shown) == {
        path.relative_to(directory).as_posix() for path in directory.glob("metrics/**/*.json")
    }
    assert all(entry.get("data") for entry in shown.values())
    plots = repo.plots.show()["workspace"]["sources"]["data"]
    assert set(plots) >= {path.relative_to(directory).as_posix() for path in directory.glob("plots/**/*.png")}
    assert all(entry.get("data") for entry in plots.values())


def test_the_defaults_recover_van_der_pol(repo, capsys):
    metrics = read_metrics(repo, "vanderpol/discover")["mu1.5"]
    assert metrics["verified"] and metrics["true_terms"]
    assert metrics["test_nmse"] <= 1e-8
    run_stage("vanderpol.discover.print_summary")
    assert "x' = v" in capsys.readouterr().out


def test_the_paper_preset_finds_the_harmonics_of_the_wake(repo):
    metrics = read_metrics(repo, "wake/test")
    assert metrics["verified"] and metrics["rank"] == 6
    assert list(metrics["frequency_ratio"].values()) == pytest.approx([1, 2, 3], rel=0.01)
    assert metrics["test"]["end_to_end_error"] <= 0.135


def test_the_defaults_forecast_the_wake_with_two_equations(repo, capsys):
    fixed, across = read_metrics(repo, "wake_auto/fixed")["wake"], read_metrics(repo, "wake_auto/across")
    assert [(metrics["verified"], metrics["states"]) for metrics in (fixed, across)] == [(True, 2)] * 2
    assert fixed["test_error"]["end_to_end"] <= 0.015
    assert across["withheld"]["re275"]["end_to_end"] <= 0.07
    run_stage("field_discovery.fixed.print_summary")
    assert "z1' = " in capsys.readouterr().out


def test_the_growth_of_shedding_gives_an_attracting_cycle(repo):
    metrics = read_metrics(repo, "wake_auto/growth")
    assert metrics["cycle"] == "attracts"
    assert max(metrics["amplitude_error"], metrics["frequency_error"]) <= 0.03


def test_the_examples_in_the_remote_are_those_that_the_code_makes(repo, tmp_path):
    run_stage("examples.write_examples", str(tmp_path))
    pulled = Path(repo.root_dir, "data/examples")
    assert {p.name: p.read_text() for p in pulled.iterdir()} == {
        p.name: p.read_text() for p in tmp_path.iterdir()
    }
