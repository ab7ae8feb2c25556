import tracemalloc
import warnings

import numpy as np
import pytest

from verode import InputError, Model, limits
from verode.equations import Symbols, parse_system
from verode.model import bands
from verode.rollout import ensemble, stiff

OSCILLATOR = Model(parse_system("x' = v; v' = -1.0*x", Symbols(("x", "v"))), covariance=np.array([[1e-14]]))


@pytest.fixture
def small_budgets(monkeypatch):
    monkeypatch.setattr(ensemble, "LONG_ROLLOUT_STEPS", 2000)
    monkeypatch.setattr(ensemble, "MAX_OPERATION_COUNT", 1e7)
    monkeypatch.setattr(stiff, "_MAX_STEPS", 500)


def test_a_long_oscillation_is_integrated_to_its_end():
    t = np.linspace(0, 1e5, 11)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(OSCILLATOR.simulate([1, 0], t)[:, 0], np.cos(t), atol=1e-4)


@pytest.mark.parametrize("method", ["simulate", "bands"])
def test_an_exhausted_budget_is_not_reported_as_a_blow_up(method, small_budgets):
    t = np.array([0, 10, 1e9])
    with pytest.warns(RuntimeWarning, match=r"step budget ran out before t = 1e\+09") as caught:
        x = np.array(getattr(OSCILLATOR, method)([1, 0], t))
    assert "blow" not in str(caught[0].message)
    np.testing.assert_allclose(x[..., 1, 0], np.cos(10), atol=1e-4)
    assert np.isnan(x[..., 2, :]).all()


def test_bands_stop_once_too_many_draws_exhaust_the_budget(small_budgets, monkeypatch):
    calls = []

    def record_stiff_call(*arguments):
        calls.append(arguments)
        return stiff.integrate_stiff(*arguments)

    monkeypatch.setattr(ensemble, "integrate_stiff", record_stiff_call)
    with pytest.warns(RuntimeWarning):
        OSCILLATOR.bands([1, 0], np.linspace(0, 1e6, 501))
    assert len(calls) == 5


def test_a_stiff_model_has_bands(monkeypatch):
    monkeypatch.setattr(ensemble, "LONG_ROLLOUT_STEPS", 2000)
    model = Model(
        parse_system("x' = 2.0; y' = 1e7*(x - y)", Symbols(("x", "y"))), covariance=np.diag([0.01, 1])
    )
    low, high = model.bands([0, 1], [0, 1])
    assert [low[1, 1], high[1, 1]] == pytest.approx([1.804, 2.196], abs=0.04)


def test_bands_hold_one_block_of_the_draws_at_a_time(monkeypatch):
    model = Model(
        parse_system("x' = -0.5*x + u", Symbols(("x",), inputs=("u",))), covariance=np.array([[1e-3]])
    )
    t = np.linspace(0, 5, 5000)
    expected = model.bands([1.0], t, inputs={"u": np.sin(t)})
    monkeypatch.setattr(bands, "_BLOCK_VALUE_COUNT", 100_000)
    tracemalloc.start()
    bounds = model.bands([1.0], t, inputs={"u": np.sin(t)})
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(bounds, expected, atol=1e-8)
    assert peak_bytes < 200 * len(t) * 8 / 2


def test_bands_over_the_sample_limit_are_rejected():
    with pytest.raises(InputError, match=f"the limit is {limits.MAX_BAND_SAMPLES:,}"):
        OSCILLATOR.bands([1, 0], np.arange(limits.MAX_BAND_SAMPLES + 1.0))
