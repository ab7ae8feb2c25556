import numpy as np
import pandas as pd
import pytest
import sympy

from verode.data.tables import read_frames, read_trajectories
from verode.errors import InputError


@pytest.mark.parametrize("name", ["T", "TIME", "Time (s)", "t [ms]", "t/s", "time_s", "Year", "T (s)", "day"])
def test_time_is_found_by_its_name(name, one_run, assert_matches_frame):
    data = read_frames(one_run.rename(columns={"t": name}))
    assert data.time_label == name
    assert_matches_frame(data, one_run)


@pytest.mark.parametrize("name", ["Trial", "TRAJECTORY", "run_id", "Run #"])
def test_runs_are_found_by_their_name(name, two_runs, assert_matches_frame):
    assert_matches_frame(read_frames(two_runs.rename(columns={"run": name})), two_runs)


@pytest.mark.parametrize("name", ["T", "T (K)", "T_air", "t_cells"])
def test_a_temperature_is_not_time(name, one_run, assert_matches_frame):
    assert_matches_frame(read_frames(one_run.rename(columns={"x": name})), one_run)


def test_a_single_temperature_is_not_sorted_as_time(one_run):
    frame = one_run.drop(columns="t").rename(columns={"x": "T"})
    with pytest.raises(InputError, match=r"'T'.*goes back.*--time"):
        read_frames(frame)
    assert read_frames(frame, dt=0.1).symbols.states == ("T", "v")


@pytest.mark.parametrize("name", ["E", "I", "S", "lambda", "x(1)", "x(1,2)", "θ (rad)", "=1+1", "2"])
def test_any_header_is_a_label_with_a_symbol_that_sympy_reads(name, one_run, write_file):
    path = write_file(one_run.rename(columns={"x": name}).to_csv(index=False))
    for data in (read_trajectories(path), read_trajectories(path, states=f"{name},v")):
        symbol = data.symbols.states[0]
        assert data.labels[symbol] == name
        assert sympy.parse_expr(symbol) == sympy.Symbol(symbol)
        np.testing.assert_array_equal(data.x[:, 0], one_run["x"])


def test_a_column_is_found_by_its_name_without_unit_its_symbol_and_its_index(one_run, assert_matches_frame):
    frame = one_run.rename(columns={"x": "Dead animals (per ml)"})
    for requested in ("dead animals", "Dead_animals", 1, "1"):
        assert_matches_frame(read_frames(frame, states=[requested, "V"]), one_run)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.assign(year=f["t"]), {}, r"'t', 'year'.*--time"),
        (lambda f: f.assign(trial=1), {}, r"'run', 'trial'.*--run"),
        (lambda f: f.rename(columns={"t": "when"}), {}, r"--time.*--dt.*'when'"),
        (lambda f: f.drop(columns="run"), {}, r"repeated.*--run.*--split-runs"),
        (lambda f: f.assign(t=f["t"] + f["run"] / 10).drop(columns="run"), {}, r"goes back.*--split-runs"),
        (lambda f: f.rename(columns={"v": "x"}), {}, r"two columns named 'x'.*--names"),
        (lambda f: f.assign(x=1, v=2), {}, "no column that changes"),
        (lambda f: f.head(2), {}, "Too few samples"),
        (lambda f: f.head(0), {}, "no column of numbers"),
        (lambda f: f.assign(t=f["t"] * 1j), {}, "'t' holds .* must be real"),
        (lambda f: f, {"states": "x,y"}, r"no column 'y' \(--states\).*'run', 't', 'x', 'v'"),
        (lambda f: f, {"states": "x,9"}, "no column '9'"),
        (lambda f: f, {"states": ""}, "--states"),
        (lambda f: f, {"states": "x", "inputs": "x"}, "asked for twice"),
        (lambda f: f, {"parameters": "v"}, r"'v' changes within run 1.*--inputs"),
        (lambda f: f, {"run": "x"}, r"runs of one or two rows.*--run"),
        (lambda f: f, {"time": "t", "dt": 1}, "not both"),
        (lambda f: f, {"dt": -1}, "positive"),
        (lambda f: f, {"names": "a"}, "--names has 1"),
        (lambda f: f, {"time_unit": "days"}, "--time-unit"),
    ],
)
def test_an_ambiguous_table_is_rejected_with_its_cause_and_option(change, options, message, two_runs):
    with pytest.raises(InputError, match=message):
        read_frames(change(two_runs), **options)


