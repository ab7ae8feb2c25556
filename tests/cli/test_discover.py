import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verode.results import RESULT_FILES

FAST_OPTIONS = ("--proposers", "search", "--no-track")
TRUE_EQUATIONS = "x' = v; v' = -4*x - 0.3*v"


def read_coefficients(directory):
    from verode import load

    return {
        (row.equation, row.term): row.value for row in load(f"{directory}/model.json").constants.itertuples()
    }


def test_a_discovery_prints_its_equations_and_writes_its_directory(run_verode, spring_path):
    result = run_verode("discover", spring_path, *FAST_OPTIONS)
    (directory,) = Path("results").iterdir()
    assert result.status == 0
    assert {path.name for path in directory.iterdir()} == set(RESULT_FILES)
    assert os.listdir() == ["results"]  # noqa: PTH208
    found = read_coefficients(directory)
    assert (found["v", "x"], found["v", "v"]) == pytest.approx((-4, -0.3), rel=0.01)
    assert result.out.startswith("x' = ")
    assert "standard errors" in result.out
    assert "240 rows used" in result.err and "rows used" not in result.out
    assert run_verode("verify", directory / "model.json", spring_path, "--no-track").status == 0


def test_noise_exits_3_and_removes_the_previous_model(run_verode):
    noise = np.random.default_rng(0).normal(size=(100, 2))
    pd.DataFrame(noise, columns=["a", "b"]).to_csv("noise.csv", index=False)
    Path("out").mkdir()
    Path("out/model.json").write_text("{}")
    result = run_verode("discover", "noise.csv", "--dt", 0.1, "--out", "out", *FAST_OPTIONS)
    assert (result.status, "Failed" in result.out) == (3, True)
    assert Path("out/report.html").exists() and not Path("out/model.json").exists()


def test_given_equations_join_the_pool_and_options_override_the_file(run_verode, spring_path):
    Path("mine.txt").write_text(f"\ufeff{TRUE_EQUATIONS}\r\n")
    Path("settings.yaml").write_text("proposers: [odeformer]\nrounds: 0\n")
    options = ("--config", "settings.yaml", "--proposers", "", "--out", "out", "--no-track")
    result = run_verode(
        "discover", spring_path, "--equations", "mine.txt", "--equations", "v | -x**3", *options
    )
    assert result.status == 0
    assert pd.read_csv("out/candidates.csv")["equations"].str.contains("x**3", regex=False).any()


def test_verify_keeps_constants_unless_refine_is_given(run_verode, spring_path):
    inaccurate_equations = "dx/dt = v; dv/dt = -3.6*x - 0.2*v"
    assert run_verode("verify", inaccurate_equations, spring_path, "--no-track").status == 3
    assert (
        run_verode(
            "verify", inaccurate_equations, spring_path, "--no-track", "--refine", "--out", "fitted"
        ).status
        == 0
    )
    assert read_coefficients("fitted")["v", "x"] == pytest.approx(-4, rel=0.01)
    assert run_verode("verify", TRUE_EQUATIONS, spring_path, "--no-track", "--out", "given").status == 0
    assert read_coefficients("given")["v", "v"] == -0.3


def test_verify_selects_columns_from_the_model(run_verode, spring_path):
    frame = pd.read_csv(spring_path).rename(columns={"x": "S (m)"})
    frame.assign(other=frame["v"] ** 2).to_csv("wide.csv", index=False)
    options = ("wide.csv", "--no-track", "--out")
    assert run_verode("verify", "v | -4*S_ - 0.3*v", *options, "first", "--states", "S,v").status == 0
    assert run_verode("verify", "first/model.json", *options, "second").status == 0


def test_headers_are_never_interpreted_as_markup(run_verode, spring_path):
    header = "=[bold]x[/oops]\x1b[2J<b>"
    pd.read_csv(spring_path).rename(columns={"x": header}).to_csv("odd.csv", index=False)
    result = run_verode("verify", "x_1 | -4*x_0 - 0.3*x_1", "odd.csv", "--no-track", "--out", "out")
    assert result.status == 0
    assert "[bold]x[/oops]" in result.err and "\x1b" not in result.out + result.err
    assert header in json.loads(Path("out/model.json").read_text())["labels"].values()


def test_a_run_is_recorded_with_its_files(run_verode, spring_path):
    from verode.tracking.store import open_store

    result = run_verode("verify", TRUE_EQUATIONS, spring_path)
    client = open_store(f"sqlite:///{Path('mlruns/mlflow.db').resolve()}")
    logged = {file.path for file in client.list_artifacts(result.err.split()[-1])}
    assert result.status == 0
    assert logged >= set(RESULT_FILES)


