"""A run's regime is no evidence against a system that reproduces the run."""

from dataclasses import replace

import numpy as np
import pytest

from verode.equations import parse_system
from verode.presets import compose_pipeline, create_settings
from verode.verifiers.behaviour.reproduction import find_reproduced_runs
from verode.verifiers.behaviour.suite import BehaviourAnalysis
from verode.verifiers.settings import VerifierSettings

HOPF = "x' = x - 2*y - x*(x**2 + y**2); y' = 2*x + y - y*(x**2 + y**2)"
# Equations, initial state, duration, sample count, and the verifier that their regime misleads.
MISLEADING_RUNS = {
    "between outbreaks": ("x' = x - x*y; y' = 0.1*x*y - 0.1*y", [1.5, 3], 12, 150, "equilibrium"),
    "in a bottleneck": ("x' = 0.002 + sin(x)**2", [1.5], 30, 150, "equilibrium"),
    "before an exponential rise": ("x' = 0.8*x - x*y; y' = -0.3*y", [1, 2], 6, 150, "bounded"),
}


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    """As a discovery does."""
    with np.errstate(all="ignore"):
        yield


def compute_checks(equations, data, is_fitted=True, fitting=None, **settings):
    """The Checks by name. The fit is on the shortest segments, as when a search begins."""
    pipeline = compose_pipeline(create_settings(proposers=[], fitting=fitting))
    problem = pipeline.build_problem(data, order=1)
    system = parse_system(equations, data.symbols)
    shooting_problem = pipeline.ranking_method.estimator.build_problem(problem.estimation_data)
    fit = shooting_problem.fit(system.freeze_constants()) if is_fitted else None
    analysis = BehaviourAnalysis(data, VerifierSettings(**settings))
    return {check.name: check for check in analysis.compute_checks(system, fit)}


def get_failed_names(checks):
    return {name for name, check in checks.items() if check.failed}


@pytest.mark.parametrize("case", MISLEADING_RUNS)
@pytest.mark.parametrize("noise", [0, 0.02])
def test_the_truth_is_not_rejected_by_a_misleading_run(simulate_data, case, noise):
    truth, start, duration, sample_count, verifier = MISLEADING_RUNS[case]
    data = simulate_data(truth, [start], np.linspace(0, duration, sample_count), noise)
    assert compute_checks(truth, data, is_fitted=False)[verifier].failed
    checks = compute_checks(truth, data)
    assert not get_failed_names(checks)
    assert checks[verifier].decision == "not applicable"
    assert "Record a longer run" in checks[verifier].caveat


def test_chaos_that_repeats_by_chance_is_not_rejected(simulate_data):
    sprott_e = "x' = y*z; y' = x**2 - y; z' = 1 - 4*x"
    records = [
        simulate_data(sprott_e, [[x, 0.5, 0]], np.linspace(0, duration, 600), 0.02)
        for x, duration in ((0.7, 80), (0.8, 60))
    ]
    assert any(compute_checks(sprott_e, data, is_fitted=False)["period"].failed for data in records)
    assert not any(get_failed_names(compute_checks(sprott_e, data)) for data in records)


@pytest.mark.parametrize(("rayleigh_number", "is_reproduced"), [(28, True), (31, False)])
def test_chaos_is_judged_on_segments_that_can_be_followed(simulate_data, rayleigh_number, is_reproduced):
    lorenz = "x' = 10*y - 10*x; y' = {}*x - y - x*z; z' = x*y - 2.667*z"
    data = simulate_data(lorenz.format(28), [[-8, 8, 27]], np.linspace(0, 20, 600), 0.01)
    pipeline = compose_pipeline(create_settings(proposers=[]))
    problem = pipeline.ranking_method.estimator.build_problem(pipeline.build_problem(data, 1).estimation_data)
    system = parse_system(lorenz.format(rayleigh_number), data.symbols).freeze_constants()
    fit = replace(problem, segment_length=300).fit(system)
    assert fit.reduced_chi_square.max() > 10
    (fitted,) = find_reproduced_runs(fit, list(data.runs), VerifierSettings())
    assert (fitted is not None) == is_reproduced


def test_a_run_that_agrees_with_the_rollouts_leaves_no_caveat(simulate_data):
    checks = compute_checks(HOPF, simulate_data(HOPF, [[0.1, 0]], np.linspace(0, 30, 450), 0.05))
    assert not get_failed_names(checks)
    assert not any(check.caveat for check in checks.values())


@pytest.mark.parametrize(
    "fitting",
    [{}, {"search_observation_count": 400, "min_sample_count": 200}],
    ids=["whole run", "separate intervals"],
)
def test_an_error_that_short_segments_hide_is_rejected(simulate_data, fitting):
    data = simulate_data(HOPF, [[1, 0]], np.linspace(0, 150, 1000), 0.05)
    checks = compute_checks("x' = -2*y - 0.003*x; y' = 2*x - 0.003*y", data, fitting=fitting)
    assert get_failed_names(checks) == {"amplitude"}


def test_a_blow_up_is_rejected_even_if_the_run_is_reproduced(simulate_data):
    blows_up = "x' = 1 + 1e-6*x**4"
    data = simulate_data("x' = 1", [[1]], np.linspace(0, 12, 150), 0.05)
    assert get_failed_names(compute_checks(blows_up, data, extrapolation=4)) == {"bounded"}
    assert not get_failed_names(compute_checks(blows_up, data, extrapolation=1))


def test_the_limit_of_reproduction_is_a_setting(simulate_data):
    truth, start, duration, sample_count, verifier = MISLEADING_RUNS["in a bottleneck"]
    data = simulate_data(truth, [start], np.linspace(0, duration, sample_count), 0.02)
    slower = data.with_runs(replace(run, t=2 * run.t) for run in data.runs)
    assert compute_checks(truth, slower)[verifier].failed
    assert not compute_checks(truth, slower, reproduction_limit=1e4)[verifier].failed
