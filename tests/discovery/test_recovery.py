"""Default settings recover known equations from SciPy's trajectories."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import verode
from tests.discovery.systems import (
    build_van_der_pol,
    compute_lorenz_rates,
    compute_predator_prey_rates,
    evaluate_model,
    get_terms,
)

VAN_DER_POL = [{"x1"}, {"x0", "x1", "x0**2*x1"}]


@pytest.mark.parametrize(
    ("rhs", "start"),
    [
        (lambda t, x: [0.4 - 0.7 * x[0] ** 1.37], [5.0]),
        (lambda t, x: [x[1], -4 * np.sin(x[0]) - 0.2 * x[1]], [2.5, 0.0]),
        (lambda t, x: [-2 * x[0] * x[1] / (0.7 + x[0]), x[0] * x[1] / (0.7 + x[0]) - 0.2 * x[1]], [4.0, 0.1]),
        (compute_lorenz_rates, [1.0, 2.0, 20.0]),
    ],
    ids=["real power", "sine", "shared denominator", "chaos"],
)
def test_clean_data_give_the_true_rates_away_from_the_run(simulate_measurements, rhs, start):
    x, t = simulate_measurements(rhs, start, end=8, samples=300)
    found = verode.discover(x, t)
    points = np.abs(x).max(axis=0) * np.random.default_rng(0).uniform(0.1, 1.5, (20, len(start)))
    assert evaluate_model(found.model, points) == pytest.approx(
        np.array([rhs(0, p) for p in points]), rel=1e-3
    )
    assert found.identified


@pytest.mark.parametrize("proposers", ["transformer", "search"])
def test_each_proposer_alone_finds_van_der_pol(simulate_measurements, proposers):
    found = verode.discover(*simulate_measurements(build_van_der_pol(1.5), [0.4, -0.3]), proposers=proposers)
    assert get_terms(found.model) == VAN_DER_POL
    assert found.model.system.constants == pytest.approx([1, -1, 1.5, -1.5], rel=1e-6)


def test_noise_uneven_times_missing_cells_and_an_outlier_first(simulate_measurements):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0], samples=400, noise=0.05)
    rng = np.random.default_rng(1)
    x[0] *= 1.1
    x[rng.random(x.shape) < 0.1] = np.nan
    kept = np.r_[0, np.sort(rng.permutation(399)[:200]) + 1]
    model = verode.discover(x[kept], t[kept]).model
    assert get_terms(model) == [{"x0", "x0*x1"}, {"x1", "x0*x1"}]
    assert model.system.constants == pytest.approx([1.3, -0.7, -0.9, 0.4], rel=0.05)


def test_the_errors_of_a_loose_solver_add_no_terms():
    t = np.linspace(0, 20, 301)
    x = solve_ivp(build_van_der_pol(1.0), (0, 20), [0.5, 0.2], t_eval=t).y.T
    assert get_terms(verode.discover(x, t).model) == VAN_DER_POL


def test_a_parameter_stays_a_symbol(simulate_measurements):
    values = [0.5, 0.8, 1.1, 1.5, 2.0]
    xs, ts = zip(
        *(simulate_measurements(build_van_der_pol(mu), [0.3, mu - 1], 12, 121) for mu in values), strict=True
    )
    model = verode.discover(list(xs), list(ts), parameters={"mu": values}).model
    assert get_terms(model) == [{"x1"}, {"x0", "x1*mu", "x0**2*x1*mu"}]
    x, t = simulate_measurements(build_van_der_pol(3.0), [1.0, 1.0])
    assert model.simulate(x[0], t, parameters={"mu": 3.0}) == pytest.approx(x, abs=1e-3)


def test_a_forced_duffing_oscillator_follows_another_input(simulate_measurements):
    def build_duffing(force):
        return lambda t, x: [x[1], x[0] - x[0] ** 3 - 0.3 * x[1] + force(t)]

    def compute_first_input(t):
        return 0.5 * np.cos(1.2 * t) + 0.3 * np.sin(0.37 * t)

    def compute_second_input(t):
        return 0.2 * np.sin(0.8 * t)

    x, t = simulate_measurements(build_duffing(compute_first_input), [1.0, 0.0], 40, 801, noise=0.02)
    model = verode.discover(x, t, inputs={"u": compute_first_input(t)}).model
    assert get_terms(model) == [{"x1"}, {"x0", "x1", "u", "x0**3"}]
    response, _ = simulate_measurements(build_duffing(compute_second_input), [1.0, 0.0], 40, 801)
    assert model.simulate([1, 0], t, inputs={"u": compute_second_input(t)}) == pytest.approx(
        response, abs=0.02
    )


def test_an_angle_that_wraps_gives_a_second_order_law(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: [x[1], 9 * np.sin(x[0]) - 0.1 * x[1]], [1.2, 0.0], samples=600)
    model = verode.discover(np.angle(np.exp(1j * x[:, :1])), t, names=["theta"]).model
    assert get_terms(model) == [{"theta_dot"}, {"theta_dot", "sin(theta)"}]
    assert sorted(model.system.constants) == pytest.approx([-0.1, 9], rel=1e-4)


def test_knowledge_guides_what_is_found(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: [x[1], -4 * np.sin(x[0]) - 0.2 * x[1]], [0.6, 0.0], noise=0.02)
    free = verode.discover(x, t, knowledge={"known": {"x0": "x1"}, "required": {"x1": ["sin(x0)"]}})
    assert free.model.system.format_equations()["x0"] == "x1"
    assert get_terms(free.model)[1] == {"x1", "sin(x0)"}
    assert "sin" not in str(verode.discover(x, t, knowledge={"forbidden": ["sin"]}).model)
