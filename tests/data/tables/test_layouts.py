"""Replicates, long format, complex values and instruments' exports."""

import numpy as np
import pandas as pd
import pytest

from verode.data.from_arrays import build_trajectories
from verode.data.tables import read_frames, read_trajectories
from verode.errors import InputError


def melt_states(frame, **options):
    return frame.melt([name for name in frame if name not in ("x", "v")], **options)


def test_interleaved_replicates_become_runs(two_runs, assert_matches_frame):
    rows = two_runs.sort_values("t", kind="stable").drop(columns="run")
    for data in (read_frames(rows), build_trajectories(rows[["x", "v"]].to_numpy(), rows["t"])):
        assert_matches_frame(data, two_runs)
        assert any("2 replicate runs" in note for note in data.notes)


@pytest.mark.parametrize("labels", [{"rep": [1, 2]}, {"Well": ["A1", "A2"]}, {"Subject": [7, 9]}])
@pytest.mark.parametrize("order", ["t", "run"])
def test_a_replicate_label_marks_runs_where_times_repeat(labels, order, two_runs, assert_matches_frame):
    ((name, values),) = labels.items()
    rows = two_runs.assign(**{name: np.repeat(values, 25)}).sort_values(order, kind="stable")
    data = read_frames(rows.drop(columns="run"))
    assert data.symbols.variables == ("x", "v")
    assert_matches_frame(data, two_runs)


def test_columns_are_classified_after_replicates_are_split(two_runs):
    rows = two_runs.assign(sample=np.tile(np.arange(25), 2)).sort_values("t", kind="stable")
    data = read_frames(rows.drop(columns="run"))
    assert [run.name for run in data.runs] == ["replicate 1", "replicate 2"]
    assert "Not used: 'sample' (a row number)." in data.notes


def test_several_columns_may_mark_the_runs(two_runs):
    rows = pd.concat([two_runs.assign(trial=trial, x=two_runs["x"] + trial) for trial in (1, 2)])
    assert [run.name for run in read_frames(rows, run="run,trial").runs] == ["1 1", "2 1", "1 2", "2 2"]


def test_an_occasional_repeat_is_averaged_and_an_input_keeps_its_last_value():
    t = np.r_[0:10, 9:25]
    frame = pd.DataFrame({"t": t, "x": t + np.r_[[0] * 9, -1, 1, [0] * 15], "u": np.r_[[0] * 10, [5] * 16]})
    (run,) = read_frames(frame, inputs="u").runs
    np.testing.assert_array_equal(np.c_[run.x, run.inputs], np.c_[0:25, [0] * 9 + [5] * 16])


def test_rows_that_were_written_twice_count_once(one_run, assert_matches_frame):
    assert_matches_frame(read_frames(one_run.loc[one_run.index.repeat(2)]), one_run)


def test_an_unknown_label_at_equal_times_needs_its_role(one_run, two_runs, assert_matches_frame):
    rows = melt_states(one_run, var_name="probe", value_name="level").sort_values("t", kind="stable")
    with pytest.raises(InputError, match=r"--run 'probe'.*--variable 'probe'"):
        read_frames(rows)
    assert_matches_frame(read_frames(rows, variable="probe"), one_run)
    assert len(read_frames(rows, run="probe").runs) == 2


LONG_FORMATS = {
    "stacked by variable": melt_states,
    "interleaved": lambda f: melt_states(f).sort_values(["run", "t"], kind="stable"),
    "shuffled": lambda f: melt_states(f).pipe(
        lambda m: pd.concat([m[:1], m[1:].sample(frac=1, random_state=0)])
    ),
    "other names": lambda f: melt_states(f, var_name="Species", value_name="count"),
    "row numbers and errors": lambda f: melt_states(f).assign(sd=np.arange(100) / 7).reset_index(),
    "unmarked replicates": lambda f: melt_states(f.sort_values("t", kind="stable").drop(columns="run")),
}


