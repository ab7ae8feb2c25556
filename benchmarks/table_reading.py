"""CPU seconds to read each layout of a table: `python -m benchmarks.table_reading`."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import format_markdown_table
from verode.data.tables import read_trajectories

ROW_COUNTS = (1_000, 100_000, 1_000_000)


def generate_layouts(row_count: int) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each layout's name, its table of `row_count` rows, and its encoding."""
    t = np.arange(row_count)
    x, v = np.sin(t / 50).round(6), np.cos(t / 50).round(6)
    plain = pd.DataFrame({"t": t / 10, "x": x, "v": v})
    dates = pd.date_range("2024", periods=row_count, freq="min")
    yield "numbers", plain, "utf-8"
    yield "UTF-16", plain, "utf-16"
    yield "ISO dates", plain.assign(t=dates), "utf-8"
    yield "compact timestamps", plain.assign(t=dates.strftime("%Y%m%d%H%M")), "utf-8"
    yield "clock", plain.assign(t=dates.strftime("%H:%M:%S")), "utf-8"
    parts = {name: getattr(dates, name) for name in ("year", "month", "day", "hour", "minute")}
    yield "year to minute in five columns", pd.DataFrame(parts | {"x": x, "v": v}), "utf-8"
    yield "four replicates", plain.assign(t=t // 4), "utf-8"
    yield "long format", plain[: row_count // 2].melt("t"), "utf-8"
    yield "complex", pd.DataFrame({"t": t / 10, "z": x + 1j * v}), "utf-8"


def main() -> None:
    seconds: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.csv")
        for row_count in ROW_COUNTS:
            for name, frame, encoding in generate_layouts(row_count):
                frame.to_csv(path, index=False, encoding=encoding)
                if not seconds:
                    read_trajectories(path)  # the first read imports its libraries
                start = time.process_time()
                read_trajectories(path)
                seconds.setdefault(name, {})[f"{row_count:,} rows"] = f"{time.process_time() - start:.2g}"
    print(format_markdown_table([{"layout": name, **row} for name, row in seconds.items()]))


if __name__ == "__main__":
    main()
