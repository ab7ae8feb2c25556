import numpy as np
import pandas as pd
import pytest

from verode.data.tables import read_frames, read_trajectories
from verode.data.units import convert_values, is_unit
from verode.errors import InputError

T = np.arange(25) / 4
X = 20 + np.exp(-T)


def read_pair(first_names, second_names, t=T, x=X, **options):
    frames = [pd.DataFrame(np.c_[T, X], columns=first_names), pd.DataFrame(np.c_[t, x], columns=second_names)]
    return read_frames(frames, **options)


@pytest.mark.parametrize(
    ("first", "second", "factor"),
    [("Time (s)", "Time (ms)", 1e3), ("t [min]", "time_s", 60), ("day", "hours", 24), ("t/s", "T (µs)", 1e6)],
)
def test_times_are_converted_to_the_first_unit(first, second, factor):
    data = read_pair([first, "x"], [second, "x"], t=factor * T)
    np.testing.assert_allclose(data.runs[1].t, T)
    assert data.time_label == first
    assert any(note.startswith(f"Converted in DataFrame 1: {second!r}") for note in data.notes)


@pytest.mark.parametrize("options", [{}, {"states": "x"}, {"states": [1]}])
@pytest.mark.parametrize(
    ("first", "second", "x"),
    [
        ("V", "mV", 1e3 * X),
        ("°C", "K", X + 273.15),
        ("mg/L", "g/m^3", X),
        ("Volt", "kV", X / 1e3),
        ("cells/ml", "cells/L", 1e3 * X),
        ("psu", "PSU", X),
    ],
)
def test_variables_are_converted_to_the_first_unit(first, second, x, options):
    data = read_pair(["t", f"x ({first})"], ["t", f"x [{second}]"], x=x, **options)
    np.testing.assert_allclose(data.runs[1].x[:, 0], X)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["t", "x (V)"], ["t", "x (A)"]),
        (["t", "x (CFU/ml)"], ["t", "x (CFU/l)"]),
        (["t", "x (Hz)"], ["t", "x (rad/s)"]),
        (["t", "x"], ["t", "x (mV)"]),
        (["t (s)", "x"], ["t (frames)", "x"]),
        (["t", "x"], ["t (ms)", "x"]),
    ],
)
def test_units_that_cannot_be_converted_are_rejected_by_name(first, second):
    with pytest.raises(InputError, match=r"DataFrame 0 .* DataFrame 1 .* cannot be converted") as error:
        read_pair(first, second)
    assert all(repr(name) in str(error.value) for name in set(first) ^ set(second))


def test_inputs_and_parameters_are_converted_too():
    frames = [
        pd.DataFrame({"t": T, "x": X, f"u ({unit})": factor * T, f"k ({unit})": factor * 2.0})
        for unit, factor in (("m", 1), ("cm", 100))
    ]
    run = read_frames(frames, inputs="u", parameters="k").runs[1]
    np.testing.assert_allclose([*run.parameters, *run.inputs[:, 0]], [2, *T])


def test_time_unit_converts_numbers_that_state_theirs():
    data = read_frames(pd.DataFrame({"Time (ms)": 1e3 * T, "x": X}), time_unit="minutes")
    np.testing.assert_allclose(data.runs[0].t, T / 60)
    assert data.time_label == "Time (minutes)"


def test_a_file_without_a_header_takes_the_units_of_the_first(write_file):
    frame = pd.DataFrame({"t (s)": T, "x (V)": X})
    paths = [
        write_file(frame.to_csv(index=False), "a.csv"),
        write_file(frame.to_csv(index=False, header=False), "b.csv"),
    ]
    np.testing.assert_allclose(read_trajectories(paths, time=0).runs[1].x[:, 0], X)


def test_a_unit_after_a_slash_is_converted_too():
    data = read_pair(["t", "U/V"], ["t", "U/mV"], x=1e3 * X, states=[1])
    np.testing.assert_allclose(data.runs[1].x[:, 0], X)


def test_cf_spellings_are_understood():
    assert convert_values(np.array(1.0), "m s-1", "cm/s") == pytest.approx(100)


@pytest.mark.parametrize("text", ["m**9**9**9", "9^9^9^9", "m^99999999", "__import__('os')", "m/" * 99])
def test_arithmetic_in_a_unit_is_rejected(text):
    assert not is_unit(text)
