"""Results go to standard output and messages to standard error, both as plain text without markup."""

import os
import re
import sys
from typing import TextIO

EXIT_SUCCESS = 0
EXIT_BAD_INPUT = 2
EXIT_NOT_VERIFIED = 3
EXIT_INTERRUPTED = 130

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _print_sanitized(text: str, stream: TextIO) -> None:
    """Replace control characters and escape unencodable ones, since a file's header may contain either."""
    encoding = stream.encoding or "utf-8"
    sanitized = _CONTROL_CHARACTERS.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(sanitized, file=stream, flush=True)
    except BrokenPipeError:  # A reader such as `head` closed the pipe. The command continues.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_result(text: str) -> None:
    """Print to standard output."""
    _print_sanitized(text, sys.stdout)


def print_message(text: str) -> None:
    """Print to standard error."""
    _print_sanitized(text, sys.stderr)
