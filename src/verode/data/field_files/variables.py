"""Identify the variables of a file that hold the field, its times, its coordinates and its parameters."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from verode.arrays import Floats
from verode.data.array_values import as_numbers
from verode.data.field_files.cells import convert_to_latitude
from verode.data.field_files.formats import FileContents, get_text_attribute
from verode.data.fields import TIME_NAMES
from verode.data.named_axes import get_axis_names
from verode.data.time_axis import StatedTimes, get_seconds_per_unit
from verode.errors import InputError

_MIN_COMPACT_DATE = 160001
_COORDINATE_NAMES = ("x", "y", "z")


@dataclass(frozen=True)
class FileVariables:
    """The variables of one open file. A key is a variable's full name, such as `flow/u`."""

    path: Path
    contents: FileContents

    def find_keys(self, name: str) -> list[str]:
        """Find the keys that match `name`, which is a full name or the last part of one."""
        name = name.strip().lstrip("/")
        if name in self.contents:
            return [name]
        return [key for key in self.contents if _get_base_name(key) == name]

    def find_key(self, name: str, option: str) -> str:
        """Find the only key that matches `name`. `option` names the argument in an error message."""
        matches = self.find_keys(name)
        if len(matches) != 1:
            raise InputError(
                f"{self.path} has no single variable {name.strip()!r} ({option}). "
                f"It has {self._describe_contents()}."
            )
        return matches[0]

    def find_field_keys(self, names: list[str]) -> dict[str, str]:
        """The key of each of `names` that the file holds. Without names, that of its only field."""
        if self.path.suffix.lower() == ".npy" and (len(names) < 2 or self.path.stem not in names):
            return {"": self.path.stem}
        if names:
            present_names = [name for name in names if self.find_keys(name)] or names
            return {name: self.find_key(name, "--field") for name in present_names}
        keys = self._list_data_keys(with_coordinates=False)
        keys = [key for key in keys if sum(size > 1 for size in self.contents[key].shape) > 1]
        if len(keys) != 1:
            raise InputError(f"Name the field with --field. {self.path} has {self._describe_contents()}.")
        return {"": keys[0]}

    def read_numbers(self, key: str) -> Floats:
        return as_numbers(self.contents[key][...], f"{key!r} in {self.path}")

    def read_scalar(self, name: str, option: str) -> float:
        values = self.read_numbers(self.find_key(name, option))
        if not values.size or not (values == values.flat[0]).all():
            raise InputError(
                f"{name!r} in {self.path} must be one number ({option}). Put each run in its own file."
            )
        return float(values.flat[0])

    def find_time_key(self) -> str | None:
        keys = [
            key
            for key, value in self.contents.items()
            if _get_base_name(key).lower() in TIME_NAMES and _is_vector(value)
        ]
        keys = keys or [
            key for key in self._list_data_keys(with_coordinates=True) if _is_cf_time(self.contents[key])
        ]
        keys = [key for key in keys if math.prod(self.contents[key].shape) > 1] or keys
        if len(keys) > 1:
            raise InputError(
                f"{self.path} has several variables named like time, {keys}. Choose one with --time."
            )
        return keys[0] if keys else None

    def read_times(self, key: str) -> StatedTimes:
        variable, source = self.contents[key], f"{key!r} in {self.path}"
        if variable.dtype.kind in "mM":
            return StatedTimes(np.ravel(variable[...]), source)
        t, unit = self.read_numbers(key).ravel(), self.get_unit(key)
        # CDO's absolute time axis, "day as %Y%m%d.%f", or dates as digits under no unit of time.
        if not get_seconds_per_unit(unit) and np.abs(t).max(initial=0) >= _MIN_COMPACT_DATE:
            from verode.data.tables.compact_times import find_year_first_format, parse_compact_times

            is_absolute = (unit or "").startswith("day as")
            digits = np.floor(t) if is_absolute else t
            if date_format := find_year_first_format(digits):
                times_of_day = np.round((t - digits) * 86400).astype("m8[s]")
                return StatedTimes(parse_compact_times(digits, date_format) + times_of_day, source)
        calendar = (get_text_attribute(variable, "calendar") or "standard").lower()
        return StatedTimes(t, source, unit, calendar)

    def get_unit(self, key: str) -> str | None:
        return get_text_attribute(self.contents[key], "units")

    def find_area_key(self, field_key: str) -> str | None:
        """The variable that the field's CF attribute `cell_measures` names, if the file holds it."""
        measures = (get_text_attribute(self.contents[field_key], "cell_measures") or "").split()[1::2]
        keys = (key for name in measures for key in self.find_keys(name))
        # Cells whose size changes in time have no single weight.
        field_ndim = len(self.contents[field_key].shape)
        return next((key for key in keys if len(self.contents[key].shape) < field_ndim), None)

    def find_latitudes(self, coordinates: dict[str, np.ndarray]) -> dict[str, Floats]:
        """Return the values in radians of each of `coordinates` that is a latitude."""
        latitudes = {}
        for name, values in coordinates.items():
            for key in self.find_keys(name)[:1]:
                standard_name = get_text_attribute(self.contents[key], "standard_name")
                radians = convert_to_latitude(name, values, self.get_unit(key), standard_name)
                if radians is not None:
                    latitudes[name] = radians
        return latitudes

    def find_time_axis(self, field_key: str, time_key: str | None) -> int:
        """Find the time axis from the axis names or lengths. Raise InputError if it is ambiguous."""
        shape, names = self.contents[field_key].shape, get_axis_names(self.contents[field_key])
        if time_key is None:
            axes = [axis for axis, name in enumerate(names) if name.lower() in TIME_NAMES]
            # Time comes first in NumPy files, as in the Python call, if that axis is the longest.
            if self.path.suffix.lower() in (".npy", ".npz") and shape[0] > max(shape[1:]):
                axes = [0]
        elif names:
            axes = [
                axis for axis, name in enumerate(names) if name in get_axis_names(self.contents[time_key])
            ]
        else:
            axes = [
                axis for axis, size in enumerate(shape) if size == math.prod(self.contents[time_key].shape)
            ]
        if len(axes) == 1:
            return axes[0]
        if time_key is not None and not axes:
            raise InputError(
                f"No axis of {field_key!r} fits the times {time_key!r}. "
                f"{self.path} has {self._describe_contents()}."
            )
        raise InputError(
            f"It is unclear which axis of {field_key!r} in {self.path}, of shape {shape}, is time. "
            f"Give its number: {' or '.join(f'--time {axis}' for axis in axes or range(len(shape)))}."
        )

    def read_coordinates(self, field_key: str, time_axis: int | None) -> dict[str, np.ndarray]:
        """Return one entry per axis except `time_axis`. An axis without a coordinate gets its indices."""
        shape, names = self.contents[field_key].shape, get_axis_names(self.contents[field_key])
        axes = [axis for axis in range(len(shape)) if axis != time_axis]
        coordinates = {}
        for axis in axes:
            keys = (
                self.find_keys(names[axis])
                if names
                else [key for key in self.contents if _get_base_name(key) in _COORDINATE_NAMES]
            )
            keys = [key for key in keys if math.prod(self.contents[key].shape) == shape[axis]]
            if len(keys) == 1 and (names or [shape[other] for other in axes].count(shape[axis]) == 1):
                coordinates[_get_base_name(keys[0])] = np.array(self.contents[keys[0]][...]).ravel()
            else:
                coordinates[names[axis] if names else f"axis {axis}"] = np.arange(shape[axis])
        return coordinates

    def _list_data_keys(self, *, with_coordinates: bool) -> list[str]:
        """List the keys, except those that CF attributes name as cell bounds, areas or coordinates."""
        attributes = ["bounds", "climatology", "cell_measures"]
        if not with_coordinates:
            attributes.append("coordinates")
        texts = (
            get_text_attribute(variable, name) or ""
            for variable in self.contents.values()
            for name in attributes
        )
        auxiliary_names = set(" ".join(texts).split())
        return [key for key in self.contents if _get_base_name(key) not in auxiliary_names]

    def _describe_contents(self) -> str:
        descriptions = [f"{key} {value.shape}" for key, value in list(self.contents.items())[:30]]
        return ", ".join(descriptions) or "no numbers"


def _get_base_name(key: str) -> str:
    return key.rpartition("/")[2]


def _is_cf_time(variable: Any) -> bool:
    axis, standard_name, unit = (
        get_text_attribute(variable, name) for name in ("axis", "standard_name", "units")
    )
    return _is_vector(variable) and (axis == "T" or standard_name == "time" or " since " in (unit or ""))


def _is_vector(variable: Any) -> bool:
    return sum(size > 1 for size in variable.shape) <= 1
