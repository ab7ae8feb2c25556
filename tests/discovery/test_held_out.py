"""Test data: its forms, that it takes part in no choice, and what failing on it means."""

import numpy as np
import pandas as pd
import pytest

import verode
from verode.data.from_arrays import build_trajectories

T = np.linspace(0, 10, 120)
SPIRAL = "x' = -0.1*x - y; y' = x - 0.1*y"
LORENZ = "x' = 10*y - 10*x; y' = 28*x - y - x*z; z' = x*y - 2.6666667*z"


def make_spiral(radius=1.0, frequency=1.0, seed=0):
    x = radius * np.exp(-0.1 * T)[:, None] * np.c_[np.cos(frequency * T), np.sin(frequency * T)]
    x += 0.005 * np.random.default_rng(seed).standard_normal(x.shape)
    return pd.DataFrame({"t": T, "x": x[:, 0], "y": x[:, 1]})


TRAINING, HELD_OUT = make_spiral(), make_spiral(radius=0.7, seed=1)
STATES = HELD_OUT[["x", "y"]].to_numpy()


@pytest.fixture(scope="module")
def expected_nmse():
    start = STATES[0] @ [1, 1j] * np.exp((1j - 0.1) * T)
    return np.mean(np.mean((np.c_[start.real, start.imag] - STATES) ** 2, axis=0) / STATES.var(axis=0))


@pytest.mark.parametrize(
    "test",
    [
        HELD_OUT,
        [HELD_OUT[["y", "t", "x"]].assign(other=T**2)],
        (STATES, T),
        {"x": [STATES], "t": [T]},
        build_trajectories(STATES[:, ::-1], T, names=["y", "x"]),
    ],
    ids=["table", "other columns", "pair", "mapping", "Trajectories"],
)
def test_each_form_gives_the_error_of_the_closed_form(test, expected_nmse):
    found = verode.verify(SPIRAL, TRAINING, test=test)
    assert found.metrics["test_nmse"] == pytest.approx(expected_nmse, rel=1e-3)
    assert found.verifiers.set_index("verifier").decision["test_data"] == "passed"
    assert (
        f"On the test data, a free run from the measured start has an NMSE of {expected_nmse:.2g}"
        in found.verdict
    )


@pytest.mark.parametrize("times", [{"t": T}, {"dt": T[1]}])
def test_an_array_alone_has_the_times_of_the_data(times, expected_nmse):
    found = verode.verify(SPIRAL, TRAINING[["x", "y"]].to_numpy(), names=["x", "y"], test=STATES, **times)
    assert found.test.free_run.nmse == pytest.approx(expected_nmse, rel=1e-3)


@pytest.mark.parametrize("names", [None, ["x", "y"]])
def test_columns_are_matched_by_header_and_converted(names, expected_nmse):
    headers = ["x", "y"] if names is None else ["left", "right"]
    training = TRAINING.set_axis(["t (s)", f"{headers[0]} (m)", f"{headers[1]} (m)"], axis=1)
    test = pd.DataFrame(
        {f"{headers[1]} (cm)": 100 * HELD_OUT.y, f"{headers[0]} (m)": HELD_OUT.x, "t (ms)": 1e3 * T}
    )
    found = verode.verify(SPIRAL, training, names=names, test=test)
    assert found.test.free_run.nmse == pytest.approx(expected_nmse, rel=1e-3)


def test_a_column_keeps_its_role_although_it_is_constant_in_the_test_data():
    def make_decay(rate, y):
        return pd.DataFrame({"run": rate, "t": T, "k": rate, "x": np.exp(-rate * T), "y": y * np.exp(-T)})

    training = pd.concat([make_decay(0.3, 1.0), make_decay(0.9, 2.0)])
    found = verode.verify("x' = -k*x; y' = -y", training, test=make_decay(0.5, 0.0))
    assert found.test.free_run.rmse < 1e-6


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (HELD_OUT[["t", "x"]], "states of the data are 'x', 'y', and the test data has 'x'"),
        (HELD_OUT[["x", "y"]], "In the test data: .*time"),
        (STATES, "In the test data: The times are missing"),
        ({"states": STATES}, "It needs 'x'"),
        ("test.csv", "not the path 'test.csv'"),
    ],
)
def test_invalid_test_data_is_refused_before_any_step(test, message):
    steps = []
    with pytest.raises(verode.InputError, match=message):
        verode.discover(TRAINING, test=test, progress=steps.append)
    assert not steps


def test_a_failed_test_changes_the_verdict_and_no_choice():
    options = {"proposers": ["search"], "rounds": 1, "threads": 1}
    plain = verode.discover(TRAINING, **options)
    found = verode.discover(TRAINING, test=make_spiral(frequency=1.5), **options)
    assert plain.model is not None
    assert found.best.system == plain.best.system
    assert found.candidates.equals(plain.candidates)
    assert (found.status, found.best.status, found.model) == ("not verified", "not verified", None)
    assert found.verdict.startswith("Not verified: ") and "fails on the test data" in found.verdict


def test_a_forecast_far_above_the_noise_that_beats_a_constant_is_a_caveat():
    found = verode.verify(SPIRAL, TRAINING, test=make_spiral(frequency=1.1))
    assert found.status == "verified but not identified"
    assert "miss by far more than the noise" in found.test.check.caveat
    assert found.test.check.caveat in found.verdict


def test_runs_of_the_training_data_are_named_as_no_evidence():
    notes = verode.verify(SPIRAL, TRAINING, test=[TRAINING, HELD_OUT]).test.free_run.data.notes
    assert any(note.startswith("1 of the 2 test run(s) are in the training data") for note in notes)


@pytest.mark.parametrize(("speed", "decision"), [(1.0, "passed"), (1.5, "failed")])
def test_chaos_is_judged_within_its_horizon(simulate_measurements, speed, decision):
    def simulate_lorenz(start, factor):
        def compute_rates(t, s):
            return factor * np.array(
                [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]
            )

        return simulate_measurements(compute_rates, start, end=15, samples=750, noise=0.02)

    training, test = simulate_lorenz([-8.0, 7, 27], 1.0), simulate_lorenz([5.0, 9, 15], speed)
    found = verode.verify(LORENZ, *training, names=["x", "y", "z"], test=test)
    assert found.test.free_run.nmse > 0.5
    assert found.test.check.decision == decision
    assert "the noise of the start alone causes" in found.verdict


def test_outliers_and_noise_columns_of_the_test_data_are_left_out(expected_nmse):
    rng = np.random.default_rng(2)
    training, test = (frame.assign(hum=rng.standard_normal(len(T))) for frame in (TRAINING, HELD_OUT))
    test.loc[[30, 70], "x"] = -999.0, 5.0
    found = verode.discover(training, test=test, proposers=[], equations=[SPIRAL], refine="none")
    assert found.noise_model.noise_columns == ("hum",)
    cells = found.discounted_cells.query("data == 'test'")
    assert (list(cells["time"]), list(cells["value"])) == ([T[30], T[70]], [-999, 5])
    assert found.test.free_run.nmse == pytest.approx(expected_nmse, rel=0.05)
    assert found.test.check.decision == "passed"


@pytest.mark.parametrize(("frequency", "decision"), [(1.0, "passed"), (1.5, "failed")])
def test_a_few_coarse_samples_are_not_taken_for_noise(frequency, decision):
    test = make_spiral(frequency=frequency, seed=1)[::20]
    assert verode.verify(SPIRAL, TRAINING, test=test).test.check.decision == decision
