import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from verode.data.tables import read_trajectories
from verode.errors import InputError


def format_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def insert_line(text, index, line):
    lines = text.splitlines()
    lines.insert(index, line)
    return "\n".join(lines) + "\n"


def format_grouped_digits(frame, thousands, mark):
    formatted = frame.map(lambda value: f"{value:,}".translate({44: thousands, 46: mark}))
    return format_csv(formatted, sep=";" if mark == "," else ",")


TEXT_VARIANTS = {
    "semicolons": lambda f: format_csv(f, sep=";"),
    "tabs": lambda f: format_csv(f, sep="\t"),
    "bars": lambda f: format_csv(f, sep="|"),
    "one space": lambda f: format_csv(f, sep=" "),
    "aligned with spaces": lambda f: f.to_string(index=False),
    "two tabs": lambda f: format_csv(f).replace(",", "\t\t"),
    "comma and space": lambda f: format_csv(f).replace(",", ", "),
    "space and comma": lambda f: format_csv(f).replace(",", " , "),
    "decimal commas": lambda f: format_csv(f, sep=";", decimal=","),
    "decimal commas and tabs": lambda f: format_csv(f, sep="\t", decimal=","),
    "decimal commas and spaces": lambda f: format_csv(f, sep=" ", decimal=","),
    "quoted decimal commas": lambda f: format_csv(f, decimal=","),
    "thousands commas": lambda f: format_grouped_digits(f, ",", "."),
    "thousands points": lambda f: format_grouped_digits(f, ".", ","),
    "thousands spaces": lambda f: format_grouped_digits(f, "\N{NO-BREAK SPACE}", ","),
    "Fortran exponents": lambda f: format_csv(f, float_format="%.10e").replace("e", "D"),
    "plus signs": lambda f: format_csv(f, sep=";", decimal=",", float_format="%+.6f"),
    "typographic minus": lambda f: format_csv(f).replace("-", "\N{MINUS SIGN}"),
    "all quoted": lambda f: format_csv(f, quoting=1),
    "byte-order mark": lambda f: "\ufeff" + format_csv(f),
    "CRLF": lambda f: format_csv(f, lineterminator="\r\n"),
    "CR": lambda f: format_csv(f, lineterminator="\r"),
    "comments": lambda f: "# made 2020-01-01\n% 1, 2, 3, 4\n" + insert_line(format_csv(f), 9, "# paused"),
    "comment after a row": lambda f: format_csv(f).replace("\n2,1.0,", "  # lid opened, twice\n2,1.0,"),
    "comment below the header": lambda f: insert_line(format_csv(f), 1, "# four words of comment"),
    "title": lambda f: "Tank 3,,,\n,,,\n" + format_csv(f),
    "export details": lambda f: "Rate,1000\nDate,2020-01-01\n50\n\n" + format_csv(f),
    "long preamble": lambda f: "".join(f"setting {i}: on\n" for i in range(150)) + format_csv(f),
    "separator line": lambda f: "sep=;\n" + format_csv(f, sep=";"),
    "two header rows": lambda f: "key,key,state,state\n" + format_csv(f),
    "units row": lambda f: insert_line(format_csv(f), 1, "-,s,m,m/s"),
    "partial units row": lambda f: insert_line(format_csv(f), 1, ",s,,m/s"),
    "commented header": lambda f: "# " + format_csv(f),
    "header set unlike the data": lambda f: "# run, t, x, v\n" + format_csv(f, sep=" ", header=False),
    "units among spaces": lambda f: "run t (s) x [m] v (m / s)\n" + format_csv(f, sep=" ", header=False),
    "empty rows": lambda f: (
        insert_line(insert_line(insert_line(format_csv(f), 5, ""), 9, ",,,"), 12, "   ") + ",,,\n\n"
    ),
    "trailing separators": lambda f: format_csv(f).replace("\n", ",\n"),
    "trailing separators below the header": lambda f: (
        "run,t,x,v\n" + format_csv(f, header=False).replace("\n", ",\n")
    ),
    "total row": lambda f: format_csv(f) + "Total,150,4,5\n",
    "closing words": lambda f: format_csv(f, sep=" ") + "End of the data from this experiment\n",
    "closing words with commas": lambda f: format_csv(f) + "Source: A, B, C, D, E, and F\n",
    "repeated header": lambda f: insert_line(format_csv(f), 26, "run,t,x,v"),
    "index column": lambda f: f.to_csv(),
    "R row names": lambda f: (
        f.set_axis(f.index + 1).rename(index=str).to_csv(sep=" ", index_label=False, quoting=2)
    ),
    "text columns": lambda f: format_csv(f.assign(remark="all well; no change", by="A B")),
    "line breaks in cells": lambda f: format_csv(f.assign(remark="a\n\n1,2").rename(columns={"x": "x\n(m)"})),
    "remarks that begin with a number": lambda f: format_csv(f.assign(remark='3 of 4 tanks, 2" deep')),
    "comments as wide as the header": lambda f: (
        "# time of the day\n" + insert_line(format_csv(f, sep=" "), 1, "# a b c d")
    ),
    "a comment below a commented header": lambda f: (
        "# run t x v\n# all units are SI\n" + format_csv(f, sep=" ", header=False)
    ),
    "a run called none": lambda f: format_csv(f.assign(run=f["run"].map({1: "low", 2: "None"}))),
    "sample numbers": lambda f: format_csv(f.assign(Sample=f.index + 1)),
    "sparse remarks": lambda f: format_csv(f.assign(remark=["late", *[None] * 49])),
    "text with tabs": lambda f: format_csv(f.assign(remark="tank 100"), sep="\t"),
    "constant column": lambda f: format_csv(f.assign(feed=80.0)),
    "newest first": lambda f: format_csv(f.sort_values(["run", "t"], ascending=[True, False])),
    "runs interleaved": lambda f: format_csv(f.sort_values(["t", "run"])),
    "runs labelled once": lambda f: format_csv(f.assign(run=f["run"].where(f["t"] == 0))),
    "runs named in words": lambda f: format_csv(f.assign(run=f["run"].map({1: "left", 2: "right"}))),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_a_text_variant_gives_the_same_numbers(variant, two_runs, write_file, assert_matches_frame):
    data = read_trajectories(write_file(TEXT_VARIANTS[variant](two_runs)))
    assert data.symbols.variables == ("x", "v")
    assert_matches_frame(data, two_runs)


@given(
    x=arrays(float, (21, 2), elements=st.floats(-1e300, 1e300), unique=True),
    dialect=st.sampled_from(
        [(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), (",", ","), ("|", ".")]
    ),
    header=st.booleans(),
)
def test_any_numbers_round_trip_exactly(tmp_path_factory, x, dialect, header):
    path = tmp_path_factory.getbasetemp() / "round-trip.txt"
    frame = pd.DataFrame({"t": np.arange(21) / 4, "a": x[:, 0], "b": x[:, 1]})
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], header=header, index=False)
    data = read_trajectories(path, time=0, states=[1, 2])
    np.testing.assert_array_equal(data.x, x)