@pytest.mark.parametrize("layout", LONG_FORMATS)
def test_long_format_gives_the_wide_table(layout, two_runs, write_file, assert_matches_frame):
    data = read_trajectories(write_file(LONG_FORMATS[layout](two_runs).to_csv(index=False)))
    assert data.symbols.variables == ("x", "v")
    assert_matches_frame(data, two_runs)


def test_long_format_keeps_units_parameters_and_each_variable_s_own_times(two_runs):
    rows = melt_states(two_runs.assign(dose=two_runs["run"] * 5))
    rows = rows.assign(
        unit=rows["variable"].map({"x": "m", "v": "m/s"}), t=rows["t"] + (rows["variable"] == "v") / 8
    )
    data = read_frames(rows)
    assert data.labels == {"x": "x (m)", "v": "v (m/s)", "dose": "dose"}
    np.testing.assert_array_equal(data.runs[1].t, np.arange(50) / 8)
    np.testing.assert_array_equal(data.runs[1].x[1::2, 1], two_runs["v"][25:])


def test_a_species_beside_several_measurements_is_not_long_format(two_runs, assert_matches_frame):
    rows = two_runs.assign(species=two_runs["run"].map({1: "a", 2: "b"}))
    assert_matches_frame(read_frames(rows), two_runs)
    assert_matches_frame(read_frames(rows.drop(columns=["run", "v"]), run="species"), two_runs, ["x"])


COMPLEX_SPELLINGS = {
    "pandas": lambda z: str(z),
    "bare": lambda z: str(z).strip("()"),
    "MATLAB": lambda z: f"{z.real:.10e}{z.imag:+.10e}i",
    "spaced": lambda z: f"{z.real} {'-' if z.imag < 0 else '+'} {abs(z.imag)}im",
    "decimal commas": lambda z: f"{z.real}{z.imag:+}i".replace(".", ","),
}


@pytest.mark.parametrize("spelling", COMPLEX_SPELLINGS)
def test_complex_cells_become_real_and_imaginary_parts(spelling, one_run, write_file, assert_matches_frame):
    cells = [
        COMPLEX_SPELLINGS[spelling](complex(x, v)) for x, v in zip(one_run["x"], one_run["v"], strict=True)
    ]
    frame = pd.DataFrame({"t": one_run["t"], "z (V)": cells})
    data = read_trajectories(write_file(frame.to_csv(index=False, sep=";")))
    assert data.labels == {"z_re": "z_re (V)", "z_im": "z_im (V)"}
    assert_matches_frame(data, one_run)


def test_complex_arrays_split_only_their_complex_columns(one_run, tmp_path, assert_matches_frame):
    t, z = one_run["t"].to_numpy(), (one_run["x"] + 1j * one_run["v"]).to_numpy()
    expected = one_run.assign(w=t**2)
    np.savetxt(tmp_path / "a.txt", np.c_[t, z, t**2], header="t z w")
    np.savez(tmp_path / "a.npz", t=t, z=z, w=t**2)
    for data in (
        build_trajectories(np.c_[z, t**2], t, names=["z", "w"]),
        read_frames(pd.DataFrame({"t": t, "z": z, "w": t**2}), states="z,w"),
        read_trajectories(tmp_path / "a.txt"),
        read_trajectories(tmp_path / "a.npz"),
    ):
        assert data.symbols.states == ("z_re", "z_im", "w")
        assert_matches_frame(data, expected, ["x", "v", "w"])


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("x-axis,1,2\nsecond,Volt,Volt\n", ["1 (Volt)", "2 (Volt)"]),
        ("Model,SDS1104\nSource,CH1,CH2\nSecond,Volt,Volt\n", ["CH1 (Volt)", "CH2 (Volt)"]),
        ("X,CH1,CH2\ns,V,mA\n", ["CH1 (V)", "CH2 (mA)"]),
        ("Time,Channel A,Channel B\n(ms),(V),(V)\n\n", ["Channel A (V)", "Channel B (V)"]),
        ("key,state,state\nday,hare,lynx\n", ["hare", "lynx"]),
    ],
)
def test_an_instrument_s_row_of_units_joins_the_names(
    header, labels, one_run, write_file, assert_matches_frame
):
    data = read_trajectories(write_file(header + one_run.to_csv(index=False, header=False)))
    assert list(data.labels.values()) == labels
    assert_matches_frame(data, one_run)


