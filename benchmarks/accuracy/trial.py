"""One method on one record: discover, time and score."""

import time
import traceback
from dataclasses import asdict, dataclass
from typing import Any

import sympy
from threadpoolctl import threadpool_limits

import verode
from benchmarks.accuracy import peers, scoring, structure
from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.suite import Problem

WARM_UP = Problem("warm-up", ["x1", "-1.5*x0 - 0.3*x1"], [[1.0, 0.0], [0.0, 1.0]])


@dataclass(frozen=True)
class Trial:
    """The key of a row of results. `settings` are verode's overrides."""

    method: str
    settings: dict[str, Any]
    name: str
    noise: float
    dropped: float
    seed: int


_warmed_up_methods: set[str] = set()


def run_trial(trial: Trial, problem: Problem) -> dict[str, Any]:
    row = asdict(trial) | {"truth": problem.rhs}
    try:
        if trial.method not in _warmed_up_methods:
            _warmed_up_methods.add(trial.method)
            _measure_trial(trial, WARM_UP)
        return row | _measure_trial(trial, problem)
    except Exception:  # noqa: BLE001 - a crash is a failed trial, and must not end a long run
        failure_scores = dict.fromkeys(("reconstruction", "generalization"), -float("inf"))
        return row | failure_scores | {"error": traceback.format_exc(limit=-3)}


def _measure_trial(trial: Trial, problem: Problem) -> dict[str, Any]:
    x, t = problem.sample_observations(trial.noise, trial.dropped, trial.seed)
    with threadpool_limits(1):
        start_time = time.process_time()
        if trial.method == "verode":
            discovery = verode.discover(x, t, **{"seed": trial.seed, "threads": 1} | trial.settings)
        elif trial.method == "ceiling":
            equations = peers.fit_true_structure(problem.equations, x, t)
        else:
            equations = peers.PEERS[trial.method](x, t, trial.seed)
        row: dict[str, Any] = {"cpu_s": time.process_time() - start_time}
    if trial.method == "verode":
        model = discovery.model or discovery.best
        equations = [scoring.drop_assumptions(expression) for expression in model.equations.values()]
        row |= {"verified": discovery.model is not None, "identified": bool(discovery.identified)}
    row["equations"] = [str(sympy.N(expression, 6)) for expression in equations]
    if len(equations) != len(problem.rhs):
        raise ValueError(f"The model has other states than the data: {row['equations']}")
    row["true_structure"] = structure.has_same_structure(problem.equations, equations)
    if trial.method == "verode" and row["true_structure"]:
        row["covered"] = structure.check_coverage(problem.equations, _list_outer_constants(model))
    return row | scoring.score_equations(equations, problem.clean)


def _list_outer_constants(model: Any) -> list[tuple[int, sympy.Expr, float, float]]:
    states = list(model.states)
    constants = []
    for constant in model.constants.itertuples():
        try:
            term = read_expression(constant.term)
        except SyntaxError:  # an inner constant is described in words
            continue
        constants.append((states.index(constant.equation), term, constant.value, constant.standard_error))
    return constants
