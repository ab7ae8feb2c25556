"""One task on one record: `discover` its equations, or `verify` the true ones."""

import time
import traceback
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from threadpoolctl import threadpool_limits

import verode
from benchmarks.accuracy.suite import Problem
from benchmarks.accuracy.trial import WARM_UP
from benchmarks.calibration.protocols import sample_observations, score_model

Task = Literal["discover", "verify"]
# The start of the parser's message for a function that verode's equations lack.
_PARSER_ERROR = "Cannot read the expression"
_warmed_up_tasks: set[str] = set()


@dataclass(frozen=True)
class Trial:
    """The key of a row of results. `settings` are verode's overrides."""

    task: Task
    condition: str
    settings: dict[str, Any]
    name: str
    seed: int


def run_trial(trial: Trial, problem: Problem) -> dict[str, Any]:
    """An exception counts as a result that is not verified, unless the truth is `inexpressible`."""
    row = asdict(trial) | {"truth": problem.rhs, "verified": False, "identified": False, "generalizes": False}
    try:
        if trial.task not in _warmed_up_tasks:
            _warmed_up_tasks.add(trial.task)
            _measure_trial(replace(trial, condition="plain"), WARM_UP)
        return row | _measure_trial(trial, problem)
    except verode.InputError as error:
        return row | {"inexpressible" if _PARSER_ERROR in str(error) else "error": str(error)}
    except Exception:  # noqa: BLE001 - a crash is a failed trial, and must not end a long run
        return row | {"error": traceback.format_exc(limit=-3)}


def describe_discovery(discovery: verode.Discovery) -> dict[str, Any]:
    """The verdict, the best-ranked equations, and [value, limit] of each verifier that they failed."""
    failed = discovery.verifiers[discovery.verifiers.decision == "failed"]
    return {
        "verified": discovery.model is not None,
        "identified": bool(discovery.identified),
        "verdict": discovery.verdict,
        "failed_verifiers": {check.verifier: [check.value, check.limit] for check in failed.itertuples()},
        "equations": str(discovery.best).splitlines(),
    }


def _measure_trial(trial: Trial, problem: Problem) -> dict[str, Any]:
    data = sample_observations(problem, trial.condition, trial.seed)
    options = {"names": data.names, "seed": trial.seed, "threads": 1} | trial.settings
    with threadpool_limits(1):
        start_time = time.process_time()
        if trial.task == "discover":
            discovery = verode.discover(data.x, data.t, **options)
        else:
            discovery = verode.verify(data.true_equations, data.x, data.t, **options)
        row = {"cpu_s": time.process_time() - start_time} | describe_discovery(discovery)
    return row | (score_model(discovery.best, problem, data.names) if trial.task == "discover" else {})
