"""Noise estimation, smoothing, downsampling and unwrapping, on known signals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.data.downsampling import downsample_trajectories
from verode.data.from_arrays import build_trajectories
from verode.data.noise import estimate_noise, estimate_noise_levels
from verode.data.positions import unwrap_angles
from verode.data.smoothing import smooth_trajectories

T = np.linspace(0, 30, 1500)
WHITE_NOISE = np.random.default_rng(0).standard_normal(len(T))


@given(st.floats(-5, -1), st.floats(-6, 6))
def test_additive_noise_is_measured_in_any_unit(level, unit):
    x = 10**unit * (np.sin(T) + 10**level * WHITE_NOISE)
    assert estimate_noise_levels(build_trajectories(x[:, None], T)) == pytest.approx(
        [10 ** (level + unit)], rel=0.15
    )


def test_proportional_noise_is_distinguished_from_additive_noise():
    noise = estimate_noise(build_trajectories((np.exp(-T / 5) * (1 + 0.05 * WHITE_NOISE))[:, None], T).runs)
    assert noise.relative == pytest.approx([0.05], rel=0.15)
    assert noise.additive < 1e-3


def test_smoothing_removes_most_noise_and_fills_missing_cells():
    x = np.column_stack([np.sin(T) + 0.1 * WHITE_NOISE, np.cos(T)])
    x[5::7, 0] = np.nan
    errors = smooth_trajectories(build_trajectories(x, T)).x - np.column_stack([np.sin(T), np.cos(T)])
    assert np.all(np.sqrt(np.mean(errors**2, axis=0)) < [0.03, 1e-6])


@pytest.mark.parametrize("periods", [10, 3000])
def test_a_long_run_is_downsampled_without_aliasing(periods):
    t = np.linspace(0, 2 * np.pi * periods, 100_000)
    downsampled = downsample_trajectories(build_trajectories(np.sin(t)[:, None], t), 2000)
    assert downsampled.samples <= 2400
    for run in downsampled.runs:
        assert run.x[:, 0] == pytest.approx(np.sin(run.t), abs=1e-4)
        assert np.diff(run.t).max() < 0.5


@pytest.mark.parametrize("period", [2 * np.pi, 360])
def test_a_rotation_is_unwrapped_and_a_large_oscillation_is_unchanged(period):
    x = period * np.column_stack([T / 4, 0.45 * np.sin(T)])
    wrapped = np.column_stack([x[:, 0] % period, x[:, 1]])
    assert unwrap_angles(build_trajectories(wrapped, T)).x == pytest.approx(x)
