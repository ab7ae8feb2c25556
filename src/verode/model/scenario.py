"""Validate the arguments of a simulation, and convert them to a Run."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from verode import limits
from verode.arrays import Floats
from verode.data.array_values import as_numbers, as_times
from verode.data.complex_parts import join_part_names, make_part_names
from verode.data.time_axis import convert_to_label
from verode.data.trajectories import Run
from verode.equations import System
from verode.equations.tree import Node
from verode.errors import InputError

# A value that is typed from six printed digits still counts as the data's.
_FIXED_VALUE_RTOL = 1e-5
# An input that is a function is sampled at about this many times, or at `t` if that has more.
_INPUT_FUNCTION_SAMPLE_COUNT = 4000


class LabelledSystem(Protocol):
    """The attributes of a Model that describe its variables."""

    @property
    def system(self) -> System: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def time_label(self) -> str: ...
    @property
    def fixed_values(self) -> Mapping[str, float]: ...
    @property
    def optional_variables(self) -> set[str]: ...
    @property
    def unused_variables(self) -> set[str]: ...


@dataclass(frozen=True)
class Scenario:
    """The validated arguments of a simulation.

    Attributes:
        t: the requested times.
        run: what the solver integrates. Its times increase, and may be finer than `t`.
        rows: selects the requested times from those of `run`.
        is_backward: whether `t` decreases, so that `run` has the times -t.
    """

    t: Floats
    run: Run
    rows: slice
    is_backward: bool

    @classmethod
    def from_arguments(
        cls,
        model: LabelledSystem,
        x0: Any,
        t: Any,
        parameters: Mapping[str, Any] | None,
        inputs: Mapping[str, Any] | None,
    ) -> "Scenario":
        symbols = model.system.symbols
        t = _parse_times(t, model.time_label)
        initial_state = _parse_initial_state(model, x0)
        parameters = _resolve_values(model, parameters or {}, symbols.parameters, "parameter")
        parameter_values = as_parameter_values(parameters)
        inputs = _resolve_values(model, inputs or {}, symbols.inputs, "input")

        substep_count = 1 + _INPUT_FUNCTION_SAMPLE_COUNT // len(t) if _can_resample_inputs(inputs) else 1
        substep_offsets = np.diff(t)[:, None] * np.arange(substep_count) / substep_count
        fine_t = np.append(t[:-1, None] + substep_offsets, t[-1])
        input_columns = [_sample_input(signal, fine_t, name) for name, signal in inputs.items()]
        for name, values in zip((*parameters, *inputs), (*parameter_values, *input_columns), strict=True):
            _check_fixed_value(model, name, values)

        is_backward = bool(t[-1] < t[0])
        input_values = np.array(input_columns).reshape(len(input_columns), len(fine_t)).T
        run = Run(-fine_t if is_backward else fine_t, initial_state[None], parameter_values, input_values, "")
        return cls(t, run, slice(None, None, substep_count), is_backward)

    def orient_system(self, system: System) -> System:
        """The system to integrate over `run`: for backward time, its right-hand sides are negated."""
        if not self.is_backward:
            return system
        return replace(system, rhs=tuple(Node("neg", (side,)) for side in system.rhs))


def as_parameter_values(parameters: Mapping[str, Any]) -> Floats:
    values = as_numbers(list(parameters.values()), "Each parameter")
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(f"Each parameter needs one finite value, not {parameters}.")
    return values


def _resolve_values(
    model: LabelledSystem, given: Mapping[str, Any], names: Sequence[str], kind: str
) -> dict[str, Any]:
    """A value for each of `names`, in order. `given` has them by symbol or label, and may omit some."""
    values = match_names(model, given, names, kind)
    if missing := [name for name in names if name not in values and name not in model.optional_variables]:
        raise InputError(f"The model needs a value for the {kind} {missing[0]!r}.")
    for name in values.keys() & model.unused_variables:
        message = f"No equation depends on the {kind} {name!r}, so its value has no effect."
        warnings.warn(message, UserWarning, stacklevel=4)
    return {name: values.get(name, model.fixed_values.get(name, 0.0)) for name in names}


def match_names(
    model: LabelledSystem, given: Mapping[str, Any], names: Sequence[str], kind: str
) -> dict[str, Any]:
    """`given` by symbol. The value of a complex variable is split between the symbols of its parts."""
    symbol_by_name = {model.labels.get(name, name): name for name in names} | {name: name for name in names}
    values = {}
    for key, value in given.items():
        real_name, imaginary_name = make_part_names(str(key))
        if key in symbol_by_name:
            values[symbol_by_name[key]] = value
        elif real_name in symbol_by_name and imaginary_name in symbol_by_name:
            for name, take_part in ((real_name, np.real), (imaginary_name, np.imag)):
                part = _compose_functions(take_part, value) if callable(value) else take_part(value)
                values[symbol_by_name[name]] = part
        else:
            raise InputError(f"The model has no {kind} {key!r}. Its {kind}s: {', '.join(names) or 'none'}.")
    return values


def _check_fixed_value(model: LabelledSystem, name: str, values: Floats) -> None:
    """The effect of a variable that never varied is absorbed in the constants, so only its value is valid."""
    fixed = model.fixed_values.get(name)
    if fixed is None or model.system.depends_on(name) or np.allclose(values, fixed, _FIXED_VALUE_RTOL, 0):
        return
    raise InputError(
        f"{name} was {fixed:g} in all the data, so no equation depends on it and the model holds only for "
        "that value. Leave it out, or discover from runs in which it differs."
    )


def _compose_functions(outer: Callable[[Any], Any], inner: Callable[[float], Any]) -> Callable[[float], Any]:
    return lambda time: outer(inner(time))


def _can_resample_inputs(inputs: Mapping[str, Any]) -> bool:
    """Whether the inputs can be sampled between the times: some are functions, and the rest constants."""
    signals = inputs.values()
    return any(map(callable, signals)) and all(callable(signal) or not np.ndim(signal) for signal in signals)


def _parse_times(values: Any, time_label: str) -> Floats:
    t = convert_to_label(as_times(values, "t"), time_label)
    steps = np.diff(t.ravel())
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    if t.ndim != 1 or not t.size or not np.isfinite(t).all() or not is_monotonic:
        raise InputError("t must be a list of finite times, strictly increasing or strictly decreasing.")
    limits.enforce_limit(len(t), limits.MAX_SAMPLES, "times", "Pass fewer times in t.")
    return t


def _parse_initial_state(model: LabelledSystem, x0: Any) -> Floats:
    states = model.system.symbols.states
    # A complex variable is two states, and x0 may give it as one value.
    variables = join_part_names(states)
    if len(variables) < len(states) and not isinstance(x0, Mapping) and np.size(x0) == len(variables):
        x0 = dict(zip(variables, np.ravel(x0), strict=True))
    if isinstance(x0, Mapping):
        x0 = [np.real_if_close(value) for value in _resolve_values(model, x0, states, "state").values()]
    values = np.atleast_1d(as_numbers(x0, "x0"))
    if values.shape != (len(states),) or not np.isfinite(values).all():
        raise InputError(f"x0 needs one finite value for each of {', '.join(states)}, not {values}.")
    return values


def _sample_input(signal: Any, t: Floats, name: str) -> Floats:
    values = as_numbers([signal(time) for time in t] if callable(signal) else signal, f"Input {name!r}")
    if values.shape not in ((), t.shape) or not np.isfinite(values).all():
        raise InputError(f"Input {name!r} needs a finite value at each time, or a function of time.")
    return np.broadcast_to(values, t.shape)
