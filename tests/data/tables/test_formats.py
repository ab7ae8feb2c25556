import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from verode.data.tables import read_trajectories
from verode.errors import InputError


def make_cell_array(arrays):
    cells = np.empty((len(arrays), 1), object)
    for index, array in enumerate(arrays):
        cells[index, 0] = array
    return cells


def test_parquet_files_are_read(two_runs, tmp_path, assert_matches_frame):
    two_runs.set_index("t").to_parquet(tmp_path / "data.PARQUET")
    assert_matches_frame(read_trajectories(tmp_path / "data.PARQUET"), two_runs)


def test_a_sheet_with_a_title_a_margin_and_notes_beside_it(two_runs, tmp_path, assert_matches_frame):
    two_runs.loc[4, "x"] = np.nan
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"setting": ["rate"], "value": [4]}).to_excel(book, sheet_name="notes", index=False)
        two_runs.astype({"v": str}).to_excel(book, sheet_name="data", index=False, startrow=3, startcol=2)
        book.sheets["data"]["A1"] = "Tank 3"
    assert_matches_frame(read_trajectories(tmp_path / "data.xlsx"), two_runs)


def test_dates_in_a_sheet_are_read(one_run, tmp_path):
    one_run.assign(t=pd.date_range("2020-01-01", periods=25, freq="6h")).to_excel(tmp_path / "data.xlsx")
    data = read_trajectories(tmp_path / "data.xlsx")
    np.testing.assert_array_equal(data.runs[0].t, 6 * np.arange(25))
    assert data.symbols.states == ("x", "v")


def test_several_sheets_need_a_choice(two_runs, one_run, tmp_path, assert_matches_frame):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        for run, rows in two_runs.groupby("run"):
            rows.drop(columns="run").to_excel(book, sheet_name=f"day {run}", index=False)
    with pytest.raises(InputError, match=r"day 1, day 2.*--sheet"):
        read_trajectories(path)
    assert_matches_frame(read_trajectories(path, sheet="day 1"), one_run)
    assert_matches_frame(read_trajectories(path, sheet="all"), two_runs)


def test_npy_in_either_orientation_as_runs_and_as_records(two_runs, one_run, tmp_path, assert_matches_frame):
    path = tmp_path / "data.npy"
    for array in (one_run.to_numpy(), one_run.to_numpy().T.astype(">f8")):
        np.save(path, array)
        assert_matches_frame(read_trajectories(path, time=0), one_run)
    np.save(path, two_runs[["x", "v"]].to_numpy().reshape(2, 25, 2))
    assert_matches_frame(read_trajectories(path, dt=0.25), two_runs)
    np.save(path, two_runs.to_records(index=False))
    assert_matches_frame(read_trajectories(path), two_runs)


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_named_arrays_become_columns(suffix, two_runs, one_run, tmp_path, assert_matches_frame):
    def write_and_read(**variables):
        path = tmp_path / f"data.{suffix}"
        np.savez(path, **variables) if suffix == "npz" else savemat(path, variables)
        return read_trajectories(path)

    t, x = one_run["t"].to_numpy(), one_run[["x", "v"]].to_numpy()
    named = write_and_read(t=t, x=x[:, 0], v=x[:, 1], mass=2.0, remark="ok", gains=[1, 2, 3])
    assert named.symbols.variables == ("x", "v")
    assert_matches_frame(named, one_run)
    assert write_and_read(t=t, y=x.T).symbols.states == ("x0", "x1")
    assert_matches_frame(write_and_read(time=t, y=x.T), one_run)
    assert_matches_frame(write_and_read(y=x, dt=0.25), one_run)
    assert_matches_frame(
        write_and_read(**{name: two_runs[name].to_numpy().reshape(2, 25).T for name in "txv"}), two_runs
    )
    runs = write_and_read(t=t, y=two_runs[["x", "v"]].to_numpy().reshape(2, 25, 2), mu=[0.5, 1.5])
    assert_matches_frame(runs, two_runs)
    assert [run.parameters.tolist() for run in runs.runs] == [[0.5], [1.5]]


def test_matlab_cell_arrays_and_structures(two_runs, one_run, tmp_path, assert_matches_frame):
    path, uneven = tmp_path / "data.mat", two_runs.head(47)
    runs = [rows for _, rows in uneven.groupby("run")]
    times, states = (
        [rows[["t"]].to_numpy() for rows in runs],
        [rows[["x", "v"]].to_numpy().T for rows in runs],
    )
    savemat(
        path,
        {
            "Time_a": make_cell_array(times),
            "Y_a": make_cell_array(states),
            "Time_b": times[0],
            "Y_b": np.ones(9),
        },
    )
    with pytest.raises(InputError, match=r"--time Time_a.*Y_a \(2 runs of 2x25\)"):
        read_trajectories(path)
    data = read_trajectories(path, time="Time_a", states="Y_a", names="x,v")
    assert data.symbols.states == ("x", "v")
    assert_matches_frame(data, uneven)
    savemat(
        path, {"log": {name: column.to_numpy() for name, column in one_run.items()}, "note": "hi", "g": 9.8}
    )
    assert_matches_frame(read_trajectories(path), one_run)


def test_matlab_7_3_files_are_read(one_run, tmp_path, assert_matches_frame):
    path = tmp_path / "data.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, columns in {"t": ["t"], "y": ["x", "v"]}.items():
            dataset = file.create_dataset(name, data=one_run[columns].to_numpy().T)
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_matches_frame(read_trajectories(path), one_run)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "npz", "mat"])
def test_a_damaged_file_is_named(suffix, write_file):
    with pytest.raises(InputError, match=f"data.{suffix} cannot be read"):
        read_trajectories(write_file("t,x\n" * 99, f"data.{suffix}"))


def test_pickled_arrays_are_not_opened(tmp_path):
    np.save(tmp_path / "data.npy", np.array([{"a": 1}]))
    with pytest.raises(InputError, match="allow_pickle"):
        read_trajectories(tmp_path / "data.npy")


def test_the_pendulum_original_has_the_numbers_of_its_csv(reference_data):
    directory = reference_data / "pendulum"
    original = read_trajectories(next(directory.glob("*.mat")), time="Time_id")
    rounded = read_trajectories(directory / "fit.csv")
    assert len(original.runs) == 4
    for original_run, rounded_run in zip(original.runs, rounded.runs, strict=True):
        np.testing.assert_allclose(original_run.t, rounded_run.t, atol=1e-9)
        np.testing.assert_allclose(original_run.x, rounded_run.x, atol=5.1e-7, rtol=0)


def test_measured_files_are_read_unchanged(reference_data):
    path = reference_data / "chemostat" / "C1.csv"
    x = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:6]
    np.testing.assert_array_equal(read_trajectories(path).x, x[np.isfinite(x).any(axis=1)])
    driven = read_trajectories(path.with_name("C8.csv"), states="algae,rotifers", inputs="external medium")
    assert set(driven.runs[0].inputs[:, 0]) == {0, 160}
    assert read_trajectories(reference_data / "hare-lynx" / "Hare_Lynx.csv").runs[0].t[0] == 1845
    path = reference_data / "wake-pod" / "vonKarman_a.dat"
    np.testing.assert_array_equal(
        read_trajectories(path, time=0, states="1,2,9").x, np.loadtxt(path)[:, [1, 2, 9]]
    )
