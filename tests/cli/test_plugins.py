"""--plugin, from the file to the result and its MLflow run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verode.tracking.store import open_store, tracking_uri

REDUCTION_PATH = Path(__file__).parents[1] / "reduce/external_reduction.py"
TRUE_EQUATIONS = "x' = v; v' = -4*x - 0.3*v"
PROPOSER = """
import verode

class Oscillator:
    def propose(self, problem, rng):
        yield verode.Proposal(problem.parse_system("x' = v; v' = -3.5*x - 0.2*v"), "oscillator")

PROPOSERS = [Oscillator()]
"""
VERIFIER = """
from __future__ import annotations
from dataclasses import dataclass
import verode

@dataclass
class Size:
    name: str
    limit: int

    def verify(self, candidate, data):
        return verode.Check.at_most(self.name, candidate.system.complexity, self.limit)

VERIFIERS = [Size({name!r}, {limit})]
"""
LOAD_SCRIPT = """
import sys
import mlflow
import numpy as np
model = mlflow.pyfunc.load_model(sys.argv[1])
np.save("forecast.npy", model.predict({"snapshot": np.load("start.npy"), "t": [0, 3]}))
"""


def read_logged_run(result):
    assert "MLflow run " in result.err, result.err
    return open_store(tracking_uri()).get_run(result.err.split()[-1])


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_proposers_and_verifiers_take_part_and_are_logged(run_verode, spring_path):
    name = "größe // $x^$ ≤ 50 %"
    Path("random.py").write_text(PROPOSER)
    Path("my checks.py").write_text(VERIFIER.format(name=name, limit=50), encoding="utf-8")
    plugins = ("--plugin", "random.py", "--plugin", "my checks.py", "--plugin", Path("random.py").absolute())
    result = run_verode("discover", spring_path, "--proposers", "", *plugins, "--out", "out")
    assert result.status == 0, result.err
    assert pd.read_csv("out/candidates.csv")["source"].str.contains("oscillator").any()
    assert pd.read_csv("out/verifiers.csv", index_col="verifier")["decision"][name] == "passed"
    logged = read_logged_run(result).data
    assert logged.params["proposers"] == "Oscillator"
    assert logged.params["verifier_names"].endswith(f", {name}")
    assert logged.tags["plugins"] == "random.py, my checks.py"
    assert logged.metrics["verifier.größe_/_x_50_"] == logged.metrics["complexity"]


def test_a_proposer_is_added_to_the_configured_ones(run_verode, spring_path):
    Path("plugin.py").write_text(PROPOSER)
    Path("settings.yaml").write_text("proposers: [search]\nrounds: 0\n")
    options = ("--plugin", "plugin.py", "--config", "settings.yaml", "--out", "out", "--no-track")
    assert run_verode("discover", spring_path, *options).status == 0
    assert set(pd.read_csv("out/candidates.csv")["source"]) >= {"oscillator", "search"}


def test_terms_are_added_to_the_configured_ones(run_verode, solve_ode):
    t = np.linspace(0, 6, 150)
    x = solve_ode(lambda t, x: 1 - 3 * x * np.exp(-0.5 * x**2) - 0.2 * x, [-3], t)[:, 0]
    pd.DataFrame({"t": t, "x": x}).to_csv("data.csv", index=False)
    Path("plugin.py").write_text("import verode\nTERMS = [verode.TermFamily('well', 'x*exp(a*x**2)')]")
    Path("settings.yaml").write_text("proposers: [search]\nmax_degree: 1\nterms: [x**5]\n")
    result = run_verode("discover", "data.csv", "--config", "settings.yaml", "--plugin", "plugin.py")
    assert result.status == 0, result.out + result.err
    assert "exp(" in result.out.splitlines()[0]
    logged_terms = read_logged_run(result).data.params["terms"]
    assert "x**5" in logged_terms and "x*exp(a*x**2)" in logged_terms


def test_verify_runs_verifiers_and_no_proposer(run_verode, spring_path):
    Path("proposer.py").write_text(PROPOSER)
    Path("verifier.py").write_text(
        VERIFIER.format(name="size", limit=1) + "VERIFIERS += [lambda model: True]"
    )
    options = ("--plugin", "proposer.py", "--plugin", "verifier.py", "--out", "out", "--no-track")
    result = run_verode("verify", TRUE_EQUATIONS, spring_path, *options)
    assert (result.status, "Failed size" in result.out, "PROPOSERS are not" in result.err) == (3, True, True)
    assert pd.read_csv("out/verifiers.csv", index_col="verifier")["decision"]["custom"] == "passed"
    assert pd.read_csv("out/candidates.csv")["source"].tolist() == ["given"]


def test_a_reduction_is_fitted_simulated_and_loaded_from_mlflow(run_verode):
    t, grid_points = np.linspace(0, 20, 200), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    wave = np.sin(grid_points - 2 * t[:, None])
    expected = np.sin(grid_points - 2 * (t[50] + 3))
    np.savez("wave.npz", t=t, u=wave)
    np.save("start.npy", wave[50])
    Path("cells.py").write_text(REDUCTION_PATH.read_text().replace('"sensors"', '"cells"'))
    options = ("--field", "u", "--reduction", "cells", "--rank", 2, "--proposers", "search", "--out", "out")
    result = run_verode("discover", "wave.npz", "--plugin", "cells.py", *options)
    assert result.status == 0, result.err
    assert json.loads(Path("out/model.json").read_text())["reduction"]["description"]["kind"] == "cells"

    # New processes, in which the reduction is not yet registered.
    simulate = (
        "-m",
        "verode",
        "simulate",
        "out",
        "--x0",
        "start.npy",
        "--times",
        "0,3",
        "--out",
        "later.npz",
    )
    process = run_python(*simulate)
    assert (process.returncode, "no reduction 'cells'" in process.stderr) == (2, True)
    process = run_python(*simulate, "--plugin", "cells.py")
    assert process.returncode == 0, process.stderr
    with np.load("later.npz") as later:
        np.testing.assert_allclose(later["field"][1], expected, atol=0.02)

    Path("cells.py").unlink()
    model_uri = f"runs:/{read_logged_run(result).info.run_id}/model"
    process = run_python(
        "-c", LOAD_SCRIPT, model_uri, env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri()}
    )
    assert process.returncode == 0, process.stderr
    np.testing.assert_allclose(np.load("forecast.npy")[1], expected, atol=0.02)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "plugin.py cannot be read: No such file"),
        ("x = 1\ndef f(:\n", "plugin.py, line 2: SyntaxError"),
        ("\0", "plugin.py, line 1: "),
        ("\nimport absent_module\n", "plugin.py, line 2, in <module>: ModuleNotFoundError"),
        ("def f():\n    1 / 0\nf()\n", "plugin.py, line 2, in f: ZeroDivisionError: division by zero"),
        ("raise SystemExit(0)", "plugin.py, line 1, in <module>: SystemExit"),
        ("", "plugin.py adds nothing"),
        ("from verode import Reduction\nPROPOSERS = []", "plugin.py adds nothing"),
        ("VERIFIERS = print", "plugin.py: VERIFIERS must be a list"),
        ("VERIFIERS = [lambda: True]", "plugin.py: VERIFIERS[0] is <function"),
        ("TERMS = [3]", "plugin.py: TERMS[0] is 3"),
        ("TERMS = ['sin(q)']", "plugin.py: TERMS: "),
        (
            "import verode\nTERMS = [verode.TermFamily('a', 'sin(q)')]",
            "plugin.py, line 2, in <module>: InputError",
        ),
        (PROPOSER.replace("Oscillator()", "Oscillator"), "plugin.py: PROPOSERS[0] is a class"),
        (PROPOSER.replace(", rng", ""), "PROPOSERS takes objects with propose(problem, rng)"),
        (PROPOSER.replace("parse_system", "parse"), "plugin.py, line 6, in propose: AttributeError"),
        (PROPOSER.replace("0.2*v", "0.2*w"), "plugin.py, line 6, in propose: InputError"),
    ],
)
def test_an_invalid_plugin_exits_2_and_writes_nothing(source, message, run_verode, spring_path):
    if source is not None:
        Path("plugin.py").write_text(source)
    result = run_verode("discover", spring_path, "--proposers", "", "--plugin", "plugin.py")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert {path.name for path in Path().iterdir()} <= {"plugin.py"}


def test_an_error_outside_the_plugin_is_not_attributed_to_it(run_verode):
    Path("plugin.py").write_text(PROPOSER)
    result = run_verode("discover", "absent.csv", "--plugin", "plugin.py")
    assert (result.status, "absent.csv" in result.err, "plugin.py" in result.err) == (2, True, False)


@pytest.mark.parametrize(
    "setting", ["plugin: plugin.py", "plugins: [plugin.py]", "proposers: [plugin.py]", "terms: [plugin.py]"]
)
def test_a_settings_file_imports_nothing(setting, run_verode, spring_path):
    Path("plugin.py").write_text("open('imported', 'w').close()")
    Path("settings.yaml").write_text(setting)
    assert run_verode("discover", spring_path, "--config", "settings.yaml").status == 2
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    "arguments",
    ["discover DATA --out out", "verify v|-x DATA --out out", "simulate . --x0 1 --until 1 --out plugin.py"],
)
def test_no_output_overwrites_a_plugin(arguments, run_verode, spring_path):
    shutil.copy(spring_path, "DATA")
    Path("model.json").write_text('{"format": 1, "states": ["x"], "equations": {"x": "-x"}}')
    Path("plugin.py").write_text(PROPOSER)
    Path("out").mkdir()
    Path("out/report.html").hardlink_to("plugin.py")
    result = run_verode(*arguments.split(), "--plugin", "plugin.py")
    assert (result.status, "would overwrite the input file plugin.py" in result.err) == (2, True)
    assert Path("plugin.py").read_text() == PROPOSER
