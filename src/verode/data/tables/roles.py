"""Assign each column its role: time, run label, state, parameter or input."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from verode import limits
from verode.data.tables.names import is_possible_replicate_name, is_run_name, is_time_name
from verode.data.tables.numbers import extract_text, is_numeric_column
from verode.data.tables.options import ReadOptions
from verode.data.tables.table import Table, format_truncated_list
from verode.data.tables.time_columns import find_time_columns
from verode.data.units import strip_unit
from verode.errors import InputError

MAX_COLUMNS = 1000


@dataclass
class Roles:
    """Column indices in one table. `time` is empty if a time step is given, and may have several parts."""

    time: list[int]
    run: list[int]
    states: list[int]
    parameters: list[int]
    inputs: list[int]
    unused: dict[int, str] = field(default_factory=dict)  # the reason for each column

    @property
    def variables(self) -> list[int]:
        return self.states + self.parameters + self.inputs


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Take the roles that `options` set, and infer the others from the columns' names and cells."""
    parameters = None if isinstance(options.parameters, Mapping) else options.parameters
    roles = Roles(
        time=[],
        run=[],
        states=table.find_columns(options.states, "--states"),
        parameters=table.find_columns(parameters, "--parameters"),
        inputs=table.find_columns(options.inputs, "--inputs"),
    )
    roles.time = find_time_columns(table, options, roles.variables + table.find_columns(options.run, "--run"))
    roles.run = find_run_columns(table, options, roles.time, roles.variables)
    assigned_columns = (
        roles.time + roles.variables + [column for column in roles.run if column not in roles.parameters]
    )
    if duplicates := [column for column, count in Counter(assigned_columns).items() if count > 1]:
        raise InputError(
            f"In {table.source}, {table.describe_column(duplicates[0])} is asked for twice. Give it one role."
        )
    other_columns = [column for column in range(len(table.names)) if column not in assigned_columns]
    if options.states is None:
        _assign_default_states(table, roles, other_columns)
    else:
        roles.unused = dict.fromkeys(other_columns, "not asked for")
    if not roles.states:
        raise InputError(
            f"{table.source} has no column of numbers to be a state (--states, or --field for snapshots). "
            + table.describe_columns()
        )
    return roles


def find_run_columns(
    table: Table, options: ReadOptions, time_columns: list[int], excluded: list[int]
) -> list[int]:
    """Find the columns whose values together identify a run."""
    if options.run is not None:
        return table.find_columns(options.run, "--run")
    run_columns = [
        column for column in table.select_columns(is_run_name) if column not in time_columns + excluded
    ]
    if len(run_columns) > 1:
        headers = format_truncated_list([table.describe_column(column) for column in run_columns])
        raise InputError(
            f"In {table.source}, the runs could be marked by {headers}. Choose with --run, one or several."
        )
    replicate_columns = [
        column
        for column in table.select_columns(is_possible_replicate_name)
        if column not in time_columns + excluded
    ]
    if time_columns and replicate_columns:
        # A label that changes in every row, such as a flask that is sampled once, marks no run.
        rows = table.cells.dropna(subset=time_columns)
        is_repeated = rows.duplicated(time_columns + run_columns).any()
        if (
            is_repeated
            and rows.groupby(run_columns + replicate_columns).size().median() >= limits.MIN_RUN_SAMPLES
        ):
            return run_columns + replicate_columns
    return run_columns


def _assign_default_states(table: Table, roles: Roles, columns: list[int]) -> None:
    if table.has_mismatched_header:
        raise InputError(
            f"In {table.source}, choose the states by index, with --states. {table.describe_columns()}"
        )
    remedy = "Choose the states with --states, or treat them as a field with --field."
    limits.enforce_limit(len(columns), MAX_COLUMNS, f"columns in {table.source}", remedy)
    for column in columns:
        cells = table.cells[column]
        if is_time_name(table.names[column]):
            roles.unused[column] = "another time"
        elif is_run_name(table.names[column]):
            roles.unused[column] = "another run label"
        elif is_numeric_column(cells):
            roles.states.append(column)
        elif len(extract_text(cells)):
            roles.unused[column] = "text"
        elif table.names[column]:
            roles.unused[column] = "empty"


def match_roles(table: Table, first_table: Table, first_roles: Roles, options: ReadOptions) -> Roles:
    """Assign roles in a further table. Its states are matched to the first table's by name, if possible."""
    roles = assign_roles(table, options)
    names = [first_table.names[column] for column in first_roles.states]
    if options.states is None and all(names) and any(table.names):
        option = f"a state in {first_table.source}; choose with --states"
        spellings = (name if table.match_columns(name) else strip_unit(name) for name in names)
        states = [table.find_column(spelling, option) for spelling in spellings]
        extra_columns = [column for column in roles.states if column not in states]
        roles.unused |= dict.fromkeys(extra_columns, f"not in {first_table.source}")
        roles.states = states
    if len(roles.states) != len(first_roles.states) or len(roles.inputs) != len(first_roles.inputs):
        raise InputError(
            f"{first_table.source} has {len(first_roles.states)} states, but {table.source} has "
            f"{len(roles.states)}. Choose the same ones in each with --states."
        )
    return roles
