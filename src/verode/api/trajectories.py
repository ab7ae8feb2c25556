"""The public calls for trajectories."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from verode.api.held_out import DataArguments, read_test_argument
from verode.api.publishing import DisplayedDiscovery, log_result
from verode.data.arguments import read_arguments
from verode.discovery.given import convert_to_models, needs_second_order, read_systems
from verode.discovery.held_out import discover_and_test
from verode.discovery.result import Discovery
from verode.errors import InputError
from verode.presets import compose_pipeline, create_settings
from verode.verifiers.user import UserVerifiers


def discover(
    x: Any,
    t: Any = None,
    *,
    names: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | Sequence[str] | None = None,
    inputs: Mapping[str, Any] | Sequence[str] | None = None,
    dt: float | None = None,
    test: Any = None,
    verifier: UserVerifiers = None,
    progress: Callable[[str], None] | None = None,
    track: bool = False,
    **options: Any,
) -> Discovery:
    """Find differential equations that behave like the data, or learn that none was found.

    Args:
        x: (samples, states) or a list of them, NaN where a value is missing. Or a DataFrame or a list of
            them, whose columns the options `time`, `run` and `states` name.
        t: (samples,), or a list with one for each run. A DataFrame holds its own times.
        names: the names of the states.
        parameters: one value a run for each name. For a DataFrame, the names of those columns.
        inputs: one measured signal a run for each name. For a DataFrame, the names of those columns.
        dt: the time step, if there are no times.
        test: runs that take part in no choice, and that the equations must then forecast. A DataFrame or a
            list of them, Trajectories, a tuple `(x, t)`, arrays at the data's own `t` or `dt`, or a mapping
            with the keys "x", "t", "parameters" and "inputs". They are read with the same options.
        verifier: your own Verifier, or a function of a Model, or a list of them.
        progress: called with the name of each step as it starts.
        track: whether to log an MLflow run.
        **options: the reading options of a table, and any field of `Settings`, such as `seed` or `knowledge`.

    Returns:
        The result, whose `model` is None if nothing was verified.

    Raises:
        InputError: the data or a setting is invalid. The message names the cause.
    """
    arguments = DataArguments(x, t, names, parameters, inputs, dt, options)
    data, options = read_arguments(*arguments)
    test_data = read_test_argument(test, arguments, data)
    pipeline = compose_pipeline(create_settings(**options), verifier)
    found = discover_and_test(pipeline, data, test_data, progress=progress)
    if track:
        log_result(found, "discover")
    return DisplayedDiscovery.from_discovery(found)


def verify(
    equations: Any,
    x: Any,
    t: Any = None,
    *,
    names: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | Sequence[str] | None = None,
    inputs: Mapping[str, Any] | Sequence[str] | None = None,
    dt: float | None = None,
    test: Any = None,
    verifier: UserVerifiers = None,
    track: bool = False,
    **options: Any,
) -> Discovery:
    """Rank and verify equations from anywhere. The other arguments are those of `discover`.

    Args:
        equations: text, a mapping from state to text, a Model, or a list of these. Their constants stay as
            given, unless the option `refine` is "least-squares" or "nelder-mead".
    """
    arguments = DataArguments(x, t, names, parameters, inputs, dt, options)
    data, options = read_arguments(*arguments)
    test_data = read_test_argument(test, arguments, data)
    data = convert_to_models(data, equations)
    if options.get("order") in (None, "auto") and needs_second_order(equations, data):
        options["order"] = 2
    settings = create_settings(**({"refine": "none"} | options))
    if settings.user_proposers:
        raise InputError(
            "`verify` tests only the given equations. Pass `proposers` to `discover`, with `equations`."
        )
    systems = read_systems(equations, data, settings)
    pipeline = compose_pipeline(settings.restrict_to_given(len(systems)), verifier)
    found = discover_and_test(pipeline, data, test_data, systems)
    if track:
        log_result(found, "verify")
    return DisplayedDiscovery.from_discovery(found)
