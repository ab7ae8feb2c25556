"""Describe what was read: the columns, their roles, and the rows that were used and dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from verode.data.complex_parts import make_part_names
from verode.data.gaps import find_gaps
from verode.data.tables.compact_times import is_compact_format
from verode.data.tables.options import ReadOptions
from verode.data.tables.roles import Roles
from verode.data.tables.table import Table, format_truncated_list
from verode.data.time_axis import find_time_unit
from verode.data.trajectories import Trajectories

_MIN_GAP_RATIO = 10
_MAX_SWITCH_LEVELS = 3
_MAX_TABLE_NOTES = 4


def describe_reading(
    tables: Sequence[Table],
    roles: Roles,
    data: Trajectories,
    dropped: Counter[str],
    options: ReadOptions,
    labels: Mapping[int, str],
    *,
    was_sorted: bool,
) -> Iterator[str]:
    """Yield the notes of `data`. `roles` and `labels` refer to the columns of the first of `tables`."""
    yield from _describe_rows(tables, roles, data, dropped)
    yield _describe_time(tables[0], roles, data, options)
    yield from _describe_variables(tables[0], data, labels)
    if roles.unused:
        yield _describe_unused_columns(tables[0], roles)
    missing_counts = zip(data.symbols.states, np.isnan(data.x).sum(axis=0), strict=True)
    if missing := [f"{count:,} in {state}" for state, count in missing_counts if count]:
        yield f"Missing cells: {', '.join(missing)}."
    if options.states is None:
        yield from _suggest_inputs(data)
    if was_sorted:
        yield "The rows were sorted by time."
    table_notes = dict.fromkeys(note for table in tables for note in table.notes)
    yield from list(table_notes)[:_MAX_TABLE_NOTES]


def _describe_rows(
    tables: Sequence[Table], roles: Roles, data: Trajectories, dropped: Counter[str]
) -> Iterator[str]:
    sources = format_truncated_list(list(dict.fromkeys(table.source for table in tables)), max_count=4)
    runs = f"{len(data.runs):,} runs" if len(data.runs) > 1 else "1 run"
    if roles.run:
        runs += f", marked by {' and '.join(map(tables[0].describe_column, roles.run))}"
    yield f"{sources}: {data.samples:,} rows used, in {runs}."
    if reasons := [f"{count:,} {reason}" for reason, count in dropped.items() if count]:
        yield f"Rows dropped: {', '.join(reasons)}."


def _describe_variables(table: Table, data: Trajectories, labels: Mapping[int, str]) -> Iterator[str]:
    headers_by_label: dict[str, str] = {}
    for column, label in labels.items():
        real_label, imaginary_label = make_part_names(label)
        headers_by_label[real_label] = f"Re {table.describe_column(column)}"
        headers_by_label[imaginary_label] = f"Im {table.describe_column(column)}"
    headers_by_label |= {label: table.describe_column(column) for column, label in labels.items()}

    def describe_symbol(symbol: str) -> str:
        header = headers_by_label.get(data.labels[symbol])
        return symbol if header in (None, repr(symbol)) else f"{symbol} = {header}"

    for role, symbols in (
        ("States", data.symbols.states),
        ("Parameters, fixed in each run", data.symbols.parameters),
        ("Inputs", data.symbols.inputs),
    ):
        if symbols:
            yield f"{role}: {', '.join(map(describe_symbol, symbols))}."


def _describe_unused_columns(table: Table, roles: Roles) -> str:
    headers_by_reason = defaultdict(list)
    for column, reason in sorted(roles.unused.items()):
        headers_by_reason[reason].append(table.describe_column(column))
    groups = (f"{format_truncated_list(headers)} ({reason})" for reason, headers in headers_by_reason.items())
    return f"Not used: {'; '.join(groups)}."


def _describe_time(table: Table, roles: Roles, data: Trajectories, options: ReadOptions) -> str:
    if not roles.time:
        origin = "--dt" if options.dt else "the variable dt"
        return f"Time: a step of {options.dt or table.dt:g} per row, from {origin}."
    steps = np.concatenate([np.diff(run.t) for run in data.runs])
    step = np.median(steps)
    start, end = min(run.t[0] for run in data.runs), max(run.t[-1] for run in data.runs)
    headers = " and ".join(map(table.describe_column, roles.time))
    is_converted = data.time_label != (table.names[roles.time[0]] or "t")
    unit = f" ({find_time_unit(data.time_label)})" if is_converted else ""
    if data.date_format and is_compact_format(data.date_format):
        unit += f", read as {data.date_format}"
    is_even = np.ptp(steps) < 0.01 * step
    spacing = f"in steps of {step:.4g}" if is_even else f"in uneven steps of about {step:.4g}"
    gaps = steps[np.concatenate([find_gaps(run.t, _MIN_GAP_RATIO) for run in data.runs])]
    gap_note = f", with {gaps.size:,} gap(s) of up to {gaps.max():.4g}" if gaps.size else ""
    return f"Time: {headers}{unit}, from {start:.10g} to {end:.10g} {spacing}{gap_note}."


def _suggest_inputs(data: Trajectories) -> Iterator[str]:
    for state, values in zip(data.symbols.states, data.x.T, strict=True):
        levels = np.unique(values[np.isfinite(values)])
        if len(levels) <= _MAX_SWITCH_LEVELS:
            yield f"{state} takes only {len(levels)} values. If it drives the system, use --inputs."
