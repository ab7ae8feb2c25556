import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.data.from_arrays import build_trajectories
from verode.data.windows import cut_windows, select_evenly_spaced_indices
from verode.errors import InputError


def make_runs(lengths):
    times = [np.arange(float(length)) for length in lengths]
    return build_trajectories([np.column_stack([t, -t]) for t in times], times)


def test_twelve_runs_give_an_early_and_a_late_window_each():
    windows = cut_windows(make_runs([301] * 12))
    assert [(w.name, w.t[0], len(w)) for w in windows] == [
        (str(i), s, 151) for i in range(12) for s in (0, 150)
    ]


def test_one_run_gives_24_overlapping_windows_of_a_fifth_of_its_length():
    windows = cut_windows(make_runs([250]))
    assert [w.t[0] for w in windows] == list(np.rint(np.linspace(0, 199, 24)))
    assert {len(w) for w in windows} == {51}
    assert list(select_evenly_spaced_indices(24, 8)) == [0, 3, 7, 10, 13, 16, 20, 23]


def test_as_many_windows_as_runs_are_the_whole_runs():
    assert [len(w) for w in cut_windows(make_runs([90, 120, 30]), 3)] == [90, 120, 30]


@given(st.lists(st.integers(1, 400), max_size=40), st.integers(1, 30), st.none() | st.integers(3, 100))
def test_windows_are_distinct_slices_of_their_runs(lengths, count, samples):
    lengths = [*lengths, 20]
    windows = cut_windows(make_runs(lengths), count, samples)
    assert 1 <= len(windows) <= count
    assert len({(w.name, w.t[0]) for w in windows}) == len(windows)
    for window in windows:
        assert (np.diff(window.t) == 1).all()
        assert len(window) >= min(lengths[int(window.name)], samples or 20) >= 3


def test_samples_with_a_missing_cell_are_left_out():
    x = np.ones((100, 2))
    x[::7, 1] = np.nan
    assert all(np.isfinite(w.x).all() for w in cut_windows(build_trajectories(x, np.arange(100.0))))
    x[::2, 0] = x[1::2, 1] = np.nan
    with pytest.raises(InputError, match="Fill the missing cells"):
        cut_windows(build_trajectories(x, np.arange(100.0)))
