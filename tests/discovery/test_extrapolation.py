"""Claims about conditions, starts and test runs that the training data do not hold."""

import numpy as np
import pandas as pd
import pytest

import verode
from verode.report.advice import collect_advice

T = np.linspace(0, 10, 100)


def build_table(x, t=T, noise=0.02, seed=0, **columns):
    return pd.DataFrame(
        {"t": t, "x": x + noise * np.random.default_rng(seed).standard_normal(len(t)), **columns}
    )


@pytest.mark.parametrize("temperatures", [(300, 320), (300, 310, 320)])
def test_a_polynomial_through_a_parameters_few_values_is_not_identified(temperatures):
    rates = {k: 0.3 * np.exp(-5000 * (1 / k - 1 / 300)) for k in temperatures}
    table = pd.concat(build_table(5 * np.exp(-rate * T), seed=k, k=k, run=k) for k, rate in rates.items())
    found = verode.discover(table, run="run", parameters=["k"])
    assert found.status == "verified but not identified"
    assert f"interpolate the {len(temperatures)} values of k" in found.verdict


def test_a_small_test_run_can_contradict_the_equations():
    training, test = build_table(10 * np.exp(-0.5 * T)), build_table(0.2 * np.exp(0.05 * T), noise=0.002)
    assert verode.verify("x' = -0.5*x", training, test=test).test.check.failed


def test_a_spike_in_a_short_test_run_is_discounted_as_in_the_data():
    t = np.linspace(0, 10, 12)
    test = build_table(5 * np.exp(-0.5 * t) + 30 * (t == t[6]), t)
    found = verode.verify("x' = -0.5*x", build_table(10 * np.exp(-0.5 * T)), test=test)
    assert found.model
    assert list(found.discounted_cells.time) == [t[6]]


def test_a_coarse_test_run_gets_fitted_velocities():
    t = np.linspace(0, 10, 10)
    training, test = (
        build_table(a * np.exp(-0.1 * s) * np.cos(2 * s + 1), s, 0.01) for a, s in ((1, T), (0.7, t))
    )
    check = verode.verify("x'' = -4.01*x - 0.2*x'", training, test=test).test.check
    assert (check.decision, check.caveat) == ("passed", "")


def test_a_start_that_noise_made_negative_is_no_blow_up():
    table = build_table(100 / (1 + 99 * np.exp(-T)), noise=2)
    table.loc[0, "x"] = -0.5
    assert verode.verify("x' = x - 0.01*x**2", table).free_run.first_failure is None


def test_the_advised_start_is_no_equilibrium():
    found = verode.discover(build_table(100 / (1 + 19 * np.exp(-T)), noise=4))
    assert abs(found.telling_start["x"] - 100) > 30


def test_a_monotonic_position_is_advised_the_second_order():
    t = np.linspace(0, 4, 100)
    assert "--order 2" in " ".join(collect_advice(verode.discover(build_table(100 - 4.9 * t**2, t, 0.1))))
