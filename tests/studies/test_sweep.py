import math

import pandas as pd
import pytest

from verode.errors import InputError
from verode.studies.sweep import Outcome, Plan, run_sweep, store
from verode.tracking import tracking_uri
from verode.tracking.store import open_store

TPE_OPTIONS = {
    "sampler": "tpe",
    "trials": 40,
    "space": {"x": {"low": -10.0, "high": 10.0}, "n": {"low": 1, "high": 3}},
}


def score_parabola(choice, directory):
    return Outcome((choice["x"] - 3) ** 2)


def run_test_sweep(root, options, objective=score_parabola, context=(), track=False):
    return run_sweep("sweep", Plan.of(options), objective, root=root, context=dict(context), track=track)


def test_a_grid_distinguishes_scored_inadmissible_and_failed_trials(tmp_path):
    def evaluate_choice(choice, directory):
        (directory / "choice.txt").write_text(repr(choice))
        return Outcome(None if choice["x"] == 1 else len(choice["names"]) / choice["x"], {"size": math.inf})

    result = run_test_sweep(
        tmp_path, {"space": {"x": [0, 1, 2], "names": [["a", "b"], ["a"]]}}, evaluate_choice
    )
    assert list(result.trials["outcome"]) == ["failed"] * 2 + ["no admissible model"] * 2 + ["scored"] * 2
    assert result.trials["error"][0].startswith("ZeroDivisionError")
    assert result.trials["size"][2] == math.inf
    assert result.best == {"x": 2, "names": ["a"]}
    assert (result.best_directory / "choice.txt").read_text() == repr(result.best)
    with pytest.raises(RuntimeError, match="2 trial"):
        result.raise_for_failures()


def test_without_an_admissible_trial_there_is_no_best(tmp_path):
    result = run_test_sweep(tmp_path, {"space": {"x": [1, 2]}}, lambda *_: Outcome(None))
    assert result.best is result.best_directory is None


def test_tpe_converges_and_an_interruption_changes_nothing(tmp_path):
    uninterrupted = run_test_sweep(tmp_path / "whole", TPE_OPTIONS).trials
    assert uninterrupted["score"][-16:].median() < uninterrupted["score"][:8].median() / 3
    assert uninterrupted["x"].is_unique
    choices = []

    def interrupt_tenth_trial(choice, directory):
        choices.append(choice)
        if len(choices) == 10:
            raise KeyboardInterrupt
        return score_parabola(choice, directory)

    with pytest.raises(KeyboardInterrupt):
        run_test_sweep(tmp_path, TPE_OPTIONS | {"trials": 11}, interrupt_tenth_trial)
    pd.testing.assert_frame_equal(
        run_test_sweep(tmp_path, TPE_OPTIONS | {"trials": 16}, interrupt_tenth_trial).trials,
        uninterrupted[:16],
    )
    assert len(choices) == 17


def test_an_interruption_between_logging_and_storing_leaves_one_run_per_trial(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/runs.db")
    options = {"space": {"x": [1, 2]}}

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.StudyStore, "finish_trial", raise_interrupt)
        run_test_sweep(tmp_path, options, track=True)
    run_test_sweep(tmp_path, options, track=True)
    client = open_store(tracking_uri())
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert sorted(run.info.run_name for run in runs) == ["sweep", "trial 0", "trial 1"]


def test_another_context_is_another_study(tmp_path):
    options = {"space": {"x": [1]}}
    first = run_test_sweep(tmp_path, options, context={"data": "a"})
    assert run_test_sweep(tmp_path, options, lambda *_: Outcome(9), {"data": "a"}).trials["score"][0] == 4
    assert run_test_sweep(tmp_path, options, lambda *_: Outcome(9), {"data": "b"}).trials["score"][0] == 9
    assert (first.directory / "trials.csv").exists()


def test_a_second_driver_is_rejected(tmp_path):
    options = {"space": {"x": [1]}}
    result = run_test_sweep(tmp_path, options, lambda *_: run_test_sweep(tmp_path, options))
    assert "Another process is running the sweep" in result.trials["error"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "space is wrong"),
        ({"space": {"x": []}}, "space.x is wrong"),
        ({"space": {"x": [1, 1]}}, "twice"),
        ({"space": {"x": {"low": 1, "high": 2}}}, "grid cannot cover"),
        ({"sampler": "tpe", "space": {"x": {"low": 2, "high": 1}}}, "low <= high"),
        ({"sampler": "random", "space": {"x": [1]}}, "sampler is wrong"),
        ({"space": {name: list(range(100)) for name in "abc"}}, "1,000,000 trials"),
    ],
)
def test_an_invalid_plan_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Plan.of(options)
