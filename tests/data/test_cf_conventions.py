"""NetCDF files as other programs write them."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

from verode.data.field_files import read_fields
from verode.data.fields import build_fields
from verode.errors import InputError

HOURS = 6.0 * np.arange(24)
DATES = pd.Timestamp("2020-01-30") + pd.to_timedelta(HOURS, "h")
U = np.random.default_rng(0).uniform(-1, 1, (24, 5, 5))
LATITUDES = np.array([-60.0, -30, 0, 30, 70])
DIMS = ("time", "y", "x")


def write_dataset(path, variables=None, time=HOURS, **coordinates):
    dataset = xr.Dataset(variables or {"u": (DIMS, U)}, {"time": time, **coordinates})
    dataset.to_netcdf(path)
    return path


def test_runs_in_different_time_units_are_converted(tmp_path):
    paths = [
        write_dataset(tmp_path / "a.nc", time=("time", HOURS, {"units": "hours since 2000-01-01"})),
        write_dataset(tmp_path / "b.nc", time=("time", HOURS / 24, {"units": "days since 2000-01-03"})),
    ]
    fields = read_fields(paths)
    np.testing.assert_allclose([run.t for run in fields.runs], [HOURS, HOURS + 48])
    assert fields.time_label == "t (hours since 2000-01-01)"


@pytest.mark.parametrize("file_size", [1, 4])
def test_files_with_their_own_epochs_join_in_the_order_of_time(file_size, tmp_path):
    """xarray takes each file's first time as its epoch, and keeps an axis of length 1."""
    for name, first in zip(np.random.default_rng(0).permutation(24), range(0, 24, file_size), strict=False):
        rows = slice(first, first + file_size)
        write_dataset(tmp_path / f"{name}.nc", {"u": (DIMS, U[rows])}, DATES[rows])
    fields = read_fields(list(tmp_path.iterdir()), time="files")
    np.testing.assert_array_equal(fields.runs[0].snapshots, U)
    np.testing.assert_allclose(np.diff(fields.runs[0].t), 6 if "hours" in fields.time_label else 0.25)


def test_epochs_follow_the_calendar(tmp_path):
    paths = [
        write_dataset(
            tmp_path / f"{index}.nc",
            time=("time", HOURS, {"units": f"days since {epoch}", "calendar": calendar}),
        )
        for index, (epoch, calendar) in enumerate(
            [("2000-01-01", "360_day"), ("2001-01-01", "360_day"), ("2000-01-01", "noleap")]
        )
    ]
    assert read_fields(paths[:2]).runs[1].t[0] == 360
    with pytest.raises(InputError, match=r"0.nc has the calendar '360_day'.*2.nc has 'noleap'"):
        read_fields(paths[::2])


def test_a_field_in_another_unit_is_converted_or_rejected(tmp_path):
    paths = [
        write_dataset(tmp_path / f"{index}.nc", {"u": (DIMS, factor * U, {"units": unit})})
        for index, (unit, factor) in enumerate([("m s-1", 1), ("cm/s", 100), ("K", 1)])
    ]
    for lazy in (False, True):
        np.testing.assert_allclose(read_fields(paths[:2], lazy=lazy).runs[1].snapshots, U)
    with pytest.raises(InputError, match=r"0.nc is in 'm s-1'.*2.nc is in 'K'"):
        read_fields(paths[::2])


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    ("attributes", "invalid"),
    [
        ({}, np.ma.masked),
        ({"valid_range": [-5.0, 5.0]}, 99),
        ({"valid_min": -5.0}, -99),
        ({"missing_value": -9.0}, -9),
    ],
)
def test_invalid_cells_are_masked(attributes, invalid, file_format, lazy, tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=file_format) as dataset:
        for name, size in zip(DIMS, U.shape, strict=True):
            dataset.createDimension(name, size)
        variable = dataset.createVariable("u", "f8", DIMS)
        variable.setncatts(attributes)
        variable[:] = U
        variable[:, 1, 2] = invalid
    fields = read_fields(tmp_path / "a.nc", dt=1, lazy=lazy)
    assert np.argwhere(~fields.valid).tolist() == [[1, 2]]
    np.testing.assert_array_equal(np.asarray(fields.runs[0].snapshots)[:, fields.valid], U[:, fields.valid])


def test_a_saturated_byte_is_a_value(tmp_path):
    write_dataset(tmp_path / "a.nc", {"u": (DIMS, np.where(U > 0, 255, 3).astype(np.uint8))})
    assert read_fields(tmp_path / "a.nc").runs[0].snapshots.max() == 255


