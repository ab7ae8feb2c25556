from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import verode
from verode.cli import main
from verode.data.from_arrays import build_trajectories
from verode.presets import create_settings
from verode.studies.sweep.discovery import DiscoveryObjective, split_validation_data
from verode.studies.sweep.entry import read_entry
from verode.tracking import tracking_uri
from verode.tracking.store import open_store

T = np.linspace(0, 12, 160)
TRUE_EQUATIONS, WRONG_EQUATIONS = "x' = 0.9*v\nv' = -x - 0.1*v", "x' = 0.1*x\nv' = 0.1*v"


def simulate_oscillator(solve_ode, start):
    return solve_ode(lambda t, x: [x[1], -x[0] - 0.2 * x[1]], start, T)


@pytest.fixture(autouse=True)
def write_data_files(tmp_path, monkeypatch, solve_ode):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for name, start in {"fit.csv": [1, 0], "validation.csv": [0, 2]}.items():
        pd.DataFrame(simulate_oscillator(solve_ode, start), columns=["x", "v"]).assign(t=T).to_csv(
            name, index=False
        )


def write_sweep(space, **options):
    entry = {"space": space, "settings": {"proposers": [], "rounds": 0}} | options
    Path("params.yaml").write_text(yaml.safe_dump({"sweeps": {"mine": entry}}))


def test_a_sweep_of_the_users_files_logs_each_trial_and_keeps_the_best_model(capsys):
    write_sweep({"equations": [[WRONG_EQUATIONS], [TRUE_EQUATIONS]]})
    assert main(["sweep", "fit.csv", "--validation", "validation.csv"]) == 0
    assert "Best: trial 1" in capsys.readouterr().out
    (study,) = Path("results/sweeps").iterdir()
    trials = pd.read_csv(study / "trials.csv")
    assert list(trials["outcome"]) == ["no admissible model", "scored"]
    assert trials["score"][1] < 1e-6
    assert verode.load(study / "trial-1/model.json").states == ("x", "v")

    client = open_store(tracking_uri())
    runs = {
        run.info.run_name: run
        for run in client.search_runs([e.experiment_id for e in client.search_experiments()])
    }
    assert runs["trial 1"].data.tags["mlflow.parentRunId"] == runs["mine"].info.run_id
    assert runs["trial 0"].data.tags["outcome"] == "no admissible model"
    logged = {file.path for file in client.list_artifacts(runs["trial 1"].info.run_id)}
    assert logged >= {"candidates.csv", "verifiers.csv", "report.html", "model.json"}


def test_no_admissible_trial_exits_3():
    write_sweep({"equations": [[WRONG_EQUATIONS]]}, files=["fit.csv"])
    assert main(["sweep", "--no-track"]) == 3
    assert not Path("mlruns").exists()


@pytest.mark.parametrize(
    ("space", "arguments", "cause"),
    [
        ({"bean": [1]}, ["fit.csv"], "no setting 'bean'"),
        ({"beam": [5, -1]}, ["fit.csv"], "'beam' cannot be -1"),
        ({"beam": [5]}, [], "lists no `files`"),
        ({"beam": [5]}, ["--name", "other"], "It has mine"),
        ({"beam": [5]}, ["--params", "absent.yaml"], "no `sweeps` section"),
        ({"beam": [5]}, ["fit.csv", "--validation", "fit.csv"], "the data itself"),
    ],
)
def test_invalid_input_is_rejected_before_any_trial(space, arguments, cause, capsys):
    write_sweep(space)
    assert main(["sweep", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("run_count", "training_lengths", "validation_lengths"), [(1, [120], [40]), (5, [160] * 3, [160] * 2)]
)
def test_held_out_samples_are_not_in_the_data(run_count, training_lengths, validation_lengths):
    data, validation = split_validation_data(
        build_trajectories(list(np.arange(run_count * 160.0).reshape(run_count, 160, 1)), T)
    )
    assert [list(map(len, part.runs)) for part in (data, validation)] == [
        training_lengths,
        validation_lengths,
    ]
    assert not set(data.x.ravel()) & set(validation.x.ravel())


def test_a_model_of_positions_alone_is_scored(solve_ode):
    data, validation = (
        build_trajectories(simulate_oscillator(solve_ode, start)[:, 0], T) for start in ([1, 0], [0, 2])
    )
    objective = DiscoveryObjective(data, validation, {"proposers": ["search"], "order": 2}, horizon=80)
    assert objective({}, Path("trial")).score < 1e-4


@pytest.mark.parametrize("name", ["decoding", "wide"])
def test_the_projects_own_sweeps_are_valid(name):
    _, entry = read_entry(Path(__file__).parents[2] / "params.yaml", name)
    assert all(create_settings(**entry.settings | choice) for choice in entry.list_boundary_choices())
