"""Convert a reduction to a JSON description and named arrays, and back. No code is stored or executed."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from verode.errors import InputError
from verode.reduce.registry import BUILT_IN_MODULES, find_reduction_class, format_class_name, is_registered

Arrays = dict[str, np.ndarray]


def serialize_reduction(reduction: Any, arrays: Arrays, key: str | None = None) -> dict[str, Any]:
    """Describe `reduction`, and add its arrays to `arrays` under names that start with `key` or its kind."""
    cls = type(reduction)
    if not is_registered(cls):
        raise InputError(
            f"Cannot store a {cls.__qualname__}: it has no kind of its own, so it would not load again. "
            'Add kind = "a-unique-name" to the class.'
        )
    if not dataclasses.is_dataclass(reduction):
        raise InputError(f"Cannot store a {cls.__qualname__}. Decorate it with @dataclass(frozen=True).")
    attributes = {
        field.name: _serialize_value(
            getattr(reduction, field.name), arrays, f"{key or cls.kind}.{field.name}"
        )
        for field in dataclasses.fields(reduction)
        if field.init
    }
    description = {"kind": cls.kind, "attributes": attributes}
    if cls.kind not in BUILT_IN_MODULES:
        description["class"] = format_class_name(cls)  # For error messages only: it is never imported.
    return description


def deserialize_reduction(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """Rebuild a reduction. A malformed description raises KeyError, TypeError or ValueError."""
    kind = description["kind"]
    cls = find_reduction_class(kind)
    if cls is None:
        class_name = repr(description["class"]) if "class" in description else "of that kind"
        raise InputError(
            f"There is no reduction {kind!r} in this process. Import or define the class {class_name}, "
            "then load the file again. On the command line, give its file with --plugin."
        )
    attributes = dict(description["attributes"])
    return cls(**{name: _deserialize_value(value, arrays) for name, value in attributes.items()})


def _serialize_value(value: Any, arrays: Arrays, key: str) -> Any:
    if hasattr(value, "to_arrays") and hasattr(value, "kind"):
        return serialize_reduction(value, arrays, key)
    if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
        if value.dtype.kind not in "biuf" or value.dtype.itemsize > 8:
            raise InputError(
                f"Cannot store the attribute {key}: its dtype is {value.dtype}. Use a boolean, integer or "
                "float dtype, and keep real and imaginary parts in separate arrays."
            )
        arrays[key] = np.asarray(value, order="C")
        return {"array": key}
    if isinstance(value, tuple | list):
        return [_serialize_value(item, arrays, f"{key}.{index}") for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {"mapping": _to_json_value(value, key)}
    return _to_json_value(value, key)


def _to_json_value(value: Any, key: str) -> Any:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [_to_json_value(item, f"{key}.{index}") for index, item in enumerate(value)]
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {name: _to_json_value(item, f"{key}.{name}") for name, item in value.items()}
    raise InputError(
        f"Cannot store the attribute {key}: its type is {type(value).__name__}. Use NumPy arrays, real "
        "numbers, strings, None, other reductions, tuples of those, or dicts with string keys and JSON "
        "values."
    )


def _deserialize_value(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(_deserialize_value(item, arrays) for item in value)
    if not isinstance(value, Mapping):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "mapping" in value:
        return value["mapping"]
    return deserialize_reduction(value, arrays)
