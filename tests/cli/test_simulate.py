import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verode.equations import Symbols, parse_system
from verode.model.model import Model


def save_model(text, states, parameters=(), inputs=(), **model_options):
    Model(parse_system(text, Symbols(states, parameters, inputs)), **model_options).save("model.json")


def parse_output(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_the_states_follow_the_closed_form(run_verode):
    save_model("x' = v; v' = -k*x", ("x", "v"), ("k",))
    rows = parse_output(
        run_verode("simulate", "model.json", "--x0", "-1,0", "--until", 3, "--dt", 0.1, "--parameters", "k=4")
    )
    assert list(rows) == ["t", "x", "v"]
    np.testing.assert_allclose(rows["t"], np.linspace(0, 3, 31))
    np.testing.assert_allclose(rows["x"], -np.cos(2 * rows["t"]), atol=1e-7)


def test_the_initial_state_is_at_the_first_time_and_may_be_named(run_verode):
    save_model("x' = -x; y' = 0", ("x", "y"))
    result = run_verode("simulate", ".", "--x0", "y=5,x=2", "--times", "-1,0,2", "--out", "new/run.csv")
    assert (result.status, result.out) == (0, "")
    np.testing.assert_allclose(pd.read_csv("new/run.csv")["x"], 2 * np.exp([0, -1, -3]), rtol=1e-7)


def test_an_input_keeps_its_resolution_between_output_times(run_verode):
    save_model("x' = u", ("x",), inputs=("u",), labels={"u": "Feed (ml)"})
    Path("feed.csv").write_text("Time;Feed (ml)\n0;0\n1;0\n1,5;2\n2;0\n4;0\n")
    rows = parse_output(run_verode("simulate", "model.json", "--x0", 0, "--inputs", "feed.csv", "--dt", 4))
    np.testing.assert_allclose(rows, [[0, 0], [4, 1]], atol=1e-6)
    beyond = run_verode("simulate", "model.json", "--x0", 0, "--inputs", "feed.csv", "--until", 5)
    assert (beyond.status, "cover the times 0 to 4" in beyond.err) == (2, True)


def test_a_step_input_is_held_at_any_output_times(run_verode):
    save_model("x' = u", ("x",), inputs=("u",))
    Path("valve.csv").write_text("t,u\n0,0\n1,0\n2,5\n3,5\n4,5\n")
    rows = parse_output(run_verode("simulate", "model.json", "--x0", 0, "--inputs", "valve.csv", "--dt", 0.1))
    np.testing.assert_allclose(rows["x"], 5 * (rows["t"] - 2).clip(0), atol=1e-7)


def test_dated_inputs_are_read_in_the_unit_of_the_model(run_verode):
    save_model("x' = u", ("x",), inputs=("u",), time_label="date (hours since 2020-01-01)")
    Path("u.csv").write_text("date,u\n2021-03-01,1\n2021-03-02,1\n")
    np.testing.assert_allclose(
        parse_output(run_verode("simulate", "model.json", "--x0", 0, "--inputs", "u.csv"))["x"], [0, 24]
    )


def test_bands_match_the_uncertainty_of_the_constant(run_verode):
    save_model("x' = 2.0", ("x",), covariance=np.array([[0.01]]))
    last = parse_output(run_verode("simulate", "model.json", "--x0", 0, "--until", 1, "--bands")).iloc[-1]
    assert last[["x_low", "x", "x_high"]].tolist() == pytest.approx([1.804, 2, 2.196], abs=0.04)


def test_a_blow_up_keeps_the_rows_before_it_and_exits_3(run_verode):
    save_model("x' = x**2", ("x",))
    result = run_verode("simulate", "model.json", "--x0", 1, "--times", "0,0.5,2")
    assert (result.status, "blows up" in result.err) == (3, True)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(result.out))["x"], [1, 2, np.nan], rtol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--x0 1 --parameters k=1", "--until"),
        ("--x0 1 --until 1", "parameter 'k'"),
        ("--x0 1,2 --until 1 --parameters k=1", "one finite value"),
        ("--x0 one --until 1 --parameters k=1", "--x0 takes numbers"),
        ("--x0 1 --until 1 --parameters 3", "NAME=VALUE"),
        ("--x0 1 --until 1 --parameters k=1,k=2", "NAME=VALUE"),
        ("--x0 1 --until nan --parameters k=1", "--until"),
        ("--x0 1 --until 1 --dt 0 --parameters k=1", "--dt"),
        ("--x0 1 --until 1 --dt 1e-300 --parameters k=1", "limit"),
        ("--x0 1 --times 0,1 --until 1 --parameters k=1", "not both"),
        ("--x0 1 --until 1 --parameters k=1 --inputs u.csv", "no inputs"),
        ("--x0 1 --until 1 --parameters k=1 --bands", "no bands"),
        ("--x0 1 --until 1 --parameters k=1 --out model.json/run.csv", "model.json"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, message, run_verode):
    save_model("x' = -k*x", ("x",), ("k",))
    result = run_verode("simulate", "model.json", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(("text", "message"), [('{"format": 1', "damaged"), ('{"format": 99}', "Upgrade")])
def test_a_damaged_or_newer_model_exits_2(text, message, run_verode):
    Path("model.json").write_text(text)
    result = run_verode("simulate", "model.json", "--x0", 1, "--until", 1)
    assert (result.status, message in result.err) == (2, True)


def test_a_reader_that_stops_early_causes_no_error(run_verode):
    save_model("x' = -x", ("x",))
    command = [sys.executable, "-m", "verode", "simulate", "model.json", "--x0", "1", "--until", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_running_out_of_memory_is_an_error_message(run_verode, monkeypatch):
    save_model("x' = -x", ("x",))
    monkeypatch.setattr(Model, "simulate", lambda *arguments: np.empty(2**58))
    result = run_verode("simulate", "model.json", "--x0", 1, "--until", 1)
    assert (result.status, "not enough memory" in result.err) == (2, True)


def test_rows_are_written_in_chunks_under_one_header(run_verode, monkeypatch):
    save_model("x' = 1", ("x",))
    monkeypatch.setattr("verode.cli.forecasts._ROWS_PER_WRITE", 7)
    rows = parse_output(run_verode("simulate", "model.json", "--x0", 0, "--until", 20, "--dt", 1))
    np.testing.assert_allclose(rows["x"], np.arange(21))