@given(st.lists(st.text('0123456789,.;\t "#-etx/:', max_size=14), max_size=30))
def test_any_text_is_read_or_rejected(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "junk.txt"
    rows = [f"{i},{i * i}" for i in range(30)]
    path.write_text("\n".join(["t,x", *lines[:2], *rows[:15], *lines[2:], *rows[15:]]))
    try:
        assert {1, 4, 784} <= set(read_trajectories(path).x[:, 0])
    except InputError as error:
        assert "junk.txt" in str(error)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_an_encoding_gives_the_same_numbers_and_labels(encoding, one_run, write_file, assert_matches_frame):
    text = format_csv(one_run, sep="\t", lineterminator="\r\n").replace("x", "x (µm)")
    data = read_trajectories(write_file(text, "data.txt", encoding))
    assert data.labels["x"] == "x (µm)"
    assert_matches_frame(data, one_run)


def test_without_a_header_states_are_named_in_the_requested_order(one_run, write_file, assert_matches_frame):
    path = write_file(format_csv(one_run, header=False))
    data = read_trajectories(path, time="0", states="2,1")
    assert data.symbols.states == ("x0", "x1")
    assert_matches_frame(data, one_run, ("v", "x"))
    with pytest.raises(InputError, match=r"--time.*--dt.*no header"):
        read_trajectories(path)


def test_a_header_with_too_few_names_requires_column_indices(one_run, write_file, assert_matches_frame):
    path = write_file("# t x\n" + format_csv(one_run, sep="\t", header=False))
    assert_matches_frame(read_trajectories(path, time=0, states=[1, 2]), one_run)
    with pytest.raises(InputError, match="does not have a name for each of the 3 columns"):
        read_trajectories(path)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "-", "NULL", " NA "])
