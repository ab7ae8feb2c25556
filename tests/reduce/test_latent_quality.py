import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.reduce.latent_quality import (
    compute_participation_ratio,
    compute_roughness,
    compute_spectral_concentration,
)

ANGLE = 2 * np.pi * np.arange(400)[:, None] / 400


def make_circle(period_count):
    return np.hstack([np.cos(period_count * ANGLE), np.sin(period_count * ANGLE)])


def test_roughness_of_one_frequency_has_a_closed_form():
    expected = [(2 * np.sin(np.pi * period_count / 400)) ** 2 for period_count in (5, 40)]
    assert compute_roughness([make_circle(5), make_circle(40)]) == pytest.approx(np.mean(expected), rel=1e-6)


def test_roughness_of_white_noise_is_three():
    assert compute_roughness([np.random.default_rng(0).normal(size=(20_000, 2))]) == pytest.approx(
        3, rel=0.02
    )


def test_concentration_is_the_fraction_in_the_three_strongest_lines():
    signal = 7 + sum(amplitude * np.cos(k * ANGLE) for k, amplitude in [(3, 1), (8, 4), (9, 2), (20, 3)])
    assert compute_spectral_concentration([signal]) == pytest.approx(29 / 30)


def test_participation_counts_directions_by_their_variance():
    assert compute_participation_ratio([make_circle(3) * [1, 2]]) == pytest.approx(25 / 17)
    assert compute_participation_ratio([np.cos(ANGLE) * [1, 2, 3]]) == pytest.approx(1)
    assert compute_participation_ratio([np.cos(ANGLE)]) == pytest.approx(1)


@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_units_change_neither_roughness_nor_concentration(scale, shift):
    runs = list(np.random.default_rng(1).normal(size=(2, 50, 2)).cumsum(axis=1))
    transformed = [z * [scale, 1] + shift for z in runs]
    assert compute_roughness(transformed) == pytest.approx(compute_roughness(runs))
    assert compute_spectral_concentration(transformed) == pytest.approx(compute_spectral_concentration(runs))
