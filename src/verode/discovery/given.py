"""Equations that a Python caller hands in, in any of their forms."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from verode.data.conversion import convert_trajectories
from verode.data.screening import drop_noise_columns, screen_measurements
from verode.data.trajectories import Trajectories
from verode.discovery.settings import Settings
from verode.equations import System, parse_system, parse_systems
from verode.equations.reading import find_velocity_symbols, is_second_order
from verode.errors import InputError
from verode.model.model import Model
from verode.propose.problem import DiscoveryProblem


def read_systems(given: Any, data: Trajectories, settings: Settings) -> list[System]:
    """As systems for `data` at the order of `settings`. They may omit the columns that hold only noise."""
    order = 2 if settings.order == 2 else 1
    try:
        return read_equations(given, DiscoveryProblem(data, order).data)
    except InputError:
        measurements = drop_noise_columns(screen_measurements(data, settings.noise), settings.noise)
        with suppress(InputError):
            return read_equations(given, DiscoveryProblem(measurements.data, order).data)
        raise


def read_equations(given: Any, data: Trajectories) -> list[System]:
    """As systems in the data's symbols, matched by name."""
    match given:
        case str():
            return parse_systems(given, data.symbols, data.labels)
        case Model():
            return read_equations(given.system.format_equations(), data)
        case Mapping():
            return [
                parse_system(
                    {str(state): str(text) for state, text in given.items()}, data.symbols, data.labels
                )
            ]
        case [_, *_] if len(given) == len(data.symbols.states) and not any(map(_is_whole_system, given)):
            # PySINDy's `equations()`: one right-hand side for each state.
            return read_equations(" | ".join(given), data)
        case [_, *_]:
            return [system for entry in given for system in read_equations(entry, data)]
    raise InputError(f"Equations must be text, a mapping, a Model or a list of them, not {given!r:.60}.")


def needs_second_order(given: Any, data: Trajectories) -> bool:
    """Whether any of the equations, as `read_equations` takes them, has velocities that `data` lacks."""
    match given:
        case str():
            return is_second_order(given, data.symbols, data.labels)
        case Model():
            return given.measured != given.states and len(given.states) == 2 * len(data.symbols.states)
        case Mapping():
            names_velocity = len(given) > len(data.symbols.states) and given.keys() & {
                *find_velocity_symbols(data.symbols)
            }
            return bool(names_velocity) or needs_second_order([f"{left} = 0" for left in given], data)
        case [*_]:
            return any(needs_second_order(entry, data) for entry in given)
    return False


def convert_to_models(data: Trajectories, given: Any) -> Trajectories:
    """`data` in the units of the Models among `given`, whose constants hold only in those."""
    models = [
        entry for entry in (given if isinstance(given, list | tuple) else [given]) if isinstance(entry, Model)
    ]
    for index, model in enumerate(models):
        converted = convert_trajectories(data, model.labels, model.time_label)
        if index and converted is not data:
            raise InputError("The given models are in different units. Verify them one at a time.")
        data = converted
    return data


def _is_whole_system(entry: Any) -> bool:
    return not isinstance(entry, str) or any(mark in entry.strip() for mark in ("|", ";", "\n", "''"))
