"""The tables that a cases.json lists, each scored by its own test where it gives equations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy

import verode
from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.scoring import as_function, create_state_symbols, solve_ode
from benchmarks.calibration import scoring
from benchmarks.calibration.trial import describe_discovery

TEST_SAMPLE_COUNT = 400


def run_case(case: Mapping[str, Any], directory: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The verdict on `case["file"]`. A case with equations also gets `test_error` and `passed`."""
    options = {"threads": 1} | case["options"] | settings
    table = pd.read_csv(directory / case["file"])
    discovery = verode.discover(table, **options)
    row = describe_discovery(discovery)
    if "equations" not in case:
        return row
    error = compute_test_error(discovery.best, case, table.mean(numeric_only=True).to_dict())
    is_passed = error <= case["tolerance"] if row["verified"] else case.get("refusal_allowed", False)
    return row | {"test_error": error, "passed": is_passed}


def compute_test_error(model: verode.Model, case: Mapping[str, Any], means: Mapping[str, float]) -> float:
    """The NMSE of `model` against the true equations of `case`, from its test's start and with its inputs.

    A state of `model` without a true equation starts at its entry of `means`.
    """
    test, states = case["test"], list(case["equations"])
    noise_columns = [state for state in model.measured if state not in states]
    equations = scoring.match_equations(model, states + noise_columns)
    if equations is None:
        return np.inf
    # The scoring starts a noise column at 0, so its origin moves to its mean.
    symbols = create_state_symbols(len(equations))[len(states) :]
    shifts = {symbol: symbol + means[name] for symbol, name in zip(symbols, noise_columns, strict=True)}
    equations = [side.xreplace(shifts) for side in equations]
    truth = scoring.rename_states([read_expression(text) for text in case["equations"].values()], states)
    inputs = {sympy.Symbol(name): read_expression(text) for name, text in test.get("inputs", {}).items()}
    equations, truth = ([side.xreplace(inputs) for side in sides] for sides in (equations, truth))
    t = np.linspace(*test["span"], TEST_SAMPLE_COUNT)
    start = np.array([test["x0"][state] for state in states], float)
    return scoring.compute_nmse(equations, truth, solve_ode(as_function(truth), start, t, 1e-12, 100_000), t)


def format_case(case: Mapping[str, Any], row: Mapping[str, Any]) -> str:
    outcome = "not scored"
    if "passed" in row:
        outcome = "passed" if row["passed"] else "FAILED"
        outcome += f", NMSE {row['test_error']:.3g} (tolerance {case['tolerance']:g})"
    lines = [f"{case['file']}: {outcome}", case["note"], *row["equations"], row["verdict"]]
    return "\n  ".join(lines)
