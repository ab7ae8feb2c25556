"""One entry under `sweeps` in params.yaml."""

from pathlib import Path
from typing import Any

from pydantic import Field

from verode.config import read_settings
from verode.errors import InputError
from verode.studies.sweep.plan import Plan


class SweepEntry(Plan):
    """A plan, the settings that its trials share, and the files that it reads unless others are given."""

    settings: dict[str, Any] = Field(default_factory=dict)
    files: list[Path] = Field(default_factory=list)
    validation: list[Path] = Field(default_factory=list)
    horizon: int | None = Field(None, ge=3)

    @property
    def plan(self) -> Plan:
        return Plan(**{name: getattr(self, name) for name in Plan.model_fields})


def read_entry(path: Path, name: str | None) -> tuple[str, SweepEntry]:
    """The named sweep, or the file's first."""
    sweeps = read_settings(path).get("sweeps") if path.exists() else None
    if not isinstance(sweeps, dict) or not sweeps:
        raise InputError(
            f"There is no `sweeps` section in {path}. Write one, such as "
            "`sweeps: {beam: {space: {beam: [20, 50]}}}`, or name another file with --params."
        )
    entries = {str(key): value for key, value in sweeps.items()}
    name = name or next(iter(entries))
    if name not in entries:
        raise InputError(f"{path} has no sweep {name!r}. It has {', '.join(entries)}.")
    return name, SweepEntry.of(entries[name])