@pytest.mark.parametrize("writer", ["xarray", "h5py"])
def test_a_packed_file_named_h5_is_unpacked(writer, tmp_path):
    expected, path = 280 + U, tmp_path / "a.h5"
    expected[:, 0, 0] = np.nan
    packing = {"scale_factor": 1e-3, "add_offset": 280.0, "_FillValue": -32000}
    if writer == "xarray":
        xr.Dataset({"u": (DIMS, expected)}, {"time": HOURS}).to_netcdf(
            path, engine="h5netcdf", encoding={"u": {"dtype": "i2", **packing}}
        )
    else:
        with h5py.File(path, "w") as file:
            file["flow/t"], file["flow/u"] = (
                HOURS,
                np.nan_to_num(1e3 * (expected - 280), nan=-32000).astype("i2"),
            )
            file["flow/u"].attrs.update(packing)
    np.testing.assert_allclose(read_fields(path, "u").runs[0].snapshots, expected, atol=1e-3)


def test_weights_follow_their_named_dimension(tmp_path):
    weights = np.arange(1.0, 6)
    write_dataset(tmp_path / "a.nc", {"u": (DIMS, U), "w": ("y", weights), "area": (("x", "y"), U[0].T ** 2)})
    np.testing.assert_array_equal(read_fields(tmp_path / "a.nc", "u", weights="w").weights.T, [weights] * 5)
    np.testing.assert_array_equal(read_fields(tmp_path / "a.nc", "u", weights="area").weights, U[0] ** 2)
    np.savez(tmp_path / "a.npz", u=U, t=HOURS, w=weights)
    with pytest.raises(InputError, match=r"'w'.*any of the axes \[0, 1\]"):
        read_fields(tmp_path / "a.npz", "u", weights="w")


def test_dimensions_are_matched_by_name_across_files_and_components(tmp_path):
    swapped = ("x", "time", "y"), U.transpose(2, 0, 1)
    paths = [
        write_dataset(tmp_path / "a.nc", {"u": (DIMS, U), "v": swapped}),
        write_dataset(tmp_path / "b.nc", {"u": swapped, "v": (DIMS, U)}),
    ]
    for run in read_fields(paths, "u,v").runs:
        np.testing.assert_array_equal(run.snapshots, np.stack([U, U], axis=1))


def test_xarray_runs_and_weights_are_matched_by_name():
    array = xr.DataArray(U, {"time": DATES}, DIMS)
    weights = xr.DataArray(np.arange(1.0, 6), dims="y")
    fields = build_fields([array, array.transpose("x", "y", "time")], array.time, weights=weights)
    np.testing.assert_array_equal(fields.runs[1].snapshots, U)
    np.testing.assert_array_equal(fields.weights[:, 0], weights)
    np.testing.assert_array_equal(fields.runs[0].t, HOURS)


@pytest.mark.parametrize(
    ("name", "attributes", "is_latitude"),
    [
        ("y", {"units": "degrees_north"}, True),
        ("y", {"units": "degreeN"}, True),
        ("y", {"standard_name": "latitude"}, True),
        ("lat", {"units": "m"}, False),
        ("y", {"units": "degrees_east"}, False),
    ],
)
def test_latitude_is_identified_by_its_units(name, attributes, is_latitude, tmp_path):
    write_dataset(tmp_path / "a.nc", {"u": (("time", name, "x"), U)}, **{name: (name, LATITUDES, attributes)})
    expected = np.gradient(LATITUDES) * (np.cos(np.radians(LATITUDES)) if is_latitude else 1)
    weights = read_fields(tmp_path / "a.nc").weights[:, 0]
    np.testing.assert_allclose(weights / weights.sum(), expected / expected.sum())


def test_time_bounds_and_areas_are_found_by_their_attributes(tmp_path):
    xr.Dataset(
        {
            "u": (("step", "y", "x"), U, {"cell_measures": "area: cell_area"}),
            "cell_area": (("y", "x"), U[0] ** 2),
            "step_bounds": (("step", "edge"), np.c_[HOURS, HOURS + 6]),
        },
        {"step": ("step", HOURS, {"units": "hours since 2000-01-01", "bounds": "step_bounds"})},
    ).to_netcdf(tmp_path / "a.nc")
    fields = read_fields(tmp_path / "a.nc")
    np.testing.assert_array_equal(fields.runs[0].t, HOURS)
    np.testing.assert_array_equal(fields.weights, U[0] ** 2)


