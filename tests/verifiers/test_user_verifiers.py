import numpy as np
import pandas as pd
import pytest

import verode
from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.verifiers.base import Check

TIMES = np.linspace(0, 5, 60)
DECAY = "x' = -0.8*x"
FRAME = pd.DataFrame({"t": TIMES, "x": 2 * np.exp(-0.8 * TIMES)})


class ConstantVerifier:
    """Returns `result`, or raises it if it is an exception, and keeps the arguments of each call."""

    def __init__(self, result):
        self.result = result
        self.calls = []

    def verify(self, candidate, data):
        self.calls.append((candidate, data))
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


def build_passing_verifier(name, value=0):
    return ConstantVerifier(Check.at_most(name, value, 10, "It always passes."))


def verify_decay(verifier):
    return verode.verify(DECAY, FRAME, verifier=verifier, verifiers={"enabled": False})


def get_column(found, column):
    return dict(zip(found.verifiers["verifier"], found.verifiers[column], strict=True))


def test_a_list_of_objects_and_functions_runs_last_in_a_discovery():
    def measure_final_value(model):
        return abs(model.simulate([2.0], [0, 20])[-1, 0]), 0.01

    verifiers = [build_passing_verifier("mine"), measure_final_value, lambda model: True]
    found = verode.discover(FRAME, proposers=["search"], verifier=verifiers)
    assert found.model is not None
    decisions = get_column(found, "decision")
    assert list(decisions.items())[-3:] == [("mine", "passed"), ("custom", "passed"), ("custom_2", "passed")]
    assert decisions["fit"] == "passed"
    assert get_column(found, "limit")["custom"] == 0.01
    assert {"mine", "mine_decision", "custom_2_decision"} <= set(found.candidates)


@pytest.mark.parametrize("index", [0, 1])
def test_one_failure_in_a_list_rejects_the_candidate(index):
    verifiers = [ConstantVerifier(index != 0), lambda model: index != 1]
    found = verify_decay(verifiers)
    assert found.model is None
    assert list(found.candidates["fate"]) == ["rejected"]
    assert list(found.verifiers["decision"] == "failed") == [index == 0, index == 1]


def test_an_object_receives_the_candidate_and_the_data_as_measured():
    x = FRAME["x"] * (1 + 0.01 * np.random.default_rng(0).standard_normal(len(TIMES)))
    x[7] = np.nan
    verifier = build_passing_verifier("mine")
    found = verode.discover(
        pd.DataFrame({"t": TIMES, "level (m)": x}), proposers=["search"], verifier=verifier
    )
    assert found.model.system in [candidate.system for candidate, _ in verifier.calls]
    for candidate, data in verifier.calls:
        assert isinstance(candidate, ScoredCandidate) and isinstance(data, Trajectories)
        assert candidate.system.symbols == data.symbols
        assert data.labels["level"] == "level (m)"
        (run,) = data.runs
        is_observed = np.isfinite(run.x[:, 0])
        np.testing.assert_array_equal(run.t[is_observed], np.delete(TIMES, 7))
        np.testing.assert_array_equal(run.x[is_observed, 0], x.dropna())


def test_a_function_receives_a_model():
    models = []
    found = verify_decay(lambda model: models.append(model) or True)
    assert models and all(isinstance(model, verode.Model) for model in models)
    assert models[-1].system == found.model.system


def test_colliding_names_are_numbered_and_overwrite_no_column():
    names = ["bounded", "score", "mine", "mine", "mine_2", "mine_decision"]
    expected_names = ["bounded_2", "score_2", "mine", "mine_2", "mine_2_2", "mine_decision_2"]
    verifiers = [build_passing_verifier(name, value) for value, name in enumerate(names)]
    found = verode.verify(DECAY, FRAME, verifier=verifiers)
    assert list(found.verifiers["verifier"])[-6:] == expected_names
    row = found.candidates.iloc[0]
    assert list(row[expected_names]) == list(range(6))
    expected_row = verode.verify(DECAY, FRAME).candidates.iloc[0]
    assert (row["score"], row["bounded"]) == (expected_row["score"], expected_row["bounded"])
    assert row["mine_decision"] == "passed"


