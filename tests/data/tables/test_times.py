import numpy as np
import pandas as pd
import pytest

from verode.data.tables import read_frames, read_trajectories
from verode.errors import InputError

X = np.sin(np.arange(40.0))


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates_become_days_and_the_unit_is_stated(date_format, write_file):
    dates = pd.date_range("2021-05-01", periods=40, freq="D").strftime(date_format)
    data = read_trajectories(write_file(pd.DataFrame({"Date": dates, "x": X}).to_csv(index=False)))
    np.testing.assert_array_equal(data.runs[0].t, np.arange(40))
    assert data.time_label == "Date (days since 2021-05-01)"
    assert "days since 2021-05-01" in data.notes[1]


@pytest.mark.parametrize(
    ("step", "unit", "t"), [("250ms", "seconds", 0.25), ("5min", "minutes", 5), ("2h", "hours", 2)]
)
def test_the_unit_suits_the_spacing_unless_it_is_given(step, unit, t):
    frame = pd.DataFrame({"x": X}, index=pd.date_range("2021-05-01", periods=40, freq=step))
    data = read_frames(frame)
    assert (data.runs[0].t[1], unit in data.time_label) == (t, True)
    assert read_frames(frame, time_unit="days").runs[0].t[1] == pytest.approx(
        pd.Timedelta(step) / pd.Timedelta("1D")
    )


def test_daylight_saving_does_not_change_elapsed_time(write_file):
    stamps = pd.date_range("2021-03-27 12:00", periods=40, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": stamps, "x": X})
    for data in (read_frames(frame), read_trajectories(write_file(frame.to_csv(index=False)))):
        np.testing.assert_array_equal(data.runs[0].t, np.arange(40))


@pytest.mark.parametrize("columns", [["date", "time", "x"], ["time", "x"]])
@pytest.mark.parametrize("separator", [",", " "])
def test_a_clock_runs_on_past_midnight(columns, separator, write_file):
    stamps = pd.date_range("2021-05-01 23:59:40", periods=40, freq="s")
    frame = pd.DataFrame({"date": stamps.date, "time": stamps.time, "x": X})
    data = read_trajectories(write_file(frame[columns].to_csv(index=False, sep=separator)))
    np.testing.assert_array_equal(data.runs[0].t, np.arange(40))
    np.testing.assert_array_equal(data.x[:, 0], X)


def test_dates_with_ambiguous_day_and_month_require_a_format(write_file):
    dates = pd.date_range("2020-01-01", periods=40, freq="MS")
    path = write_file(pd.DataFrame({"date": dates.strftime("%d/%m/%Y"), "x": X}).to_csv(index=False))
    with pytest.raises(InputError, match=r"row 3.*'01/02/2020'.*--date-format '%d/%m/%Y'"):
        read_trajectories(path)
    assert read_trajectories(path, date_format="%d/%m/%Y").runs[0].t[:3].tolist() == [0, 31, 60]


def test_hours_and_minutes_could_be_minutes_and_seconds():
    frame = pd.DataFrame({"time": [f"10:{minute:02}" for minute in range(40)], "x": X})
    with pytest.raises(InputError, match="--date-format '%H:%M' or --date-format '%M:%S'"):
        read_frames(frame)
    assert read_frames(frame, date_format="%M:%S").time_label == "time (seconds since 00:10:00)"


def test_a_bad_date_is_named():
    dates = list(pd.date_range("2021-05-01", periods=40).strftime("%Y-%m-%d"))
    dates[5] = "2021-02-30"
    with pytest.raises(InputError, match=r"row 5: 'date' holds '2021-02-30'"):
        read_frames(pd.DataFrame({"date": dates, "x": X}))
