"""The options that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from verode.cli.terminal import print_message
from verode.errors import InputError

if TYPE_CHECKING:
    from verode.data.trajectories import Trajectories

PluginPaths = Annotated[list[Path] | None, Parameter(name="--plugin")]
HeldOutPaths = Annotated[list[Path] | None, Parameter(name="--test")]


@Parameter(name="*", group=Group("Reading the data", sort_key=1))
@dataclass(frozen=True)
class DataOptions:
    """How to read the data. A column is a header name or a zero-based index.

    Parameters
    ----------
    time
        The time column, or its parts, as year,month. Default: the one named t, time, year or date.
    dt
        The time between rows, where there is no time column.
    run
        The column or columns that identify runs. Default: the one named run, trial or trajectory.
    states
        The state columns, as A,B. Default: every other column of numbers.
    parameters
        Columns that are fixed in each run and differ between runs.
    inputs
        Columns of measured inputs u(t) that drive the system.
    names
        New names for the states, in order.
    split_runs
        Begin a new run wherever time decreases.
    sheet
        The sheets of a workbook, or the tables of a MATLAB file, to read, or "all".
    decimal
        The decimal mark, where 1,234 could be read either way.
    date_format
        How dates are written, such as %d/%m/%Y or %H%M; or "number" for plain numbers.
    time_unit
        The unit that times are converted to. Default: the first file's, or for dates one that suits them.
    variable
        In long format, the column that names each row's variable.
    value
        In long format, the column of values.
    axes
        The axes of a 3-D array, in order, such as samples,states,runs.
    """

    time: str | None = None
    dt: float | None = None
    run: str | None = None
    states: str | None = None
    parameters: str | None = None
    inputs: str | None = None
    names: str | None = None
    split_runs: Annotated[bool, Parameter(show_default=False)] = False
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    time_unit: Literal["seconds", "minutes", "hours", "days", "years"] | None = None
    variable: str | None = None
    value: str | None = None
    axes: str | None = None

    def read_trajectories(self, files: list[Path], **overrides: Any) -> "Trajectories":
        """Read the files, and print the notes on what was read. `overrides` are further reading options."""
        data = self._read_silently(files, **overrides)
        print_message("\n".join(data.notes))
        return data

    def read_held_out(
        self, files: list[Path], training_files: list[Path], training_data: "Trajectories", subject: str
    ) -> "Trajectories":
        """Read `files` like `training_files`, in the columns and units of `training_data`. Print the notes.

        `subject` names them in messages, such as "test data".
        """
        from verode.data.matching import match_trajectories
        from verode.data.tables.held_out import read_held_out_table

        read_original = partial(self._read_silently, training_files, names=None) if self.names else None
        try:
            data = read_held_out_table(partial(self._read_silently, files), training_data, read_original)
        except InputError as error:
            raise InputError(f"In the {subject}: {error}") from error
        data = match_trajectories(data, training_data, subject)
        print_message("\n".join([f"The {subject}:", *data.notes]))
        return data

    def _read_silently(self, files: list[Path], **overrides: Any) -> "Trajectories":
        from verode.data.tables import read_trajectories

        return read_trajectories(files, **asdict(self) | overrides)


@Parameter(name="*", group=Group("Settings and output", sort_key=2))
@dataclass(frozen=True)
class RunOptions:
    """Settings and output.

    Parameters
    ----------
    preset
        The pipeline and its default settings: auto or paper. Default: auto.
    order
        2 searches for second-order equations of measured positions. Default: auto.
    config
        A YAML file of settings. Options given here override it.
    seed
        The random seed.
    threads
        The number of threads. The result does not depend on it.
    out
        The output directory. Default: a new one under results/.
    track
        Record the run in MLflow, in ./mlruns or at MLFLOW_TRACKING_URI.
    """

    preset: str | None = None
    order: Literal["auto", "1", "2"] | None = None
    config: Path | None = None
    seed: int | None = None
    threads: int | None = None
    out: Path | None = None
    track: Annotated[bool, Parameter(negative="--no-track")] = True

    def merge_settings(self, **overrides: Any) -> dict[str, Any]:
        """The settings in the --config file, replaced by the options and `overrides` that are not None."""
        from verode.config import read_settings

        order = int(self.order) if self.order in ("1", "2") else self.order
        overrides |= {"preset": self.preset, "order": order, "seed": self.seed, "threads": self.threads}
        file_settings = read_settings(self.config) if self.config else {}
        return file_settings | {name: value for name, value in overrides.items() if value is not None}

    def prepare_directory(self, input_paths: Sequence[Path | None]) -> Path:
        """The output directory, after checking that the result would overwrite none of `input_paths`."""
        from verode.results import check_writable, make_result_directory_name

        directory = self.out or make_result_directory_name()
        check_writable(directory, [*input_paths, self.config])
        return directory


DATA_DEFAULTS = DataOptions()
RUN_DEFAULTS = RunOptions()
