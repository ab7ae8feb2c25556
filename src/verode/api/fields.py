"""The public call for fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from verode.api.publishing import DisplayedDiscovery, NotebookDisplay, log_result
from verode.data.fields import Fields, build_fields
from verode.errors import InputError
from verode.fields.result import FieldDiscovery
from verode.presets import compose_field_pipeline, create_settings
from verode.reduce.base import Reduction
from verode.verifiers.user import UserVerifiers


@dataclass(frozen=True, eq=False, repr=False)
class DisplayedFieldDiscovery(NotebookDisplay, FieldDiscovery):
    """A FieldDiscovery that a notebook shows as a summary of its report."""


def discover_field(
    snapshots: Any,
    t: Any = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    weights: Any = None,
    component_axis: int | None = None,
    reduction: str | type[Reduction] | Reduction | None = None,
    rank: int | None = None,
    verifier: UserVerifiers = None,
    track: bool = False,
    **settings: Any,
) -> FieldDiscovery:
    """Find a few coordinates of a field, and verified equations that forecast them.

    Args:
        snapshots: (samples, *grid) or a list of them, NaN in masked cells. Or what `read_fields` returns.
        t: (samples,), one for all runs or one for each.
        parameters: one value a run for each name.
        weights: the area of each cell.
        component_axis: the axis of one snapshot that counts quantities, such as u and v.
        reduction: a kind such as "manifold" or "pod", a subclass of Reduction, or a fitted one. By default,
            the preset's kind.
        rank: the most coordinates.
        verifier: as for `discover`. It tests the equations of the coordinates.
        track: whether to log an MLflow run.
        **settings: any field of `Settings`.
    """
    pipeline = compose_field_pipeline(create_settings(**settings), verifier)
    if not isinstance(snapshots, Fields):
        snapshots = build_fields(
            snapshots, t, parameters=parameters, weights=weights, component_axis=component_axis
        )
    elif any(value is not None for value in (t, parameters, weights, component_axis)):
        raise InputError(
            "Fields already hold their times, parameters, weights and components. Leave those out."
        )
    found = pipeline.discover(snapshots, reduction, rank)
    if track:
        log_result(found, "discover_field")
    return DisplayedFieldDiscovery(
        found.fields, found.reduction, DisplayedDiscovery.from_discovery(found.latent)
    )
