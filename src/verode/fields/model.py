"""Equations with their reduction: a model that forecasts a field from one snapshot."""

import base64
import hashlib
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError

from verode import limits
from verode.arrays import Floats
from verode.data.array_values import as_numbers
from verode.data.fields import Snapshots, split_complex_field
from verode.data.named_axes import find_axis_order, get_axis_names
from verode.errors import InputError
from verode.fields.coverage import Coverage, ExtrapolationWarning, compute_rms_distance
from verode.model.model import Model
from verode.model.scenario import Scenario, as_parameter_values, match_names
from verode.model.storage import write_model_file
from verode.reduce.base import Reduction

MAX_FORECAST_VALUES = 2_000_000_000


class _StoredReduction(BaseModel):
    description: dict[str, Any]
    arrays: str
    sha256: str
    coverage: Coverage | None
    axis_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class FieldModel:
    """Equations for the coordinates of a field, with the reduction that defines them.

    Attributes:
        dynamics: the equations.
        reduction: the map between snapshots and coordinates.
        coverage: if given, a forecast beyond the discovery data gives an ExtrapolationWarning.
        axis_names: the names of the grid's axes, if the data had any.
    """

    dynamics: Model
    reduction: Reduction
    coverage: Coverage | None = None
    axis_names: tuple[str, ...] = ()

    @property
    def states(self) -> tuple[str, ...]:
        return self.dynamics.states

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.dynamics.parameters

    @property
    def equations(self) -> dict[str, Any]:
        return self.dynamics.equations

    def forecast(
        self, snapshot: ArrayLike, t: ArrayLike, parameters: Mapping[str, float] | None = None
    ) -> Snapshots:
        """Forecast the field from one snapshot.

        Args:
            snapshot: (*grid), the field at `t[0]`. The axes of an xarray snapshot are matched by name.
            t: (samples,), the times.
            parameters: a value for each of the model's parameters.

        Returns:
            (samples, *grid), NaN in masked cells, and complex if `snapshot` is.
        """
        remedy = "Forecast fewer times, or decompress `coordinates` a part at a time."
        limits.enforce_limit(
            np.size(t) * np.size(snapshot), MAX_FORECAST_VALUES, "values to forecast", remedy
        )
        field = self.reduction.decompress(*self._simulate_coordinates(snapshot, t, parameters))
        field = field[:, 0] + 1j * field[:, 1] if np.iscomplexobj(snapshot) else field
        order = self._find_axis_order(snapshot)
        return field.transpose(0, *(np.argsort(order) + 1)) if order else field

    def coordinates(
        self, snapshot: ArrayLike, t: ArrayLike, parameters: Mapping[str, float] | None = None
    ) -> Floats:
        """(samples, states): the same forecast, before it is decompressed."""
        return self._simulate_coordinates(snapshot, t, parameters)[0]

    def _find_axis_order(self, snapshot: ArrayLike) -> list[int] | None:
        names = get_axis_names(snapshot)
        return find_axis_order(names, self.axis_names[len(self.axis_names) - len(names) :], "The snapshot")

    def _prepare_snapshot(self, snapshot: ArrayLike) -> Floats:
        """The snapshot as a real array, with its axes in the reduction's order."""
        start = as_numbers(snapshot, "The snapshot", allow_complex=True)
        if order := self._find_axis_order(snapshot):
            start = start.transpose(order)
        start = split_complex_field(start, axis=0) if np.iscomplexobj(start) else start
        if np.isinf(start).any():
            raise InputError("The snapshot has an infinite value. Mark a missing cell with NaN.")
        return start

    def _simulate_coordinates(
        self, snapshot: ArrayLike, t: ArrayLike, parameters: Mapping[str, float] | None
    ) -> tuple[Floats, Floats]:
        """The coordinates (samples, states), and the values of the parameters."""
        dynamics = self.dynamics
        # The reduction may depend on a parameter that no equation holds, so only a fixed one is optional.
        given_values = {
            **dynamics.fixed_values,
            **match_names(dynamics, parameters or {}, self.parameters, "parameter"),
        }
        if missing_names := [name for name in self.parameters if name not in given_values]:
            raise InputError(f"The model needs a value for the parameter {missing_names[0]!r}.")
        values = as_parameter_values({name: given_values[name] for name in self.parameters})
        parameters = {
            name: given_values[name] for name in self.parameters if name not in dynamics.unused_variables
        }
        t = Scenario.from_arguments(dynamics, np.zeros(len(self.states)), t, parameters, None).t
        start = self._prepare_snapshot(snapshot)
        initial_coordinates = self.reduction.compress(start[None], values)
        z = dynamics.simulate(initial_coordinates[0], t, parameters)
        if self.coverage:
            labelled_values = {
                dynamics.labels.get(n, n): v for n, v in zip(self.parameters, values, strict=True)
            }
            distance = compute_rms_distance(start, self.reduction.decompress(initial_coordinates, values)[0])
            for violation in self.coverage.find_violations(labelled_values, distance, t, z):
                warnings.warn(
                    f"{violation}: this forecast is an extrapolation.", ExtrapolationWarning, stacklevel=3
                )
        return z, values

    def to_dict(self) -> dict[str, Any]:
        """The keys of a Model, and "reduction", whose arrays are one safetensors file in base64."""
        description, arrays = self.reduction.to_arrays()
        packed = safetensors.numpy.save(arrays)
        limits.enforce_limit(
            len(packed) * 3 // 2, limits.MAX_MODEL_BYTES, "bytes to save", "Use a coarser grid."
        )
        stored = _StoredReduction(
            description=description,
            arrays=base64.b64encode(packed).decode(),
            sha256=hashlib.sha256(packed).hexdigest(),
            coverage=self.coverage,
            axis_names=self.axis_names,
        )
        # Pydantic would turn an infinite attribute into null.
        reduction = stored.model_dump(mode="json") | {"description": description}
        return self.dynamics.to_dict() | {"reduction": reduction}

    @classmethod
    def from_dict(cls, stored: Any) -> "FieldModel":
        dynamics = Model.from_dict(stored)
        if "reduction" not in stored:
            raise InputError("This model is for trajectories: it has no reduction. Open it with verode.load.")
        try:
            stored_reduction = _StoredReduction.model_validate(stored["reduction"])
            packed = base64.b64decode(stored_reduction.arrays, validate=True)
            if hashlib.sha256(packed).hexdigest() != stored_reduction.sha256:
                raise ValueError("its arrays do not match their checksum")
            arrays = safetensors.numpy.load(packed)
        except (ValueError, safetensors.SafetensorError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise InputError(f"The model's reduction is damaged: {cause}. Save it again.") from None
        model = cls(
            dynamics,
            Reduction.from_arrays(stored_reduction.description, arrays),
            stored_reduction.coverage,
            stored_reduction.axis_names,
        )
        model._check_consistency()
        return model

    def _check_consistency(self) -> None:
        values = np.ones(len(self.parameters))
        expected_counts, coverage = (len(self.states), len(values)), self.coverage
        try:
            if coverage and (len(coverage.coordinates), len(coverage.parameters)) != expected_counts:
                raise ValueError("its ranges are for other variables")
            field = self.reduction.decompress(np.zeros((1, len(self.states))), values)
            if self.reduction.compress(field, values).shape[1] != len(self.states):
                raise ValueError("the numbers of coordinates differ")
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            raise InputError(
                f"The model is damaged: its reduction does not fit its equations ({error})."
            ) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the equations and the reduction to one JSON file, which `verode.load` opens."""
        write_model_file(self.to_dict(), path)

    def __str__(self) -> str:
        return str(self.dynamics)

    def __repr__(self) -> str:
        return f"FieldModel({self.dynamics!r}, reduction={self.reduction.kind!r})"
