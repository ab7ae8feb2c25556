from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verode.results import RESULT_FILES


@pytest.mark.parametrize(
    ("sample_count", "command"),
    [(4, ["discover"]), (5, ["verify", "a' = -0.5*a; b' = 0.5*a"]), (6, ["discover", "--preset", "paper"])],
)
def test_a_short_table_gets_a_verdict_and_a_report(run_verode, sample_count, command):
    t = np.linspace(0, 4, sample_count)
    pd.DataFrame({"t": t, "a": np.exp(-0.5 * t), "b": 1 - np.exp(-0.5 * t)}).to_csv("short.csv", index=False)
    result = run_verode(*command, "short.csv", "--no-track")
    assert result.status in (0, 3), result.err
    (directory,) = Path("results").iterdir()
    assert {path.name for path in directory.iterdir()} >= set(RESULT_FILES) - {"model.json"}
