import numpy as np
import pytest

from verode.data.from_arrays import build_trajectories
from verode.data.noise import estimate_noise, estimate_noise_levels


def test_a_run_at_exactly_zero_is_no_evidence_of_small_noise():
    t = np.linspace(0, 10, 200)
    measured = 5 + 3 * np.sin(t) + 0.1 * np.random.default_rng(0).standard_normal(len(t))
    noise = estimate_noise(build_trajectories([measured, 0 * t], [t, t]).runs)
    assert noise.compute_std(np.array([0.0, 8.0])) == pytest.approx([0.1, 0.1], rel=0.25)


def test_the_slope_of_a_short_record_does_not_count_as_noise():
    t = np.linspace(0, 2, 7)
    x = np.exp(-t)
    assert estimate_noise_levels(build_trajectories(x, t))[0] < 0.02 * x.std()
