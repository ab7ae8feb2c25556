"""Read a table in the roles that other data, or a model, gave its columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from verode.data.complex_parts import join_part_names
from verode.data.matching import ROLES, match_trajectories
from verode.data.tables.options import ModelTime
from verode.data.trajectories import Trajectories
from verode.errors import InputError


def read_named_columns(
    read_table: Callable[..., Trajectories], *selections: Mapping[str, Sequence[str]]
) -> Trajectories:
    """Call `read_table` with the first of `selections` that the table has, or else with no keyword.

    A selection lists the columns of the options `states`, `parameters` and `inputs`.
    """
    attempts: list[dict[str, Any]] = []
    for selection in selections:
        for spell_names in (list, join_part_names):
            attempt = {role: list(spell_names(names)) for role, names in selection.items() if names}
            attempts += [attempt] * (attempt not in attempts)
    for attempt in attempts:
        with suppress(InputError):
            return read_table(**attempt)
    return read_table()


def read_held_out_table(
    read_table: Callable[..., Trajectories],
    reference: Trajectories,
    read_original_headers: Callable[[], Trajectories] | None = None,
) -> Trajectories:
    """Read the columns of `reference`. Inferred roles could differ, as for a parameter in a single run.

    Args:
        read_table: reads the held-out table with the options of `reference`, which its keywords replace.
        reference: the training data.
        read_original_headers: if the option `names` renamed the states, reads `reference` without it.
    """
    read_table = partial(read_table, model_time=ModelTime(reference.time_label, reference.date_format))
    original = None
    if read_original_headers:
        with suppress(InputError):  # Repeated headers can be read only with `names`, and match by index.
            original = read_original_headers()
    if original is not None:
        data = read_held_out_table(partial(read_table, names=None), original)
        matched = match_trajectories(data, original, "held-out table")
        return replace(matched, symbols=reference.symbols, labels=reference.labels)
    symbols = {role: getattr(reference.symbols, role) for role in ROLES}
    labels = {role: [reference.labels.get(name, name) for name in names] for role, names in symbols.items()}
    return read_named_columns(read_table, labels, symbols)
