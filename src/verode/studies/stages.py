"""What every stage shares: how it is called, its parameters, and where its results go."""

import importlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from verode.config import read_settings
from verode.errors import InputError
from verode.files import write_atomically

Params = dict[str, Any]
PARAMS_FILE = Path("params.yaml")
METRIC_DIGITS = 5


def run_stage(name: str = "", *arguments: str) -> None:
    """Call `verode.studies.<name>(params, *arguments)`, with params.yaml of the working directory."""
    module_name, _, function_name = name.rpartition(".")
    if not module_name:
        raise InputError("Name a stage as in dvc.yaml: python -m verode.studies MODULE.FUNCTION [ARG...]")
    module = importlib.import_module(f"verode.studies.{module_name}")
    stage = getattr(module, function_name)
    stage(read_settings(PARAMS_FILE), *arguments)


def merge_params(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> Params:
    """Nested mappings are merged key by key; any other value, a list included, is replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge_params(merged[key], value) if is_nested else value
    return merged


def write_metrics(path: str | os.PathLike[str], metrics: Mapping[str, Any]) -> Path:
    """Write nested metrics as strict JSON: rounded, to keep diffs small, and null where not finite."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(_to_json_value(metrics), indent=2, allow_nan=False) + "\n")
    return Path(path)


def flatten_metrics(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """The finite numbers of nested metrics under dotted names, as a tracker logs them."""
    flat = {}
    for key, value in _to_json_value(metrics).items():
        if isinstance(value, Mapping):
            flat.update(flatten_metrics(value, f"{prefix}{key}."))
        elif isinstance(value, int | float):
            flat[f"{prefix}{key}"] = float(value)
    return flat


def _to_json_value(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.{METRIC_DIGITS}g}") if math.isfinite(value) else None
    return value
