"""Gap detection, and its use in downsampling and in the table reader's notes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from verode.data.downsampling import downsample_trajectories
from verode.data.from_arrays import build_trajectories
from verode.data.gaps import find_gaps
from verode.data.tables import read_frames


@pytest.mark.parametrize(
    ("t", "expected"),
    [
        ([], []),
        ([0], []),
        ([0, 100], [False]),
        ([0, 1, 2, 12], [False, False, False]),
        ([0, 1, 2, 13], [False, False, True]),
        ([0, 11, 12, 13], [True, False, False]),
    ],
)
def test_a_gap_is_strictly_longer_than_min_ratio_steps(t, expected):
    is_gap = find_gaps(np.array(t, dtype=float), 10)
    assert (is_gap.dtype, is_gap.tolist()) == (bool, expected)


@pytest.mark.parametrize("t", [np.geomspace(1e-4, 1e4, 200), np.r_[0:10:0.1, 10:200:5]])
def test_a_change_of_sampling_rate_is_not_a_gap(t):
    assert np.diff(t).max() > 10 * np.median(np.diff(t))
    assert not find_gaps(t, 10).any()
    assert "gap" not in read_frames(pd.DataFrame({"t": t, "x": np.sin(t)})).notes[1]


@seed(0)
@given(st.integers(0, 2**32), st.integers(3, 300), st.floats(-6, 6), st.floats(2, 50))
def test_exactly_the_inserted_gaps_are_found(rng_seed, step_count, log_scale, min_ratio):
    rng = np.random.default_rng(rng_seed)
    steps = rng.uniform(0.8, 1.2, step_count)
    candidates = np.arange(rng.integers(step_count), step_count, 8)
    expected = candidates[rng.random(len(candidates)) < 0.5]
    steps[expected] = min_ratio * rng.uniform(1.3, 100, len(expected))
    t = 10**log_scale * np.cumsum(np.r_[rng.normal(0, 100), steps])
    np.testing.assert_array_equal(np.flatnonzero(find_gaps(t, min_ratio)), expected)


def test_downsampling_splits_at_gaps_and_at_long_ranges_of_empty_rows():
    t = np.r_[0:50, 100:250].astype(float)
    x = np.where((t >= 150) & (t < 200), np.nan, np.sin(t))
    runs = downsample_trajectories(build_trajectories(x, t), 1000).runs
    assert [(run.t[0], run.t[-1]) for run in runs] == [(0, 49), (100, 149), (200, 249)]
