"""Measured runs of one system: the input of every discovery."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from verode.arrays import Floats, Ints
from verode.equations.symbols import Symbols


@dataclass(frozen=True, eq=False)
class Run:
    """One measured trajectory. Indexing selects samples.

    Attributes:
        t: (samples,), increasing.
        x: (samples, states), with NaN where a value is missing.
        parameters: (parameters,).
        inputs: (samples, inputs), without missing values.
        name: the run's name in messages and reports.
    """

    t: Floats
    x: Floats
    parameters: Floats
    inputs: Floats
    name: str

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | Ints) -> "Run":
        return replace(self, t=self.t[rows], x=self.x[rows], inputs=self.inputs[rows])

    @property
    def duration(self) -> float:
        return float(self.t[-1] - self.t[0])


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Runs of one system, with the names of their variables.

    Attributes:
        runs: the measured runs.
        symbols: the symbols of the states, parameters and inputs.
        labels: the user's column header for each symbol.
        time_label: the header of the time, with any unit.
        notes: messages on what was read, dropped or assumed.
        date_format: the strptime format of the times, if a table held dates or clock times.
    """

    runs: tuple[Run, ...]
    symbols: Symbols
    labels: Mapping[str, str] = field(default_factory=dict)
    time_label: str = "t"
    notes: tuple[str, ...] = ()
    date_format: str | None = None

    def with_runs(self, runs: Iterable[Run]) -> "Trajectories":
        """Return a copy that holds `runs` instead."""
        return replace(self, runs=tuple(runs))

    def with_notes(self, *notes: str) -> "Trajectories":
        """Return a copy with `notes` appended."""
        return replace(self, notes=self.notes + notes)

    @cached_property
    def x(self) -> Floats:
        """(samples, states): the states of all runs, concatenated."""
        return np.concatenate([run.x for run in self.runs])

    @property
    def samples(self) -> int:
        """The total number of samples."""
        return sum(map(len, self.runs))

    def find_fixed_values(self) -> dict[str, float]:
        """Find the parameters and inputs that are constant over all runs. Return their values by symbol."""
        parameters = np.array([run.parameters for run in self.runs])
        inputs = np.concatenate([run.inputs for run in self.runs])
        columns = zip(self.symbols.parameters + self.symbols.inputs, (*parameters.T, *inputs.T), strict=True)
        return {symbol: float(values[0]) for symbol, values in columns if not np.ptp(values)}

    def compute_digest(self) -> str:
        """Compute a SHA-256 of the values and symbols, which does not depend on the file format."""
        digest = hashlib.sha256(repr(self.symbols).encode())
        for run in self.runs:
            for values in (run.t, run.x, run.parameters, run.inputs):
                digest.update(np.ascontiguousarray(values).tobytes())
        return digest.hexdigest()
