"""Markdown tables and failure listings from rows of results."""

import pandas as pd

from benchmarks.accuracy.summary import format_percentage
from benchmarks.calibration.conditions import CONDITIONS
from benchmarks.measure import format_markdown_table


def format_summary(rows: list[dict]) -> str:
    """A table for each set of overrides, with a row for each condition and one for all."""
    frame = pd.DataFrame([dict.fromkeys(("cpu_s", "error", "inexpressible")) | row for row in rows])
    frame["overrides"] = [
        " ".join(f"{key}={value}" for key, value in row["settings"].items()) for row in rows
    ]
    tables = []
    for overrides, trials in frame.astype({"cpu_s": float}).groupby("overrides"):
        groups = {name: trials[trials.condition == name] for name in CONDITIONS} | {"all": trials}
        lines = [
            {"condition": name} | _summarise_trials(group) for name, group in groups.items() if len(group)
        ]
        tables.append(f"{overrides or 'Default settings'}:\n\n{format_markdown_table(lines)}")
    return "\n\n".join(tables)


def format_failures(rows: list[dict]) -> str:
    """Each refused true law, and each discovery that does not generalize, beside the truth."""
    lines = []
    for row in rows:
        if not row["verified" if row["task"] == "verify" else "generalizes"]:
            lines += [format_row(row), "  true   " + " | ".join(row["truth"])]
            if cause := row.get("error") or row.get("inexpressible"):
                lines.append(f"  {cause}")
            elif row["task"] == "discover":
                lines.append("  found  " + " | ".join(row["equations"]))
    return "\n".join(lines)


def format_row(row: dict) -> str:
    """One line with the trial's key and outcome."""
    parts = [flag for flag in ("error", "inexpressible", "generalizes", "identified") if row.get(flag)]
    parts.append("verified" if row["verified"] else "not verified")
    failed_verifiers = row.get("failed_verifiers", {})
    parts += [f"{name} {value:.3g} > {limit:.3g}" for name, (value, limit) in failed_verifiers.items()]
    parts += [f"{name} {row[name]:.3g}" for name in ("test_error", "cpu_s") if name in row]
    return f"{row['task']} [{row['condition']}, seed {row['seed']}] {row['name']}: {', '.join(parts)}"


def _summarise_trials(trials: pd.DataFrame) -> dict[str, object]:
    discoveries = trials[trials.task == "discover"]
    true_laws = trials[(trials.task == "verify") & trials.inexpressible.isna()]
    return {
        "discoveries": len(discoveries),
        "generalize": format_percentage(discoveries.generalizes),
        "true law refused": _format_count(~true_laws.verified),
        "verified": format_percentage(discoveries.verified),
        "identified": format_percentage(discoveries.identified),
        "identified and wrong": _format_count(~discoveries.generalizes[discoveries.identified]),
        "median CPU s": f"{discoveries.cpu_s.median():.2f}" if discoveries.cpu_s.notna().any() else "",
        "errors": trials.error.notna().sum(),
        "inexpressible": trials.inexpressible.notna().sum(),
    }


def _format_count(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}" if len(flags) else ""
