"""The `chance` verifier, and the marginal likelihoods that it compares."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import verode
from benchmarks.null_inputs import sample_smooth_curves
from verode.verifiers.chance.error_models import Series, fit_error_model
from verode.verifiers.chance.marginal_likelihood import integrate_linear_model
from verode.verifiers.chance_settings import ChanceSettings

TIMES = np.linspace(0, 5, 60)
X = 2 * np.exp(-0.8 * TIMES) + 0.002 * np.random.default_rng(0).standard_normal(len(TIMES))
DECAY = "x' = -0.8*x"


def get_chance_check(found):
    return next(check for check in found.pool[0].checks if check.name == "chance")


def check_equations(equations, x=X, t=TIMES, **options):
    names = ["x", "y"][: np.reshape(x, (len(t), -1)).shape[1]]
    return get_chance_check(verode.verify(equations, x, t, names=names, **options))


def test_the_integral_over_the_unknowns_is_a_normal_density():
    rng, offsets = np.random.default_rng(0), np.array([0, 5, 6, 12])
    system = rng.normal(size=(12, 2, 1 + 3 + 2))
    own_columns = block_diag(*(rows[:, :, 4:].reshape(-1, 2) for rows in np.split(system, offsets[1:-1])))
    jacobian = np.hstack([system[:, :, 1:4].reshape(-1, 3), own_columns])
    density = multivariate_normal(cov=np.eye(24) + jacobian @ jacobian.T)

    expected = density.logpdf(system[:, :, 0].ravel()) + 12 * math.log(2 * math.pi)
    assert integrate_linear_model(system, offsets) == pytest.approx(expected)


def test_the_error_model_tells_noise_a_random_walk_and_a_smooth_curve_apart():
    rng, t, ones = np.random.default_rng(0), np.linspace(0, 10, 200), np.ones(200)

    def fit_process(values):
        series = Series(t, values - values.mean(), ones, ones, np.array([0, 200]), 1e-10)
        return fit_error_model([series], ChanceSettings()).process

    assert fit_process(rng.normal(size=200)) is None
    assert fit_process(rng.normal(size=200).cumsum()).order == 1
    smooth_process = fit_process(100 * sample_smooth_curves(t, 1, rng)[:, 0])
    assert smooth_process.order == 8
    assert 1 < smooth_process.time_scale < 3


def test_the_true_equation_passes_decisively_and_a_wrong_sign_fails():
    check = check_equations(DECAY)
    assert (check.decision, check.caveat) == ("passed", "")
    assert check_equations("x' = 3*x").failed


def test_given_constants_are_charged_only_if_they_are_fitted():
    given, fitted = check_equations(DECAY), check_equations(DECAY, refine="least-squares")
    assert given.explanation.endswith("presumed not to have been chosen from these data.")
    assert fitted.explanation.endswith("Its terms are as given.")
    # The rate is fixed to about 1 part in 3000, which is 8 nats.
    assert 7 < math.log(fitted.value / given.value) < 12


def test_proposed_constants_are_charged_even_without_refinement():
    check = get_chance_check(verode.discover(X, TIMES, refine="none", proposers=["search"]))
    assert check.explanation.endswith("after charges for its terms, constants and initial states.")


def test_the_settings_hold_the_limits():
    assert check_equations(DECAY, verifiers={"chance_limit": 0.1, "tolerance": 2}).limit == pytest.approx(0.2)
    check = check_equations(DECAY, verifiers={"chance_max_sample_count": 59})
    assert (check.decision, check.explanation) == ("not applicable", "It needs data of at most 59 samples.")


def test_a_pass_that_is_not_decisive_bars_identification():
    found = verode.verify(DECAY, X, TIMES, names=["x"], verifiers={"chance_decisive_limit": 1e-100})
    assert found.model is not None
    assert not found.identified
    assert any("no dynamics" in caveat for caveat in found.caveats)


def test_the_value_does_not_depend_on_units():
    rescaled = check_equations("x' = -0.008*x", 1e6 * X, 100 * TIMES)
    assert math.log(rescaled.value) == pytest.approx(math.log(check_equations(DECAY).value), abs=0.3)


@pytest.mark.parametrize(("equation", "x"), [(DECAY, 2 * np.exp(-0.8 * TIMES)), ("x' = 0.5", 1 + TIMES / 2)])
def test_exact_data_are_decisive(equation, x):
    assert check_equations(equation, x, refine="least-squares").value < 1e-4


def test_the_true_equation_passes_under_autocorrelated_noise():
    t = np.linspace(0, 5, 150)
    noise = lfilter([0.005], [1, -0.9], np.random.default_rng(0).standard_normal(len(t)))
    assert check_equations(DECAY, 2 * np.exp(-0.8 * t) + noise, t).decision == "passed"


def test_an_approximate_law_of_dense_and_precise_data_passes():
    t = np.linspace(0, 40, 1500)
    x = np.column_stack([np.cos(t) + 0.02 * np.cos(3 * t), np.sin(t) + 0.02 * np.sin(5 * t)])
    check = check_equations("x' = -1.0*y; y' = 1.0*x", x, t, refine="least-squares")
    assert (check.decision, check.caveat) == ("passed", "")


@pytest.mark.parametrize("seed", range(2))
def test_no_candidate_for_a_smooth_random_curve_passes(seed):
    t = np.linspace(0, 10, 100)
    found = verode.discover(sample_smooth_curves(t, 1, np.random.default_rng(seed)), t, rounds=1, shortlist=3)
    assert set(found.candidates["chance_decision"].dropna()) - {""} == {"failed"}


def test_restarts_alone_are_no_evidence():
    t = np.arange(24.0)
    steps = (t >= 12) + 0.01 * np.random.default_rng(0).standard_normal(len(t))
    # Two segments fit the step to the noise, which is 70 nats better than any process does.
    assert check_equations("x' = -0.001*x", steps, t, refine="least-squares").value > 0.1


@pytest.mark.parametrize("species", ["caudatum", "aurelia"])
def test_a_logistic_law_is_discovered_and_passes_on_gause_monocultures(reference_data, species):
    found = verode.discover(pd.read_csv(reference_data / f"measured/gause_{species}.csv"), max_degree=2)
    assert get_chance_check(found).decision == "passed"


def test_a_lotka_volterra_model_is_discovered_and_passes_on_gause_cultures(reference_data):
    table = pd.read_csv(reference_data / "measured/gause_competition.csv")
    found = verode.discover(table, run="Treatment", time="Day", max_degree=2)
    assert get_chance_check(found).decision == "passed"
