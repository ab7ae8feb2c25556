"""Run the pipeline on tables, for `discover` and `verify`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from verode.cli.options import DataOptions
from verode.cli.outcome import Invocation
from verode.cli.plugins import Plugins
from verode.cli.terminal import print_message

if TYPE_CHECKING:
    from verode.data.trajectories import Trajectories
    from verode.discovery.result import Discovery
    from verode.discovery.settings import Settings
    from verode.model.model import Model


def discover_from_tables(
    data: "Trajectories",
    models: Sequence["Model | None"],
    settings: "Settings",
    plugins: Plugins,
    data_options: DataOptions,
    invocation: Invocation,
) -> "Discovery":
    """Read any test files, and discover from `data` in the units of the given `models`."""
    from verode.discovery.given import convert_to_models
    from verode.discovery.held_out import discover_and_test
    from verode.presets import compose_pipeline

    test_data = None
    if invocation.test_files:
        test_data = data_options.read_held_out(invocation.test_files, invocation.files, data, "test data")
    pipeline = compose_pipeline(settings, plugins.verifiers)
    found = discover_and_test(
        pipeline, convert_to_models(data, list(models)), test_data, progress=print_message
    )
    _print_new_notes(found.data, data)
    if found.test and test_data:
        _print_new_notes(found.test.free_run.data, test_data, "Test data: ")
    return found


def _print_new_notes(modelled_data: "Trajectories", original_data: "Trajectories", prefix: str = "") -> None:
    """Print what the pipeline assumed about the data, such as that an angle wraps."""
    for note in modelled_data.notes[len(original_data.notes) :]:
        print_message(prefix + note)
