"""The interface of a reduction."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy

from verode.arrays import Floats
from verode.data.fields import FieldRun, Fields, Snapshots
from verode.data.from_arrays import build_trajectories
from verode.data.trajectories import Trajectories
from verode.errors import InputError
from verode.files import write_atomically
from verode.reduce.registry import register_reduction_class
from verode.reduce.serialization import Arrays, deserialize_reduction, serialize_reduction

FORMAT = 1


class Reduction(ABC):
    """A fitted map from snapshots to a few coordinates, and back.

    A subclass is a frozen dataclass that sets `kind` and implements `fit`, `compress` and `decompress`.
    Defining it registers it, so a stored one loads in any process that has imported its module. An installed
    package may instead declare an entry point, named after the kind, in the group `verode.reductions`.

    The dataclass's fields are what is stored. Each is a NumPy array (boolean, integer or float), a real
    number, a string, None, another reduction, a tuple of those, or a dict with string keys and JSON values.
    A list loads as a tuple.

    Attributes:
        kind: the unique name of the subclass, in `discover_field(reduction=...)` and in stored files.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            register_reduction_class(cls)

    @classmethod
    @abstractmethod
    def fit(cls, fields: Fields) -> Self:
        """Learn the map from `fields.runs`, each of which has `t`, `snapshots` and `parameters`.

        A subclass adds its options as keywords with defaults. `discover_field` passes `rank` and `seed` if
        the signature names them.
        """

    @abstractmethod
    def compress(self, snapshots: Snapshots, parameters: Floats | None = None) -> Floats:
        """Map snapshots to coordinates.

        Args:
            snapshots: (samples, *grid), NaN in masked cells. A NumPy array, or a Dask array for a large file.
            parameters: (parameters,), the values of the run. A reduction may ignore them.

        Returns:
            (samples, coordinates).
        """

    @abstractmethod
    def decompress(self, coordinates: Floats, parameters: Floats | None = None) -> Snapshots:
        """Map coordinates to snapshots.

        Args:
            coordinates: (samples, coordinates).
            parameters: (parameters,), the values of the run. A reduction may ignore them.

        Returns:
            (samples, *grid), NaN in masked cells.
        """

    def propose_equations(self, states: Sequence[str], parameters: Sequence[str]) -> list[str]:
        """Candidate systems for the coordinates, as text in the given names. By default there are none."""
        return []

    def to_trajectories(self, fields: Fields, symbol: str = "z") -> Trajectories:
        """Compress every run, to states z1, z2, ... with the times and parameters of `fields`."""
        coordinates = [self._compress_run(run) for run in fields.runs]
        parameter_values = np.array([run.parameters for run in fields.runs]).T
        return build_trajectories(
            coordinates,
            [run.t for run in fields.runs],
            names=[f"{symbol}{index + 1}" for index in range(coordinates[0].shape[1])],
            parameters=dict(zip(fields.parameters, parameter_values, strict=True)),
            run_names=[run.name for run in fields.runs],
            time_label=fields.time_label,
        ).with_notes(*fields.notes)

    def _compress_run(self, run: FieldRun) -> Floats:
        coordinates = np.asarray(self.compress(run.snapshots, run.parameters))
        if coordinates.ndim != 2 or len(coordinates) != len(run):
            raise InputError(
                f"{type(self).__qualname__}.compress returned shape {coordinates.shape} for {len(run)} "
                "snapshots. It must return (samples, coordinates)."
            )
        return coordinates

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """A JSON description, and the arrays that it names. Raises InputError for an unsupported field."""
        arrays: Arrays = {}
        return {"format": FORMAT, **serialize_reduction(self, arrays)}, arrays

    @staticmethod
    def from_arrays(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Reduction":
        """The inverse of `to_arrays`."""
        if description.get("format") != FORMAT:
            raise InputError(
                f"The reduction has format {description.get('format')!r}, and this release reads {FORMAT}. "
                "Upgrade verode."
            )
        try:
            return deserialize_reduction(description, arrays)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The stored reduction is incomplete, or its class has changed ({error}). Save it again."
            ) from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, with the description in its header."""
        description, arrays = self.to_arrays()
        with write_atomically(path) as temporary_path:
            safetensors.numpy.save_file(arrays, temporary_path, {"reduction": json.dumps(description)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. `Reduction.load` accepts any kind, and a subclass only its own."""
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = json.loads(file.metadata()["reduction"])
            arrays = safetensors.numpy.load_file(path)
        except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise InputError(f"{path} is not a saved reduction: {error}.") from error
        reduction = cls.from_arrays(description, arrays)
        if not isinstance(reduction, cls):
            raise InputError(f"{path} holds a reduction of kind {reduction.kind!r}, not {cls.kind!r}.")
        return reduction
