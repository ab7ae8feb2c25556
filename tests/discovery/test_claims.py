"""A result claims only what was tested, and takes back what it printed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import verode
from verode.cli import main
from verode.data.estimation import EstimationData
from verode.data.tables import read_frames
from verode.report.page import render_report
from verode.terms.fitting.integral_problems import build_integral_problems
from verode.terms.fitting.regression import TermRegression
from verode.terms.fitting.selection import search_equations
from verode.terms.prior import Prior

T = np.linspace(0, 10, 120)
X = np.exp(-0.1 * T) * np.cos(2 * T)
V = -0.1 * X - 2 * np.exp(-0.1 * T) * np.sin(2 * T)
POSITIONS = pd.DataFrame({"t": T, "x": X})
DECAY = pd.DataFrame({"t": T, "x": np.exp(-0.5 * T)})


def test_without_verifiers_nothing_is_verified():
    found = verode.verify("x' = 0.3", DECAY, verifiers={"enabled": False})
    assert (found.model, found.identified, found.metrics["verified"]) == (None, False, 0)
    assert found.verdict.startswith("Not verified: no verifier tested")
    assert str(found.selected) == str(found.best) == "x' = 0.3"
    assert "badge not-verified" in render_report(found)


def test_a_verdict_from_the_user_s_checks_alone_says_so():
    found = verode.verify("x' = -x", DECAY, verifiers={"enabled": False}, verifier=lambda model: True)
    assert found.model is not None
    assert "your own 1 check(s) alone" in found.verdict


def test_a_column_named_like_a_rate_is_measured():
    model = verode.verify("x_1 | -4.01*x_0 - 0.2*x_1", POSITIONS.assign(**{"d(x)/dt": V})).model
    assert model.measured == model.states == ("x", "d_x_dt")


@pytest.mark.parametrize(
    "equations",
    [
        "x'' = -4.01*x - 0.2*x'",
        "d^2x/dt^2 = -4.01*x - 0.2*dx/dt",
        "x_ddot = -4.01*x - 0.2*x_dot",
        "x' = x_dot\nx_dot' = -4.01*x - 0.2*x_dot",
        {"x''": "-4.01*x - 0.2*x'"},
        {"x": "x_dot", "x_dot": "-4.01*x - 0.2*x_dot"},
        ["x'' = -9*x", "x'' = -4.01*x - 0.2*x'"],
    ],
)
def test_second_order_equations_need_no_option(equations):
    model = verode.verify(equations, POSITIONS).model
    assert model.measured == ("x",)
    np.testing.assert_allclose(model.simulate([X[0], V[0]], T), np.c_[X, V], atol=1e-6)


def test_the_command_takes_second_order_equations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POSITIONS.to_csv("x.csv", index=False)
    Path("printed.txt").write_text("x' = x_dot\nx_dot' = -4.01*x - 0.2*x_dot\n", encoding="utf-16")
    for equations in ("printed.txt", "x'' = -4.01*x - 0.2*x'"):
        assert main(["verify", equations, "x.csv", "--no-track"]) == 0
        assert main(["discover", "x.csv", "--equations", equations, "--proposers", "", "--no-track"]) == 0
    assert main(["verify", "x'' = -9*x", "x.csv", "--no-track"]) == 3
    assert main(["verify", "x'' = -9*x", "x.csv", "--no-track", "--order", "1"]) == 2


def test_a_measured_velocity_serves_a_second_derivative():
    found = verode.verify("x'' = -4.01*x - 0.2*x'", POSITIONS.assign(x_dot=V))
    assert found.model.measured == ("x", "x_dot")


def test_x_dot_alone_on_the_left_is_still_a_first_derivative():
    assert verode.verify("x_dot = -0.5*x", DECAY).model.states == ("x",)


def test_a_variable_that_never_varied_is_optional_and_cannot_be_changed(tmp_path):
    found = verode.discover(DECAY.assign(k=2.0, u=7.0), parameters=["k"], inputs=["u"], proposers=["search"])
    found.model.save(tmp_path / "model.json")
    model = verode.load(tmp_path / "model.json")
    for given in ({}, {"parameters": {"k": 2}, "inputs": {"u": 7 + 0 * T}}):
        np.testing.assert_allclose(model.simulate([1], T, **given)[:, 0], DECAY["x"], rtol=1e-4)
    for given in ({"parameters": {"k": 3}}, {"inputs": {"u": np.sin}}):
        with pytest.raises(verode.InputError, match="in all the data, so no equation depends on it"):
            model.simulate([1], T, **given)
    assert main(["simulate", str(tmp_path), "--x0", "1", "--until", "1"]) == 0


def test_a_fixed_parameter_that_given_equations_use_can_be_changed():
    model = verode.verify("x' = -0.25*k*x", DECAY.assign(k=2.0), parameters=["k"]).model
    np.testing.assert_allclose(model.simulate([1], [0, 1])[1], np.exp(-0.5))
    np.testing.assert_allclose(model.simulate([1], [0, 1], {"k": 4})[1], np.exp(-1))


def test_a_parameter_in_no_equation_is_optional_and_its_value_gets_a_warning():
    model = verode.Model.from_dict(
        {"format": 1, "states": ["x"], "parameters": ["k"], "equations": {"x": "-x"}}
    )
    with pytest.warns(UserWarning, match="'k', so its value has no effect"):
        np.testing.assert_array_equal(model.simulate([1], T, {"k": 5}), model.simulate([1], T))


def test_a_custom_verifier_can_ask_for_bands():
    def check_band_width(model):
        low, high = model.bands([1.0], T[:20])
        return np.max(high - low), 0.05

    noisy = DECAY.assign(x=DECAY["x"] + np.random.default_rng(0).normal(0, 0.005, len(T)))
    found = verode.discover(noisy, verifier=check_band_width, proposers=["search"])
    low, high = found.model.bands([1.0], T[:20])
    assert found.verifiers.set_index("verifier")["value"]["custom"] == np.max(high - low) > 0
    assert "verifier crashed" not in set(found.candidates["fate"])


def test_a_regression_without_columns_gives_the_empty_equation():
    data = EstimationData.from_trajectories(read_frames(DECAY))
    (problem,) = build_integral_problems(data, [0])
    problem = replace(problem, operator=lambda values: 0 * values[: len(T) - 1])
    regression = TermRegression(problem, Prior(data.data.symbols, data.variables))
    assert [option.equation.terms for option in search_equations(regression)] == [()]


def test_runs_on_clashing_time_scales_get_a_verdict():
    t = 0.05 * np.arange(200)
    runs = [np.round(start * np.exp(-0.5 * t), 6)[:, None] for start in (5, 3)]
    found = verode.discover(runs, [t, 1000 * t], order=2)
    # Every exponential solves x'' = x'**2 / x, whatever its rate.
    x, velocity = sympy.symbols("x0 x0_dot")
    acceleration = sympy.sympify(str(found.best.equations["x0_dot"])).subs({x: 2, velocity: -3})
    assert not found.identified or float(acceleration) == pytest.approx(4.5, rel=1e-3)


def test_forbidding_every_term_gets_a_verdict():
    found = verode.discover(DECAY, max_degree=1, knowledge={"forbidden": ["1", "x"]})
    assert (found.model, str(found.best)) == (None, "x' = 0")