def test_an_oscilloscope_that_numbers_its_samples_states_their_interval(
    one_run, write_file, assert_matches_frame
):
    rows = one_run[["x", "v"]].to_csv(header=False, lineterminator=",\n")
    data = read_trajectories(
        write_file("X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-6e-03,2.5e-01\n" + rows)
    )
    assert data.symbols.states == ("CH1", "CH2")
    assert_matches_frame(data, one_run)


def format_labview_file(frame, x_columns, decimal, segment_size):
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "Separator\tTab", f"Decimal_Separator\t{decimal}"]
    lines += [
        f"X_Columns\t{x_columns}",
        "Date\t2024/02/19",
        "Time\t09:51:39.19",
        "***End_of_Header***\t",
        "\t",
    ]
    separator = "\t\t" if x_columns == "Multi" else "\t"
    for first in range(0, len(frame), segment_size):
        segment = frame[first : first + segment_size].map(lambda value: f"{value:.6f}".replace(".", decimal))
        start, step = segment["t"].iloc[0], f"0{decimal}25"
        lines += [
            "Channels\t2",
            f"Samples\t{len(segment)}{separator}{len(segment)}",
            f"Y_Unit_Label\tm{separator}m/s",
        ]
        lines += [
            f"X_Dimension\tTime{separator}Time",
            f"X0\t{start}{separator}{start}",
            f"Delta_X\t{step}{separator}{step}",
        ]
        lines += [
            "***End_of_Header***\t\t",
            "X_Value\tx\t" + "X_Value\t" * (x_columns == "Multi") + "v\tComment",
        ]
        row_format = {"One": "{0}\t{1}\t{2}", "No": "\t{1}\t{2}", "Multi": "{0}\t{1}\t{0}\t{2}"}[x_columns]
        lines += [row_format.format(*row) for row in segment.to_numpy()] + ["\t"]
    return "\r\n".join(lines)


@pytest.mark.parametrize("segment_size", [25, 10])
@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("x_columns", ["One", "No", "Multi"])
def test_labview_measurement_files_are_read(
    x_columns, decimal, segment_size, one_run, write_file, assert_matches_frame
):
    data = read_trajectories(
        write_file(format_labview_file(one_run, x_columns, decimal, segment_size), "data.lvm")
    )
    assert (data.time_label, data.labels) == ("Time (s)", {"x": "x (m)", "v": "v (m/s)"})
    assert_matches_frame(data, one_run)


def test_replicates_with_missing_rows_are_read_only_if_their_order_does_not_matter():
    t, missing = np.repeat(np.arange(25.0), 3), [4, 30, 50]
    readings = pd.DataFrame({"t": t, "x": np.exp(-t / 9) + np.random.default_rng(0).normal(0, 0.01, 75)})
    assert read_frames(readings.drop(missing)).samples == 72
    curves = readings.assign(x=readings["x"] * np.tile([1, 4, 9], 25))
    with pytest.raises(InputError, match=r"different curves.*--run"):
        read_frames(curves.drop(missing))
    with pytest.raises(InputError, match="--run 'mouse'"):
        read_frames(curves.assign(mouse=np.tile([1, 2, 3], 25)).drop(missing))


def test_a_label_of_runs_or_phases_is_not_a_variable_s_name(two_runs, one_run, assert_matches_frame):
    by_run = two_runs.drop(columns="v").assign(species=two_runs["run"].map({1: "a", 2: "b"}))
    assert_matches_frame(read_frames(by_run), two_runs, ["x"])
    phases = pd.DataFrame({"t": one_run["t"], "name": ["heat"] * 12 + ["cool"] * 13, "value": one_run["x"]})
    assert_matches_frame(read_frames(phases), one_run, ["x"])
