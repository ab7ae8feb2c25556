"""Each measurement is a process of its own. This one stays small, since a child inherits its peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cyclopts import run

from benchmarks.measure import REPOSITORY, format_markdown_table
from benchmarks.timings.cases import CASES, Case

OUTCOMES = {0: "ok", 3: "ran, not verified"}


def measure_process(arguments: str, directory: Path) -> tuple[int, float, float, str]:
    """(exit status, wall seconds, peak MB, output) of `python ARGUMENTS` run in `directory`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY), "PATH": path}
    environment.pop("MLFLOW_TRACKING_URI", None)  # keep benchmark runs out of the user's own store
    command = [sys.executable, *shlex.split(arguments)]
    start_time = time.perf_counter()
    with subprocess.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - start_time, megabytes, output


def prepare_input_directory(root: Path, kind: str, size: int) -> Path:
    directory = root / f"{kind}{size}"
    if not directory.exists():
        directory.mkdir()
        if kind:
            status, *_, output = measure_process(f"-m benchmarks.timings.inputs {kind} {size}", directory)
            if status:
                raise SystemExit(f"The input of {size} {kind} could not be written:\n{output}")
    return directory


def format_input_label(case: Case, size: int) -> str:
    return f"{size:,} {case.kind}" if case.kind else ""


def main(*only: str, out: Path | None = None, small: bool = False, warm_up: bool = True) -> None:
    """Print the table as Markdown, and exit with 1 if any row failed.

    Parameters
    ----------
    only: Keep rows whose call and input contain one of these, such as "verode verify" or "12 states".
    out: Also write the table here, after each row.
    small: Keep the smallest input of each kind.
    warm_up: Run one untimed discovery first, which fills the compile cache.
    """
    selected = [
        (case, size)
        for case in CASES
        for size in case.sizes[: 1 if small else None]
        if not only or any(text in f"{case.name} {format_input_label(case, size)}" for text in only)
    ]
    if not selected:
        raise SystemExit(f"No row contains any of {only}.")
    rows, failed = [], False
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        if warm_up:
            measure_process("-m verode discover data.csv", prepare_input_directory(root, "rows", 1_000))
        for case, size in selected:
            directory = prepare_input_directory(root, case.kind, size)
            arguments = case.arguments.format(size=size, step=100 / max(size, 1))
            status, seconds, megabytes, output = measure_process(arguments, directory)
            if status not in OUTCOMES:
                failed = True
                print(output[-1500:], file=sys.stderr)
            elif case.self_timed:
                seconds = float(output.split()[-1])
            rows.append(
                {
                    "call": f"`{case.name}`",
                    "input": format_input_label(case, size),
                    "wall s": f"{seconds:.3g}",
                    "peak MB": f"{megabytes:.0f}",
                    "outcome": OUTCOMES.get(status, f"failed with {status}"),
                }
            )
            print(*rows[-1].values(), sep=", ", file=sys.stderr)
            if out:
                out.write_text(format_markdown_table(rows) + "\n")
    print(format_markdown_table(rows))
    raise SystemExit(failed)


if __name__ == "__main__":
    run(main)
