"""A study that release 0.1.0 left unfinished still opens and resumes."""

import shutil
from pathlib import Path

import pandas as pd

import verode
from verode.cli import main

RELEASED_SWEEP = Path(__file__).with_name("release-0.1.0")
STORED_TRIAL_COUNT = 4


def read_trial_files(study_directory):
    paths = study_directory.glob("trial-*/*")
    return {path.relative_to(study_directory): path.read_bytes() for path in paths}


def test_a_released_study_resumes_without_repeating_its_finished_trials(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(RELEASED_SWEEP, tmp_path / "project"))
    (study_directory,) = Path("studies").iterdir()
    stored_files = read_trial_files(study_directory)

    assert main(["sweep", "--no-track", "--out", "studies"]) == 0

    assert list(Path("studies").iterdir()) == [study_directory]
    assert f"{STORED_TRIAL_COUNT} of 7 trials are stored" in capsys.readouterr().err
    assert read_trial_files(study_directory).items() > stored_files.items()
    trials = pd.read_csv(study_directory / "trials.csv")
    expected = pd.read_csv("expected-trials.csv")
    columns = ["trial", "equations", "verifiers.tolerance", "outcome"]
    pd.testing.assert_frame_equal(trials[columns], expected[columns])
    columns += ["score", "loss", "validation_nmse"]
    pd.testing.assert_frame_equal(
        trials[columns][:STORED_TRIAL_COUNT], expected[columns][:STORED_TRIAL_COUNT], check_exact=True
    )


def test_the_models_of_a_released_study_load():
    paths = RELEASED_SWEEP.glob("studies/*/trial-*/model.json")
    assert {verode.load(path).states for path in paths} == {("x", "v")}