def test_missing_cells_are_kept_and_counted(cell, one_run, write_file, assert_matches_frame):
    formatted = one_run.astype(object)
    formatted.loc[[0, 7], "x"] = cell
    one_run.loc[[0, 7], "x"] = np.nan
    data = read_trajectories(write_file(format_csv(formatted[["x", "t", "v"]])))
    assert_matches_frame(data, one_run)
    assert "Missing cells: 2 in x." in data.notes


def test_with_a_time_step_missing_rows_advance_the_time_and_blank_lines_do_not(
    one_run, write_file, assert_matches_frame
):
    one_run.loc[3, ["x", "v"]] = np.nan
    data = read_trajectories(write_file(insert_line(format_csv(one_run[["x", "v"]]), 9, "")), dt=0.25)
    assert_matches_frame(data, one_run.dropna())


def test_numbered_columns_are_distinguished_from_a_first_row_of_0_and_1(
    one_run, write_file, assert_matches_frame
):
    assert_matches_frame(
        read_trajectories(write_file(format_csv(one_run[["x", "v"]].set_axis([0, 1], axis=1))), dt=0.25),
        one_run,
    )
    decay = pd.DataFrame({"t": np.arange(20) / 10, "x": np.exp(-np.arange(20) / 10)})
    data = read_trajectories(write_file(format_csv(decay, header=False, float_format="%.17g")), time=0)
    assert_matches_frame(data, decay, ["x"])


def test_a_single_column_is_read(one_run, write_file, assert_matches_frame):
    assert_matches_frame(read_trajectories(write_file(format_csv(one_run[["v"]])), dt=0.25), one_run, ["v"])
    assert_matches_frame(
        read_trajectories(write_file(format_csv(one_run[["v"]], sep=";", decimal=",")), dt=0.25),
        one_run,
        ["v"],
    )


@pytest.mark.parametrize(
    ("row", "line", "message"),
    [
        (2, "-1,about 3,4", "row 2: 'x' holds 'about 3'"),
        (9, "1.6,3,oops", "row 9: 'v' holds 'oops'"),
        (9, "soon,3,4", "row 9: 't' holds 'soon'"),
        (9, "1.6,inf,4", "row 9: 'x' holds 'inf', which is infinite"),
        (9, "1.6,(3),4", "row 9: 'x' holds '(3)'"),
        (9, "1.6,3,5,4", "row 9 has 4 cells"),
        (9, "0.25,3,4", "row 9: 't' holds '0.25', a time repeated from row 3"),
    ],
)
def test_a_bad_row_is_named(row, line, message, one_run, write_file):
    with pytest.raises(InputError, match=re.escape(message)):
        read_trajectories(write_file(insert_line(format_csv(one_run), row - 1, line)))


def test_a_short_row_among_spaces_is_rejected(one_run, write_file):
    with pytest.raises(InputError, match=r"row 5 has 2 cells.*NaN"):
        read_trajectories(write_file(insert_line(format_csv(one_run, sep=" "), 4, "0.6  3")))


def test_numbers_with_units_are_not_skipped_as_text(one_run, write_file):
    with pytest.raises(InputError, match=r"'x' holds .* m', which is not a number"):
        read_trajectories(write_file(format_csv(one_run.assign(x=one_run["x"].astype(str) + " m"))))


def test_an_ambiguous_decimal_mark_requires_the_option(write_file):
    path = write_file("t;x\n" + "".join(f"{i};{i + 1},250\n" for i in range(20)))
    with pytest.raises(InputError, match=r"row 2.*'1,250'.*--decimal"):
        read_trajectories(path, states="x")
    assert read_trajectories(path, decimal=",", states="x").x[0, 0] == 1.25
    assert read_trajectories(path, decimal=".", states="x").x[0, 0] == 1250


def test_other_columns_determine_the_decimal_mark(write_file):
    data = read_trajectories(write_file("t;x\n" + "".join(f"{i},5;{2 * i + 1}.250\n" for i in range(20))))
    assert (data.runs[0].t[0], data.x[0, 0]) == (0.5, 1250)


@pytest.mark.parametrize("content", [b"", b"t,x\n", b"\x00\xff\xfe" * 99, "t,x\n".encode("utf-16")])
def test_a_file_without_numbers_is_rejected(content, tmp_path):
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"no rows of numbers.*UTF-8"):
        read_trajectories(tmp_path / "data.csv")
