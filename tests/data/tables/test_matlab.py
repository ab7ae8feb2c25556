import h5py
import matio
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from verode.data.tables import read_trajectories
from verode.errors import InputError

T = np.arange(40) / 4
# (runs, samples, states)
RUNS = np.array([[np.cos(T + run), 5 + np.sin(T * run)] for run in (1, 2, 3)]).transpose(0, 2, 1)


def test_version_7_3_variables_come_in_one_order(tmp_path):
    names = list("gbhdcfea")
    with h5py.File(tmp_path / "data.mat", "w", userblock_size=512) as file:
        for name, values in {"t": T, **{name: np.sin(ord(name) * T) for name in names}}.items():
            file.create_dataset(name, data=values[None]).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "data.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert read_trajectories(tmp_path / "data.mat").symbols.states == tuple(sorted(names))


def assert_runs(data, expected=RUNS):
    np.testing.assert_array_equal([run.x for run in data.runs], expected)
    np.testing.assert_array_equal(data.runs[0].t, T[: expected.shape[1]])


@pytest.mark.parametrize("time", [{"dt": 0.25}, {"t": T}])
def test_samples_by_states_by_runs(time, tmp_path):
    savemat(tmp_path / "data.mat", {"X": RUNS.transpose(1, 2, 0), **time})
    data = read_trajectories(tmp_path / "data.mat")
    assert_runs(data)
    assert "X (40, 2, 3) was read as samples, states, runs (--axes)." in data.notes


def test_more_runs_than_samples(tmp_path):
    runs = np.random.default_rng(0).normal(size=(60, 1, 2)) + RUNS[0, :25]
    savemat(tmp_path / "data.mat", {"X": runs.transpose(1, 2, 0)})
    np.save(tmp_path / "data.npy", runs)
    for name in ("data.mat", "data.npy"):
        assert_runs(read_trajectories(tmp_path / name, dt=0.25), runs)


@pytest.mark.parametrize(
    ("name", "axes"),
    [("a.mat", "states,samples,runs"), ("a.npy", "samples,runs,states"), ("a.npy", "samples,states,runs")],
)
def test_an_ambiguous_layout_needs_its_axes(name, axes, tmp_path):
    array = RUNS.transpose([("runs", "samples", "states").index(role) for role in axes.split(",")])
    path = tmp_path / name
    savemat(path, {"X": array}) if name == "a.mat" else np.save(path, array)
    with pytest.raises(InputError, match=f"--axes {axes}"):
        read_trajectories(path, dt=0.25)
    assert_runs(read_trajectories(path, dt=0.25, axes=axes))


@pytest.mark.filterwarnings("ignore:duration_to_mat")
@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_tables_and_timetables_are_read(version, tmp_path):
    path, table = tmp_path / "data.mat", pd.DataFrame({"t": T, "x": RUNS[0, :, 0], "v": RUNS[0, :, 1]})
    timetable = table[["x", "v"]].set_axis(pd.to_timedelta(np.arange(40), "s").rename("Time"))
    matio.save_to_mat(path, {"plain": table, "timed": timetable}, version=version)
    with pytest.raises(InputError, match=r"tables plain, timed.*--sheet"):
        read_trajectories(path)
    assert_runs(read_trajectories(path, sheet="plain"), RUNS[:1])
    timed = read_trajectories(path, sheet="timed")
    assert (timed.time_label, timed.runs[0].t[-1]) == ("Time (seconds since 00:00:00)", 39)


def test_an_unreadable_table_names_the_remedy(tmp_path):
    matio.save_to_mat(tmp_path / "data.mat", {"plain": pd.DataFrame({"t": T, "x": T**2})}, version="v7.3")
    with h5py.File(tmp_path / "data.mat", "r+") as file:
        del file["#subsystem#/MCOS"]
    with pytest.raises(InputError, match="writetable"):
        read_trajectories(tmp_path / "data.mat")


def test_a_sweep_of_nearby_starts_keeps_numpy_s_layout(tmp_path):
    runs = 1e-3 * np.arange(60)[:, None, None] + RUNS[0, :10]
    np.save(tmp_path / "a.npy", runs)
    assert_runs(read_trajectories(tmp_path / "a.npy", dt=0.25), runs)


def test_an_array_that_is_not_requested_needs_no_layout(tmp_path):
    np.savez(tmp_path / "a.npz", t=T, y=RUNS[0], covariance=np.ones((40, 2, 2)))
    assert_runs(read_trajectories(tmp_path / "a.npz", states="y"), RUNS[:1])