def test_a_result_without_a_name_takes_the_objects_name_or_its_class_name():
    named_verifier = ConstantVerifier((1, 2))
    named_verifier.name = "energy"
    found = verify_decay((named_verifier, ConstantVerifier(True)))
    assert list(found.verifiers["verifier"]) == ["energy", "ConstantVerifier"]


@pytest.mark.parametrize(
    ("verifier", "message"),
    [
        (ConstantVerifier, r"holds the class ConstantVerifier\. Pass an instance: ConstantVerifier\(\)"),
        ([lambda model: True, ConstantVerifier], "Pass an instance"),
        ("bounded", r"holds 'bounded'.*verify\(candidate, data\)"),
        ([None], "holds None"),
    ],
)
def test_an_entry_that_is_no_verifier_is_refused_before_the_discovery_starts(verifier, message):
    steps = []
    with pytest.raises(verode.InputError, match=message):
        verode.discover(FRAME, verifier=verifier, progress=steps.append)
    assert steps == []


@pytest.mark.parametrize(
    ("result", "decision"),
    [
        (True, "passed"),
        (np.False_, "failed"),
        ((np.float64(0.5), 1), "passed"),
        ([2, 1], "failed"),
        ((np.nan, 1), "failed"),
        (Check.not_applicable("mine", "No orbit."), "not applicable"),
    ],
)
def test_a_functions_result_decides_under_the_name_custom(result, decision):
    found = verify_decay(lambda model: result)
    assert get_column(found, "decision") == {"custom": decision}
    assert list(found.candidates["fate"]) == ["rejected" if decision == "failed" else "selected"]


@pytest.mark.parametrize(
    ("verifier", "cause"),
    [
        (lambda model: 1 / 0, "it raised ZeroDivisionError"),
        (lambda model: None, "it returned None"),
        (lambda candidate, data: True, "it raised TypeError"),
        (ConstantVerifier(KeyError("z")), "it raised KeyError: 'z'"),
        (ConstantVerifier(0.3), "it returned 0.3"),
        (ConstantVerifier(Check("mine", "ok")), "must return a Check"),
    ],
)
def test_a_crash_is_recorded_and_the_next_verifier_still_runs(verifier, cause):
    found = verify_decay([verifier, build_passing_verifier("next")])
    assert found.model is None
    assert list(found.candidates["fate"]) == ["verifier crashed"]
    assert list(found.verifiers["decision"]) == ["failed", "passed"]
    assert cause in found.verifiers["explanation"][0]


def test_a_crash_does_not_end_a_discovery():
    found = verode.discover(FRAME, proposers=["search"], verifier=ConstantVerifier(RuntimeError("broken")))
    assert found.model is None
    assert "verifier crashed" in set(found.candidates["fate"])
    assert "RuntimeError: broken" in get_column(found, "explanation")["ConstantVerifier"]


def test_a_rejection_takes_precedence_over_a_crash():
    found = verify_decay([lambda model: 1 / 0, lambda model: False])
    assert list(found.candidates["fate"]) == ["rejected"]


def test_an_interrupt_is_not_caught():
    with pytest.raises(KeyboardInterrupt):
        verify_decay(ConstantVerifier(KeyboardInterrupt()))


def test_a_verifier_cannot_change_the_data_or_return_text_as_its_value():
    class CentringVerifier:
        def verify(self, candidate, data):
            x = data.runs[0].x
            x -= x.mean(axis=0)
            return True

    t = np.linspace(0, 5, 50)
    verifiers = [CentringVerifier(), lambda model: Check("text", "passed", value="x")]
    found = verode.verify("x0' = -x0", np.exp(-t)[:, None], t, verifier=verifiers)
    assert found.data.runs[0].x[0, 0] == 1
    assert [check.crashed for check in found.pool[0].checks[-2:]] == [True, True]