def test_unmarked_runs_can_be_split_where_time_goes_back(two_runs, assert_matches_frame):
    assert_matches_frame(read_frames(two_runs.drop(columns="run"), split_runs=True), two_runs)


def test_shuffled_rows_are_sorted(one_run, assert_matches_frame):
    data = read_frames(one_run.sample(frac=1, random_state=0))
    assert_matches_frame(data, one_run)
    assert "The rows were sorted by time." in data.notes


def test_parameters_mark_runs_and_inputs_are_filled(two_runs, assert_matches_frame):
    frame = two_runs.assign(mu=two_runs["run"] / 2, u=(2 * two_runs["t"]).mask(two_runs["t"] == 1)).drop(
        columns="run"
    )
    data = read_frames(frame, parameters=["mu"], inputs=["u"])
    assert_matches_frame(data, two_runs)
    assert [run.parameters.tolist() for run in data.runs] == [[0.5], [1.0]]
    np.testing.assert_array_equal(data.runs[1].inputs[:, 0], 2 * data.runs[1].t)


def test_a_column_fixed_in_each_run_is_a_parameter(two_runs):
    data = read_frames(two_runs.assign(mu=two_runs["run"] / 2))
    assert (data.symbols.states, data.symbols.parameters) == (("x", "v"), ("mu",))


def test_a_state_that_increments_by_one_is_not_a_row_number(one_run):
    assert read_frames(one_run.assign(x=np.arange(25))).symbols.states == ("x", "v")


def test_parameters_may_be_given_by_value(two_runs):
    data = read_frames(two_runs, parameters={"k": [3, 4]})
    assert [run.parameters.tolist() for run in data.runs] == [[3], [4]]


def test_a_frame_may_keep_runs_and_times_in_its_index(two_runs, assert_matches_frame):
    assert_matches_frame(read_frames(two_runs.set_index(["run", "t"])), two_runs)


def test_nullable_and_categorical_columns(two_runs, assert_matches_frame):
    frame = two_runs.convert_dtypes().astype({"run": "category"})
    frame.loc[3, "x"], two_runs.loc[3, "x"] = pd.NA, np.nan
    before = frame.copy()
    assert_matches_frame(read_frames(frame), two_runs)
    pd.testing.assert_frame_equal(frame, before)


def test_files_are_matched_by_name_whatever_their_order_and_case(two_runs, write_file, assert_matches_frame):
    first, second = (rows.drop(columns="run") for _, rows in two_runs.groupby("run"))
    second = second[["v", "t", "x"]].rename(columns=str.upper).assign(extra=second["x"] ** 2)
    paths = [
        write_file(first.to_csv(index=False), "a.csv"),
        write_file(second.to_csv(index=False, sep=";"), "b.csv"),
    ]
    data = read_trajectories(paths)
    assert_matches_frame(data, two_runs)
    assert [run.name for run in data.runs] == ["a", "b"]
    with pytest.raises(InputError, match=r"a.csv has no column 'extra'.*--states"):
        read_trajectories(paths[::-1])


def test_the_notes_account_for_every_row_and_column(two_runs):
    frame = two_runs.assign(feed=80, remark="ok", t=two_runs["t"] + 9 * (two_runs["t"] > 5))
    frame.loc[2, "t"] = frame.loc[3, ["x", "v"]] = np.nan
    assert read_frames(frame.rename(columns={"x": "S"})).notes == (
        "The DataFrame: 48 rows used, in 2 runs, marked by 'run'.",
        "Rows dropped: 1 without a time, 1 without values.",
        "Time: 't', from 0 to 15 in uneven steps of about 0.25, with 2 gap(s) of up to 9.25.",
        "States: S_ = 'S', v.",
        "Not used: 'feed' (constant); 'remark' (text).",
    )
