"""What the Python calls add to a result: its display in a notebook, and its MLflow run."""

from dataclasses import dataclass, fields
from typing import cast

from verode.discovery.result import Discovery
from verode.report.notebook import render_summary
from verode.report.outcome import Outcome


class NotebookDisplay:
    """The report reads results, so a result gains this method here, above the report."""

    def _repr_html_(self) -> str:
        return render_summary(cast(Outcome, self))


@dataclass(frozen=True, eq=False, repr=False)
class DisplayedDiscovery(NotebookDisplay, Discovery):
    """A Discovery that a notebook shows as a summary of its report."""

    @classmethod
    def from_discovery(cls, found: Discovery) -> "DisplayedDiscovery":
        return cls(*(getattr(found, field.name) for field in fields(found)))


def log_result(found: Outcome, run_name: str) -> None:
    from verode.tracking import tracked_run

    with tracked_run(run_name) as tracker:
        tracker.log_discovery(found)
