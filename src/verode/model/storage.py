"""Read and write model.json. Its equations define the model, and the other keys describe them."""

import hashlib
import json
import keyword
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, ValidationError

from verode import limits
from verode.arrays import Floats
from verode.data.noise_model import StateNoise
from verode.equations import Symbols, System, parse_system
from verode.equations.tree import Node, make_constant, make_number, replace_leaves
from verode.errors import InputError
from verode.files import write_atomically
from verode.model.status import Status

FORMAT = 1
_Symbol = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class _StoredUncertainty(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    constants: list[float]
    covariance: list[list[float]]


class _StoredModel(BaseModel):
    states: list[_Symbol] = Field(min_length=1, max_length=2 * limits.MAX_STATES)
    parameters: list[_Symbol] = Field([], max_length=limits.MAX_PARAMETERS)
    inputs: list[_Symbol] = Field([], max_length=limits.MAX_INPUTS)
    equations: dict[str, str]
    labels: dict[str, str] = {}
    time: str = "t"
    uncertainty: _StoredUncertainty | None = None
    fixed_values: dict[str, FiniteFloat] = {}
    date_format: str | None = None


class _StoredFindings(BaseModel):
    equations_sha256: str
    verdict: Status | None = None
    noise: dict[str, StateNoise] = {}


def encode_model(
    system: System,
    labels: Mapping[str, str],
    time_label: str,
    covariance: Floats | None,
    fixed_values: Mapping[str, float],
    date_format: str | None,
) -> dict[str, Any]:
    """The contents of model.json, from the fields of a Model."""
    symbols = system.symbols
    stored: dict[str, Any] = {
        "format": FORMAT,
        "states": list(symbols.states),
        "parameters": list(symbols.parameters),
        "inputs": list(symbols.inputs),
        "equations": system.format_equations(),
        "labels": dict(labels),
        "time": time_label,
    }
    if covariance is not None and np.isfinite(covariance).all():
        stored["uncertainty"] = {"constants": list(system.constants), "covariance": covariance.tolist()}
    optional = {"fixed_values": dict(fixed_values), "date_format": date_format}
    return stored | {key: value for key, value in optional.items() if value}


def decode_model(
    stored: Any,
) -> tuple[System, dict[str, str], str, Floats | None, dict[str, float], str | None]:
    """The fields of a Model, in order, from the contents of model.json."""
    version = stored.get("format") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise InputError("This is not a verode model: it has no format number.")
    if version > FORMAT:
        raise InputError(f"The model has format {version}, and this release reads {FORMAT}. Upgrade verode.")
    try:
        model = _StoredModel.model_validate(stored)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(f"The model is damaged at {location}: {first_error['msg']}.") from None
    symbols = Symbols(tuple(model.states), tuple(model.parameters), tuple(model.inputs))
    if len(set(symbols.variables)) < len(symbols.variables):
        raise InputError(f"The model is damaged: a name is repeated in {', '.join(symbols.variables)}.")
    # These would be invalid in exported Python. SymPy's own names are harmless there, and are accepted.
    if reserved := [name for name in symbols.variables if keyword.iskeyword(name) or name == "np"]:
        raise InputError(f"The model is damaged: {reserved[0]!r} cannot name a variable. Add _ to it.")
    system, covariance = _attach_uncertainty(parse_system(model.equations, symbols), model.uncertainty)
    return system, model.labels, model.time, covariance, model.fixed_values, model.date_format


def encode_findings(
    equations: Mapping[str, str], status: Status | None, noise: Mapping[str, StateNoise]
) -> dict[str, Any]:
    """The keys for the verdict and the noise. Format 1 allows them, since its readers ignore unknown keys."""
    findings = {"verdict": status and str(status), "noise": encode_noise(noise)}
    stored = {key: value for key, value in findings.items() if value}
    return stored | {"equations_sha256": _hash_equations(equations)} if stored else {}


def encode_noise(noise: Mapping[str, StateNoise]) -> dict[str, dict[str, Any]]:
    """Each state's noise as a JSON object."""
    return {state: state_noise._asdict() for state, state_noise in noise.items()}


def decode_findings(stored: Mapping[str, Any]) -> tuple[Status | None, dict[str, StateNoise]]:
    """The verdict and the noise of a valid model, unless they are unreadable or its equations were edited."""
    try:
        findings = _StoredFindings.model_validate(stored)
    except ValidationError:
        return None, {}
    is_current = findings.equations_sha256 == _hash_equations(stored["equations"])
    return (findings.verdict, findings.noise) if is_current else (None, {})


def _hash_equations(equations: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(dict(equations), sort_keys=True).encode()).hexdigest()


def _attach_uncertainty(
    system: System, uncertainty: _StoredUncertainty | None
) -> tuple[System, Floats | None]:
    """Find the fitted constants in the equations by value. Edited equations lose their uncertainty."""
    if uncertainty is None:
        return system, None
    fitted_values, covariance = uncertainty.constants, uncertainty.covariance
    count = len(fitted_values)
    is_square = len(covariance) == count and all(len(row) == count for row in covariance)
    if not is_square or any(row[index] < 0 for index, row in enumerate(covariance)):
        raise InputError("The model is damaged: its covariance does not fit its constants.")
    slots_by_value: dict[float, list[int]] = {}
    for slot, value in enumerate(fitted_values):
        slots_by_value.setdefault(value, []).append(slot)
    linked_slots: set[int] = set()

    def link_constant(leaf: Node) -> Node:
        if leaf.op != "constant":
            return leaf
        value = system.constants[leaf.slot]
        slots = slots_by_value.get(value) or slots_by_value.get(-value)
        if not slots:
            return make_number(value)
        # Equal values take their slots in order, and any further leaves share the last.
        slot = slots.pop(0) if len(slots) > 1 else slots[0]
        linked_slots.add(slot)
        constant = make_constant(slot)
        return constant if fitted_values[slot] == value else Node("neg", (constant,))

    rhs = tuple(replace_leaves(side, link_constant) for side in system.rhs)
    if len(linked_slots) < count:
        return system, None
    return System(system.symbols, rhs, tuple(fitted_values)), np.array(covariance).reshape(count, count)


def write_model_file(stored: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(stored, indent=2) + "\n")


def is_model_file(path: Path) -> bool:
    """Whether `path` is a file that starts like a JSON object."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def read_model_file(path: str | os.PathLike[str]) -> Any:
    try:
        size = Path(path).stat().st_size
        limits.enforce_limit(size, limits.MAX_MODEL_BYTES, f"bytes in {path}", "Is it a model file?")
        return json.loads(Path(path).read_bytes())
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a model file: {error}.") from None
