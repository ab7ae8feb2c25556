"""`verode simulate`."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from verode.cli.options import PluginPaths
from verode.cli.plugins import load_plugins
from verode.cli.terminal import EXIT_NOT_VERIFIED, EXIT_SUCCESS, print_message
from verode.errors import InputError

if TYPE_CHECKING:
    from verode.arrays import Floats

NumberList = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
_DEFAULT_STEP_COUNT = 500


def simulate_model(
    model: Path,
    /,
    *,
    x0: Annotated[str, Parameter(name="--x0", allow_leading_hyphen=True)],
    until: float | None = None,
    start: float | None = None,
    dt: float | None = None,
    times: NumberList = None,
    parameters: str | None = None,
    inputs: Path | None = None,
    time: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    bands: Annotated[bool, Parameter(show_default=False)] = False,
    plugin_paths: PluginPaths = None,
    out: Path | None = None,
) -> int:
    """Integrate a saved model, and write the states as CSV.

    Parameters
    ----------
    model
        A model.json, or the result directory that holds it.
    x0
        The state at the first time, as 1,0 or x=1,v=0. For a field, a .npy file with one snapshot.
    until
        The last time.
    start
        The first time. Default: 0, or where the inputs begin.
    dt
        The time between rows. Default: 500 steps.
    times
        The output times, as 0,1,2.5, instead of --start, --until and --dt.
    parameters
        The values of the model's parameters, as mu=0.8,k=2.
    inputs
        A table of the model's inputs over time. Its times are the default.
    time
        The time column of the inputs, if it is not recognised by its name.
    date_format
        How the dates of the inputs are written, such as %d/%m/%Y. Default: as in the model's data.
    decimal
        The decimal mark of the inputs, where 1,234 could be read either way.
    bands
        Add the 95 % band of each state, from the uncertainty of the constants.
    plugin_paths
        A Python file to run, which defines the model's reduction. May be repeated.
    out
        The file to write. Default: standard output. A field needs a .npz file.
    """
    from verode.cli import forecasts
    from verode.cli.signals import read_input_signals
    from verode.data.tables.options import ReadOptions
    from verode.loading import load
    from verode.model.model import Model
    from verode.results import resolve_model_path

    with load_plugins(plugin_paths) as plugins:
        model_path = resolve_model_path(model)
        loaded = load(model_path)
        if out is not None:
            snapshot_path = None if isinstance(loaded, Model) else Path(x0)
            _check_output_path(out, [model_path, inputs, snapshot_path, *plugins.paths])
        dynamics = loaded if isinstance(loaded, Model) else loaded.dynamics
        parameter_values = _parse_named_numbers(parameters or "", "--parameters")
        read_options = ReadOptions(time=time, date_format=date_format, decimal=decimal)
        signals = read_input_signals(dynamics, inputs, read_options)
        t = _build_times(times, start, until, dt, None if signals is None else signals.t)
        with _print_warnings():
            if isinstance(loaded, Model):
                state = _parse_named_numbers(x0, "--x0") if "=" in x0 else _parse_numbers(x0, "--x0")
                is_complete = forecasts.write_states(
                    loaded, state, t, parameter_values, signals, bands=bands, out=out
                )
            elif bands or out is None or out.suffix != ".npz":
                raise InputError("A field's forecast goes to a file, without bands: give --out NAME.npz.")
            else:
                is_complete = forecasts.write_field(loaded, Path(x0), t, parameter_values, out)
    return EXIT_SUCCESS if is_complete else EXIT_NOT_VERIFIED


@contextmanager
def _print_warnings() -> Iterator[None]:
    """Print each distinct warning of the block once, as a message without its source line."""
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", RuntimeWarning)
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught_warnings):
        print_message(message)


def _check_output_path(out: Path, input_paths: list[Path | None]) -> None:
    from verode.files import check_inputs_preserved
    from verode.model.storage import is_model_file

    check_inputs_preserved([out], input_paths)
    if is_model_file(out):
        raise InputError(
            f"{out} holds JSON, as a saved model does, and is not overwritten. Give another --out."
        )


def _parse_numbers(text: str, option: str) -> list[Any]:
    """Parse floats, and complex numbers written as 1+2j."""
    try:
        return [
            complex(part) if part.endswith("j") else float(part) for part in text.replace(",", " ").split()
        ]
    except ValueError as error:
        raise InputError(f"{option} takes numbers separated by commas, not {text!r}.") from error


def _parse_named_numbers(text: str, option: str) -> dict[str, float]:
    from verode.data.tables.table import split_list

    assignments = [part.rpartition("=") for part in split_list(text)]
    values = {name.strip(): _parse_numbers(value, option) for name, equals, value in assignments if equals}
    if len(values) < len(assignments) or any(len(value) != 1 for value in values.values()):
        raise InputError(f"{option} takes one NAME=VALUE for each name, as a=1,b=2.5, not {text!r}.")
    return {name: value for name, (value,) in values.items()}


def _build_times(
    times: str | None,
    start: float | None,
    until: float | None,
    dt: float | None,
    input_times: "Floats | None",
) -> "Floats":
    import numpy as np

    from verode import limits

    if times is not None:
        if (start, until, dt) != (None, None, None):
            raise InputError("Give --times, or --until with --start and --dt, not both.")
        return np.array(_parse_numbers(times, "--times"))
    if input_times is not None:
        if (start, until, dt) == (None, None, None):
            return input_times
        start = input_times[0] if start is None else start
        until = input_times[-1] if until is None else until
    if until is None:
        raise InputError("Give the last time with --until, or all times with --times.")
    start = start or 0.0
    span = until - start
    if not 0 < abs(span) < math.inf or (dt is not None and not 0 < dt <= abs(span)):
        raise InputError("--until must differ from --start, and --dt must be a positive step between them.")
    if dt is None:
        return np.linspace(start, until, _DEFAULT_STEP_COUNT + 1)
    # The factor keeps the last step despite rounding. The cap keeps an infinite ratio convertible to int.
    step_count = int(min(abs(span) / dt * (1 + 1e-12), 1e18))
    limits.enforce_limit(step_count, limits.MAX_SAMPLES, "steps", "Give a larger --dt.")
    return start + math.copysign(dt, span) * np.arange(step_count + 1)
