"""A complex variable z is modelled as two real ones, z_re and z_im."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verode.data.units import find_unit, strip_unit
from verode.errors import InputError


def make_part_names(label: str) -> tuple[str, str]:
    """`z (V)` gives `z_re (V)` and `z_im (V)`."""
    name = strip_unit(label) if find_unit(label) else label
    unit = label.removeprefix(name)
    return f"{name}_re{unit}", f"{name}_im{unit}"


def join_part_names(labels: Sequence[str]) -> list[str]:
    """Replace each pair of parts in `labels` by the name of its complex variable."""
    joined: list[str] = []
    for label in labels:
        name, _, unit = label.rpartition("_im")
        if joined and make_part_names(name + unit) == (joined[-1], label):
            joined[-1] = name + unit
        else:
            joined.append(label)
    return joined


def split_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Split each value that has an imaginary part. A value may be a list with one array for each run."""
    parts: dict[str, Any] = {}
    for label, value in variables.items():
        is_list = isinstance(value, list)
        entries = value if is_list else [value]
        if not any(map(np.iscomplexobj, entries)):
            selected = {label: entries}
        elif not any(np.nan_to_num(np.imag(entry)).any() for entry in entries):
            selected = {label: list(map(np.real, entries))}
        else:
            real_label, imaginary_label = make_part_names(str(label))
            selected = {real_label: list(map(np.real, entries))}
            selected[imaginary_label] = [
                np.where(np.isnan(entry), np.nan, np.imag(entry)) for entry in entries
            ]
        for name, part in selected.items():
            if name in parts or (name != label and name in variables):
                raise InputError(f"{name!r} names both a variable and a part of a complex one. Rename one.")
            parts[name] = part if is_list else part[0]
    return parts
