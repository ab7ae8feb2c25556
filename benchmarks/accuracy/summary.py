"""Markdown tables and failure listings from rows of results."""

import json
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.scoring import SUCCESS_R2
from benchmarks.measure import format_markdown_table

OPTIONAL_COLUMNS = ["cpu_s", "equations", "true_structure", "verified", "identified", "covered", "error"]


def read_rows(path: Path) -> list[dict]:
    """Complete lines only: a killed run may leave an incomplete one."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def as_frame(rows: list[dict]) -> pd.DataFrame:
    frame = pd.DataFrame([dict.fromkeys(OPTIONAL_COLUMNS) | row for row in rows])
    frame["label"] = [
        " ".join([row["method"], *(f"{key}={value}" for key, value in row["settings"].items())])
        for row in rows
    ]
    frame["reconstructs"] = frame.reconstruction > SUCCESS_R2
    frame["generalizes"] = frame.generalization > SUCCESS_R2
    return frame.astype({"cpu_s": float})


def format_summary(frame: pd.DataFrame) -> str:
    conditions = [
        {"method": label, "noise": f"{noise:.0%}", "dropped": f"{dropped:.0%}"} | _summarise_accuracy(group)
        for (label, dropped, noise), group in frame.groupby(["label", "dropped", "noise"])
    ]
    overall = [{"method": label} | _summarise_reliability(group) for label, group in frame.groupby("label")]
    return f"{format_markdown_table(conditions)}\n\nOver all conditions:\n\n{format_markdown_table(overall)}"


def format_failures(frame: pd.DataFrame) -> str:
    """The truth beside what was found, for each trial that does not both reconstruct and generalize."""
    lines = []
    for row in frame[~(frame.reconstructs & frame.generalizes)].itertuples():
        flags = [flag for flag in ("verified", "identified", "true_structure") if getattr(row, flag) is True]
        lines.append(
            f"{row.name} [{row.label}, noise {row.noise:g}, dropped {row.dropped:g}, seed {row.seed}] "
            f"R2 {row.reconstruction:.3g} / {row.generalization:.3g} {' '.join(flags)}"
        )
        lines.append("  true   " + " | ".join(row.truth))
        if isinstance(row.error, str):
            lines.append(f"  {row.error}")
        else:
            lines.append("  found  " + " | ".join(row.equations))
    return "\n".join(lines)


def _summarise_accuracy(group: pd.DataFrame) -> dict[str, object]:
    verode_rows = group if group.verified.notna().any() else group[:0]
    return {
        "trials": len(group),
        "reconstruction": format_percentage(group.reconstructs),
        "generalization": format_percentage(group.generalizes),
        "true structure": format_percentage(group.true_structure),
        "verified": format_percentage(verode_rows.verified),
        "identified": format_percentage(verode_rows.identified),
        "median CPU s": f"{group.cpu_s.median():.2f}",
    }


def _summarise_reliability(group: pd.DataFrame) -> dict[str, object]:
    # Without noise an interval measures only the integrator's error, so it is counted apart.
    noisy = group.noise > 0
    return {
        "verified that generalize": format_percentage(
            group.generalizes[group.verified.eq(True)], with_count=True
        ),
        "identified that generalize": format_percentage(
            group.generalizes[group.identified.eq(True)], with_count=True
        ),
        "intervals that cover, noisy": format_percentage(
            group.covered[noisy].explode().dropna(), with_count=True
        ),
        "the same, clean": format_percentage(group.covered[~noisy].explode().dropna(), with_count=True),
        "median CPU s": f"{group.cpu_s.median():.2f}",
        "longest CPU s": f"{group.cpu_s.max():.2f}",
        "crashes": group.error.notna().sum(),
    }


def format_percentage(flags: pd.Series, with_count: bool = False) -> str:
    if flags.empty:
        return ""
    return f"{100 * flags.eq(True).mean():.0f} %" + (f" of {len(flags)}" if with_count else "")
