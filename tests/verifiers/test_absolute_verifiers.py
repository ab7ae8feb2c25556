"""The verifiers `fit`, `interval`, `forecast` and `structure`."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint

import verode

TIMES = np.linspace(0, 5, 60)
X = 2 * np.exp(-0.8 * TIMES) + 0.002 * np.random.default_rng(0).standard_normal(len(TIMES))
DECAY, WRONG_RATE = "x' = -0.8*x", "x' = -0.1*x"


def get_checks(equations, x=X, **options):
    found = verode.verify(equations, x, TIMES, names=["x"], **options)
    return found.verifiers.set_index("verifier")


def test_the_true_equation_passes_and_a_wrong_sign_fails():
    names = ["fit", "forecast"]
    assert set(get_checks(DECAY)["decision"][names]) == {"passed"}
    assert set(get_checks("x' = 3*x")["decision"][names]) == {"failed"}


def test_without_refinement_the_forecast_uses_the_given_constants_and_says_so():
    check = get_checks(WRONG_RATE, refine="none").loc["forecast"]
    assert check.decision == "failed"
    assert check.explanation.endswith(
        "constants are as given, and may have been fitted to these samples too."
    )


def test_with_refinement_the_forecast_fits_the_constants_again_and_says_so():
    check = get_checks(WRONG_RATE, refine="least-squares").loc["forecast"]
    assert check.decision == "passed"
    assert check.explanation.endswith("its constants were fitted again, to the first two thirds only.")


@pytest.mark.parametrize("refine", ["none", "least-squares"])
def test_the_forecast_claims_no_fit_for_equations_without_constants(refine):
    check = get_checks("x' = -x", np.exp(-TIMES), refine=refine).loc["forecast"]
    assert check.explanation.endswith("It has no constants to fit.")


def test_the_settings_hold_the_limits():
    settings = {"fit_limit": 0.02, "forecast_limit": 0.05, "tolerance": 2}
    checks = get_checks(DECAY, verifiers=settings)
    assert list(checks["limit"][["fit", "forecast"]]) == pytest.approx([0.04, 0.1])


def run_fit_verifiers(equations, x, t=None, **options):
    """The Checks of the best-ranked equations, by name, of the verifiers in `verode.verifiers.fit`."""
    names = {} if t is None else {"names": ["x", "y", "z"][: np.reshape(x, (len(t), -1)).shape[1]]}
    checks = verode.verify(equations, x, t, **names, **options).pool[0].checks
    return {c.name: c for c in checks if c.name in ("fit", "interval", "forecast", "structure")}


def get_failed_names(checks):
    assert len(checks) == 4
    return {name for name, check in checks.items() if check.failed}


def add_noise(x, std, seed=0):
    return x + std * np.random.default_rng(seed).standard_normal(np.shape(x))


@pytest.mark.parametrize("refine", ["none", "least-squares"])
def test_the_logistic_law_passes_on_a_short_noisy_plateau(refine):
    t = np.linspace(0, 24, 25)
    clean = 200 / (1 + 9 * np.exp(-0.6 * t))
    for seed in range(10):
        counts = np.random.default_rng(seed).poisson(clean).astype(float)
        for x in (counts, add_noise(clean, 0.1 * clean, seed)):
            checks = run_fit_verifiers("x' = 0.6*x - 0.003*x**2", x, t, refine=refine)
            assert not get_failed_names(checks) and not checks["fit"].caveat, seed


@pytest.mark.parametrize(("noise", "beta"), [(0.0, "8/3"), (0.0, "2.667"), (0.1, "8/3")])
def test_chaos_passes_with_exact_or_rounded_constants(noise, beta):
    def compute_rates(x, _):
        return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]

    t = np.linspace(0, 30, 900)
    x = add_noise(odeint(compute_rates, [-8, 8, 27], t, rtol=1e-11, atol=1e-11), noise)
    checks = run_fit_verifiers(f"x' = 10*(y - x); y' = x*(28 - z) - y; z' = x*y - {beta}*z", x, t)
    assert not get_failed_names(checks) and not checks["fit"].caveat


def test_a_signal_that_is_weaker_than_the_noise_passes_only_if_it_is_significant():
    t = np.linspace(0, 5, 400)
    assert not run_fit_verifiers(DECAY, add_noise(2 * np.exp(-0.8 * t), 0.7), t)["fit"].failed
    assert "explain no motion" in run_fit_verifiers(DECAY, add_noise(0 * t, 0.7), t)["fit"].explanation


def test_under_proportional_noise_the_smallest_decades_count():
    t = np.linspace(0, 20, 100)
    fast, slow = 1e6 * np.exp(-1.2 * t), 1e3 * np.exp(-0.2 * t)
    factors = np.exp(add_noise(0 * t, 0.05))
    assert "interval" in get_failed_names(run_fit_verifiers("x' = -1.2*x", (fast + slow) * factors, t))
    assert not get_failed_names(run_fit_verifiers("x' = -1.2*x", fast * factors, t))


def test_a_wrong_frequency_fails_although_short_segments_follow_the_data():
    t = np.linspace(0, 25, 600)
    x = add_noise(np.column_stack([np.cos(t), np.sin(t)]), 0.01)
    assert run_fit_verifiers("x' = -1.08*y; y' = 1.08*x", x, t)["fit"].failed
    over_short_segments = run_fit_verifiers(
        "x' = -1.08*y; y' = 1.08*x", x, t, verifiers={"fit_max_path_length": 1}
    )
    assert not over_short_segments["fit"].failed


def test_a_rollout_that_fails_on_longer_segments_is_judged_as_far_as_it_gets():
    t = np.linspace(0, 10, 48)
    check = run_fit_verifiers("x' = -0.7*sqrt(x)", add_noise(10 - 0.8 * t, 0.01), t)["fit"]
    assert check.failed and "segments" not in check.explanation


def test_an_oscillator_that_loses_phase_over_many_periods_passes():
    t = np.linspace(0, 1200, 2000)
    phase = t + 3 * np.sin(t / 200)
    checks = run_fit_verifiers(
        "x' = -y; y' = x", add_noise(np.column_stack([np.cos(phase), np.sin(phase)]), 0.01), t
    )
    assert not get_failed_names(checks)
    assert "segments" in checks["fit"].explanation and checks["fit"].caveat


@pytest.mark.parametrize(("ripple", "is_approximate"), [(0.0, False), (1e-5, False), (0.01, True)])
def test_structure_far_above_the_noise_gives_a_caveat_unless_it_is_negligible(ripple, is_approximate):
    x = np.round(2 * np.exp(-0.8 * TIMES) + ripple * np.sin(3 * TIMES), 8)
    found = verode.verify(DECAY, x, TIMES, names=["x"], selection={"requires_rival_search": False})
    assert found.model is not None
    # The ripple's standard deviation is 1.35% of that of the decay.
    assert (
        bool(re.search(r"approximate: their error in x is 1\.[34]%", " ".join(found.caveats)))
        == is_approximate
    )
    assert found.identified != is_approximate


def test_a_missed_transient_fails_although_nearly_all_variance_is_explained():
    t = np.linspace(0, 10, 400)
    checks = run_fit_verifiers("x' = 1", add_noise(t + 1.5 * np.exp(-1.5 * t), 0.001), t)
    assert checks["fit"].value < 0.02
    assert checks["interval"].failed and checks["interval"].explanation.startswith("From time 0 to 1.2")


def test_a_missing_term_fails_if_it_changes_the_long_run():
    t = np.linspace(0, 10, 150)
    x = add_noise(np.exp(-0.02 * t)[:, None] * np.column_stack([np.cos(2 * t), np.sin(2 * t)]), 0.01)
    checks = run_fit_verifiers("x' = -2*y; y' = 2*x", x, t)
    assert get_failed_names(checks) == {"structure"}
    assert "added to the equation of" in checks["structure"].explanation
    assert not get_failed_names(run_fit_verifiers("x' = -2*y - 0.02*x; y' = 2*x - 0.02*y", x, t))


def test_a_significant_error_in_a_constant_passes_if_it_changes_little():
    check = run_fit_verifiers("x' = -0.78*x", X, TIMES)["structure"]
    assert "nats likelier" in check.explanation
    assert 0 < check.value < 0.01


def test_the_published_pendulum_law_passes_as_an_approximation(reference_data):
    equations = "theta' = omega; omega' = 64.22*sin(theta) - 0.067*omega"
    checks = run_fit_verifiers(equations, pd.read_csv(reference_data / "pendulum/fit.csv"))
    assert not get_failed_names(checks) and checks["fit"].caveat
