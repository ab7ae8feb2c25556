import numpy as np
import pytest
import xarray as xr

from verode.data.fields import build_fields
from verode.errors import InputError

T = np.arange(24.0)
RAMP = T[:, None, None] * np.arange(1.0, 7.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("snapshots", "t", "lengths"),
    [
        (RAMP, T, [24]),
        (list(RAMP), list(T), [24]),
        ([RAMP, RAMP], T, [24, 24]),
        (np.stack([RAMP, RAMP]), [T, T], [24, 24]),
        ([RAMP, RAMP[:5]], [T, T[:5]], [24, 5]),
    ],
)
def test_runs_are_distinguished_from_snapshots(snapshots, t, lengths):
    fields = build_fields(snapshots, t)
    assert ([len(run) for run in fields.runs], fields.grid) == (lengths, (2, 3))


def test_snapshots_are_sorted_in_time_and_not_copied():
    assert np.shares_memory(build_fields(RAMP, T).runs[0].snapshots, RAMP)
    np.testing.assert_array_equal(build_fields(RAMP[::-1], T[::-1]).runs[0].snapshots, RAMP)


def test_an_xarray_axis_named_time_comes_first():
    labelled = xr.DataArray(np.moveaxis(RAMP, 0, 2), dims=("x", "y", "time"), coords={"time": T})
    np.testing.assert_array_equal(build_fields(labelled, labelled.time).runs[0].snapshots, RAMP)


def test_cells_are_masked_or_interpolated_without_modifying_the_input():
    incomplete = RAMP.copy()
    incomplete[:, 0, 0] = incomplete[3:6, 1, 1] = np.nan
    for snapshots_with_nan in (incomplete, np.ma.masked_invalid(incomplete)):
        fields = build_fields(snapshots_with_nan, T)
        assert np.argwhere(~fields.valid).tolist() == [[0, 0]]
        np.testing.assert_allclose(fields.runs[0].snapshots[:, 1], RAMP[:, 1])
    assert np.isnan(incomplete[4, 1, 1])


def test_the_digest_depends_on_values_and_not_on_their_dtype():
    digests = [build_fields(x, T).compute_digest() for x in (RAMP, RAMP.astype("f4"), RAMP + 1)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("snapshots", "t", "options", "message"),
    [
        (RAMP, None, {}, "times are missing"),
        (RAMP.T, T, {}, "time axis to the front"),
        (RAMP[:5], T[:5], {}, "Too few"),
        (RAMP, T // 2, {}, "repeated"),
        (RAMP * np.nan, T, {}, "Every cell"),
        (RAMP + np.inf, T, {}, "infinite"),
        ([RAMP, RAMP[:, 1:]], T, {}, "one grid"),
        ([RAMP, RAMP], T, {"parameters": {"Re": [1, 2, 3]}}, "one for each run"),
        (RAMP, T, {"weights": np.ones(4)}, "weights have shape"),
        (RAMP, T, {"weights": -1}, "cell areas"),
        (RAMP, T, {"component_axis": 2}, "component_axis"),
    ],
)
def test_bad_input_names_the_cause(snapshots, t, options, message):
    with pytest.raises(InputError, match=message):
        build_fields(snapshots, t, **options)
