"""Read text files, and write files atomically without overwriting inputs."""

import io
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from verode.errors import InputError

# Without this list, a Windows header such as "x (µm)" is detected as Big5.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def read_text_file(path: Path) -> str:
    """The decoded text, with "\\n" for every line ending."""
    from charset_normalizer import from_bytes

    # The threshold is disabled, because latin_1 decodes any bytes and the caller validates the content.
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=float("inf"))
    text = str(matches.best())
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, so no reader sees a partial file.

    A symbolic link is followed and permissions are kept. A pipe or a device is yielded itself.
    """
    target = Path(os.path.realpath(path))
    if Path(path).exists() and not target.is_file():
        yield Path(path)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.{Path(path).name}")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def check_inputs_preserved(output_paths: Iterable[Path], input_paths: Iterable[Path | None]) -> None:
    """Raise InputError if an output is the same file as an input, under any name or link."""
    existing_outputs = [path for path in output_paths if path.is_file()]
    existing_inputs = [path for path in input_paths if path is not None and path.is_file()]
    for output_path, input_path in itertools.product(existing_outputs, existing_inputs):
        if output_path.samefile(input_path):
            raise InputError(
                f"Writing {output_path} would overwrite the input file {input_path}. Give another --out."
            )


def find_backup_path(path: Path) -> Path:
    """earlier-NAME, earlier-NAME-2, ...: the first that is unused or already holds the same bytes."""
    backup = path.with_name(f"earlier-{path.name}")
    numbers = itertools.count(2)
    while os.path.lexists(backup) and not have_same_bytes(backup, path):
        backup = path.with_name(f"earlier-{path.stem}-{next(numbers)}{path.suffix}")
    return backup


def have_same_bytes(first: Path, second: Path) -> bool:
    if not (first.is_file() and second.is_file() and first.stat().st_size == second.stat().st_size):
        return False
    return first.read_bytes() == second.read_bytes()
