import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.data.from_arrays import build_trajectories
from verode.verifiers.settings import VerifierSettings

TIMES = np.linspace(0, 30, 450)
HOPF = "x' = x - 2*y - x*(x**2 + y**2); y' = 2*x + y - y*(x**2 + y**2)"
NEUTRAL = "x' = -2*y; y' = 2*x"
DAMPED = "x' = v; v' = -4*x - 0.1*v"
LORENZ = "x' = 10*y - 10*x; y' = 28*x - y - x*z; z' = x*y - 2.667*z"
EPIDEMIC = "s' = -2*s*i; i' = 2*s*i - 0.7*i"
FAULTS = {
    "blows up later": (DAMPED, [[1, 0]], "x' = v; v' = -4*x + 0.03*v*x**2 + 0.03*v", "bounded"),
    "does not decay": (DAMPED, [[1, 0]], "x' = v; v' = -4*x", "trend"),
    "grows too slowly": ("x' = 0.2*x", [[1]], "x' = 0.03*x", "trend"),
    "drifts from rest": (
        EPIDEMIC,
        [[0.99, 0.01]],
        EPIDEMIC.replace("-2*s*i", "-2*s*i + 0.004"),
        "equilibrium",
    ),
    "rests elsewhere": ("x' = 1 - x", [[0]], "x' = 1.4 - x", "equilibrium"),
    "cycle decays": (HOPF, [[1, 0]], "x' = -2*y - 0.01*x; y' = 2*x - 0.01*y", "amplitude"),
    "wrong size": (HOPF, [[1, 0]], HOPF.replace("(x**2 + y**2)", "0.5*(x**2 + y**2)"), "amplitude"),
    "wrong period": (HOPF, [[1, 0]], HOPF.replace("2*", "2.2*"), "period"),
    "does not attract": (HOPF, [[0.02, 0]], NEUTRAL, "attraction"),
    "merges orbits": (NEUTRAL, [[1, 0], [0.5, 0]], HOPF, "family"),
    "chaos decays": (LORENZ, [[-8, 8, 27]], LORENZ.replace("28", "14"), "statistics"),
    "wrong chaos": (LORENZ, [[-8, 8, 27]], LORENZ.replace("28", "45"), "statistics"),
    "diverges from a drift": ("x' = v; v' = 1 - v", [[0, 0]], "x' = v + 0.05*x; v' = 1 - v", "bounded"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_truth_passes_and_each_fault_fails_its_verifier(
    simulate_data, run_verifiers, find_failures, fault, noise
):
    truth, initial_states, wrong, verifier = FAULTS[fault]
    data = simulate_data(truth, initial_states, TIMES, noise)
    assert not find_failures(truth, data)
    assert run_verifiers(truth, data)[verifier].decision == "passed"
    assert verifier in find_failures(wrong, data)


@pytest.mark.parametrize(
    ("truth", "start"),
    [
        ("x' = -0.2*sqrt(x)", [1.5]),
        ("x' = x**2", [0.09]),
        ("x' = v; v' = -9.8", [0, 60]),
        ("x' = -y - z; y' = x + 0.2*y; z' = 0.2 + z*(x - 5.7)", [1, 1, 0.1]),
        ("x' = v; v' = -x - 0.5*v + cos(3*c); c' = 1", [1, 0, 0]),
        ("x' = -0.3*x; c' = 0; z' = 0", [1, 5, 0]),
    ],
    ids=["empties", "really blows up", "falls", "spikes later", "has a clock", "has constant states"],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_true_equations_that_change_regime_after_a_short_run_pass(
    simulate_data, find_failures, truth, start, noise
):
    assert not find_failures(truth, simulate_data(truth, [start], np.linspace(0, 10, 150), noise))


def test_stiff_equations_pass(find_failures):
    t = np.linspace(0, 10, 150)
    assert not find_failures(
        "x0' = -x0; x1' = 5000*(x0 - x1)", build_trajectories(np.exp(-t)[:, None] * [1, 1.0002], t)
    )


def test_data_on_one_cycle_cannot_tell_whether_it_attracts(simulate_data, run_verifiers):
    checks = run_verifiers(NEUTRAL, simulate_data(HOPF, [[1, 0]], TIMES, 0.02))
    assert {name for name, c in checks.items() if c.decision == "passed"} == {
        "bounded",
        "amplitude",
        "period",
    }
    assert checks["attraction"].decision == "not applicable"
    assert "cannot tell" in checks["attraction"].explanation
    assert all(check.explanation for check in checks.values())


def test_each_parameter_value_is_verified_against_its_own_regime(simulate_data, run_verifiers, find_failures):
    truth = HOPF.replace("= x", "= r*x").replace("+ y -", "+ r*y -")
    data = simulate_data(truth, [[0.5, 0]] * 3, TIMES, 0.02, r=[-0.5, 0.5, 1.5])
    assert not find_failures(truth, data)
    assert run_verifiers(truth, data)["family"].decision == "not applicable"
    assert {"equilibrium", "amplitude"} <= find_failures(HOPF, data)


def test_a_driven_run_is_rolled_out_with_its_input(solve_ode, find_failures):
    x = solve_ode(lambda t, x: [x[1], -x[0] - 0.3 * x[1] - x[0] ** 3 + np.cos(1.3 * t)], [0, 0], TIMES)
    data = build_trajectories(x, TIMES, names=["x", "v"], inputs={"u": np.cos(1.3 * TIMES)})
    assert not find_failures("v | u - x - 0.3*v - x**3", data)
    assert find_failures("v | -x - 0.3*v - x**3", data) == {"statistics"}


def test_a_state_that_a_mean_force_accelerates_is_bounded(solve_ode, find_failures):
    force = 0.2 + np.sin(3 * TIMES)
    x = solve_ode(lambda t, x: [x[1], 0.2 + np.sin(3 * t)], [0, -2.8], TIMES)
    data = build_trajectories(x, TIMES, names=["x", "v"], inputs={"u": force})
    assert not find_failures("v | u", data)
    assert "bounded" in find_failures("v | u + 0.2*v", data)


def test_the_settings_change_the_limits_and_the_horizon(simulate_data, run_verifiers, find_failures):
    data, decaying = simulate_data(HOPF, [[1, 0]], TIMES), "x' = -2*y - 0.003*x; y' = 2*x - 0.003*y"
    assert find_failures(decaying, data) == {"amplitude"}
    assert not find_failures(decaying, data, tolerance=2)
    assert not find_failures(decaying, data, horizon=35)
    assert find_failures(HOPF, data, bound=0.5) == {"bounded"}
    assert run_verifiers(decaying, data, enabled=False) == {}


@pytest.mark.parametrize(
    "fault",
    ["does not decay", "rests elsewhere", "wrong size", "wrong period", "merges orbits", "wrong chaos"],
)
def test_each_limit_is_a_setting(simulate_data, run_verifiers, fault):
    truth, initial_states, wrong, verifier = FAULTS[fault]
    data = simulate_data(truth, initial_states, TIMES)
    setting = f"{verifier}_limit"
    default_check = run_verifiers(wrong, data)[verifier]
    check = run_verifiers(wrong, data, **{setting: getattr(VerifierSettings(), setting) + 10})[verifier]
    assert (default_check.decision, check.decision) == ("failed", "passed")
    assert check.limit == pytest.approx(default_check.limit + 10)


@pytest.mark.parametrize(
    ("fault", "setting"),
    [
        ("does not attract", {"min_off_cycle_distance": 2}),
        ("merges orbits", {"min_family_ratio": 3}),
        ("does not decay", {"min_periodic_trend": 5}),
    ],
)
def test_a_threshold_decides_whether_a_verifier_applies(simulate_data, run_verifiers, fault, setting):
    truth, initial_states, wrong, verifier = FAULTS[fault]
    data = simulate_data(truth, initial_states, TIMES)
    assert run_verifiers(wrong, data, **setting)[verifier].decision == "not applicable"


def test_no_verifier_applies_to_runs_that_are_too_short(simulate_data, run_verifiers):
    checks = run_verifiers(NEUTRAL, simulate_data(NEUTRAL, np.arange(20.0).reshape(10, 2), TIMES[:4]))
    assert {check.decision for check in checks.values()} == {"not applicable"}


def test_the_measured_pendulum_needs_its_damping(reference_data, find_failures):
    frame = pd.read_csv(reference_data / "pendulum" / "fit.csv")
    runs = [run for _, run in frame.groupby("run")]
    data = build_trajectories(
        [run[["theta", "omega"]].to_numpy() for run in runs], [run.t.to_numpy() for run in runs]
    )
    assert not find_failures("x1 | 63.97*sin(x0) - 0.0576*x1", data)
    assert find_failures("x1 | 63.97*sin(x0) - 0.012*x1", data) == {"trend"}


def test_the_wake_needs_a_cycle_that_attracts(reference_data, find_failures):
    table = np.loadtxt(reference_data / "wake-pod" / "vonKarman_a.dat")
    t, x = table[:, 0], table[:, [1, 2, 9]]
    (a, b, c), rates = x.T, np.gradient(x, t, axis=0)
    modes = {"x0": a, "x1": b, "x0*x2": a * c, "x1*x2": b * c}
    sides = []
    for terms, rate in zip([modes, modes, {"x2": c, "(x0**2 + x1**2)": a**2 + b**2}], rates.T, strict=True):
        weights = np.linalg.lstsq(np.transpose(list(terms.values())), rate)[0]
        sides.append(" + ".join(f"{weight}*{term}" for weight, term in zip(weights, terms, strict=True)))
    neutral = "-1.125*x1 | 1.125*x0 | 0"
    assert not find_failures(" | ".join(sides), build_trajectories(x, t))
    assert "attraction" in find_failures(neutral, build_trajectories(x, t))
    assert not find_failures(neutral, build_trajectories(x[-800:], t[-800:]))


@given(st.integers(0, 10_000))
def test_degenerate_data_get_a_decision_and_an_explanation_from_every_verifier(run_verifiers, seed):
    rng = np.random.default_rng(seed)
    sample_count = int(rng.choice([30, 45, 200, 1000]))
    t = rng.choice([0, 1.7e9]) + np.cumsum(
        rng.choice([np.ones(sample_count), 1e-2 + rng.pareto(1, sample_count)])
    )
    rows, noise = np.arange(sample_count), rng.standard_normal(sample_count)
    shapes = [0 * noise, 0 * noise + 7, noise, noise.cumsum(), rows > rng.integers(sample_count), rows % 2]
    shapes += [
        rows == 0,
        rows == sample_count - 1,
        np.sin(t / rng.uniform(0.5, 30)),
        np.exp(40 * rows / sample_count),
    ]
    x = np.column_stack([shapes[i] * 10.0 ** rng.integers(-9, 9) for i in rng.integers(len(shapes), size=2)])
    x[rng.permutation(sample_count)[: rng.choice([0, sample_count // 3])], rng.integers(2)] = np.nan
    inputs = {"u": shapes[rng.integers(len(shapes))]} if rng.random() < 0.3 else None
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        checks = run_verifiers(
            rng.choice(["0 | 0", "0.01*x1 | -0.01*x0", "log(x0) | 1"]),
            build_trajectories(x, t, inputs=inputs),
        )
    for check in checks.values():
        assert check.explanation and not re.search(r"\bnan\b", check.explanation)
        assert check.decision == "not applicable" or check.limit > 0
