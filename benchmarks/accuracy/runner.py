"""Run trials in worker processes, and append their rows to a JSON-lines file from which a run resumes."""

import json
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.accuracy.suite import Problem
from benchmarks.accuracy.summary import read_rows
from benchmarks.measure import use_one_thread
from verode.files import write_atomically


def run_pending_trials(
    run_trial: Callable[[Any, Problem], dict],
    jobs: Sequence[tuple[Any, Problem]],
    out: Path,
    workers: int,
    format_row: Callable[[dict], str],
) -> None:
    """Run each (trial, problem) of `jobs` that `out` lacks. A trial is a dataclass: the key of its row."""
    rows = read_rows(out)
    key_fields = list(asdict(jobs[0][0])) if jobs else []
    finished_keys = {_get_trial_key(row, key_fields) for row in rows}
    pending = [job for job in jobs if _get_trial_key(asdict(job[0]), key_fields) not in finished_keys]
    # Rewriting the file drops the incomplete line that a killed run may have left.
    with write_atomically(out) as temporary_path:
        temporary_path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    use_one_thread()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        futures = [pool.submit(run_trial, trial, problem) for trial, problem in pending]
        for count, future in enumerate(as_completed(futures), 1):
            row = future.result()
            with out.open("a") as results:
                results.write(json.dumps(row) + "\n")
            print(f"{count}/{len(pending)} {format_row(row)}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)


def _get_trial_key(row: dict, key_fields: Sequence[str]) -> str:
    return json.dumps([row[name] for name in key_fields], sort_keys=True)
