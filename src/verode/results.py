"""Write a result's directory atomically, and keep any other files in it."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verode.errors import InputError
from verode.files import check_inputs_preserved, find_backup_path, have_same_bytes, write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from verode.report.outcome import Outcome

MODEL_FILE = "model.json"
# model.json is written last and removed first, so a directory never holds it with another run's files.
RESULT_FILES = (
    "candidates.csv",
    "verifiers.csv",
    "discounted_cells.csv",
    "verdict.json",
    "report.html",
    MODEL_FILE,
)


def make_result_directory_name(root: str | os.PathLike[str] = "results") -> Path:
    """A name that sorts by time, and is unique to this run."""
    return Path(root) / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"


def resolve_model_path(path: Path) -> Path:
    """The path itself or, for a result's directory, the model file in it."""
    if not path.is_dir():
        return path
    if not (path / MODEL_FILE).exists():
        raise InputError(f"{path} holds no {MODEL_FILE}. Only a run that verifies its equations writes one.")
    return path / MODEL_FILE


def check_writable(directory: str | os.PathLike[str], input_paths: Iterable[Path | None] = ()) -> None:
    """Raise InputError if a result cannot be written to `directory`, or would overwrite an input."""
    target = Path(directory).absolute()
    existing_ancestor = next(path for path in (target, *target.parents) if path.exists())
    if not existing_ancestor.is_dir():
        raise InputError(f"{existing_ancestor} is a file. Give --out a directory.")
    if not os.access(existing_ancestor, os.W_OK | os.X_OK):
        raise InputError(f"You cannot write in {existing_ancestor}. Give --out another directory.")
    output_paths = [Path(directory, name) for name in RESULT_FILES]
    check_inputs_preserved(output_paths, input_paths)
    for path in output_paths:
        try:
            # One call, since a concurrent run may replace the file between two.
            file_type = stat.S_IFMT(path.lstat().st_mode)
        except FileNotFoundError:
            continue
        if file_type != stat.S_IFREG:
            kind = {stat.S_IFLNK: "symbolic link", stat.S_IFDIR: "directory"}.get(file_type, "special file")
            raise InputError(
                f"{path} is a {kind}, where the result needs a regular file. Give another --out."
            )


def to_csv(frame: "pd.DataFrame", *, header: bool = True) -> str:
    """CSV in which text that a spreadsheet would evaluate as a formula is escaped."""

    def escape_formula(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and (cell.lstrip()[:1] in set("=+-@") or cell[:1] in set("\t\r"))
        return f"'{cell}" if is_formula else cell

    escaped = frame.apply(lambda column: column.map(escape_formula) if column.dtype.kind == "O" else column)
    return escaped.rename(columns=escape_formula).to_csv(index=False, header=header, lineterminator="\n")


def write_result(found: "Outcome", directory: str | os.PathLike[str]) -> Path:
    """Write report.html, verdict.json, the CSV tables and, if a model was verified, model.json.

    They replace any earlier result in `directory`. An earlier model that differs is kept, as
    earlier-model.json, earlier-model-2.json and so on.

    Args:
        found: what `discover`, `verify` or `discover_field` returned.
        directory: created if it does not exist.

    Returns:
        `directory`, as a Path.
    """
    from verode.report.page import render_report
    from verode.report.summary import render_verdict_json

    target = Path(directory)
    check_writable(target)
    texts = {
        "candidates.csv": to_csv(found.candidates),
        "verifiers.csv": to_csv(found.verifiers),
        "discounted_cells.csv": to_csv(found.discounted_cells),
        "verdict.json": render_verdict_json(found),
        "report.html": render_report(found),
    }
    # Every write goes to a hidden directory. Only renames follow, and they need no disk space.
    staging_parent = target if target.exists() else target.parent
    staging_directory = staging_parent / f".verode-draft-{uuid.uuid4().hex}"
    try:
        for name, text in texts.items():
            with write_atomically(staging_directory / name) as path:
                path.write_text(text, encoding="utf-8", errors="replace")
        if found.model is not None:
            found.model.save(staging_directory / MODEL_FILE)
        _publish_directory(staging_directory, target)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    return target


def _publish_directory(staging_directory: Path, target: Path) -> None:
    if staging_directory.parent != target:
        try:
            staging_directory.rename(target)
            return
        except OSError:
            if not target.exists():  # Otherwise a concurrent run has just created it.
                raise
    from filelock import FileLock

    # The lock file is in the temporary directory, so that `target` gets only the result's files.
    key = hashlib.sha256(os.fsencode(Path.home()) + os.fsencode(target.resolve())).hexdigest()[:16]
    with FileLock(Path(tempfile.gettempdir()) / f"verode-{key}.lock"):
        _replace_files(staging_directory, target)


def _replace_files(staging_directory: Path, target: Path) -> None:
    """Move the previous result out and the new one in, file by file, since `target` may hold other files.

    An error undoes the renames. A kill between them leaves the previous files in staging_directory/earlier.
    """
    previous_directory = staging_directory / "earlier"
    previous_directory.mkdir()
    moves = [(target / name, previous_directory / name) for name in reversed(RESULT_FILES)]
    moves += [(staging_directory / name, target / name) for name in RESULT_FILES]
    moves = [(source, destination) for source, destination in moves if os.path.lexists(source)]
    model_path = target / MODEL_FILE
    if model_path.exists() and not have_same_bytes(model_path, staging_directory / MODEL_FILE):
        backup = find_backup_path(model_path)
        if not backup.exists():
            moves.append((previous_directory / MODEL_FILE, backup))
    started_moves = []
    try:
        for source, destination in moves:
            started_moves.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(started_moves):
            if not os.path.lexists(source):
                destination.replace(source)
        raise