def test_components_in_separate_files_are_paired(tmp_path):
    paths = [
        write_dataset(tmp_path / f"{name}{run}.nc", {name: (DIMS, sign * run * U)})
        for name, sign, runs in (("u", 1, (1, 2)), ("v", -1, (2, 1)))
        for run in runs
    ]
    fields = read_fields(paths, "u,v")
    np.testing.assert_array_equal(fields.runs[1].snapshots, np.stack([2 * U, -2 * U], axis=1))
    with pytest.raises(InputError, match="same number of files"):
        read_fields(paths[:3], "u,v")
    with pytest.raises(InputError, match="different times"):
        read_fields([paths[0], write_dataset(tmp_path / "late.nc", {"v": (DIMS, U)}, HOURS + 1)], "u,v")


def test_each_file_may_be_a_component(tmp_path):
    for name, values in (("U", U), ("V", -U)):
        np.save(tmp_path / f"{name}.npy", values)
    paths = sorted(tmp_path.iterdir())
    for fields in (read_fields(paths, "U,V", dt=1), read_fields(paths, dt=1, component_axis="files")):
        assert (fields.name, fields.component_axis) == ("U, V", 0)
        np.testing.assert_array_equal(fields.runs[0].snapshots, np.stack([U, -U], axis=1))


def test_a_flattened_grid_is_reshaped_in_the_order_of_its_format(tmp_path):
    field = U[:, :3]
    np.savez(tmp_path / "a.npz", u=field.reshape(24, -1), t=HOURS)
    scipy.io.savemat(
        tmp_path / "a.mat", {"u": np.moveaxis(field, 0, -1).reshape(-1, 24, order="F"), "t": HOURS}
    )
    for name in ("a.npz", "a.mat"):
        np.testing.assert_array_equal(read_fields(tmp_path / name, "u", grid=(3, 5)).runs[0].snapshots, field)
    with pytest.raises(InputError, match=r"--grid 4,4 needs snapshots of 16"):
        read_fields(tmp_path / "a.npz", "u", grid=(4, 4))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["a.npz", "a.h5", "a.nc"])
def test_a_complex_field_has_two_components(name, lazy, tmp_path):
    path, z = tmp_path / name, U + 1j * U**2
    if name == "a.npz":
        np.savez(path, u=z, t=HOURS)
    elif name == "a.h5":
        with h5py.File(path, "w") as file:
            file["u"], file["t"] = z, HOURS
    else:
        xr.Dataset({"u": (DIMS, z)}, {"time": HOURS}).to_netcdf(path, auto_complex=True)
    fields = read_fields(path, "u", lazy=lazy)
    assert fields.component_axis == 0
    np.testing.assert_array_equal(fields.runs[0].snapshots, np.stack([U, U**2], axis=1))


@pytest.mark.parametrize("valid_range", [np.array([-1000, 1000], "i2"), np.array([279.0, 281.0], "f4")])
def test_the_range_of_packed_values_may_be_packed_or_physical(valid_range, tmp_path):
    packed = np.round(1e3 * U).astype("i2")
    packed[:, 0, 0] = 5000
    attributes = {"scale_factor": 1e-3, "add_offset": 280.0, "valid_range": valid_range}
    write_dataset(
        tmp_path / "a.nc",
        {"u": (DIMS, packed, attributes)},
        x=("x", 50.0 * np.arange(5), {"valid_max": 180.0}),
    )
    fields = read_fields(tmp_path / "a.nc")
    assert np.argwhere(~fields.valid).tolist() == [[0, 0]]
    np.testing.assert_allclose(fields.runs[0].snapshots[:, 1:], 280 + U[:, 1:], atol=1e-3)


def test_hdf5_features_that_netcdf_lacks_are_still_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["scales/t"] = HOURS
        file["scales/t"].make_scale()
        u = file.create_dataset("tasks/u", data=np.where(U > 2, -9.0, U), compression="lzf")
        u.dims[0].attach_scale(file["scales/t"])
        u.attrs["_FillValue"] = -9.0
    np.testing.assert_array_equal(read_fields(tmp_path / "a.h5", "u").runs[0].snapshots, U)


def test_an_absolute_time_axis_becomes_elapsed_time(tmp_path):
    days = DATES.strftime("%Y%m%d").astype(int) + DATES.hour / 24
    write_dataset(tmp_path / "a.nc", time=("time", days, {"units": "day as %Y%m%d.%f"}))
    np.testing.assert_allclose(read_fields(tmp_path / "a.nc").runs[0].t, HOURS)


def test_xarray_runs_on_reversed_coordinates_are_rejected():
    array = xr.DataArray(U, {"y": LATITUDES}, DIMS)
    with pytest.raises(InputError, match="differ along 'y'"):
        build_fields([array, array[:, ::-1]], HOURS)
