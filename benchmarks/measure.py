"""What the benchmarks share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

REPOSITORY = Path(__file__).parents[1]


def use_one_thread() -> None:
    """Limit the numerical libraries of the processes started from here on."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))


def parse_overrides(texts: Iterable[str]) -> dict[str, Any]:
    """verode's settings from NAME=YAML texts."""
    return {name: yaml.safe_load(value) for name, value in (text.split("=", 1) for text in texts)}


def format_markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)
