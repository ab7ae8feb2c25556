"""Read the `test` argument of `discover` and `verify`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from verode.data.arguments import read_arguments
from verode.data.trajectories import Trajectories
from verode.errors import InputError

_ARRAY_KEYS = ("x", "t", "parameters", "inputs")


class DataArguments(NamedTuple):
    """The arguments that describe the data, in the order of `read_arguments`."""

    x: Any
    t: Any
    names: Any
    parameters: Any
    inputs: Any
    dt: float | None
    options: Mapping[str, Any]


def read_test_argument(test: Any, arguments: DataArguments, data: Trajectories) -> Trajectories | None:
    """Read `test` with the options of `arguments`, from which `data` was read."""
    if test is None or isinstance(test, Trajectories):
        return test
    given = _split_test_argument(test)
    x, t = given["x"], given.get("t")
    if t is None and not _is_table(x):
        t = arguments.t
    test_arguments = arguments._replace(
        x=x, t=t, parameters=given.get("parameters"), inputs=given.get("inputs")
    )
    try:
        if t is None and (_is_table(x) or arguments.dt is not None):
            return _read_table(test_arguments, arguments, data)
        return _read_arrays(test_arguments, data)
    except InputError as error:
        raise InputError(f"In the test data: {error}") from error


def _split_test_argument(test: Any) -> Mapping[str, Any]:
    """As a mapping with the key "x", and any other of _ARRAY_KEYS."""
    if isinstance(test, Mapping):
        if "x" not in test or set(test) - set(_ARRAY_KEYS):
            raise InputError(
                f"`test` has the keys {list(test)}. It needs 'x', and may have {list(_ARRAY_KEYS[1:])}."
            )
        return test
    if isinstance(test, str) or hasattr(test, "__fspath__"):
        raise InputError(
            f"`test` takes data, not the path {str(test)!r}. Read it first, as with pandas.read_csv."
        )
    is_pair = isinstance(test, tuple) and len(test) == 2 and not _is_table(test[1])
    return {"x": test[0], "t": test[1]} if is_pair else {"x": test}


def _is_table(x: Any) -> bool:
    return hasattr(x[0] if isinstance(x, list | tuple) and x else x, "columns")


def _read_arrays(arguments: DataArguments, data: Trajectories) -> Trajectories:
    """Columns without names are the states of `data`, in order."""
    if not _is_table(arguments.x) and arguments.names is None:
        with suppress(InputError):  # A complex column is two of those states.
            labels = [data.labels.get(state, state) for state in data.symbols.states]
            return read_arguments(*arguments._replace(names=labels))[0]
    return read_arguments(*arguments)[0]


def _read_table(arguments: DataArguments, data_arguments: DataArguments, data: Trajectories) -> Trajectories:
    """Parameters that the test gives as values replace the columns of the same name."""
    from verode.data.tables.held_out import read_held_out_table

    has_parameter_values = isinstance(arguments.parameters, Mapping)
    defaults = {
        role: None if isinstance(value := getattr(data_arguments, role), Mapping) else value
        for role in ("parameters", "inputs")
    }

    def read_table(**overrides: Any) -> Trajectories:
        keywords = {"names": arguments.names, **defaults, **overrides}
        if has_parameter_values:
            keywords["parameters"] = arguments.parameters
        roles = {name: keywords.pop(name) for name in ("names", "parameters", "inputs")}
        return read_arguments(*arguments._replace(**roles, options={**arguments.options, **keywords}))[0]

    def read_original_headers() -> Trajectories:
        return read_arguments(*data_arguments._replace(names=None))[0]

    is_renamed = arguments.names is not None and _is_table(data_arguments.x)
    return read_held_out_table(read_table, data, read_original_headers if is_renamed else None)
