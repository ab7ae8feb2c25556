"""Files that release 0.1.0 (commit c7b97cc) wrote, beside the forecasts that it made from them."""

import json
from pathlib import Path

import numpy as np
import pytest

import verode
from verode.reduce.base import Reduction

DIRECTORY = Path(__file__).parent / "release-0.1.0"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
T, SNAPSHOT = np.array(EXPECTED["t"]), np.array(EXPECTED["snapshot"])


def test_a_model_forecasts_the_same_states_and_bands():
    model = verode.load(DIRECTORY / "driven-model.json")
    arguments = ([1.0, 0.5], T, {"k": 3.0}, {"u": np.sin})
    np.testing.assert_allclose(model.simulate(*arguments), EXPECTED["driven-model"]["states"], atol=1e-10)
    np.testing.assert_allclose(model.bands(*arguments), EXPECTED["driven-model"]["bands"], atol=1e-7)
    assert (model.time_label, model.labels["x"]) == ("Time (s)", "x (m)")


def test_a_second_order_model_keeps_its_velocity_unmeasured():
    model = verode.load(DIRECTORY / "second-order-model.json")
    assert (model.states, model.measured) == (("x", "x_dot"), ("x",))
    expected = EXPECTED["second-order-model"]["states"]
    np.testing.assert_allclose(model.simulate([1.0, 0.5], T), expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore::verode.ExtrapolationWarning")
def test_a_field_model_forecasts_the_same_field():
    forecast = verode.load(DIRECTORY / "field-model.json").forecast(SNAPSHOT, T, {"c": 2.4})
    np.testing.assert_allclose(forecast, EXPECTED["field-model"]["field"], atol=1e-6)


@pytest.mark.parametrize("kind", ["pod", "manifold", "autoencoder", "joint"])
def test_a_reduction_gives_the_same_coordinates_and_snapshot(kind):
    reduction = Reduction.load(DIRECTORY / f"{kind}.safetensors")
    coordinates = reduction.compress(SNAPSHOT[None])
    np.testing.assert_allclose(coordinates, EXPECTED[kind]["coordinates"], atol=1e-5)
    np.testing.assert_allclose(reduction.decompress(coordinates), EXPECTED[kind]["snapshot"], atol=1e-5)


@pytest.mark.parametrize("name", ["driven-model.json", "second-order-model.json"])
def test_saving_again_loses_nothing(name):
    assert verode.load(DIRECTORY / name).to_dict() == json.loads((DIRECTORY / name).read_text())
