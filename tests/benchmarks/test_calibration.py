import numpy as np
import pytest

from benchmarks.accuracy.suite import Problem
from benchmarks.calibration import protocols, summary, trial
from benchmarks.calibration.cases import compute_test_error
from benchmarks.calibration.conditions import CONDITIONS
from verode.equations import Symbols, parse_system
from verode.model.model import Model

OSCILLATOR = Problem("oscillator", ["x1", "-2*x0 - 0.1*x1"], [[1.0, 0.0], [0.0, 2.0]])


@pytest.fixture(autouse=True)
def use_temporary_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(protocols, "CACHE_DIRECTORY", tmp_path)


def create_model(equations, inputs=()):
    return Model(parse_system(equations, Symbols(tuple(equations), inputs=inputs)))


def test_each_imperfection_changes_only_its_own_cells_of_the_plain_record():
    x = {name: protocols.sample_observations(OSCILLATOR, name).x[0] for name in CONDITIONS}
    deviations = x["clean"].std(axis=0)
    assert np.std((x["plain"] - x["clean"]) / deviations) == pytest.approx(0.02, rel=0.15)
    spikes = np.abs(x["spikes"] - x["plain"]) / deviations
    assert np.count_nonzero(spikes) == 6 and spikes[spikes > 0].min() >= 3 and spikes.max() <= 10
    assert x["sentinels"][x["sentinels"] != x["plain"]].tolist() == [-999] * 3
    assert (x["clipping"] != x["plain"]).sum(axis=0).tolist() == [23, 0]
    assert x["noise_column"].shape == (150, 3) and (x["noise_column"][:, :2] == x["plain"]).all()
    assert len(x["short"]) == 15


def test_autocorrelated_noise_has_the_plain_variance():
    x = np.resize([-1.0, 1.0], (50_000, 1))
    noise = (CONDITIONS["autocorrelated"](x, np.random.default_rng(0)) - x)[:, 0]
    assert noise.std() == pytest.approx(0.02, rel=0.05)
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(("t_end", "run_count"), [(None, 1), (20.0, 1), (20.0, 3)])
@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        ({"x1": "-2*x0 - 0.1*x1", "x0": "x1"}, True),
        ({"x0": "x1", "x1": "-2*x0 - 0.1*x1", "x2": "-x2"}, True),
        ({"x0": "x1", "x1": "-3*x0 - 0.1*x1"}, False),
        ({"x0": "-0.1*x0"}, False),
        ({"x0": "x0_dot", "x0_dot": "-2*x0 - 0.1*x0_dot"}, False),
    ],
)
def test_each_protocol_matches_states_by_name(t_end, run_count, equations, expected):
    problem = Problem("oscillator", OSCILLATOR.rhs, [[1.0, 0.0]] * run_count + [[0.0, 2.0]], t_end)
    data = protocols.sample_observations(problem, "noise_column")
    assert len(data.x) == run_count
    assert protocols.score_model(create_model(equations), problem, data.names)["generalizes"] is expected


def test_a_case_is_scored_with_its_test_input():
    test = {"x0": {"y": 0}, "span": [0, 2], "inputs": {"u": "Piecewise((1, t < 1), (-1, True))"}}
    case = {"equations": {"y": "u"}, "test": test}
    # The truth is a triangle of mean square 1/3 and variance 1/12, and the error equals it.
    assert compute_test_error(create_model({"y": "2*u"}, ("u",)), case, {}) == pytest.approx(4, rel=0.01)


def test_the_summary_counts_an_inexpressible_law_apart_from_a_refused_one(monkeypatch):
    monkeypatch.setattr(trial, "_warmed_up_tasks", {"verify"})
    problems = [Problem(side, [side], [[1.0], [2.0]]) for side in ("-0.5*x0", "-0.5*Max(0, x0)")]
    rows = [trial.run_trial(trial.Trial("verify", "plain", {}, p.name, 0), p) for p in problems]
    rows.append(rows[0] | {"task": "discover", "identified": True, "generalizes": False, "cpu_s": 1.0})
    assert "| plain | 1 | 0 % | 0 of 1 | 100 % | 100 % | 1 of 1 | 1.00 | 0 | 1 |" in summary.format_summary(
        rows
    )
