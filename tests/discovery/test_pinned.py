"""A sample of the selections that `python -m benchmarks.selections --pin` recorded."""

import json

import pytest

from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.structure import has_same_structure
from benchmarks.accuracy.suite import load_suite
from benchmarks.selections.__main__ import PINNED_PATH
from benchmarks.selections.worker import run_discovery

# Rounding differs by processor, and can decide between close scores, which identified models seldom have.
PINNED = [row for row in map(json.loads, PINNED_PATH.read_text().splitlines()) if row["identified"]][::7]


@pytest.mark.parametrize("pinned", PINNED, ids=lambda row: f"{row['name']}, noise {row['noise']}")
def test_the_same_terms_are_selected(pinned):
    (problem,) = (problem for problem in load_suite("development") if problem.name == pinned["name"])
    result = run_discovery(*problem.sample_observations(pinned["noise"], 0.0, 0))
    assert has_same_structure(
        *([read_expression(text) for text in row["equations"]] for row in (pinned, result))
    )
    assert result["verified"]
