"""The command line of the accuracy benchmark."""

import itertools
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from benchmarks.accuracy import summary as tables
from benchmarks.accuracy.runner import run_pending_trials
from benchmarks.accuracy.suite import load_suite, select_problems
from benchmarks.accuracy.trial import Trial, run_trial
from benchmarks.measure import parse_overrides

Method = Literal["verode", "pysindy", "operon", "ceiling"]
app = App(
    name="python -m benchmarks.accuracy", default_parameter=Parameter(consume_multiple=True, negative=())
)


@app.command(name="run")
def run_suite(
    suite: str,
    out: Path,
    *,
    methods: tuple[Method, ...] = ("verode", "pysindy", "operon"),
    noise: tuple[float, ...] = (0.0, 0.01, 0.05),
    dropped: tuple[float, ...] = (0.0, 0.5),
    seeds: tuple[int, ...] = (0,),
    only: tuple[str, ...] = (),
    every: int = 1,
    overrides: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    workers: int = 1,
) -> None:
    """Run the trials that OUT does not hold yet, and print its summary.

    Parameters
    ----------
    suite: development, held_out, or the path of a suite file.
    out: JSON-lines results, one file for each suite.
    dropped: Fractions of the samples to drop.
    only: Keep systems whose name contains one of these.
    every: Keep each n-th system.
    overrides: verode's settings as NAME=YAML, such as rounds=0 or proposers=[search].
    """
    settings = parse_overrides(overrides)
    problems = select_problems(load_suite(suite), only, every)
    jobs = []
    combinations = itertools.product(seeds, dropped, noise, problems, methods)
    for seed, dropped_fraction, noise_level, problem, method in combinations:
        method_settings = settings if method == "verode" else {}
        trial = Trial(method, method_settings, problem.name, noise_level, dropped_fraction, seed)
        jobs.append((trial, problem))
    run_pending_trials(run_trial, jobs, out, workers, _format_row)
    print_summary(out)


@app.command(name="summary")
def print_summary(*results: Path, failures: bool = False, methods: tuple[Method, ...] = ()) -> None:
    """Print Markdown tables, or with --failures the truth beside each wrong answer."""
    rows = [
        row for path in results for row in tables.read_rows(path) if not methods or row["method"] in methods
    ]
    if not rows:
        raise SystemExit("There are no such results. Make them with `run`.")
    frame = tables.as_frame(rows)
    print(tables.format_failures(frame) if failures else tables.format_summary(frame))


def _format_row(row: dict) -> str:
    outcome = "crashed" if "error" in row else f"R2 {row['generalization']:.3g}, {row['cpu_s']:.2f} s"
    return f"{row['method']}, {row['name']}: {outcome}"


if __name__ == "__main__":
    app()
