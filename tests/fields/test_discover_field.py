import json
import warnings

import numpy as np
import pytest
import xarray as xr

import verode
from tests.fields import synthetic
from verode.cli import main
from verode.fields.coverage import ExtrapolationWarning
from verode.reduce.errors import compute_relative_errors
from verode.reduce.pod import Pod
from verode.studies.field_discovery.synthetic import add_field_noise, generate_decay, generate_two_tones

T = 0.1 * np.arange(400)
X = np.linspace(0, 2 * np.pi, 64, endpoint=False)
UNEVEN_T = np.sort(np.random.default_rng(0).uniform(0, 40, 400))


def run_discovery(snapshots, t, **options):
    """Without the transformer and the search rounds, to save time."""
    return verode.discover_field(snapshots, t, proposers=["search"], rounds=0, **options)


def make_close_tones(t):
    return sum(np.cos(k * X - rate * t[:, None]) / k for k, rate in enumerate((2.17, 1.69, 2.08), 1))


def make_heat_field(t):
    return sum(np.exp(-0.02 * k * k * t[:, None]) * np.sin(k * X / 2) / k for k in range(1, 12))


@pytest.mark.parametrize(
    ("field", "t", "training_count", "noise"),
    [
        (synthetic.make_pulse, T, 250, 0.0),
        (synthetic.make_pulse, UNEVEN_T, 200, 0.02),
        (lambda t: synthetic.make_wave(t, 1.5), 3 * T[:60], 24, 0.0),
        (generate_two_tones, T, 250, 0.1),
        (make_close_tones, T, 250, 0.02),
        (generate_decay, T, 250, 0.0),
        (make_heat_field, T, 250, 0.0),
    ],
    ids=["pulse", "uneven", "short", "two tones", "close tones", "decay", "heat"],
)
@pytest.mark.filterwarnings("ignore::verode.fields.coverage.ExtrapolationWarning")
def test_later_snapshots_are_forecast_from_the_first_of_them(field, t, training_count, noise):
    clean = field(t)
    observed = add_field_noise(clean, noise)
    model = run_discovery(observed[:training_count], t[:training_count]).model
    assert (
        compute_relative_errors(
            clean[training_count:], model.forecast(observed[training_count], t[training_count:])
        ).mean()
        < 0.03
    )


def test_components_of_any_size_and_masked_cells_are_forecast():
    wave = synthetic.make_wave(T, 1.5)
    field = np.stack([1e-3 * wave, 1e4 * np.roll(wave, 3, axis=1) ** 2], axis=1)
    field[:, :, 3:6, 2:5] = np.nan
    forecast = run_discovery(field[:250], T[:250], component_axis=0).model.forecast(field[250], T[250:])
    np.testing.assert_array_equal(np.isnan(forecast), np.isnan(field[250:]))
    assert all(compute_relative_errors(field[250:, i], forecast[:, i]).max() < 1e-3 for i in (0, 1))


def test_a_cycle_attracts_only_where_the_data_show_it():
    growing = synthetic.make_hopf_field(T)
    found = run_discovery(growing, T)
    assert (found.cycle.decision, found.identified) == ("attracts", True)
    other = synthetic.make_hopf_field(T, start=(0.0, 0.4))
    assert compute_relative_errors(other, found.model.forecast(other[0], T)).max() < 0.01
    settled = run_discovery(synthetic.make_hopf_field(T, start=(1.0, 0.0)), T)
    assert settled.model and not settled.identified and "cannot tell" in settled.verdict


@pytest.mark.parametrize(("summed", "verifier"), [(False, "fit"), (True, "reduction")])
def test_white_noise_and_a_random_walk_are_not_verified(summed, verifier):
    steps = np.random.default_rng(0).normal(size=(100, 300))
    found = run_discovery(steps.cumsum(axis=0) if summed else steps, T[:100])
    assert found.model is None and found.metrics["verified"] == 0
    assert "Not verified" in found.verdict
    assert found.verifiers.set_index("verifier").decision[verifier] == "failed"


