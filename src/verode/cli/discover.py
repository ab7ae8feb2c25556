"""`verode discover`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from verode.cli.equations import read_equations_argument
from verode.cli.options import DATA_DEFAULTS, RUN_DEFAULTS, DataOptions, HeldOutPaths, PluginPaths, RunOptions
from verode.cli.outcome import Invocation, publish_result
from verode.cli.plugins import Plugins, load_plugins
from verode.cli.tables import discover_from_tables
from verode.cli.terminal import print_message
from verode.errors import InputError

if TYPE_CHECKING:
    from verode.discovery.settings import Settings
    from verode.report.outcome import Outcome

# The data options that apply to fields as well as to tables.
_SHARED_DATA_OPTIONS = ("time", "dt", "parameters")


@Parameter(name="*", group=Group("Fields", sort_key=3))
@dataclass(frozen=True)
class FieldOptions:
    """Snapshots of a field.

    Parameters
    ----------
    field
        Read the files as snapshots, held in this variable. U,V stacks components.
    weights
        The variable that holds the cell areas.
    component_axis
        The axis of one snapshot that indexes components, or "files" if each file is one.
    grid
        The shape of a snapshot that is stored as a vector, as NX,NY.
    reduction
        The map from snapshots to coordinates, such as pod or a plug-in's kind. Default: the preset's.
    rank
        The number of coordinates that the reduction keeps.
    """

    field: str | None = None
    weights: str | None = None
    component_axis: int | Literal["files"] | None = None
    grid: str | None = None
    reduction: str | None = None
    rank: int | None = None


def discover_equations(
    files: Annotated[list[Path], Parameter(name="FILE")],
    /,
    *,
    proposers: str | None = None,
    equations: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    test_files: HeldOutPaths = None,
    plugin_paths: PluginPaths = None,
    data: DataOptions = DATA_DEFAULTS,
    run: RunOptions = RUN_DEFAULTS,
    field_options: FieldOptions = FieldOptions(),
) -> int:
    """Find differential equations that behave like the data.

    Parameters
    ----------
    files
        Tables (text, Excel, Parquet, NumPy or MATLAB), each with one run or several.
    proposers
        Any of transformer, search and odeformer, as A,B. Default: the preset's.
    equations
        Equations to add to the candidates: a text file, a model.json, or the text itself. May be repeated.
    test_files
        A table of runs that take part in no choice, and that the equations must then forecast. It is read
        with the same options. May be repeated.
    plugin_paths
        A Python file to run, whose lists PROPOSERS, VERIFIERS and TERMS and whose reductions are added.
        May be repeated.
    """
    with load_plugins(plugin_paths) as plugins:
        settings = plugins.create_settings(run.merge_settings(proposers=proposers))
        given = [read_equations_argument(argument) for argument in equations or ()]
        texts = settings.equations + tuple(entry.text for entry in given)
        settings = settings.model_copy(update={"equations": texts})
        invocation = Invocation("discover", files, plugins.paths, test_files or [])
        output_directory = run.prepare_directory([*invocation.paths, *(entry.path for entry in given)])
        found: Outcome
        if field_options.field is None:
            _reject_options(asdict(field_options), "is for snapshots: name their variable with --field")
            trajectories, models = data.read_trajectories(files), [entry.model for entry in given]
            found = discover_from_tables(trajectories, models, settings, plugins, data, invocation)
        else:
            _reject_options({"test": test_files}, "is for tables, and cannot be combined with --field")
            found = _discover_from_snapshots(files, data, field_options, settings, plugins)
        return publish_result(found, output_directory, invocation, track=run.track)


def _discover_from_snapshots(
    files: list[Path], data: DataOptions, options: FieldOptions, settings: "Settings", plugins: Plugins
) -> "Outcome":
    from verode.data.field_files import read_fields
    from verode.data.tables.table import split_list
    from verode.presets import compose_field_pipeline

    table_options = {name: value for name, value in asdict(data).items() if name not in _SHARED_DATA_OPTIONS}
    _reject_options(table_options, "is for tables, and cannot be combined with --field")
    fields = read_fields(
        files,
        options.field,
        time=data.time,
        dt=data.dt,
        parameters=split_list(data.parameters or ""),
        weights=options.weights,
        component_axis=options.component_axis,
        grid=None if options.grid is None else _parse_grid(options.grid),
    )
    print_message("\n".join(fields.notes))
    pipeline = compose_field_pipeline(settings, plugins.verifiers)
    return pipeline.discover(fields, options.reduction, options.rank, print_message)


def _parse_grid(text: str) -> list[int]:
    try:
        return [int(size) for size in text.replace("x", ",").split(",")]
    except ValueError as error:
        raise InputError(f"--grid takes comma-separated integers, not {text!r}.") from error


def _reject_options(options: dict[str, object], reason: str) -> None:
    """Raise InputError for the first of `options` that was given."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")
