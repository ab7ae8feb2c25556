"""`verode sweep`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from verode.cli.options import DATA_DEFAULTS, DataOptions
from verode.cli.terminal import EXIT_BAD_INPUT, EXIT_NOT_VERIFIED, EXIT_SUCCESS, print_message, print_result
from verode.errors import InputError


def run_sweep(
    *files: Path,
    name: str | None = None,
    params: Path = Path("params.yaml"),
    validation: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    scheduler: str | None = None,
    out: Path = Path("results/sweeps"),
    track: Annotated[bool, Parameter(negative="--no-track")] = True,
    data_options: DataOptions = DATA_DEFAULTS,
) -> int:
    """Search for the settings that forecast validation data best. Run it again to resume.

    Parameters
    ----------
    files
        The trajectories to discover from. Default: the sweep's own files.
    name
        Which entry of `sweeps` to run. Default: the first.
    params
        The YAML file that holds `sweeps`.
    validation
        The trajectories to evaluate on. Default: the last quarter of the data is held out.
    scheduler
        A Dask scheduler's address, to run the trials on its workers.
    out
        The directory under which studies are stored.
    track
        Record the sweep and its trials in MLflow.
    """
    from verode.studies.sweep.discovery import DiscoveryObjective, split_validation_data, sweep_discovery
    from verode.studies.sweep.entry import read_entry
    from verode.studies.sweep.runner import describe_trial

    name, entry = read_entry(params, name)
    if not files and not entry.files:
        raise InputError(f"The sweep {name!r} lists no `files`. Give them: verode sweep FILE...")
    training_files = list(files or entry.files)
    data = data_options.read_trajectories(training_files)
    validation = validation or ([] if files else entry.validation)
    if validation:
        validation_data = data_options.read_held_out(validation, training_files, data, "validation data")
    else:
        data, validation_data = split_validation_data(data)
    print_message(
        f"Validating on {validation_data.samples} samples in {len(validation_data.runs)} run(s) "
        "that no trial is fitted to."
    )
    objective = DiscoveryObjective(data, validation_data, entry.settings, entry.horizon)
    result = sweep_discovery(
        name, entry.plan, objective, root=out, scheduler=scheduler, track=track, progress=print_message
    )

    table = result.trials.filter(
        ["trial", *entry.space, "outcome", "pool_size", "admissible", "validation_nmse"]
    )
    print_result(table.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    if result.best is not None:
        print_result(
            f"Best: trial {result.best_trial} ({describe_trial(result.best)}). "
            f"Its model: {result.best_directory}"
        )
        return EXIT_SUCCESS
    if result.trials["error"].all():
        first_error = result.trials["error"][0]
        print_message(
            f"Error: every trial failed. {first_error}\nCorrect that and remove {result.directory}."
        )
        return EXIT_BAD_INPUT
    print_result(f"No trial found an admissible model. The trials' results: {result.directory}")
    return EXIT_NOT_VERIFIED