def test_a_standing_wave_needs_its_rate_of_change():
    u, rate = (np.sin(X) * wave(2 * T[:150, None]) for wave in (np.cos, np.sin))
    found = run_discovery(u, T[:150])
    assert found.model is None and "rate of change" in found.verdict
    assert run_discovery(np.stack([u, rate], axis=1), T[:150], component_axis=0).model


def make_scaled_pulse(c):
    return c * synthetic.make_pulse(T[:200] + c, speed=2 - 1 / c)


@pytest.fixture(scope="module")
def parametric_model():
    values = [1.0, 1.5, 2.0, 3.0]
    return run_discovery([make_scaled_pulse(c) for c in values], T[:200], parameters={"c": values}).model


def test_frequency_and_amplitude_depend_on_a_parameter(parametric_model):
    unseen = make_scaled_pulse(2.4)
    with warnings.catch_warnings(action="error"):
        assert (
            compute_relative_errors(unseen, parametric_model.forecast(unseen[0], T[:200], {"c": 2.4})).max()
            < 0.005
        )
    assert abs(parametric_model.equations["z2"].subs({"z1": 1, "z2": 0, "c": 10})) == pytest.approx(
        1.9, rel=1e-4
    )


@pytest.mark.parametrize(
    ("start", "c", "message"),
    [
        (make_scaled_pulse(4)[0], 4, "c = 4 is outside the discovery range, 1 to 3"),
        (make_scaled_pulse(2)[0] + np.cos(40 * np.linspace(0, 6, 96)), 2, "snapshot is unlike"),
        (3 * make_scaled_pulse(2)[0], 2, "coordinates are outside"),
    ],
    ids=["parameter", "snapshot", "coordinates"],
)
def test_an_extrapolation_warns_also_after_loading(parametric_model, tmp_path, start, c, message):
    parametric_model.save(tmp_path / "model.json")
    with pytest.warns(ExtrapolationWarning) as caught:
        loaded = verode.load(tmp_path / "model.json").forecast(start, T[:50], {"c": c})
    assert any(message in str(warning.message) for warning in caught)
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(loaded, parametric_model.forecast(start, T[:50], {"c": c}))


@pytest.mark.parametrize(
    "corruption",
    [
        {"arrays": "AAAA"},
        {"coverage": {"parameters": [], "coordinates": [], "distance": 1}},
        {"description": {}},
    ],
)
def test_a_damaged_reduction_is_rejected(parametric_model, tmp_path, corruption):
    stored = parametric_model.to_dict()
    stored["reduction"] |= corruption
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(verode.InputError, match="reduction"):
        verode.load(tmp_path / "model.json")


def test_a_forecast_rejects_another_grid_or_a_missing_parameter(parametric_model):
    with pytest.raises(verode.InputError, match="grid"):
        parametric_model.forecast(np.zeros(7), T, {"c": 2})
    with pytest.raises(verode.InputError, match="c"):
        parametric_model.forecast(make_scaled_pulse(2)[0], T)


def test_pod_may_replace_the_default_reduction():
    field = np.sin(X - 2 * T[:200, None]) + 0.75 * np.sin(2 * X - 4 * T[:200, None])
    found = run_discovery(field, T[:200], reduction="pod", rank=2)
    assert isinstance(found.model.reduction, Pod)
    assert found.errors["end_to_end"] == pytest.approx(0.6, abs=0.01)


def test_the_command_discovers_a_model_from_a_netcdf_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    field = synthetic.make_wave(T, 1.5)
    stored = xr.Dataset({"u": (("x", "y", "time"), field[:200].transpose(1, 2, 0))}, {"time": T[:200]})
    stored.to_netcdf("wave.nc", engine="h5netcdf")
    assert main(["discover", "wave.nc", "--field", "u", "--out", "result", "--no-track"]) == 0
    assert "z1' = " in capsys.readouterr().out
    forecast = verode.load("result/model.json").forecast(field[200], T[200:])
    assert compute_relative_errors(field[200:], forecast).max() < 1e-3
