"""Fit the reduction that a user names, and find the mistakes of an external one before a discovery starts."""

import inspect

import numpy as np

from verode.data.fields import Fields
from verode.errors import InputError
from verode.reduce.base import Reduction
from verode.reduce.registry import BUILT_IN_MODULES, get_reduction_class

# Not 2, so that a transposed result of the commonest rank has another shape.
_TEST_SNAPSHOT_COUNT = 3


def fit_reduction(kind: object, fields: Fields, rank: int | None, seed: int) -> Reduction:
    """`kind` is the name of a kind, or a subclass of Reduction."""
    cls = get_reduction_class(kind) if isinstance(kind, str) else kind
    if not (isinstance(cls, type) and issubclass(cls, Reduction)):
        raise InputError(
            f"reduction must be a kind, a subclass of Reduction or an instance of one, not {kind!r}."
        )
    _check_interface(cls)
    signature = inspect.signature(cls.fit)
    options = {"seed": seed} if "seed" in signature.parameters else {}
    if rank is not None:
        if "rank" not in signature.parameters:
            raise InputError(f"{cls.__qualname__}.fit has no parameter rank. Leave rank out.")
        options["rank"] = rank
    try:
        signature.bind(fields, **options)
    except TypeError as error:
        raise InputError(
            f"{cls.__qualname__}.fit must be a classmethod, with defaults for any options: {error}."
        ) from error
    reduction = cls.fit(fields, **options)
    if not isinstance(reduction, Reduction):
        raise InputError(f"{cls.__qualname__}.fit must return a Reduction, not {type(reduction).__name__}.")
    return reduction


def validate_reduction(reduction: Reduction, fields: Fields) -> None:
    """Raise InputError unless an external reduction can be stored, and then maps snapshots there and back."""
    _check_interface(type(reduction))
    if reduction.kind in BUILT_IN_MODULES:
        return
    name, run = type(reduction).__qualname__, fields.runs[0]
    loaded = Reduction.from_arrays(*reduction.to_arrays())
    snapshots = np.asarray(run.snapshots[:_TEST_SNAPSHOT_COUNT])
    try:
        coordinates = np.asarray(loaded.compress(snapshots, run.parameters))
        is_valid = (
            coordinates.ndim == 2 and len(coordinates) == len(snapshots) and coordinates.dtype.kind in "fiu"
        )
        shape = np.shape(loaded.decompress(coordinates, run.parameters)) if is_valid else None
    except (TypeError, IndexError) as error:
        raise InputError(
            f"{name} fails on {len(snapshots)} snapshots with {type(error).__name__}: {error}. compress and "
            "decompress must take (values, parameters), and a list among its attributes is stored as a tuple."
        ) from error
    if not is_valid:
        raise InputError(
            f"{name}.compress must return (samples, coordinates), real. For {len(snapshots)} snapshots it "
            f"returned {coordinates.dtype} of shape {coordinates.shape}."
        )
    if shape != snapshots.shape:
        raise InputError(f"{name}.decompress must return the shape {snapshots.shape}, not {shape}.")


def _check_interface(cls: type[Reduction]) -> None:
    missing_names = sorted(cls.__abstractmethods__) + ([] if hasattr(cls, "kind") else ["kind"])
    if missing_names:
        raise InputError(f"The reduction {cls.__qualname__} does not define {', '.join(missing_names)}.")
