"""Default settings on published measurements."""

import numpy as np
import pandas as pd
import pytest

import verode
from tests.discovery.systems import get_terms


def test_the_pendulum_has_a_sine_and_damping_and_forecasts_later_runs(reference_data):
    model = verode.discover(pd.read_csv(reference_data / "pendulum/fit.csv")).model
    assert get_terms(model) == [{"omega"}, {"omega", "sin(theta)"}]
    for _, run in pd.read_csv(reference_data / "pendulum/test.csv").groupby("run"):
        x = run[["theta", "omega"]].to_numpy()
        errors = (model.simulate(x[0], run.t) - x) ** 2
        assert np.mean(errors / x.var(axis=0)) <= 0.03


def test_the_pendulums_angle_alone_gives_the_sine_law(reference_data):
    model = verode.discover(pd.read_csv(reference_data / "pendulum/fit.csv").drop(columns="omega")).model
    assert model.constants.set_index("term").value["sin(theta)"] == pytest.approx(64.0, rel=0.01)


def test_hares_and_lynx_follow_no_short_equation(reference_data):
    assert verode.discover(pd.read_csv(reference_data / "hare-lynx/Hare_Lynx.csv")).model is None


def test_the_wake_grows_onto_its_cycle(reference_data):
    table = np.loadtxt(reference_data / "wake-pod/vonKarman_a.dat")
    t, x = table[:, 0], table[:, [1, 2, 9]]
    start = np.searchsorted(t, 50)
    forecast = verode.discover(x, t).model.simulate(x[start], t[start:])

    def measure_amplitude_and_turns(path):
        pair = path[-1000:, 0] + 1j * path[-1000:, 1]
        return np.abs(pair).mean(), np.ptp(np.unwrap(np.angle(pair)))

    assert measure_amplitude_and_turns(forecast) == pytest.approx(measure_amplitude_and_turns(x), rel=0.03)
