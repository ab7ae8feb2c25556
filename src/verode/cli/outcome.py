"""Print the result of `discover` or `verify`, write its files, and log it to MLflow."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from verode.cli.summary import format_summary
from verode.cli.terminal import EXIT_NOT_VERIFIED, EXIT_SUCCESS, print_message, print_result
from verode.errors import InputError
from verode.redaction import describe_error

if TYPE_CHECKING:
    from verode.report.outcome import Outcome


class Invocation(NamedTuple):
    """The command and its input files, for the name and the tags of its MLflow run."""

    command: str
    files: list[Path]
    plugin_paths: Sequence[Path]
    test_files: list[Path]

    @property
    def paths(self) -> list[Path]:
        """All of those files, which the result must not overwrite."""
        return [*self.files, *self.plugin_paths, *self.test_files]


def publish_result(found: "Outcome", output_directory: Path, invocation: Invocation, *, track: bool) -> int:
    """Print, write and log, in that order, so a failure loses no earlier step. Return the exit status."""
    from verode.results import write_result

    print_result(format_summary(found))
    try:
        write_result(found, output_directory)
    except OSError as error:
        raise InputError(
            f"The result could not be written to {output_directory}: {error.strerror}. "
            "Nothing there was changed."
        ) from error
    print_message(f"The report is in {output_directory / 'report.html'}")
    if track:
        _log_result(found, output_directory, invocation)
    return EXIT_NOT_VERIFIED if found.model is None else EXIT_SUCCESS


def _log_result(found: "Outcome", output_directory: Path, invocation: Invocation) -> None:
    tags = {"command": invocation.command, "files": list(invocation.files)}
    if invocation.plugin_paths:
        tags["plugins"] = list(invocation.plugin_paths)
    if invocation.test_files:
        tags["test_files"] = list(invocation.test_files)
    try:
        from verode.tracking import tracked_run

        with tracked_run(f"{invocation.command} {invocation.files[0].stem}", tags=tags) as tracker:
            tracker.log_discovery(found, output_directory)
    except Exception as error:  # noqa: BLE001 - the result is already written, so the command succeeds
        cause = describe_error(error, os.environ.get("MLFLOW_TRACKING_URI", ""))
        print_message(f"MLflow did not record this run: {cause}")
    else:
        if tracker.error is None:
            print_message(f"MLflow run {tracker.id}")
