"""Every entry point converts new data to the units of a model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
import xarray as xr

import verode
from verode.tracking.pyfunc import Forecaster

FAST_OPTIONS = ("--proposers", "search", "--no-track")
MINUTES = 10.0 * np.arange(100)
DECAY = 10 * np.exp(-0.003 * MINUTES)
DATES = pd.Timestamp("2024-01-12 20:00") + pd.to_timedelta(MINUTES, "min")
TIME_COLUMNS = {
    "dates": {"when": DATES},
    "zoned dates": {"time": DATES.tz_localize("Europe/Berlin")},
    "durations": {"time": DATES - DATES[0]},
    "day first": {"Date": DATES.strftime("%d/%m/%Y %H:%M")},
    "compact": {"timestamp": DATES.strftime("%Y%m%d%H%M").astype(int)},
    "compact clock": {"time": DATES.strftime("%H%M").astype(int)},
    "clock": {"time": DATES.strftime("%H:%M")},
    "date and clock": {"date": DATES.strftime("%Y-%m-%d"), "time": DATES.strftime("%I:%M %p")},
    "parts": {name: getattr(DATES, name) for name in ("year", "month", "day", "hour", "minute")},
}


def fit_decay(frame, **options):
    return verode.verify("y' = -0.002*y", frame, refine="least-squares", **options).model


@pytest.mark.parametrize("kind", TIME_COLUMNS)
def test_the_mlflow_model_reads_times_as_the_discovery_did(kind, tmp_path):
    frame = pd.DataFrame({**TIME_COLUMNS[kind], "y": DECAY})
    fit_decay(frame, **({"time": "when"} if "when" in frame else {})).save(tmp_path / "model.json")
    forecaster = Forecaster(verode.load(tmp_path / "model.json"))
    # The last two are too short to determine their format, or have a spacing that implies another unit.
    for rows in (frame, frame[:3], frame[::12]):
        np.testing.assert_allclose(forecaster.predict(rows)["y"], rows["y"], rtol=1e-5)


def test_the_mlflow_model_forecasts_each_run_in_its_own_units():
    model = fit_decay(pd.DataFrame({"t (min)": MINUTES, "y (V)": DECAY}))
    runs = [pd.DataFrame({"run": run, "t (s)": 60 * MINUTES, "y (mV)": 1e3 * run * DECAY}) for run in (1, 2)]
    frame = pd.concat(runs).sort_values("t (s)", kind="stable")
    for table in (frame, frame.drop(columns="run")):
        np.testing.assert_allclose(
            Forecaster(model).predict(table)["y (V)"], frame["y (mV)"] / 1e3, rtol=1e-5
        )


@pytest.mark.parametrize("name", ["t", "time (min)"])
def test_elapsed_times_are_not_read_in_the_format_of_the_model_s_clock(name):
    model = fit_decay(pd.DataFrame({**TIME_COLUMNS["compact clock"], "y": DECAY}))
    forecast = Forecaster(model).predict(pd.DataFrame({name: [0, 50, 100, 110], "y": 10.0}))
    np.testing.assert_allclose(forecast["y"], DECAY[[0, 5, 10, 11]], rtol=1e-5)


def test_simulate_takes_dates():
    model = fit_decay(pd.DataFrame({"time": DATES, "y": DECAY}))
    for t in (DATES[::12], DATES[::12].to_numpy(), list(DATES[::12])):
        np.testing.assert_allclose(model.simulate([10], t)[:, 0], DECAY[::12], rtol=1e-5)
    with pytest.raises(verode.InputError, match="no known unit"):
        fit_decay(DECAY[:, None], t=MINUTES, names=["y"]).simulate([10], DATES)


def test_a_complex_column_keeps_its_imaginary_part():
    t = np.linspace(0, 5, 60)
    z = (1 + 0.5j) * np.exp((2j - 0.2) * t)
    frame = pd.DataFrame({"t": t, "z": z})
    model = verode.verify("z_re' = -0.2*z_re - 2*z_im; z_im' = 2*z_re - 0.2*z_im", frame).model
    for forecast in (
        Forecaster(model).predict(frame),
        model.simulate([z[0]], t),
        model.simulate({"z": z[0]}, t),
    ):
        np.testing.assert_allclose(forecast, np.c_[z.real, z.imag], atol=1e-7)
    with pytest.raises(verode.InputError, match="is complex"):
        Forecaster(fit_decay(pd.DataFrame({"t": MINUTES, "y": DECAY}))).predict(
            frame.rename(columns={"z": "y"})
        )


def test_verify_converts_the_data_to_the_model_s_units(run_verode):
    model = fit_decay(pd.DataFrame({"time": DATES, "y (V)": DECAY}))
    model.save("model.json")
    hourly = pd.DataFrame({"time": DATES[0] + 6 * (DATES - DATES[0]), "y (mV)": 1e3 * DECAY**6})
    hourly.to_csv("hourly.csv", index=False)
    assert verode.verify(model, hourly).model.labels == {"y": "y (V)"}
    result = run_verode("verify", "model.json", "hourly.csv", "--no-track")
    assert (result.status, "Converted to the units of the model" in result.err) == (0, True)


def test_a_sweep_s_validation_data_is_converted(run_verode):
    pd.DataFrame({"t (min)": MINUTES, "y": DECAY}).to_csv("a.csv", index=False)
    pd.DataFrame({"t (s)": 60 * MINUTES, "y": DECAY / 2}).to_csv("b.csv", index=False)
    Path("params.yaml").write_text(
        "sweeps: {one: {space: {max_degree: [1]}, settings: {proposers: [search]}}}"
    )
    assert run_verode("sweep", "a.csv", "--validation", "b.csv", "--no-track").status == 0
    assert pd.read_csv(next(Path("results").rglob("trials.csv")))["validation_nmse"][0] < 1e-6


def test_simulate_converts_its_inputs(run_verode):
    Path("model.json").write_text(
        '{"format": 1, "states": ["x"], "inputs": ["u"], "equations": {"x": "u"}, '
        '"labels": {"u": "u (V)"}, "time": "t (s)"}'
    )
    Path("u.csv").write_text("t (ms),u (mV)\n0,500\n4000,500\n")
    result = run_verode("simulate", "model.json", "--x0", 0, "--inputs", "u.csv")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(result.out)), [[0, 0], [4, 2]])


def test_a_complex_field_is_forecast_as_one_and_axes_by_their_names(tmp_path):
    t, x = np.linspace(0, 20, 200), np.linspace(0, 2 * np.pi, 6, endpoint=False)
    wave = xr.DataArray(np.exp(1j * (x[:, None] + 2 * x - 2 * t[:, None, None])), dims=("time", "y", "x"))
    verode.discover_field(wave, t).model.save(path := tmp_path / "model.json")
    forecast = verode.load(path).forecast(wave[50].T, t[50:60])
    np.testing.assert_allclose(forecast, wave[50:60].transpose("time", "x", "y"), atol=1e-3)
    np.testing.assert_allclose(
        verode.load(path).forecast(wave[50].to_numpy(), t[50:60]), wave[50:60], atol=1e-3
    )


def read_constants(directory):
    constants = verode.load(f"{directory}/model.json").constants
    return {(row.equation, row.term): row.value for row in constants.itertuples()}


def test_compact_timestamps_give_the_rate_in_a_stated_unit(run_verode, reference_data):
    assert (
        run_verode(
            "discover", reference_data / "cases/compact_timestamps.csv", "--out", "out", *FAST_OPTIONS
        ).status
        == 0
    )
    assert read_constants("out") == {("y", "y"): pytest.approx(-0.003, rel=0.01)}
    assert verode.load("out/model.json").time_label == "timestamp (minutes since 2024-01-20 06:00:00)"


def test_two_clocks_give_one_first_order_equation(run_verode, reference_data):
    paths = [reference_data / f"cases/clock_{unit}.csv" for unit in ("seconds", "milliseconds")]
    assert run_verode("discover", *paths, "--out", "out", *FAST_OPTIONS).status == 0
    assert read_constants("out") == {("V", "V"): pytest.approx(-0.5, rel=1e-4)}


def test_complex_values_give_their_exact_equations(run_verode, reference_data):
    assert (
        run_verode(
            "discover", reference_data / "cases/complex_values.csv", "--out", "out", "--no-track"
        ).status
        == 0
    )
    x, y = sympy.symbols("z_re z_im")
    rate = sympy.expand((1 + 2j - (1 + 0.5j) * (x**2 + y**2)) * (x + 1j * y))
    equations = verode.load("out/model.json").equations
    found = sympy.expand(equations["z_re"] + sympy.I * equations["z_im"])
    found = found.subs({symbol: sympy.Symbol(symbol.name) for symbol in found.free_symbols})
    expected, actual = (sympy.Poly(side, x, y).as_dict() for side in (rate, found))
    assert {k: complex(v) for k, v in actual.items()} == pytest.approx(
        {k: complex(v) for k, v in expected.items()}, abs=1e-4
    )
    assert run_verode("verify", "out", reference_data / "cases/complex_values.csv", "--no-track").status == 0
