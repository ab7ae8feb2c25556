"""How a system is sampled and scored, and its data under one condition."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchmarks.accuracy.scoring import SUCCESS_R2, TIMES
from benchmarks.accuracy.suite import Problem, load_suite, select_problems
from benchmarks.calibration import scoring
from benchmarks.calibration.conditions import CONDITIONS, SHORT_SAMPLE_COUNT
from verode.arrays import Floats
from verode.files import write_atomically

CACHE_DIRECTORY = Path(tempfile.gettempdir()) / "verode-benchmark-runs"
Split = Literal["all", "development", "test"]


@dataclass(frozen=True)
class Protocol:
    """The last initial state gives the test run, and the others give the fitted runs.

    Attributes:
        conditions: those that run by default.
        compute_error: (equations, true equations, clean test run, times) to an error.
        max_error: the largest error that counts as generalization.
    """

    sample_count: int
    conditions: tuple[str, ...]
    compute_error: Callable[[scoring.Equations, scoring.Equations, Floats, Floats], float]
    max_error: float


TEXTBOOK = Protocol(
    len(TIMES),
    tuple(name for name in CONDITIONS if name != "low_noise"),
    scoring.compute_unexplained_fraction,
    1 - SUCCESS_R2,
)
CHAOTIC = Protocol(1000, ("clean", "low_noise"), scoring.compute_rate_error, 0.05)
BIOMODELS = Protocol(100, ("clean", "proportional"), scoring.compute_nmse, 0.1)


@dataclass(frozen=True)
class Observations:
    """The arguments of `verode.discover(x, t, names=names)`, with one entry of `x` and `t` for each run.

    Attributes:
        true_equations: the argument of `verode.verify`. A noise column has the equation 0.
    """

    x: list[Floats]
    t: list[Floats]
    names: list[str]
    true_equations: dict[str, str]


def get_protocol(problem: Problem) -> Protocol:
    """TEXTBOOK without a `t_end`. With one, CHAOTIC for two initial states and BIOMODELS for more."""
    if problem.t_end is None:
        return TEXTBOOK
    return CHAOTIC if len(problem.initial) == 2 else BIOMODELS


def load_split(suite: str | Path, split: Split = "all") -> list[Problem]:
    """The "test" split is each third system of the file, and "development" is the rest."""
    problems = enumerate(load_suite(suite))
    return [problem for index, problem in problems if split == "all" or (index % 3 == 2) == (split == "test")]


def find_problem(name: str, suite: str | Path = "development") -> Problem:
    """The system of `suite` with that name, or else the first whose name contains `name`."""
    return min(select_problems(load_suite(suite), [name], 1), key=lambda problem: problem.name != name)


def is_applicable(condition: str, problem: Problem) -> bool:
    return condition != "short" or len(problem.rhs) == 1


def sample_observations(problem: Problem, condition: str, seed: int = 0) -> Observations:
    """The fitted runs of `problem` under `condition`, a key of CONDITIONS."""
    sample_count = SHORT_SAMPLE_COUNT if condition == "short" else get_protocol(problem).sample_count
    clean_runs, t = load_clean_runs(problem, sample_count)
    rng = problem.create_generator(seed)
    runs = [CONDITIONS[condition](run, rng) for run in clean_runs[:-1]]
    names = [f"x{index}" for index in range(runs[0].shape[1])]
    true_equations = dict.fromkeys(names, "0") | dict(zip(names, problem.rhs, strict=False))
    return Observations(runs, [t] * len(runs), names, true_equations)


def score_model(model: Any, problem: Problem, names: list[str]) -> dict[str, Any]:
    """The `test_error` of a model of the columns `names`, and whether it `generalizes`."""
    protocol, equations = get_protocol(problem), scoring.match_equations(model, names)
    clean_runs, t = load_clean_runs(problem, protocol.sample_count)
    error = protocol.compute_error(equations, problem.equations, clean_runs[-1], t) if equations else np.inf
    return {"test_error": error, "generalizes": bool(error <= protocol.max_error)}


def load_clean_runs(problem: Problem, sample_count: int) -> tuple[Floats, Floats]:
    """The (runs, samples, states) solution, from CACHE_DIRECTORY if it is there, and its times."""
    t = np.linspace(0.0, problem.t_end or TIMES[-1], sample_count)
    key = hashlib.sha256(repr((problem, sample_count)).encode()).hexdigest()
    path = CACHE_DIRECTORY / f"{key}.npy"
    if not path.exists():
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, problem.solve_runs(t))
    return np.load(path), t
