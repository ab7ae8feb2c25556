"""Physical units, as column headers and CF attributes state them."""

import re
from functools import cache
from typing import Any

import numpy as np

from verode.errors import InputError

BRACKETED_SUFFIX_PATTERN = r"\s*[(\[\uff08](.*)[)\]\uff09]"
_MAX_UNIT_CHARACTERS = 60
# pint evaluates arithmetic in a unit, so numbers are accepted only as short exponents and as in "1/s".
_UNIT_SYNTAX = re.compile(r"1|(?:1/)?(?:[^\d*^]|\*(?!\*)|(?<=[^\W\d])(?:\*\*|\^)?-?\d(?![\d^]|\*\*))+")
_CF_EXPONENT = re.compile(r"(?<=[^\W\d])(-?\d)")


def strip_unit(label: str) -> str:
    return re.sub(rf"{BRACKETED_SUFFIX_PATTERN}$", "", label)


def find_unit(label: str) -> str | None:
    """Find the unit in `V (mV)` or `V [mV]`. The brackets of `x(1,2)` hold an index instead."""
    match = re.search(rf"{BRACKETED_SUFFIX_PATTERN}$", label)
    return match[1].strip() if match and re.search(r"[^\d\s,-]", match[1]) else None


def find_suffix_units(label: str, other_label: str) -> tuple[str, str] | None:
    """Find the differing units of one variable in labels such as `U/mV` and `U/V`, or `V_mV` and `V_V`."""
    first, second = (re.fullmatch(r"([^/]+?)\s*[/_]\s*([^_]+)", text) for text in (label, other_label))
    if not (first and second and first[1] == second[1] and first[2] != second[2]):
        return None
    return (first[2], second[2]) if convert_values(np.ones(1), first[2], second[2]) is not None else None


def is_unit(text: str) -> bool:
    return _parse_unit(text) is not None


def convert_values(values: np.ndarray, unit: str, target_unit: str) -> np.ndarray | None:
    """Convert `values` to `target_unit`. Return None if a unit is unknown or the dimensions differ."""
    if unit == target_unit:
        return values
    source, target = _parse_unit(unit), _parse_unit(target_unit)
    if (source is None or target is None) and unit.casefold() == target_unit.casefold():
        return values
    if source is None or target is None or not source.is_compatible_with(target):
        return None
    # pint treats a cycle as dimensionless, and would equate Hz with rad/s and an angle with a percentage.
    if source.dimensionless != target.dimensionless or _count_angles(source) != _count_angles(target):
        return None
    return _get_registry().convert(values, source, target)


def convert_variable(
    values: np.ndarray, unit: str | None, target_unit: str | None, description: str, target_description: str
) -> np.ndarray:
    """As `convert_values`, but raise InputError, which names both variables by their descriptions."""
    if unit == target_unit:
        return values
    converted = convert_values(values, unit, target_unit) if unit and target_unit else None
    if converted is None:
        raise make_unit_error(unit, target_unit, description, target_description)
    return converted


def make_unit_error(
    unit: str | None, target_unit: str | None, description: str, target_description: str
) -> InputError:
    target_clause, source_clause = (
        f"is in {name!r}" if name else "states no unit" for name in (target_unit, unit)
    )
    return InputError(
        f"{target_description} {target_clause}, and {description} {source_clause}: "
        "they cannot be converted to one unit. State the same unit for both."
    )


@cache
def _get_registry() -> Any:
    import pint  # Loading takes half a second, so callers compare the units first.

    registry: Any = pint.UnitRegistry()
    registry.define("cell = [cell_count]")
    registry.define("@alias degree_Celsius = degrees_C = degree_C = deg_C = degrees_Celsius")
    return registry


def _count_angles(unit: Any) -> float:
    return dict(_get_registry().Quantity(1.0, unit).to_root_units().unit_items()).get("radian", 0)


def _parse_unit(text: str) -> Any:
    if len(text) > _MAX_UNIT_CHARACTERS or not _UNIT_SYNTAX.fullmatch(text):
        return None
    # Instruments capitalise whole words, as in "Volt". In a symbol such as "mV" the case has a meaning.
    spelling = re.sub(r"\b[A-Z](?:[a-z]{3,}|[A-Z]{3,})\b", lambda word: word[0].lower(), text)
    for candidate in (text, spelling):
        try:
            return _get_registry().parse_units(_CF_EXPONENT.sub(r"**\1", candidate))
        except Exception:  # noqa: BLE001 - pint's tokenizer and parser raise several unrelated types
            continue
    return None
