"""Verified differential equations from trajectories and field snapshots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verode.api.fields import discover_field as discover_field
    from verode.api.trajectories import discover as discover
    from verode.api.trajectories import verify as verify
    from verode.candidates.check import Check as Check
    from verode.candidates.proposal import Proposal as Proposal
    from verode.discovery.result import Discovery as Discovery
    from verode.errors import InputError as InputError
    from verode.fields.coverage import ExtrapolationWarning as ExtrapolationWarning
    from verode.loading import load as load
    from verode.model.model import Model as Model
    from verode.model.status import Status as Status
    from verode.reduce.base import Reduction as Reduction
    from verode.terms.families import TermFamily as TermFamily

_MODULES = {
    "Check": "candidates.check",
    "Discovery": "discovery.result",
    "ExtrapolationWarning": "fields.coverage",
    "InputError": "errors",
    "Model": "model.model",
    "Proposal": "candidates.proposal",
    "Reduction": "reduce.base",
    "Status": "model.status",
    "TermFamily": "terms.families",
    "discover": "api.trajectories",
    "discover_field": "api.fields",
    "load": "loading",
    "verify": "api.trajectories",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `verode --help` does not wait for numba."""
    if name not in _MODULES:
        raise AttributeError(f"module 'verode' has no attribute {name!r}")
    return getattr(import_module(f"verode.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
