import pickle

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr

from verode.data.field_files import read_fields
from verode.data.fields import is_lazy
from verode.errors import InputError

T = 3 + 0.5 * np.arange(24)
U = np.random.default_rng(0).standard_normal((24, 5, 7))
U[:, 1, 2] = np.nan


def write_netcdf(path, engine="h5netcdf", **variables):
    dims = {0: (), 1: ("time",), 3: ("x", "time", "y")}
    moved = {
        name: np.moveaxis(values, 0, 1) if np.ndim(values) == 3 else values
        for name, values in variables.items()
    }
    xr.Dataset({name: (dims[np.ndim(values)], values) for name, values in moved.items()}).to_netcdf(
        path, engine=engine
    )


def write_hdf5(path, **variables):
    with h5py.File(path, "w") as file:
        for name, values in variables.items():
            file[f"flow/{name}"] = values


def move_time_axis_last(variables):
    return {
        name: np.moveaxis(values, 0, -1) if np.ndim(values) == 3 else values
        for name, values in variables.items()
    }


def write_matlab_v73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in move_time_axis_last(variables).items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "a.npz": np.savez,
    "a.nc": write_netcdf,
    "classic.nc": lambda path, **variables: write_netcdf(path, "scipy", **variables),
    "a.h5": write_hdf5,
    "old.mat": lambda path, **variables: scipy.io.savemat(path, {"flow": move_time_axis_last(variables)}),
    "new.mat": write_matlab_v73,
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_fields(tmp_path, name, lazy):
    WRITERS[name](tmp_path / name, u=U, v=2 * U, t=T, T=9.0, Re=150.0)
    fields = read_fields(tmp_path / name, "u,v", parameters=["Re"], lazy=lazy)
    (run,) = fields.runs
    assert is_lazy(run.snapshots) == (lazy and name.endswith((".nc", ".h5")))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run.snapshots)), np.stack([U, 2 * U], axis=1))
    np.testing.assert_array_equal(run.t, T)
    assert (fields.parameters, list(run.parameters), fields.component_axis) == (("Re",), [150], 0)
    assert np.argwhere(~fields.valid).tolist() == [[0, 1, 2], [1, 1, 2]]


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_named(tmp_path, name):
    WRITERS[name](tmp_path / name, u=U, t=T)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:700])
    with pytest.raises(InputError, match=name):
        read_fields(tmp_path / name, "u")


def test_plain_arrays_are_runs_with_given_parameters(tmp_path):
    np.save(tmp_path / "a.npy", U)
    np.save(tmp_path / "b.npy", np.ones((30, 5, 7), np.uint8))
    fields = read_fields([tmp_path / "a.npy", tmp_path / "b.npy"], "any", dt=0.5, parameters=["Re=150:200"])
    assert [(run.name, run.t[-1], *run.parameters) for run in fields.runs] == [
        ("a", 11.5, 150),
        ("b", 14.5, 200),
    ]


def test_an_ambiguous_time_axis_requires_the_time_option(tmp_path):
    square = np.random.default_rng(1).random((24, 3, 24))
    write_hdf5(tmp_path / "a.h5", u=square, t=T)
    with pytest.raises(InputError, match="--time 0 or --time 2"):
        read_fields(tmp_path / "a.h5")
    for time in (2, "-1", "t:2"):
        assert np.array_equal(read_fields(tmp_path / "a.h5", time=time).runs[0].snapshots[5], square[..., 5])
    np.save(tmp_path / "a.npy", np.moveaxis(U, 0, -1))
    with pytest.raises(InputError, match="unclear which axis"):
        read_fields(tmp_path / "a.npy", dt=1)
    assert read_fields(tmp_path / "a.npy", dt=1, time=2).grid == (5, 7)


def test_files_of_one_snapshot_are_ordered_by_number(tmp_path):
    for i, snapshot in enumerate(U):
        np.savez(tmp_path / f"step{i}.npz", u=snapshot, t=T[i])
    paths = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match="--time files"):
        read_fields(paths)
    for dt, times in ((None, T), (2, 2 * np.arange(24))):
        (run,) = read_fields(paths, time="files", dt=dt).runs
        np.testing.assert_array_equal(run.snapshots, U)
        np.testing.assert_array_equal(run.t, times)


def test_netcdf_fill_values_units_and_cell_areas(tmp_path):
    lat, depth = np.array([-60.0, -30, 0, 30, 60]), np.array([0.0, 1, 2, 4, 6, 10, 14])
    time = ("time", T, {"units": "days since 2000-01-01"})
    dataset = xr.Dataset({"u": (("time", "lat", "depth"), U)}, {"time": time, "lat": lat, "depth": depth})
    dataset.to_netcdf(
        tmp_path / "a.nc", encoding={"u": {"dtype": "i2", "scale_factor": 1e-3, "_FillValue": -32000}}
    )
    fields = read_fields(tmp_path / "a.nc")
    np.testing.assert_allclose(fields.runs[0].snapshots, U, atol=1e-3)
    expected = np.outer(np.cos(np.radians(lat)), [1, 1, 1.5, 2, 3, 4, 4])
    np.testing.assert_allclose(fields.weights / fields.weights.sum(), expected / expected.sum())
    assert fields.time_label == "t (days since 2000-01-01)"


def test_files_on_different_grids_are_rejected(tmp_path):
    for name, x in (("a", np.arange(5.0)), ("b", 2 * np.arange(5.0))):
        np.savez(tmp_path / name, u=U, t=T, x=x)
    with pytest.raises(InputError, match="different grids"):
        read_fields(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"u": U, "v": U, "t": T}, {}, r"--field.*u \(24, 5, 7\)"),
        ({"u": U, "t": T}, {"name": "w"}, "no single variable 'w'"),
        ({"u": U, "v": U[:, 1:], "t": T}, {"name": "u,v"}, "same axes"),
        ({"u": U}, {}, "--dt"),
        ({"u": U}, {"dt": -1}, "positive"),
        ({"u": U, "t": T[1:]}, {}, "No axis"),
        ({"u": U, "t": T, "time": T}, {}, "Choose one with --time"),
        ({"u": U, "t": T}, {"time": 3}, "names no axis"),
        ({"u": U.astype(str), "t": T}, {}, "holds numbers"),
        ({"u": U, "t": T}, {"parameters": ["t"]}, "one number"),
        ({"u": U, "t": T}, {"parameters": ["Re=high"]}, "a number for each file"),
        ({"u": np.array([{}], object)}, {}, "cannot be read"),
    ],
)
def test_bad_input_names_the_remedy(tmp_path, variables, options, message):
    np.savez(tmp_path / "a.npz", **variables)
    with pytest.raises(InputError, match=message):
        read_fields(tmp_path / "a.npz", **options)
