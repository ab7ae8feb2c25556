"""Tags that identify the code of a run."""

import subprocess
from importlib.metadata import version

from verode.redaction import redact_address


def collect_source_tags() -> dict[str, str]:
    """verode's version and, inside a git repository, its commit and whether tracked files differ."""
    tags = {
        "verode.version": version("verode"),
        "mlflow.source.name": "verode",
        "mlflow.source.type": "LOCAL",
    }
    if commit := _run_git("rev-parse", "--verify", "HEAD"):
        changes = _run_git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        tags |= {"mlflow.source.git.commit": commit, "mlflow.source.git.dirty": str(bool(changes)).lower()}
        if remote := _run_git("remote", "get-url", "origin"):
            tags["mlflow.source.git.repoURL"] = redact_address(remote)
    return tags


def _run_git(*arguments: str) -> str:
    try:
        return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
