"""Ranking candidates by rollout: verode's engine against lambdify with odeint, at equal measured accuracy."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import sympy
from cyclopts import run

from benchmarks.accuracy.scoring import create_state_symbols, drop_assumptions, solve_ode
from benchmarks.measure import format_markdown_table
from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import Symbols, parse_system
from verode.rollout import compute_rollout_losses, simulate_runs
from verode.rollout.program import compile_trees

WINDOW_COUNT = 24
WINDOW_TIMES = 0.05 * np.arange(151)
ENGINE_RTOL = 1e-6
ODEINT_RTOLS = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
SYMBOLS = Symbols(("x0", "x1"))
TERMS = (
    *("1", "x0", "x1", "x0**2", "x0*x1", "x1**2", "x0**3", "x0**2*x1", "x0*x1**2", "x1**3"),
    *("sin(x0)", "cos(1.7*x1)", "x1*sin(x0)", "tanh(x1)", "exp(-0.6*x0**2)", "x0/(1.5 + x1**2)"),
)


def simulate_van_der_pol_windows(rng: np.random.Generator) -> list[Run]:
    def evaluate_rates(x: Floats, _: float) -> list[float]:
        return [x[1], 1.5 * (1 - x[0] ** 2) * x[1] - x[0]]

    no_inputs = np.empty((len(WINDOW_TIMES), 0))
    return [
        Run(
            WINDOW_TIMES,
            solve_ode(evaluate_rates, start, WINDOW_TIMES, 1e-12),
            np.empty(0),
            no_inputs,
            str(index),
        )
        for index, start in enumerate(rng.uniform(-2, 2, (WINDOW_COUNT, 2)))
    ]


def sample_candidates(count: int, rng: np.random.Generator) -> list[str]:
    """Like a proposer's pool: true terms with wrong constants, plus wrong terms. Some diverge."""

    def sample_equation(true_terms: dict[str, float], max_wrong_term_count: int) -> str:
        terms = {term: value * rng.uniform(0.6, 1.4) for term, value in true_terms.items()}
        if len(terms) > 1 and rng.random() < 0.3:
            del terms[rng.choice(list(terms))]
        for term in rng.choice(TERMS, rng.integers(max_wrong_term_count + 1), replace=False):
            terms[term] = rng.normal(0, 0.25)
        return " ".join(f"{value:+.4f}*{term}" for term, value in terms.items()).removeprefix("+")

    true_force = {"x0": -1.0, "x1": 1.5, "x0**2*x1": -1.5}
    return [f"{sample_equation({'x1': 1.0}, 1)}; {sample_equation(true_force, 3)}" for _ in range(count)]


def rank_with_odeint(
    pool: Sequence[list[sympy.Expr]], windows: Sequence[Run], rtol: float, scalar: bool = True
) -> list[tuple]:
    """(loss, rollouts) for each candidate. `scalar` swaps NumPy for Python floats, which are faster."""
    observed = np.array([window.x for window in windows])
    variance = observed.var(axis=1, keepdims=True)
    ranked = []
    for equations in pool:
        function = sympy.lambdify(create_state_symbols(2), equations, "math" if scalar else None)
        rhs = (lambda x, _, f=function: f(*x.tolist())) if scalar else (lambda x, _, f=function: f(*x))
        rollouts = np.full(observed.shape, np.nan)
        for rollout, window in zip(rollouts, windows, strict=True):
            rollout[:] = solve_ode(rhs, window.x[0], window.t, rtol, 500)
            if np.isnan(rollout[-1, 0]):
                break
        ranked.append((np.mean((rollouts - observed) ** 2 / variance), rollouts))
    return ranked


def compute_errors(rollouts: Floats, reference: Floats) -> Floats:
    """Each candidate's largest error over its windows, relative to its largest value, if finite."""
    largest = np.abs(rollouts - reference).max(axis=(1, 2, 3)) / np.abs(reference).max(axis=(1, 2, 3))
    return largest[np.isfinite(largest)]


def main(*, candidates: int = 160, repeats: int = 20, seed: int = 0) -> None:
    """Print each integrator's time and error, and the two speed-ups. The second needs two idle cores."""
    rng = np.random.default_rng(seed)
    windows = simulate_van_der_pol_windows(rng)
    systems = [parse_system(text, SYMBOLS) for text in sample_candidates(candidates, rng)]

    def time_engine(threads: int, clock: Callable[[], float]) -> float:
        compile_trees.cache_clear()  # odeint's time includes compiling each candidate too.
        start_time = clock()
        compute_rollout_losses(systems, windows, rtol=ENGINE_RTOL, threads=threads)
        return clock() - start_time

    pool = [[drop_assumptions(expression) for expression in system.to_sympy().values()] for system in systems]
    reference = np.array([rollouts for _, rollouts in rank_with_odeint(pool, windows, 1e-12)])
    time_engine(2, time.perf_counter)
    clocks = ((1, time.process_time), (1, time.perf_counter), (2, time.perf_counter))
    cpu_seconds, serial_seconds, parallel_seconds = np.median(
        [[time_engine(*pair) for pair in clocks] for _ in range(repeats)], axis=0
    )
    rollouts = np.array([simulate_runs(system, windows, rtol=ENGINE_RTOL) for system in systems])
    engine_error = compute_errors(rollouts, reference)

    def measure_odeint(rtol: float, scalar: bool) -> tuple[str, float, Floats]:
        start_time = time.process_time()
        ranked = rank_with_odeint(pool, windows, rtol, scalar)
        seconds = time.process_time() - start_time
        name = f"lambdify{' on Python floats' * scalar} and odeint, rtol {rtol:g}"
        return name, seconds, compute_errors(np.array([rollouts for _, rollouts in ranked]), reference)

    results, equal_accuracy_results = [], []
    for rtol in ODEINT_RTOLS:
        results.append(measure_odeint(rtol, scalar=True))
        if np.median(results[-1][2]) < np.median(engine_error):
            break
        equal_accuracy_results, equal_rtol = [results[-1]], rtol
    if equal_accuracy_results:
        results.append(measure_odeint(equal_rtol, scalar=False))
        equal_accuracy_results.append(results[-1])
    print(
        format_markdown_table(
            [
                _format_row(*result)
                for result in [(f"verode, rtol {ENGINE_RTOL:g}", cpu_seconds, engine_error), *results]
            ]
        )
    )
    finite_count = np.isfinite(reference).all(axis=(1, 2, 3)).sum()
    print(f"\n{candidates} candidates, {finite_count} finite on all windows.")
    for name, seconds, _ in equal_accuracy_results:
        print(f"Per core, against {name}, which is no more accurate: {seconds / cpu_seconds:.0f} times.")
    print(
        f"Two threads against one: {serial_seconds / parallel_seconds:.2f} times "
        f"({1e3 * parallel_seconds:.1f} and {1e3 * serial_seconds:.1f} ms, wall)."
    )


def _format_row(name: str, seconds: float, error: Floats) -> dict[str, object]:
    return {
        "integrator": name,
        "CPU ms": f"{1e3 * seconds:.1f}",
        "candidates compared": len(error),
        "median error": f"{np.median(error):.1e}",
        "90th percentile": f"{np.quantile(error, 0.9):.1e}",
    }


if __name__ == "__main__":
    run(main)