def test_a_tracking_failure_keeps_the_result_and_the_exit_status(run_verode, spring_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "verode.tracking", None)
    result = run_verode("verify", TRUE_EQUATIONS, spring_path, "--out", "out")
    assert (result.status, "MLflow did not record" in result.err) == (0, True)
    assert Path("out/model.json").exists()


def test_a_full_disk_still_prints_the_equations(run_verode, spring_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = run_verode("verify", TRUE_EQUATIONS, spring_path, "--no-track", "--out", "out")
    assert (result.status, "No space left" in result.err, "v' = " in result.out) == (2, True, True)
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("discover", "FILE"),
        ("dicsover DATA", "discover"),
        ("discover DATA --colour red", "--colour"),
        ("discover DATA --seed many", "--seed"),
        ("discover DATA --seed=-1", "'seed'"),
        ("discover DATA --preset best", "'preset' cannot be 'best'. Choose from"),
        ("discover DATA --proposers oracle", "'proposers'"),
        ("discover DATA --states x,y", "no column 'y'"),
        ("discover DATA --config none.yaml", "none.yaml"),
        ("discover DATA --equations none.txt", "no file none.txt"),
        ("discover DATA --out DATA", "is a file"),
        ("discover DATA --rank 3", "--field"),
        ("discover DATA --field w --states x", "--states"),
        ("discover none.csv", "no file none.csv"),
        ("discover .", "*.csv"),
        ("verify v|-y DATA", "'y'"),
        ("verify . DATA", "holds no model.json"),
        ("verify x'=v DATA", "no equation for v"),
        ("backbone train out --epochs 0", "--epochs"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, run_verode, spring_path):
    result = run_verode(*(spring_path if word == "DATA" else word for word in arguments.split()))
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not any(Path().iterdir())


def test_help_loads_no_numerical_package():
    command = [sys.executable, "-X", "importtime", "-m", "verode", "discover", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--states" in process.stdout
    imported_modules = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert not imported_modules & {"numba", "numpy", "pandas", "pydantic"}


def test_the_process_exits_2_without_a_traceback_in_an_ascii_locale(tmp_path):
    (tmp_path / "data.csv").write_text("θ,ω\n1,2\n", encoding="utf-8")
    command = [sys.executable, "-m", "verode", "discover", "data.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (process.returncode, "--time" in process.stderr, "Traceback" in process.stderr) == (2, True, False)


def test_a_measured_position_gives_a_model_that_verifies_again(run_verode, spring_path):
    result = run_verode("discover", spring_path, "--states", "x", "--order", 2, "--out", "out", *FAST_OPTIONS)
    assert (result.status, "taken as positions" in result.err) == (0, True)
    assert read_coefficients("out")["x_dot", "x"] == pytest.approx(-4, rel=0.01)
    assert run_verode("verify", "out", spring_path, "--no-track").status == 0


def test_a_driven_model_is_discovered_and_simulated_under_its_input(run_verode, solve_ode):
    t = np.linspace(0, 30, 400)
    x = solve_ode(lambda t, x: -0.5 * x + 2 * np.sin(t + t**2 / 30), [1], t)[:, 0]
    pd.DataFrame({"t": t, "x": x, "Feed (ml)": np.sin(t + t**2 / 30)}).to_csv("driven.csv", index=False)
    assert run_verode("discover", "driven.csv", "--inputs", "feed", "--out", "out", *FAST_OPTIONS).status == 0
    assert (
        run_verode("simulate", "out", "--x0", 1, "--inputs", "driven.csv", "--out", "again.csv").status == 0
    )
    np.testing.assert_allclose(pd.read_csv("again.csv")["x"], x, atol=0.02)


def test_a_field_is_discovered_and_forecast(run_verode):
    t, grid_points = np.linspace(0, 20, 200), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    wave = np.sin(grid_points - 2 * t[:, None])
    np.savez("wave.npz", t=t, u=wave)
    np.save("start.npy", wave[50])
    assert run_verode("discover", "wave.npz", "--field", "u", "--out", "out", *FAST_OPTIONS).status == 0
    assert (
        run_verode("simulate", "out", "--x0", "start.npy", "--times", "0,3", "--out", "later.npz").status == 0
    )
    with np.load("later.npz") as later:
        np.testing.assert_allclose(later["field"][1], np.sin(grid_points - 2 * (t[50] + 3)), atol=0.02)
