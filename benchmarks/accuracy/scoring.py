"""Score equations with SciPy alone, so that no method is scored by its own integrator."""

import warnings
from collections.abc import Sequence

import numpy as np
import sympy
from scipy.integrate import ODEintWarning, odeint

from verode.arrays import Floats

TIMES = np.linspace(0.0, 10.0, 150)
SUCCESS_R2 = 0.9
MAX_STEPS_PER_SAMPLE = 2000


def create_state_symbols(count: int) -> tuple[sympy.Symbol, ...]:
    return sympy.symbols(f"x0:{count}")


def drop_assumptions(expression: sympy.Expr) -> sympy.Expr:
    """Drop assumptions such as real=True, which make symbols of one name unequal."""
    return expression.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in expression.free_symbols})


def solve_ode(rhs, start: Floats, t: Floats, rtol: float, max_steps: int = MAX_STEPS_PER_SAMPLE) -> Floats:
    """(samples, states) of rhs(x, t); all NaN where the solver fails or runs out of steps."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", ODEintWarning)
        try:
            return odeint(rhs, start, t, rtol=rtol, atol=rtol * 1e-2, mxstep=max_steps)
        except (ODEintWarning, ArithmeticError, TypeError):
            return np.full((len(t), len(start)), np.nan)


def as_function(equations: Sequence[sympy.Expr]):
    """rhs(x, t) for equations in x0, x1, ..."""
    arguments = [create_state_symbols(len(equations)), sympy.Symbol("t")]
    return sympy.lambdify(arguments, list(equations), "numpy", docstring_limit=0)


def compute_r2(truth: Floats, forecast: Floats) -> float:
    """Variance-weighted R2 of (samples, states) arrays; -inf for a failed rollout."""
    with np.errstate(all="ignore"):
        value = 1 - np.sum((truth - forecast) ** 2) / np.sum((truth - truth.mean(axis=0)) ** 2)
    return float(value) if np.isfinite(value) else -np.inf


def score_equations(equations: Sequence[sympy.Expr], clean: Sequence[Floats]) -> dict[str, float]:
    """Roll out from the start of the fitted clean run and of the unseen one."""
    rhs = as_function(equations)
    fitted, unseen = (compute_r2(x, solve_ode(rhs, x[0], TIMES, rtol=1e-9)) for x in clean)
    return {"reconstruction": fitted, "generalization": unseen}
