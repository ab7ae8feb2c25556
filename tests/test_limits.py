import numpy as np
import pandas as pd
import pytest

import verode
from verode import limits
from verode.data.tables import read_trajectories

TIMES = np.arange(30.0)


def test_too_many_states_or_runs_are_rejected_with_the_limit():
    rng = np.random.default_rng(0)
    with pytest.raises(verode.InputError, match=f"the limit is {limits.MAX_STATES}"):
        verode.discover(rng.random((len(TIMES), limits.MAX_STATES + 1)), TIMES)
    with pytest.raises(verode.InputError, match=f"the limit is {limits.MAX_RUNS:,}"):
        verode.discover([rng.random((len(TIMES), 1))] * (limits.MAX_RUNS + 1), TIMES)


@pytest.mark.parametrize(("name", "limit"), [("MAX_SAMPLES", 50), ("MAX_RUNS", 2), ("MAX_STATES", 1)])
def test_a_file_over_a_limit_is_rejected(name, limit, tmp_path, monkeypatch):
    runs = [
        pd.DataFrame({"run": run, "t": TIMES, "x": np.sin(TIMES + run), "v": np.cos(TIMES + run)})
        for run in range(3)
    ]
    pd.concat(runs).to_csv(path := tmp_path / "runs.csv", index=False)
    assert read_trajectories([path]).samples == 90
    monkeypatch.setattr(limits, name, limit)
    with pytest.raises(verode.InputError, match=f"the limit is {limit}"):
        read_trajectories([path])
