"""Compact timestamps, clocks and times in several columns, against pandas' own calendar arithmetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.data.tables import read_frames, read_trajectories
from verode.errors import InputError


def make_frame(**time_columns):
    frame = pd.DataFrame(time_columns)
    return frame.assign(x=np.sin(np.arange(len(frame))))


def assert_elapsed(data, stamps, run_index=0):
    unit = data.time_label.partition("(")[2].partition(" since")[0]
    expected = (stamps - stamps.min()) / pd.Timedelta(1, unit)
    np.testing.assert_allclose(data.runs[run_index].t, np.sort(expected), atol=1e-9)


@pytest.mark.parametrize("name", ["timestamp", "time", "Date"])
@pytest.mark.parametrize(
    ("date_format", "step"),
    [
        ("%Y%m%d%H%M%S", "7s"),
        ("%Y%m%d%H%M", "10min"),
        ("%Y%m%d%H", "3h"),
        ("%Y%m%d", "D"),
        ("%Y%m", "MS"),
        ("%Y%j", "D"),
        ("%y%m%d", "D"),
        ("%d%m%Y", "D"),
        ("%H%M", "10min"),
        ("%H%M", "1h"),
        ("%H%M%S", "20s"),
    ],
)
def test_compact_timestamps_become_elapsed_time(date_format, step, name, write_file):
    stamps = pd.date_range("2023-12-01 23:50", periods=400, freq=step)
    path = write_file(make_frame(**{name: stamps.strftime(date_format)}).to_csv(index=False))
    # pandas reads the digits as integers, which drops leading zeros.
    for data in (read_trajectories(path), read_frames(pd.read_csv(path))):
        assert_elapsed(data, stamps)
        assert date_format in data.notes[1]


@pytest.mark.parametrize(
    "t",
    [
        np.arange(60),
        np.arange(1000, 1050),
        np.arange(1900, 1960),
        np.arange(0, 2400, 100),
        np.arange(0, 1500, 50),
        np.arange(0, 3000, 10),
        np.r_[0:55:5, 100:2100:100],
        np.r_[0:60:10, 100:1000:50],
        np.r_[0:21, 100:121, 200:221],
        np.outer(10 ** np.arange(7), [1, 2, 5]).ravel(),
        1_700_000_000 + 60 * np.arange(50),
        45_000 + np.arange(50) / 24,
    ],
    ids=lambda t: f"{t[0]}-{t[1]}-{t[-1]}",
)
def test_plain_numbers_stay_numbers(t):
    data = read_frames(make_frame(time=t))
    assert data.time_label == "time"
    np.testing.assert_array_equal(data.runs[0].t, t)


@given(st.integers(0, 10**7), st.integers(1, 10**4), st.integers(20, 200))
def test_evenly_spaced_integers_keep_their_spacing(start, step, count):
    t = read_frames(make_frame(time=start + step * np.arange(count))).runs[0].t
    np.testing.assert_allclose(np.diff(t), step)


def test_digits_that_may_be_a_clock_need_their_format():
    stamps = pd.Timestamp("2024-01-01 10:00") + pd.to_timedelta(
        np.cumsum(np.tile([3, 7, 4, 9, 5, 6], 8)), "min"
    )
    frame = make_frame(time=stamps.strftime("%H%M").astype(int))
    assert_elapsed(read_frames(frame, date_format="%H%M"), stamps)
    np.testing.assert_array_equal(read_frames(frame, date_format="number").runs[0].t, frame["time"])
    with pytest.raises(InputError, match="--date-format '%H%M' or --date-format 'number'"):
        read_frames(make_frame(time=np.r_[1000:1058:2, 1140:1158:2, 1245:1259:2, 1340:1358:2]))


def test_a_header_determines_the_format_of_digits():
    digits = np.r_[600:2400:100, 2330, 2350]
    assert read_frames(make_frame(**{"time (HHMM)": digits})).runs[0].t[-2] == 17.5
    even_clock = pd.date_range("10:00", periods=30, freq="10min").strftime("%H%M").astype(int)
    np.testing.assert_array_equal(read_frames(make_frame(**{"time (ms)": even_clock})).runs[0].t, even_clock)


def test_an_invalid_compact_date_is_reported():
    digits = pd.date_range("2024-01-01", periods=40).strftime("%Y%m%d").astype(int).to_numpy().copy()
    digits[5] = 20240230
    with pytest.raises(InputError, match="row 5: 'time' holds '20240230'"):
        read_frames(make_frame(time=digits))


@pytest.mark.parametrize("is_newest_first", [False, True])
@pytest.mark.parametrize("step", ["10min", "1h", "8h"])
@pytest.mark.parametrize("date_format", ["%I:%M %p", "%I:%M:%S %p", "%H:%M", "%H:%M:%S"])
def test_every_clock_runs_past_midnight(date_format, step, is_newest_first):
    stamps = pd.date_range("2024-01-01 21:00", periods=40, freq=step)
    frame = make_frame(time=stamps.strftime(date_format))
    data = read_frames(frame[::-1] if is_newest_first else frame)
    assert_elapsed(data, stamps)
    np.testing.assert_array_equal(data.x[:, 0], frame["x"])


def test_minutes_and_seconds_run_past_the_hour():
    stamps = pd.date_range("2024-01-01 10:58", periods=40, freq="10s")
    assert_elapsed(read_frames(make_frame(time=stamps.strftime("%M:%S"))), stamps)


def test_a_gap_of_over_twelve_hours_stays_a_gap():
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.r_[0:300:15, 1200:1400:15], "min")
    data = read_frames(make_frame(time=stamps.strftime("%H:%M:%S")))
    assert_elapsed(data, stamps)
    np.testing.assert_array_equal(data.x[:, 0], np.sin(np.arange(len(stamps))))


def test_hours_past_24_are_not_read_as_minutes():
    frame = make_frame(time=[f"{hour}:30" for hour in range(40)])
    with pytest.raises(InputError, match="'%H:%M' or --date-format '%M:%S'"):
        read_frames(frame)
    data = read_frames(frame, date_format="%H:%M")
    assert (data.runs[0].t[-1], data.time_label) == (39, "time (hours since 00:30:00)")


def test_each_run_has_its_own_midnight():
    stamps = pd.date_range("2024-01-01", periods=21, freq="h")
    frame = make_frame(run=np.tile([1, 2], 21), time=np.repeat(stamps.strftime("%H:%M:%S"), 2))
    for options in ({}, {"split_runs": True}):
        table = frame.sort_values("run", kind="stable")
        data = read_frames(table.drop(columns="run") if options else table, **options)
        assert [run.t.tolist() for run in data.runs] == [list(range(21))] * 2


def test_a_twelve_hour_clock_without_am_or_pm_is_not_sorted():
    stamps = pd.date_range("2024-01-01 11:00", periods=40, freq="5min")
    with pytest.raises(InputError, match=r"'01:00:00', where time goes back.*column of dates"):
        read_frames(make_frame(time=stamps.strftime("%I:%M:%S")))


@pytest.mark.parametrize(
    ("step", "formats"),
    [
        ("MS", {"Year": "%Y", "Month": "%m"}),
        ("MS", {"month": "%b", "year": "%Y"}),
        ("D", {"year": "%Y", "month": "%m", "day": "%d"}),
        ("D", {"year": "%Y", "DOY": "%j"}),
        ("7D", {"year": "%G", "week": "%V"}),
        ("5h", {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"}),
        ("30min", {"year": "%Y", "doy": "%j", "hour": "%H%M"}),
        ("30min", {"year": "%Y", "month": "%m", "day": "%d", "time": "%H:%M"}),
        ("5h", {"date": "%Y-%m-%d", "hour": "%H"}),
        ("30min", {"date": "%Y%m%d", "time": "%H%M"}),
        ("30min", {"Date": "%d %b %Y", "Time": "%I:%M %p"}),
        ("10min", {"hour": "%H", "minute": "%M"}),
    ],
)
def test_several_columns_make_one_time(step, formats, write_file):
    stamps = pd.date_range("2023-12-31 20:00" if step != "MS" else "2023-12-01", periods=60, freq=step)
    columns = {name: stamps.strftime(date_format) for name, date_format in formats.items()}
    data = read_trajectories(write_file(make_frame(**columns).to_csv(index=False)))
    assert (data.symbols.variables, len(data.runs)) == (("x",), 1)
    assert_elapsed(data, stamps)


def test_a_month_beside_yearly_rows_is_a_variable():
    data = read_frames(make_frame(year=np.arange(1990, 2020), month=3 + np.arange(30) % 4))
    assert (data.symbols.states, data.runs[0].t[0]) == (("month", "x"), 1990)


def test_a_date_that_does_not_exist_is_reported():
    with pytest.raises(InputError, match=r"row 28.*does not exist"):
        read_frames(make_frame(year=2023, month=2, day=np.arange(1, 31)))


@pytest.mark.parametrize("count", [30, 120])
def test_times_that_span_decades_stay_numbers(count):
    for t in (
        np.logspace(-5, 5, count),
        np.r_[0:10:0.1, 10:200:10],
        np.unique(np.geomspace(1, 2e3, count).round()),
    ):
        np.testing.assert_array_equal(read_frames(make_frame(t=t)).runs[0].t, t)


@pytest.mark.parametrize(
    "t",
    [
        np.r_[0:60, 100:150],
        np.r_[1900:1960, 2000:2021],
        np.add.outer(np.r_[0:500:100], np.r_[0:60:10]).ravel(),
    ],
)
def test_gaps_that_happen_to_fit_a_clock_are_never_read_as_one(t):
    with pytest.raises(InputError, match="--date-format 'number'"):
        read_frames(make_frame(time=t))


def test_leading_zeros_of_evenly_spaced_numbers_do_not_make_a_clock():
    data = read_frames(make_frame(time=[f"{t:04}" for t in range(0, 2100, 50)]))
    np.testing.assert_array_equal(data.runs[0].t, np.arange(0, 2100, 50))


@pytest.mark.parametrize(
    ("name", "date_format", "step"),
    [("year", "%Y%m", "MS"), ("date", "%Y.%m", "MS"), ("time", "%Y%m%d%H%M%S%f", "700ms")],
)
def test_uncommon_compact_dates_are_read(name, date_format, step, write_file):
    stamps = pd.date_range("2023-12-01", periods=100, freq=step)
    assert_elapsed(
        read_trajectories(
            write_file(make_frame(**{name: stamps.strftime(date_format).str[:17]}).to_csv(index=False))
        ),
        stamps,
    )


def test_a_restarted_stopwatch_is_not_the_next_hour():
    with pytest.raises(InputError, match="--split-runs"):
        read_frames(make_frame(time=[f"{minute}:00" for minute in range(0, 44, 2)] * 2), date_format="%M:%S")


@pytest.mark.parametrize(("time", "state"), [("date", "min"), ("year", "dy"), ("day", "HR"), ("year", "Mo")])
def test_a_state_named_like_a_part_of_the_time_stays_a_state(time, state):
    t = pd.date_range("2024", periods=30) if time == "date" else np.arange(1990, 2020)
    frame = make_frame(**{time: np.tile(t, 2), "run": np.repeat([1, 2], 30), state: 1 + np.arange(60) % 7})
    assert list(read_frames(frame).labels.values()) == [state, "x"]


@pytest.mark.parametrize(("coarse", "fine", "ratio"), [("hour", "minutes", 60), ("week", "day", 7)])
def test_a_running_total_is_not_added_to_a_coarser_time(coarse, fine, ratio):
    with pytest.raises(InputError, match="Choose with --time"):
        read_frames(make_frame(**{coarse: np.arange(64) // ratio, fine: np.arange(64)}))


def test_two_digit_years_cross_the_century():
    stamps = pd.date_range("1998", periods=36, freq="MS")
    assert_elapsed(read_frames(make_frame(year=stamps.year % 100, month=stamps.month)), stamps)
