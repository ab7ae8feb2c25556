"""Each kind of noise is named, and the law is found under it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import verode
from verode.data.from_arrays import build_trajectories
from verode.data.smoothing import smooth_trajectories

T = np.linspace(0, 12, 200)
LOGISTIC = 200 / (1 + 99 * np.exp(-T))
LAW = "n' = n - 0.005*n**2"
SPRING = np.exp(-0.1 * T)[:, None] * np.column_stack(
    [np.cos(2 * T), -0.1 * np.cos(2 * T) - 2 * np.sin(2 * T)]
)


def draw_autoregressive_noise(rng, correlation=0.9):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.standard_normal(len(T) + 100))[100:]


SAMPLERS = {
    "additive": lambda rng: LOGISTIC + rng.normal(0, 3, len(T)),
    "proportional": lambda rng: LOGISTIC * rng.normal(1, 0.1, len(T)),
    "log-normal": lambda rng: LOGISTIC * rng.lognormal(0, 0.3, len(T)),
    "count": lambda rng: rng.poisson(LOGISTIC) * 1.0,
}


@pytest.mark.parametrize("kind", SAMPLERS)
def test_the_noise_is_named_and_the_law_is_found(kind):
    found = verode.discover(SAMPLERS[kind](np.random.default_rng(1))[:, None], T, names=["n"])
    noise = found.noise_model.states["n"]
    assert (noise.kind, noise.correlation_time) == (kind, 0)
    assert list(found.model.constants.term) == ["n", "n**2"]
    assert list(found.model.constants.value) == pytest.approx([1, -0.005], rel=0.1)


def test_autocorrelated_noise_is_named_keeps_the_order_and_widens_the_errors():
    errors = []
    for seed in range(6):
        noise = draw_autoregressive_noise(np.random.default_rng(seed))
        y, correlation = LOGISTIC + 3 * noise, np.corrcoef(noise[1:], noise[:-1])[0, 1]
        found = verode.discover(y[:, None], T, names=["n"], proposers="search", max_degree=2)
        assert found.model.states == ("n",)
        assert np.exp(-T[1] / found.noise_model.states["n"].correlation_time) == pytest.approx(
            correlation, abs=0.1
        )
        rate = found.model.constants.set_index("term").loc["n"]
        errors.append((rate.value - 1) / rate.standard_error)
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 2


def test_a_wrong_laws_residuals_are_not_taken_for_noise():
    y = SAMPLERS["additive"](np.random.default_rng(0))
    found = verode.verify("n' = 0.6*n - 0.003*n**2", y[:, None], T, names=["n"])
    assert found.noise_model.states["n"].correlation_time == 0
    assert found.model is None


def test_spikes_codes_clipping_and_a_noise_column_together():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(SPRING + 0.01 * rng.standard_normal(SPRING.shape), columns=["x", "v"])
    table = table.assign(t=T, x=table.x.clip(upper=0.5), room=rng.normal(20, 1, len(T)))
    table.loc[[20, 21, 150], "v"] = -999
    table.loc[80, "x"] = 7
    found = verode.discover(table)
    assert list(found.model.constants.value) == pytest.approx([1, -4.01, -0.2], rel=0.03)
    assert found.noise_model.noise_columns == ("room",)
    counts = found.discounted_cells.reason.value_counts().to_dict()
    assert counts == {"dropout": 3, "outlier": 1, "clipped": (table.x == 0.5).sum()}
    with pytest.raises(verode.InputError, match="'cot' is not expected"):
        verode.verify("x' = cot(v); v' = -x; room' = 0", table)
    for equations in (found.model, "x' = v; v' = -4.01*x - 0.2*v"):
        assert verode.verify(equations, table).model.states == ("x", "v")
    assert verode.verify("x' = v; v' = -4.01*x - 0.2*v; room' = 0", table).model.states == ("x", "v", "room")


@pytest.mark.parametrize(
    ("rows", "values"), [([90, 91], [25, 18]), (range(60, 68), np.linspace(5, 9, 8)), ([199], -999), ([0], 3)]
)
def test_suspect_cells_are_discounted_if_the_law_fits_only_without_them(rows, values):
    x = SPRING + 0.01 * np.random.default_rng(0).standard_normal(SPRING.shape)
    x[list(rows)] = np.reshape(values, (-1, 1))
    found = verode.verify("x' = v; v' = -4.01*x - 0.2*v", x, T, names=["x", "v"])
    assert found.model
    assert sorted(found.discounted_cells.time) == list(np.repeat(T[list(rows)], 2))
    assert "no real peak" in found.verdict


def test_a_transient_that_the_law_explains_is_kept():
    x = np.column_stack([np.exp(-0.3 * T), 10 * np.exp(-50 * T) + np.exp(-0.3 * T)])
    x += 0.01 * np.random.default_rng(0).standard_normal(x.shape)
    found = verode.verify("a' = -0.3*a; b' = 49.7*a - 50*b", x, T, names=["a", "b"])
    assert found.model
    assert found.discounted_cells.empty


def test_codes_in_an_input_are_interpolated():
    u = np.sin(T)
    y = (
        2 * (0.7 * u - np.cos(T)) / 1.49
        + 3 * np.exp(-0.7 * T)
        + np.random.default_rng(0).normal(0, 0.02, len(T))
    )
    u[[40, 90, 150]] = -999
    found = verode.discover(y[:, None], T, names=["x"], inputs={"u": u})
    assert dict(zip(found.model.constants.term, found.model.constants.value, strict=True)) == pytest.approx(
        {"x": -0.7, "u": 2}, rel=0.02
    )
    assert "3 value(s) of the input u" in " ".join(found.data.notes)


def test_counts_with_many_zeros_keep_their_noise():
    for seed in range(4):
        y = np.random.default_rng(seed).poisson(10 * np.exp(-0.7 * T))[:, None] * 1.0
        assert verode.verify("n' = -0.7*n", y, T, names=["n"]).model


def test_a_spike_neither_hides_an_angles_wrapping_nor_imitates_it():
    spiked = 0.4 * SPRING[:, :1] + 5 * (T[50] == T)[:, None]
    assert not verode.verify("x'' = -4.01*x - 0.2*x'", spiked, T, names=["x"]).data.notes[:-1]
    angle = np.where(T[50] == T, -999, (2 * T) % (2 * np.pi))
    assert verode.verify("x' = 2", angle[:, None], T, names=["x"]).model


@pytest.mark.parametrize("seed", range(5))
def test_positive_data_stay_positive_when_smoothed(seed):
    t, rng = np.linspace(0, 24, 25), np.random.default_rng(seed)
    x = 200 / (1 + 199 * np.exp(-t))
    y = np.column_stack([rng.poisson(x), x * rng.lognormal(0, 0.1, 25), x + rng.normal(0, 5, 25)])
    y[1, 1] = np.nan
    assert smooth_trajectories(build_trajectories(y, t)).x.min() > 0
