import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def two_runs():
    """Two runs of 25 rows. `x` exceeds 1000 and `v` is partly negative, to exercise number formats."""
    t = np.tile(np.arange(25) * 0.25, 2)
    run = np.repeat([1, 2], 25)
    x, v = np.round(900 + 700 * np.cos(t + run), 4), np.round(np.sin(t * run) - 0.3, 5)
    return pd.DataFrame({"run": run, "t": t, "x": x, "v": v})


@pytest.fixture
def one_run(two_runs):
    return two_runs[two_runs["run"] == 1].drop(columns="run")


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text


@pytest.fixture
def assert_matches_frame():
    """Assert that the data has exactly the values and the runs of a DataFrame."""

    def compare_runs(data, frame, states=("x", "v")):
        runs = [rows for _, rows in frame.groupby("run")] if "run" in frame else [frame]
        assert len(data.runs) == len(runs)
        for run, rows in zip(data.runs, runs, strict=True):
            np.testing.assert_array_equal(run.t, rows["t"])
            np.testing.assert_array_equal(run.x, rows[list(states)])

    return compare_runs
