"""The option --test."""

import json
from pathlib import Path

import pandas as pd
import pytest

from verode.tracking.store import open_store

TRUE_EQUATIONS = "x' = v; v' = -4*x - 0.3*v"


@pytest.fixture
def spring_files(run_verode, spring_path):
    frame = pd.read_csv(spring_path)
    training, test = (frame[frame["run"] == run] for run in (0, 1))
    training.to_csv("training.csv", index=False)
    test[["v", "x", "t"]].to_csv("test.csv", index=False)
    test.assign(t=2 * test["t"]).to_csv("slower.csv", index=False)
    test[["t", "x"]].to_csv("incomplete.csv", index=False)


pytestmark = pytest.mark.usefixtures("spring_files")


def test_the_errors_are_printed_stored_and_tracked(run_verode):
    result = run_verode("verify", TRUE_EQUATIONS, "training.csv", "--test", "test.csv", "--out", "out")
    stored = json.loads(Path("out/verdict.json").read_text())
    errors = stored["free_run"]["test"]
    assert result.status == 0
    assert errors["states"]["x"]["rmse"] < 3e-3
    assert f"RMSE {errors['states']['v']['rmse']:.3g}" in result.out
    assert "The model over the test data" in Path("out/report.html").read_text()
    run = open_store(f"sqlite:///{Path('mlruns/mlflow.db').resolve()}").get_run(result.err.split()[-1]).data
    assert run.metrics["test_nmse"] == pytest.approx(errors["nmse"])
    assert run.metrics["free_run.test.rmse.x"] == pytest.approx(errors["states"]["x"]["rmse"])
    assert (run.tags["status"], run.params["test_data.samples"]) == (stored["status"], "120")


def test_a_failed_test_exits_3_and_saves_no_model(run_verode):
    options = ("--proposers", "", "--equations", TRUE_EQUATIONS, "--out", "out", "--no-track")
    result = run_verode("discover", "training.csv", "--test", "slower.csv", *options)
    assert (result.status, Path("out/model.json").exists()) == (3, False)
    assert "Failed test_data" in result.out and "Check that the test runs have the conditions" in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--test", "absent.csv"), "absent.csv"),
        (("--test", "incomplete.csv"), "the test data has 'x'"),
        (("--test", "test.csv", "--field", "u"), "--test is for tables"),
        (("--test", "out/candidates.csv"), "candidates.csv"),
    ],
)
def test_an_unusable_test_file_is_refused_before_the_search(run_verode, options, message):
    Path("out").mkdir()
    Path("out/candidates.csv").write_bytes(Path("test.csv").read_bytes())
    result = run_verode("discover", "training.csv", "--out", "out", "--no-track", *options)
    assert (result.status, message in result.err, "Proposing" in result.err) == (2, True, False)
