"""Records and knowledge that tempt a discovery into a wrong answer."""

import numpy as np
import pandas as pd
import pytest

import verode
from tests.discovery.systems import get_terms

T = np.linspace(0, 20, 201)
WHITE = np.random.default_rng(0).standard_normal(len(T))


def compute_pendulum_rates(t, x):
    return [x[1], -4 * np.sin(x[0]) - 0.2 * x[1]]


def test_short_random_walks_are_seldom_verified_and_a_short_oscillation_is(simulate_measurements):
    rng = np.random.default_rng(1)
    walks = [rng.standard_normal((samples, 2)).cumsum(axis=0) for samples in (20, 30, 50) * 4]
    assert sum(verode.discover(x, np.arange(len(x)), rounds=2).model is not None for x in walks) <= 1
    assert verode.discover(
        *simulate_measurements(compute_pendulum_rates, [0.5, 0.0], end=5, samples=20, noise=0.05)
    ).model


@pytest.mark.parametrize("t", [np.logspace(-3, 2, 60), np.arange(60.0)], ids=["logarithmic", "even"])
def test_stiff_equations_are_verified(t):
    fast, slow = np.exp(-50 * t), np.exp(-0.1 * t)
    x = np.column_stack([fast, 50 / 49.9 * (slow - fast)])
    assert verode.verify("x0' = -50*x0; x1' = 50*x0 - 0.1*x1", x, t).model


def test_stiff_equations_are_found_on_logarithmic_times():
    t = np.logspace(-3, 2, 60)
    x = np.column_stack([np.exp(-50 * t), 50 / 49.9 * (np.exp(-0.1 * t) - np.exp(-50 * t))])
    assert get_terms(verode.discover(x, t).model) == [{"x0"}, {"x0", "x1"}]


def test_a_symmetry_may_name_an_input(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: [x[1], np.cos(1.2 * t) - x[0] ** 3 - 0.3 * x[1]], [1.0, 0.0])
    mirror = {"symmetries": {"x0": "-x0", "x1": "-x1", "u": "-u"}}
    found = verode.discover(x, t, inputs={"u": np.cos(1.2 * t)}, knowledge=mirror)
    assert get_terms(found.model)[1] == {"x1", "u", "x0**3"}


@pytest.mark.parametrize(("equation", "decision"), [("-0.2*x0**2.001", "failed"), ("-0.2*x0**1.5", "passed")])
def test_a_forbidden_term_does_not_return_as_a_fitted_power(equation, decision):
    found = verode.verify(f"x0' = {equation}", 5 / (1 + T), T, knowledge={"forbidden": "x0**2"})
    assert found.verifiers.set_index("verifier").decision["forbidden"] == decision


def test_two_values_of_a_parameter_give_the_shortest_law():
    found = verode.discover([np.exp(-T / p)[:, None] for p in (2, 5)], T, parameters={"p": [2, 5]})
    assert found.model.simulate([1.0], T, parameters={"p": 3})[:, 0] == pytest.approx(
        np.exp(-T / 3), abs=1e-5
    )


@pytest.mark.parametrize("knowledge", [{"forbidden": "exp"}, {"required": {"x_dot": "sin(x)"}}])
def test_knowledge_leaves_positions_their_second_order(simulate_measurements, knowledge):
    x, t = simulate_measurements(compute_pendulum_rates, [2.0, 0.0])
    model = verode.discover(x[:, :1], t, names=["x"], knowledge=knowledge).model
    assert get_terms(model) == [{"x_dot"}, {"x_dot", "sin(x)"}]
    assert verode.verify(model, x[:, :1], t, names=["x"]).model


def test_a_forced_position_gets_a_second_order_law(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: [x[1], np.cos(1.2 * t) - 2 * x[0] - 0.3 * x[1]], [1.0, 0.0])
    model = verode.discover(x[:, :1], t, names=["x"], inputs={"u": np.cos(1.2 * t)}).model
    assert get_terms(model) == [{"x_dot"}, {"x", "x_dot", "u"}]


def test_one_outlier_does_not_make_a_decay_second_order():
    x = np.exp(-0.3 * T) + 0.003 * WHITE + 0.1 * (np.arange(len(T)) == 90)
    assert verode.discover(x, T).best.states == ("x0",)


@pytest.mark.parametrize("zero", [0.0, 273.15])
def test_cooling_is_linear_on_any_scale_of_temperature(zero):
    x = zero + 40 + 10 * np.exp(-0.3 * T) + 0.05 * WHITE
    assert get_terms(verode.discover(x, T).model) == [{"1", "x0"}]


def test_dates_outside_a_table_become_elapsed_time():
    found = verode.discover(np.exp(-0.05 * np.arange(60)), pd.date_range("2020", periods=60).to_numpy())
    assert found.model.time_label == "t (days since 2020-01-01)"
    assert found.model.system.constants == pytest.approx([-0.05])


def test_the_order_is_selected_when_nelder_mead_refines(solve_ode):
    def compute_input(t):
        return np.sin(0.7 * t) + np.cos(1.9 * t)

    t = np.linspace(0, 20, 200)
    x = solve_ode(lambda t, x: [x[1], 30 * (compute_input(t) - x[0] - x[1])], [0, 0], t)[:, :1]
    options = {"proposers": ["search"], "max_degree": 1, "refine": "nelder-mead", "refine_iterations": 20}
    assert verode.discover(x, t, inputs={"u": compute_input(t)}, **options).model.states == ("x0", "x0_dot")
