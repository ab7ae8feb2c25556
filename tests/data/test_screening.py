import numpy as np
import pytest
from scipy import stats

from verode.data.from_arrays import build_trajectories
from verode.data.outliers import _compute_log_density, _fit_polynomial
from verode.data.screening import drop_noise_columns, screen_measurements
from verode.data.settings import NoiseSettings

T = np.linspace(0, 10, 200)
WAVE = 3 + np.sin(2 * T) * np.exp(-0.1 * T)
SETTINGS = NoiseSettings()


def add_noise(x, seed=0, std=0.02):
    return x + std * np.random.default_rng(seed).standard_normal(np.shape(x))


def list_discounted(y, t=T, **options):
    """The reason for each discounted row of one run of one state."""
    data = build_trajectories(y[:, None], t, **options)
    cells = screen_measurements(data, SETTINGS).discounted_cells
    return {int(np.searchsorted(t, cell.time)): cell.reason for cell in cells}


@pytest.mark.parametrize("seed", range(10))
def test_spikes_are_found_at_any_rows_and_in_any_unit(seed):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 10, 200))
    y, rows = add_noise(3 + np.sin(2 * t), seed), rng.choice(200, 8, replace=False)
    y[rows] += rng.choice([-1, 1], 8) * rng.uniform(1, 10, 8)
    assert list_discounted(y * 10.0 ** rng.integers(-9, 9), t) == dict.fromkeys(rows, "outlier")


@pytest.mark.parametrize("row", [0, 1, 100, 199])
def test_a_single_spike_is_found(row):
    assert list_discounted(add_noise(WAVE) + 5 * (np.arange(200) == row)) == {row: "outlier"}


@pytest.mark.parametrize("code", [-999.0, 0.0, 65535.0])
@pytest.mark.parametrize("rows", [[5, 90, 91], range(60, 100), range(180, 200), range(1, 200, 3)])
def test_a_repeated_code_is_a_dropout(code, rows):
    y = add_noise(WAVE)
    y[list(rows)] = code
    assert list_discounted(y) == dict.fromkeys(rows, "dropout")


@pytest.mark.parametrize("std", [0, 0.02])
@pytest.mark.parametrize("limits", [(2.5, np.inf), (-np.inf, 3.5), (2.5, 3.5)])
def test_values_at_a_sensors_limits_are_clipped(limits, std):
    y = add_noise(WAVE, std=std).clip(*limits)
    assert list_discounted(y) == dict.fromkeys(np.flatnonzero(np.isin(y, limits)), "clipped")


@pytest.mark.parametrize("seed", range(5))
def test_zeros_in_a_steep_signal_are_not_taken_for_its_lower_limit(seed):
    y, rows = (
        add_noise(np.exp(1.5 * np.sin(3 * T)), seed),
        np.random.default_rng(seed).choice(200, 8, replace=False),
    )
    y[rows] = 0
    discounted = list_discounted(y)
    assert "clipped" not in discounted.values()
    assert set(discounted) == set(rows)


def test_a_quantised_signal_that_saturates_is_clipped():
    y = np.round(add_noise(WAVE), 1).clip(max=3.4)
    assert list_discounted(y) == dict.fromkeys(np.flatnonzero(y == 3.4), "clipped")


def test_zeros_below_a_detection_limit_are_bounded_by_it():
    y = add_noise(np.exp(-0.3 * T), std=0.01)
    data = build_trajectories(np.where(y < 0.1, 0, y)[:, None], T)
    measurements = screen_measurements(data, SETTINGS)
    assert np.isnan(measurements.data.x[y < 0.1]).all()
    assert measurements.structure.clip_limits[0, 0] in (-np.inf, y[y >= 0.1].min())


SIGNALS = {
    "white noise": add_noise(WAVE),
    "exact": WAVE,
    "rounded": np.round(WAVE, 1),
    "rounded plateau": np.round(1 - np.exp(-3 * T), 6),
    "counts": np.random.default_rng(0).poisson(40 * np.exp(-T)) * 1.0,
    "log-normal": np.exp(add_noise(-2 * T, std=0.2)),
    "narrow peak": add_noise(np.exp(-(((T - 5) / 0.07) ** 2)), std=0.005),
    "fast transient": add_noise(10 * np.exp(-30 * T) + 0.1 * T),
    "kink": np.abs(T - 4.01),
    "step": add_noise(1.0 * (T > 5)),
    "square wave": np.sign(np.sin(3 * T + 0.1)),
    "start from rest": 1 - np.exp(-np.maximum(T - 2, 0)),
    "commensurate period": np.round(np.sin(np.arange(200) * np.pi / 10), 8),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_a_signals_own_features_are_kept(name):
    assert list_discounted(SIGNALS[name]) == {}


def test_screening_can_be_disabled():
    data = build_trajectories(np.where(T == 0, -999, WAVE)[:, None], T)
    assert screen_measurements(data, SETTINGS).discounted_cells
    assert screen_measurements(data, NoiseSettings(enabled=False)).data is data


def find_dropped(*runs, required=()):
    data = build_trajectories(list(runs), [T] * len(runs), names=["a", "b"])
    return drop_noise_columns(screen_measurements(data, SETTINGS), SETTINGS, required).noise_columns


def test_only_a_column_without_any_signal_is_dropped():
    noise = add_noise(np.full(200, 20.0), std=1)
    assert find_dropped(np.column_stack([WAVE, noise])) == ("b",)
    assert find_dropped(np.column_stack([WAVE, noise]), required=["b"]) == ()
    for signal in (0.2 * T, np.sin(40 * T), 30 * np.exp(-50 * T) + 9 * (T[1] == T)):
        assert find_dropped(np.column_stack([WAVE, noise + signal])) == ()
    assert find_dropped(np.column_stack([WAVE, noise]), np.column_stack([WAVE, noise[::-1] + 1])) == ()
    assert find_dropped(np.column_stack([noise[::-1], noise])) == ()


@pytest.mark.parametrize("seed", range(5))
def test_a_fast_signal_on_uneven_times_is_no_noise_column(seed):
    t = 0.1 * np.sort(np.random.default_rng(seed).choice(300, 150, replace=False))
    data = build_trajectories(np.column_stack([t, np.sin(8 * t + 3 * np.sin(0.7 * t))]), t)
    assert drop_noise_columns(screen_measurements(data, SETTINGS), SETTINGS).noise_columns == ()


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_the_local_polynomial_is_least_squares(degree):
    rng = np.random.default_rng(degree)
    t, y, rows = np.sort(rng.random(11)), rng.normal(size=11), np.delete(np.arange(11), 3)
    design = np.vander(t - t[3], degree + 1)
    coefficients, (sum_of_squares,), *_ = np.linalg.lstsq(design[rows], y[rows])
    leverage = np.linalg.inv(design[rows].T @ design[rows])[-1, -1]
    expected = (coefficients[-1], sum_of_squares / (9 - degree), leverage)
    assert _fit_polynomial(t, y, rows, 3, degree, np.empty((4, 11))) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("dof", [1.0, 3.0, 10.0])
def test_the_density_is_students(dof):
    values = np.linspace(-50, 50, 9)
    assert _compute_log_density(values, 2.0, dof) == pytest.approx(
        stats.t(dof, scale=2).logpdf(values), abs=0.01
    )
