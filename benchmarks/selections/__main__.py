import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from cyclopts import App

from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.scoring import SUCCESS_R2, score_equations
from benchmarks.accuracy.structure import has_same_structure
from benchmarks.accuracy.suite import Problem, load_suite
from benchmarks.accuracy.trial import WARM_UP
from benchmarks.measure import REPOSITORY, format_markdown_table, use_one_thread

PINNED_PATH = Path(__file__).with_name("pinned.jsonl")
NOISE_LEVELS = (0.0, 0.05)
app = App(name="python -m benchmarks.selections")

Worker = Callable[[Problem, float], dict[str, Any]]


@app.default
def compare_revisions(revision: str, *, pin: bool = False, every: int = 1) -> None:
    """Run the development suite with REVISION and with the working tree, in turns, and compare the results.

    Parameters
    ----------
    revision: The git revision of the baseline.
    pin: Write the baseline's equations and scores to pinned.jsonl, which the tests read.
    every: Keep each n-th system.
    """
    use_one_thread()
    rows, pinned = [], []
    with (
        extract_source(revision) as baseline_source,
        start_worker(baseline_source) as run_baseline,
        start_worker(REPOSITORY / "src") as run_current,
    ):
        for index, (problem, noise) in enumerate(product(load_suite("development")[::every], NOISE_LEVELS)):
            # The order alternates from system to system, so that neither side always runs second.
            workers = (run_baseline, run_current)[:: 1 if index // len(NOISE_LEVELS) % 2 else -1]
            results = {worker: worker(problem, noise) for worker in workers}
            baseline, current = results[run_baseline], results[run_current]
            rows.append({"noise": noise} | compare_results(problem, baseline, current))
            pinned.append({"name": problem.name, "noise": noise} | baseline)
            if not rows[-1]["same terms"]:
                print(
                    problem.name,
                    noise,
                    baseline["equations"],
                    current["equations"],
                    sep="\n  ",
                    file=sys.stderr,
                )
    if pin:
        records = ({key: value for key, value in row.items() if key != "cpu_s"} for row in pinned)
        PINNED_PATH.write_text("".join(json.dumps(record) + "\n" for record in records))
    frame = pd.DataFrame(rows)
    groups = [*((f"{noise:.0%}", group) for noise, group in frame.groupby("noise")), ("both", frame)]
    print(format_markdown_table([{"noise": label} | summarise_rows(group) for label, group in groups]))


@contextmanager
def extract_source(revision: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        archive_path = Path(directory) / "source.tar"
        subprocess.run(
            ["git", "archive", f"--output={archive_path}", revision, "src"], cwd=REPOSITORY, check=True
        )
        with tarfile.open(archive_path) as archive:
            archive.extractall(directory, filter="data")
        yield Path(directory) / "src"


@contextmanager
def start_worker(source_directory: Path) -> Iterator[Worker]:
    """A process that imports verode from `source_directory`, after one discovery that is not timed."""
    command = [sys.executable, str(Path(__file__).with_name("worker.py"))]
    environment = os.environ | {"PYTHONPATH": str(source_directory)}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:

        def run_discovery(problem: Problem, noise: float) -> dict[str, Any]:
            x, t = problem.sample_observations(noise, 0.0, 0)
            print(json.dumps({"x": x.tolist(), "t": t.tolist()}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        run_discovery(WARM_UP, 0.01)
        yield run_discovery


def compare_results(problem: Problem, baseline: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    before, after = (
        [read_expression(text) for text in result["equations"]] for result in (baseline, current)
    )
    return {
        "same terms": has_same_structure(before, after),
        "same verdict": all(baseline[key] == current[key] for key in ("verified", "identified")),
        "same score": abs(baseline["score"] - current["score"]) < 0.01,
        "baseline generalizes": score_equations(before, problem.clean)["generalization"] > SUCCESS_R2,
        "current generalizes": score_equations(after, problem.clean)["generalization"] > SUCCESS_R2,
        "baseline CPU s": baseline["cpu_s"],
        "current CPU s": current["cpu_s"],
    }


def summarise_rows(rows: pd.DataFrame) -> dict[str, object]:
    counts = rows.select_dtypes(bool).sum().to_dict()
    medians = {f"median {name}": f"{values.median():.3f}" for name, values in rows.filter(like="CPU").items()}
    return {"trials": len(rows), **counts, **medians}


if __name__ == "__main__":
    app()
