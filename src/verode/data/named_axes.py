"""Match the axes of arrays by their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from verode.errors import InputError


def get_axis_names(array: Any) -> tuple[str, ...]:
    """The dimensions of an xarray or NetCDF variable, or () where the format has none."""
    names = getattr(array, "dims", ())
    return tuple(map(str, names)) if isinstance(names, tuple) else ()


def find_axis_order(names: Sequence[str], target_names: Sequence[str], description: str) -> list[int] | None:
    """The permutation that puts `names` in the order of `target_names`. None if they match by index."""
    if list(names) == list(target_names) or len(names) != len(target_names):
        return None
    if sorted(names) == sorted(target_names):
        return [names.index(name) for name in target_names]
    if any(name in target_names and target_names[axis] != name for axis, name in enumerate(names)):
        raise InputError(
            f"{description} has the dimensions {tuple(names)}, which do not match {tuple(target_names)}. "
            "Give them the same names."
        )
    return None


def expand_to_axes(
    values: np.ndarray, names: Sequence[str], target_names: Sequence[str], description: str
) -> np.ndarray:
    """Order the axes of `values` as in `target_names`, and insert one of length 1 for each missing name."""
    kept_names = [
        name for name, size in zip(names, values.shape, strict=True) if size > 1 or name in target_names
    ]
    if not set(kept_names) <= set(target_names):
        raise InputError(
            f"{description} has the dimensions {tuple(names)}, and a snapshot has {tuple(target_names)}. "
            "Give it only dimensions of a snapshot."
        )
    sizes = dict(zip(names, values.shape, strict=True))
    squeezed = values.reshape([sizes[name] for name in kept_names])
    ordered = squeezed.transpose([kept_names.index(name) for name in target_names if name in kept_names])
    return ordered.reshape([sizes.get(name, 1) for name in target_names])


def have_same_coordinates(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, atol=1e-5 * np.ptp(first))
    return np.array_equal(first, second)
