from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from verode.cli import main


@pytest.fixture
def run_verode(capsys, tmp_path, monkeypatch):
    """Run the command in an empty directory. The result has .status, .out and .err."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)

    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run_command


@pytest.fixture(scope="session")
def spring_path(tmp_path_factory, solve_ode):
    """x' = v, v' = -4 x - 0.3 v, from two initial states, with a little noise."""
    t, rng = np.linspace(0, 12, 120), np.random.default_rng(0)
    runs = []
    for run, start in enumerate([(1, 0), (-0.5, 3)]):
        x = solve_ode(lambda t, s: [s[1], -4 * s[0] - 0.3 * s[1]], start, t) + rng.normal(
            0, 1e-3, (len(t), 2)
        )
        runs.append(pd.DataFrame({"run": run, "t": t, "x": x[:, 0], "v": x[:, 1]}))
    path = tmp_path_factory.mktemp("data") / "spring.csv"
    pd.concat(runs).to_csv(path, index=False)
    return path
