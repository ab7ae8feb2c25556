"""The command line of the calibration benchmark."""

import itertools
import json
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import verode
from benchmarks.accuracy.runner import run_pending_trials
from benchmarks.accuracy.suite import select_problems
from benchmarks.accuracy.summary import read_rows
from benchmarks.calibration import summary as tables
from benchmarks.calibration.cases import format_case, run_case
from benchmarks.calibration.conditions import CONDITIONS
from benchmarks.calibration.protocols import Split, get_protocol, is_applicable, load_split
from benchmarks.calibration.trial import Task, Trial, run_trial
from benchmarks.measure import parse_overrides

Overrides = Annotated[tuple[str, ...], Parameter(name="--set")]
app = App(
    name="python -m benchmarks.calibration", default_parameter=Parameter(consume_multiple=True, negative=())
)


@app.command(name="run")
def run_suite(
    out: Path,
    *,
    suite: str = "development",
    split: Split = "all",
    tasks: tuple[Task, ...] = ("verify", "discover"),
    conditions: tuple[str, ...] = (),
    seeds: tuple[int, ...] = (0,),
    only: tuple[str, ...] = (),
    every: int = 1,
    overrides: Overrides = (),
    workers: int = 1,
) -> None:
    """Run the trials that OUT does not hold yet, and print its summary.

    Parameters
    ----------
    out: JSON-lines results, one file for each suite.
    suite: development, held_out, or the path of a suite file. Its entries determine the protocol.
    split: test is each third system of the file (index % 3 == 2), and development is the rest.
    tasks: verify tests the true equations, and discover searches for equations.
    conditions: Any of clean, low_noise, plain, proportional, spikes, sentinels, autocorrelated, clipping,
        noise_column and short. By default, those of the protocol.
    only: Keep systems whose name contains one of these.
    every: Keep each n-th system.
    overrides: verode's settings as NAME=YAML, such as rounds=0 or proposers=[search].
    """
    if unknown := [name for name in conditions if name not in CONDITIONS]:
        raise SystemExit(f"Unknown --conditions {unknown}. Choose from {', '.join(CONDITIONS)}.")
    settings = parse_overrides(overrides)
    problems = select_problems(load_split(suite, split), only, every)
    jobs = [
        (Trial(task, condition, settings, problem.name, seed), problem)
        for seed, task, problem in itertools.product(seeds, tasks, problems)
        for condition in conditions or get_protocol(problem).conditions
        if is_applicable(condition, problem)
    ]
    run_pending_trials(run_trial, jobs, out, workers, tables.format_row)
    print_summary(out)


@app.command(name="summary")
def print_summary(*results: Path, failures: bool = False, conditions: tuple[str, ...] = ()) -> None:
    """Print Markdown tables, or with --failures each refused true law and each wrong discovery."""
    rows = [row for path in results for row in read_rows(path)]
    rows = [row for row in rows if not conditions or row["condition"] in conditions]
    if not rows:
        raise SystemExit("There are no such results. Make them with `run`.")
    print(tables.format_failures(rows) if failures else tables.format_summary(rows))


@app.command(name="cases")
def run_cases(directory: Path, *, only: tuple[str, ...] = (), overrides: Overrides = ()) -> None:
    """Discover on each file of DIRECTORY/cases.json, and score the cases that give equations.

    Parameters
    ----------
    directory: The directory of cases.json and its tables.
    only: Keep files whose name contains one of these.
    overrides: verode's settings as NAME=YAML.
    """
    if not (index_path := directory / "cases.json").is_file():
        raise SystemExit(f"{index_path} does not exist.")
    for case in json.loads(index_path.read_text()):
        if only and not any(part in case["file"] for part in only):
            continue
        try:
            print(format_case(case, run_case(case, directory, parse_overrides(overrides))), flush=True)
        except verode.InputError as error:
            print(f"{case['file']}: FAILED, {error}", flush=True)


if __name__ == "__main__":
    app()
