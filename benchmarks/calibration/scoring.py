"""The errors of discovered equations against the truth, computed with SciPy alone."""

from collections.abc import Sequence

import numpy as np
import sympy

import verode
from benchmarks.accuracy.scoring import (
    as_function,
    compute_r2,
    create_state_symbols,
    drop_assumptions,
    solve_ode,
)
from verode.arrays import Floats

RATE_PERCENTILE = 90
# The displacement of the points at which rates are compared, in standard deviations of each state.
RATE_DISPLACEMENT = 0.1
Equations = Sequence[sympy.Expr]


def match_equations(model: verode.Model, columns: Sequence[str]) -> list[sympy.Expr] | None:
    """One equation in x0, x1, ... for each of `columns`, or None if `model` has a state that is no column.

    A column that the model left out is constant.
    """
    if not set(model.states) <= set(columns):
        return None
    equations = {state: drop_assumptions(sympy.sympify(side)) for state, side in model.equations.items()}
    return rename_states([equations.get(column, sympy.Integer(0)) for column in columns], columns)


def rename_states(equations: Equations, names: Sequence[str]) -> list[sympy.Expr]:
    """`equations` with the states `names` replaced by x0, x1, ..."""
    symbols = dict(zip(map(sympy.Symbol, names), create_state_symbols(len(names)), strict=True))
    return [equation.xreplace(symbols) for equation in equations]


def compute_unexplained_fraction(equations: Equations, truth: Equations, run: Floats, t: Floats) -> float:
    """1 - R2, variance-weighted, of a rollout from the start of the clean `run`."""
    return 1 - compute_r2(run, _forecast_run(equations, run, t))


def compute_nmse(equations: Equations, truth: Equations, run: Floats, t: Floats) -> float:
    """The mean over the states that vary of a rollout's squared error over that state's variance."""
    variances = run.var(axis=0)
    is_varying = np.ptp(run, axis=0) > 0
    with np.errstate(all="ignore"):
        errors = np.mean((_forecast_run(equations, run, t) - run) ** 2, axis=0)
        return _replace_nan(np.mean(errors[is_varying] / variances[is_varying]))


def compute_rate_error(equations: Equations, truth: Equations, run: Floats, t: Floats) -> float:
    """The largest ratio, over the equations, of the rate error's percentile to the rate's, near `run`."""
    points = run + RATE_DISPLACEMENT * run.std(axis=0) * np.random.default_rng(0).standard_normal(run.shape)
    with np.errstate(all="ignore"):
        expected = _evaluate_rates(truth, points, t)
        actual = _evaluate_rates(equations, _pad_states(points, len(equations)), t)[:, : len(truth)]
        is_defined = np.isfinite(expected).all(axis=1)
        errors = np.percentile(np.abs(actual - expected)[is_defined], RATE_PERCENTILE, axis=0)
        return _replace_nan(
            np.max(errors / np.percentile(np.abs(expected[is_defined]), RATE_PERCENTILE, axis=0))
        )


def _forecast_run(equations: Equations, run: Floats, t: Floats) -> Floats:
    start = _pad_states(run, len(equations))[0]
    return solve_ode(as_function(equations), start, t, rtol=1e-9)[:, : run.shape[1]]


def _pad_states(x: Floats, state_count: int) -> Floats:
    """A noise column has the value 0, its mean."""
    return np.pad(x, ((0, 0), (0, state_count - x.shape[1])))


def _evaluate_rates(equations: Equations, x: Floats, t: Floats) -> Floats:
    return np.column_stack([np.broadcast_to(rate, t.shape) for rate in as_function(equations)(x.T, t)])


def _replace_nan(value: float) -> float:
    return float(value) if np.isfinite(value) else np.inf
