import json

import numpy as np
import pytest
from sympy import sympify

from benchmarks.accuracy import peers, scoring, structure, summary
from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.suite import Problem, load_suite

DECAY = Problem("decay", ["-0.5*x0"], [[2.0], [-1.0]])


def test_the_suites_are_disjoint_and_no_run_is_constant():
    development, held_out = load_suite("development"), load_suite("held_out")
    assert len({problem.name for problem in development + held_out}) == len(development) + len(held_out)
    assert len(development) == 2 * len(held_out)
    for problem in development + held_out:
        for x in problem.clean:
            assert (x.std(axis=0) > 0.02 * np.abs(x).max(axis=0)).all(), problem.name


def test_odebench_loads_and_integrates(reference_data):
    problems = load_suite(reference_data / "odebench" / "systems.json")
    assert sum(np.isfinite(problem.clean).all() for problem in problems) == 63


def test_a_record_follows_the_protocol():
    x, t = DECAY.sample_observations(noise=0.05, dropped=0.5, seed=1)
    assert len(t) == 75 and (np.diff(t) > 0).all()
    assert np.std(x[:, 0] / (2 * np.exp(-0.5 * t))) == pytest.approx(0.05, rel=0.25)
    np.testing.assert_array_equal(x, DECAY.sample_observations(0.05, 0.5, 1)[0])
    assert not np.array_equal(x, DECAY.sample_observations(0.05, 0.5, 2)[0])


def test_r2_weights_states_by_their_variance():
    truth = np.array([[1.0, 3.0], [-1.0, -3.0]])
    assert scoring.compute_r2(truth, truth * [0, 1]) == pytest.approx(0.9)


def test_a_model_can_reconstruct_without_generalizing():
    scores = scoring.score_equations([sympify("-0.5*Abs(x0)")], DECAY.clean)
    assert scores["reconstruction"] == pytest.approx(1) and scores["generalization"] < 0


@pytest.mark.parametrize("text", ["x0**2", "-1/x0", "sqrt(x0 - 5)", "-1e9*x0/Abs(x0)"])
def test_a_failed_rollout_ends_and_scores_as_a_failure(text):
    assert scoring.score_equations([sympify(text)], DECAY.clean)["reconstruction"] == -np.inf


@pytest.mark.parametrize(
    ("truth", "discovered", "expected"),
    [
        ("1.5*(1 - x0**2)*x1 - x0", "1.4*x1 - 1.6*x0**2*x1 - 0.99*x0", True),
        ("x0/(1.6 + x0)", "0.7*x0/(1 + 0.61*x0)", True),
        ("exp(-x0) + sin(x0 - x1)", "2*exp(-1.01*x0) + sin(0.9*x0 - x1)", True),
        ("x0**0.35", "x0**0.36", True),
        ("x0*(x0 - 1)**2", "x0**3 - 2.1*x0**2.0 + x0", True),
        ("x0**2", "x0**3", False),
        ("x0", "x0 + 1e-3", False),
        ("sin(x0)", "cos(x0)", False),
        ("1/(1 + x0**2)", "1/(1 + x0)", False),
        ("exp(-x0) - exp(-2*x0)", "exp(-x0)", False),
    ],
)
def test_structure_is_compared_up_to_constants(truth, discovered, expected):
    assert structure.has_same_structure([sympify(truth)], [sympify(discovered)]) is expected


def test_coverage_counts_outer_coefficients():
    truth = [sympify("2*x0*(1 - x0) + exp(0.3*x0)")]
    constants = [("x0", 2.019, 0.01), ("x0**2", -2.02, 0.01), ("exp(0.3*x0)", 1.0, 0.01)]
    assert structure.check_coverage(truth, [(0, sympify(term), *rest) for term, *rest in constants]) == [
        True,
        False,
    ]


@pytest.mark.parametrize("method", ["pysindy", "operon", "ceiling"])
def test_each_peer_solves_an_easy_system(method):
    x, t = DECAY.sample_observations(noise=0.001, dropped=0.5, seed=0)
    if method == "ceiling":
        equations = peers.fit_true_structure([sympify("-0.9*x0")], x, t)
    else:
        pytest.importorskip({"operon": "pyoperon"}.get(method, method))
        equations = peers.PEERS[method](x, t, seed=0)
    assert scoring.score_equations(equations, DECAY.clean)["reconstruction"] > 0.999


def test_the_summary_counts_a_crash_as_a_failure_and_skips_an_incomplete_line(tmp_path):
    trial = {"method": "verode", "settings": {}, "noise": 0.01, "dropped": 0.0, "seed": 0, "truth": ["-x0"]}
    result = {
        "cpu_s": 1.0,
        "equations": ["x0**2"],
        "reconstruction": 1.0,
        "verified": True,
        "identified": True,
    }
    rows = [
        trial | result | {"name": "right", "generalization": 0.95, "covered": [True, True, True, False]},
        trial | result | {"name": "wrong", "generalization": 0.85},
        trial | {"name": "crash", "reconstruction": -np.inf, "generalization": -np.inf, "error": "Boom"},
    ]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"method": "ver')
    frame = summary.as_frame(summary.read_rows(path))
    assert "| 3 | 67 % | 33 % |" in summary.format_summary(frame)
    assert "| 50 % of 2 | 75 % of 4 |" in summary.format_summary(frame)
    listing = summary.format_failures(frame)
    assert "wrong" in listing and "Boom" in listing and "right" not in listing


def test_suite_text_is_read_as_sympy_reads_it_but_never_evaluated():
    text = "-x0**2/3 + 1.5e-1*abs(x1)*sqrt(x0 - 1)"
    assert read_expression(text) == sympify(text)
    with pytest.raises(SyntaxError, match="not arithmetic"):
        read_expression("print(1)")
