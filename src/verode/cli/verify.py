"""`verode verify`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from verode.cli.equations import GivenEquations, read_equations_argument
from verode.cli.options import DATA_DEFAULTS, RUN_DEFAULTS, DataOptions, HeldOutPaths, PluginPaths, RunOptions
from verode.cli.outcome import Invocation, publish_result
from verode.cli.plugins import load_plugins
from verode.cli.tables import discover_from_tables
from verode.cli.terminal import print_message
from verode.errors import InputError

if TYPE_CHECKING:
    from verode.data.trajectories import Trajectories
    from verode.discovery.settings import Settings
    from verode.model.model import Model


def verify_equations(
    equations: Annotated[str, Parameter(allow_leading_hyphen=True)],
    files: Annotated[list[Path], Parameter(name="FILE")],
    /,
    *,
    refine: Annotated[bool, Parameter(show_default=False)] = False,
    test_files: HeldOutPaths = None,
    plugin_paths: PluginPaths = None,
    data: DataOptions = DATA_DEFAULTS,
    run: RunOptions = RUN_DEFAULTS,
) -> int:
    """Rank and verify given equations against data.

    Parameters
    ----------
    equations
        A text file of equations, a model.json, or the text itself: "x' = v; v' = -x".
    files
        The data, as for discover.
    refine
        Fit the constants to the data as well. Without it they stay as given.
    test_files
        A table of runs that take part in no choice, and that the equations must then forecast. It is read
        with the same options. May be repeated.
    plugin_paths
        A Python file to run, whose lists VERIFIERS and TERMS are added. May be repeated.
    """
    with load_plugins(plugin_paths) as plugins:
        given = read_equations_argument(equations)
        options = run.merge_settings(refine=None if refine else "none")
        settings = plugins.create_settings(options)
        if refine and settings.refine == "none":
            raise InputError(f"--refine is given, but {run.config} says `refine: none`.")
        if plugins.proposers:
            print_message("verify proposes no equations, so the plug-ins' PROPOSERS are not used.")
        invocation = Invocation("verify", files, plugins.paths, test_files or [])
        output_directory = run.prepare_directory([*invocation.paths, given.path])
        if given.model is None:
            trajectories = data.read_trajectories(files)
        else:
            trajectories = _read_model_data(given.model, data, files)
        is_order_automatic = options.get("order") in (None, "auto")
        settings = _restrict_settings(settings, given, trajectories, is_order_automatic)
        found = discover_from_tables(trajectories, [given.model], settings, plugins, data, invocation)
        return publish_result(found, output_directory, invocation, track=run.track)


def _restrict_settings(
    settings: "Settings", given: GivenEquations, trajectories: "Trajectories", is_order_automatic: bool
) -> "Settings":
    """The settings that propose nothing, and verify `given` at its own order."""
    from verode.discovery.given import needs_second_order

    settings = settings.restrict_to_given(len(given.text.splitlines()))
    # The pipeline parses the text, because it defines the symbols of the velocities at order 2.
    settings = settings.model_copy(update={"equations": (given.text,)})
    if is_order_automatic and needs_second_order(given.text, trajectories):
        settings = settings.model_copy(update={"order": 2})
    return settings


def _read_model_data(model: "Model", data: DataOptions, files: list[Path]) -> "Trajectories":
    """Read the files, with the model's variables as the default of --states, --parameters and --inputs."""
    from verode.data.tables.held_out import read_named_columns
    from verode.data.tables.options import ModelTime

    model_time = ModelTime(model.time_label, model.date_format)
    roles = {"states": model.measured, "parameters": model.parameters, "inputs": model.inputs}
    unset_roles = {role: names for role, names in roles.items() if getattr(data, role) is None}
    # Columns with other names, or without names, are matched by index.
    return read_named_columns(partial(data.read_trajectories, files, model_time=model_time), unset_roles)
