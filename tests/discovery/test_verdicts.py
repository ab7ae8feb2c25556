"""What a discovery claims: its verdict, its rivals, its errors and each candidate's fate."""

import numpy as np
import pytest

import verode
from tests.discovery.systems import build_van_der_pol, compute_predator_prey_rates, evaluate_model, get_terms


@pytest.mark.parametrize("walk", [False, True], ids=["white noise", "random walk"])
@pytest.mark.parametrize(("samples", "columns"), [(150, 2), (150, 3), (1500, 2)])
def test_data_that_follow_no_equation_are_not_verified(walk, samples, columns):
    x = np.random.default_rng([samples, columns]).standard_normal((samples, columns))
    found = verode.discover(x.cumsum(axis=0) if walk else x, np.arange(samples), rounds=2)
    assert found.model is None
    assert not found.identified
    assert found.verdict.startswith("Not verified")
    assert len(found.best.states) == columns


def test_a_short_noisy_run_has_rivals_that_its_telling_start_separates(simulate_measurements):
    x, t = simulate_measurements(
        lambda t, x: [1.5 * x[0] / (1 + x[0]) - 0.4 * x[0]], [1.0], end=6, samples=60, noise=0.08
    )
    found = verode.discover(x, t)
    assert found.model
    assert not found.identified

    def compute_distance(start):
        paths = [model.simulate(start, t) for model in (found.model, *found.rivals)]
        return np.nanmax(np.ptp(paths, axis=0))

    assert compute_distance(found.telling_start) > 2 * compute_distance([1.0])


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_intervals_cover_the_true_constants_and_bands_the_true_path(simulate_measurements, noise):
    scores, inside = [], []
    for seed in range(8):
        x, t = simulate_measurements(
            compute_predator_prey_rates, [3.0 + seed / 4, 1.0], noise=noise, seed=seed
        )
        guess = "x0' = 1.2*x0 - 0.75*x0*x1; x1' = -0.85*x1 + 0.42*x0*x1"
        model = verode.verify(guess, x, t, refine="least-squares").model
        constants = model.constants
        scores += list((constants.value - [1.3, -0.7, -0.9, 0.4]) / constants.standard_error)
        truth, _ = simulate_measurements(compute_predator_prey_rates, [2.0, 3.0])
        low, high = model.bands(truth[0], t)
        inside.append(np.mean((low - 1e-4 <= truth) & (truth <= high + 1e-4)))
    assert np.mean(np.abs(scores) < 1.96) >= 0.85
    assert np.mean(inside) >= 0.8
    assert np.std(scores) > 0.5 or not noise


def test_units_time_origin_and_column_order_do_not_change_the_model(simulate_measurements):
    x, t = simulate_measurements(build_van_der_pol(1.0), [0.5, 0.2], noise=0.02)
    scales = np.array([1e6, 1.0])
    plain = verode.discover(x, t).model
    changed = verode.discover((x * scales)[:, ::-1], 1e3 * t + 1e6).model
    expected = (evaluate_model(plain, x) * scales / 1e3)[:, ::-1]
    assert evaluate_model(changed, (x * scales)[:, ::-1]) == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert [len(own) for own in get_terms(changed)] == [3, 1]


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_threads_do_not_change_a_result_and_every_candidate_has_a_fate(simulate_measurements, preset):
    x, t = simulate_measurements(build_van_der_pol(1.0), [0.5, 0.2], end=40, samples=401, noise=0.002)
    one, two = (verode.discover(x, t, preset=preset, decoded=2, threads=count) for count in (1, 2))
    assert one.best.system == two.best.system
    assert one.candidates.equals(two.candidates)
    fates = one.candidates.fate.value_counts()
    assert fates["selected"] == 1
    assert fates["outranked"] > 0


def test_a_verifier_steers_the_search_past_what_it_rejects(simulate_measurements):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0], noise=0.05)
    found = verode.discover(x, t, verifier=lambda model: len(model.system.constants) > 4)
    assert len(found.model.system.constants) == 5


def test_the_verdict_quotes_a_verifier_that_crashed(simulate_measurements):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0])
    found = verode.discover(x, t, proposers="search", rounds=0, verifier=lambda model: 1 / 0)
    assert found.model is None
    assert "ZeroDivisionError" in found.verdict


def test_the_simpler_of_two_equal_fits_wins(simulate_measurements):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0], noise=0.02)
    true = "x0' = 1.3*x0 - 0.7*x0*x1; x1' = -0.9*x1 + 0.4*x0*x1"
    found = verode.verify([f"{true} + 0.001*x0**2", true], x, t, refine="least-squares")
    assert len(found.model.system.constants) == 4
    assert "No rival was sought" in found.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beem": 3}, "no setting 'beem'"),
        ({"beam": 0}, "'beam' cannot be 0"),
        ({"verifiers": {"bond": 2}}, "no setting 'verifiers.bond'"),
        ({"proposers": []}, "no candidates"),
    ],
)
def test_bad_settings_are_named(simulate_measurements, options, message):
    with pytest.raises(verode.InputError, match=message):
        verode.discover(*simulate_measurements(compute_predator_prey_rates, [3.0, 1.0]), **options)
