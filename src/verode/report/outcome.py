"""What reports and MLflow runs are made from: the result for trajectories, or for a field."""

from typing import TYPE_CHECKING, TypeAlias, cast

if TYPE_CHECKING:
    from verode.discovery.result import Discovery
    from verode.fields.result import FieldDiscovery

Outcome: TypeAlias = "Discovery | FieldDiscovery"


def get_dynamics(found: Outcome) -> "Discovery":
    """The discovery of the equations: for a field, the one on its coordinates."""
    return cast("Discovery", getattr(found, "latent", found))


def get_field_discovery(found: Outcome) -> "FieldDiscovery | None":
    return cast("FieldDiscovery", found) if hasattr(found, "latent") else None


def compute_data_hash(found: Outcome) -> str:
    field = get_field_discovery(found)
    return (field.fields if field else get_dynamics(found).data).compute_digest()
