"""Map the `kind` of a reduction to its class.

A kind may come from a stored file, so it never names a module. Only the built-in modules and the entry points
that installed packages declare are ever imported.
"""

from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from verode.errors import InputError

ENTRY_POINT_GROUP = "verode.reductions"
BUILT_IN_MODULES = {
    "autoencoder": "verode.reduce.autoencoder.reduction",
    "joint": "verode.reduce.joint",
    "manifold": "verode.reduce.manifold.reduction",
    "pod": "verode.reduce.pod",
}

_classes_by_kind: dict[str, type[Any]] = {}


def register_reduction_class(cls: type[Any]) -> None:
    """Register `cls` under `cls.kind`.

    It replaces an earlier class with the same module or the same name, as when a notebook cell is run again.
    """
    kind = cls.kind
    if not isinstance(kind, str) or not kind:
        raise InputError(f"{cls.__qualname__}.kind must be a non-empty string, not {kind!r}.")
    if kind in BUILT_IN_MODULES and cls.__module__ != BUILT_IN_MODULES[kind]:
        raise InputError(f"The reduction kind {kind!r} is built in. Give {cls.__qualname__} another kind.")
    previous = _classes_by_kind.get(kind, cls)
    if previous.__module__ != cls.__module__ and previous.__name__ != cls.__name__:
        raise InputError(
            f"The reduction kind {kind!r} belongs to {format_class_name(previous)}. "
            f"Give {cls.__qualname__} another kind."
        )
    _classes_by_kind[kind] = cls


def is_registered(cls: type[Any]) -> bool:
    """Whether `cls.kind` resolves to `cls`, or to a redefinition of it."""
    registered = _classes_by_kind.get(vars(cls).get("kind", ""))
    return registered is not None and registered.__name__ == cls.__name__


def list_reduction_kinds() -> list[str]:
    """The built-in, registered and installed kinds, in alphabetical order. This imports none of them."""
    return sorted({*BUILT_IN_MODULES, *_classes_by_kind, *entry_points(group=ENTRY_POINT_GROUP).names})


def find_reduction_class(kind: str) -> type[Any] | None:
    """The subclass of `Reduction` with this kind, or None."""
    if kind in BUILT_IN_MODULES:
        import_module(BUILT_IN_MODULES[kind])
    elif kind not in _classes_by_kind:
        _load_entry_point(kind)
    return _classes_by_kind.get(kind)


def get_reduction_class(kind: str) -> type[Any]:
    """The subclass of `Reduction` with this kind. Raises InputError if there is none."""
    cls = find_reduction_class(kind)
    if cls is None:
        raise InputError(
            f"There is no reduction {kind!r}. Choose from {', '.join(list_reduction_kinds())}, "
            "or first import the module that defines it (on the command line, with --plugin)."
        )
    return cls


def format_class_name(cls: type[Any]) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _load_entry_point(kind: str) -> None:
    """Import what an installed package declares for `kind`. Defining the class registers it."""
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        if entry_point.name != kind:
            continue
        label = f"The entry point {kind} = {entry_point.value!r} in the group {ENTRY_POINT_GROUP}"
        try:
            entry_point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"{label} cannot be loaded: {error}.") from error
        if kind not in _classes_by_kind:
            raise InputError(f"{label} defines no Reduction with kind = {kind!r}.")
        return
