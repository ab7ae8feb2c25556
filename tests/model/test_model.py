import numpy as np
import pytest

from verode import InputError, Model
from verode.equations import Symbols, parse_system

X = Symbols(("x",))
T = np.linspace(0, 2, 9)


@pytest.mark.parametrize("t", [T + 1e6, -T])
def test_x0_is_the_state_at_the_first_time_in_either_direction(t):
    x = Model(parse_system("-0.5*x", X)).simulate([3.0], t)
    np.testing.assert_allclose(x[:, 0], 3 * np.exp(-0.5 * (t - t[0])), rtol=1e-8)


def test_an_input_may_be_a_function_or_its_samples():
    model = Model(parse_system("u", Symbols(("x",), inputs=("u",))))
    np.testing.assert_allclose(model.simulate([0], T, inputs={"u": np.cos})[:, 0], np.sin(T), atol=1e-8)
    np.testing.assert_allclose(model.simulate([0], T, inputs={"u": T**2})[:, 0], T**3 / 3, atol=1e-8)


def test_a_blow_up_warns_and_leaves_nan():
    with pytest.warns(RuntimeWarning, match="before t = 1.25"):
        x = Model(parse_system("x**2", X)).simulate([0.9], T)
    assert np.isnan(x[:, 0]).tolist() == (T > 1 / 0.9).tolist()


def test_the_band_of_a_constant_rate_is_its_normal_interval():
    low, high = Model(parse_system("2", X), covariance=np.array([[0.01]])).bands([0.0], T)
    np.testing.assert_allclose([2 * T - low[:, 0], high[:, 0] - 2 * T], [0.196 * T] * 2, rtol=0.1)


def test_bands_are_quantiles_of_the_draws_and_unbounded_where_many_blow_up():
    model = Model(parse_system("0.5*x**2", X), covariance=np.array([[0.01]]))
    rates = np.array([system.constants for system in model.draw_systems(200)])
    low, high = (bound[:, 0] for bound in model.bands([1.0], T, level=0.8))
    x = 1 / (1 - rates * T[:5])
    np.testing.assert_allclose(low[:5], np.quantile(x, 0.1, axis=0, method="lower"), rtol=1e-5)
    np.testing.assert_allclose(high[:5], np.quantile(x, 0.9, axis=0, method="higher"), rtol=1e-5)
    assert (low[-1], high[-1]) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"x0": [1, 2]}, "one finite value for each of x"),
        ({"t": [0, 1, 1]}, "strictly increasing"),
        ({"parameters": {}}, "needs a value for the parameter 'k'"),
        ({"parameters": {"K": 1}}, "no parameter 'K'"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_invalid_arguments_name_their_cause(arguments, cause):
    model = Model(parse_system("-2*k*x", Symbols(("x",), ("k",))), covariance=np.eye(1))
    with pytest.raises(InputError, match=cause):
        model.bands(**{"x0": [1], "t": T, "parameters": {"k": 1}} | arguments)
