"""Reduce the snapshots, then discover equations for the coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from verode.data.fields import Fields
from verode.discovery.pipeline import Pipeline
from verode.discovery.ranking.base import Progress
from verode.discovery.result import Discovery
from verode.discovery.settings import Settings
from verode.errors import InputError
from verode.fields.reductions import fit_reduction, validate_reduction
from verode.fields.result import FieldDiscovery
from verode.fields.seeds import fit_seed_systems, parse_trained_systems
from verode.reduce.base import Reduction
from verode.reduce.manifold import Manifold

# Seeds whose relative error is under this, or under the reduction's own, need no search.
_SUFFICIENT_ERROR = 0.01
# A searched model replaces a verified seed only if it leaves this many times less variance.
_MIN_SEARCH_GAIN = 2.0


@dataclass(frozen=True)
class FieldPipeline:
    """The steps of a field's discovery. `verode.presets` composes them.

    Attributes:
        compose_latent: builds the pipeline for the coordinates.
        default_reduction: the kind that is fitted if none is given.
        uses_seeds: whether systems regressed on the coordinates join the pool, and are tried alone first.
    """

    settings: Settings
    compose_latent: Callable[[Settings], Pipeline]
    default_reduction: str
    uses_seeds: bool

    def discover(
        self,
        fields: Fields,
        reduction: str | type[Reduction] | Reduction | None = None,
        rank: int | None = None,
        progress: Progress | None = None,
    ) -> FieldDiscovery:
        """`reduction` is a kind, a class or a fitted instance. `rank` limits the number of coordinates."""
        if self.settings.order == 2:
            raise InputError("A field is forecast from one snapshot, so its equations are of order 1, not 2.")
        if not isinstance(reduction, Reduction):
            if progress:
                progress(f"Reducing {fields.samples:,} snapshots")
            reduction = fit_reduction(
                self.default_reduction if reduction is None else reduction, fields, rank, self.settings.seed
            )
        elif rank is not None:
            raise InputError(
                "A fitted reduction already has its rank. Leave rank out, or name a kind instead."
            )
        validate_reduction(reduction, fields)
        data = reduction.to_trajectories(fields, _choose_coordinate_symbol(fields))
        trained_systems = parse_trained_systems(data, reduction)
        systems = trained_systems or (fit_seed_systems(data, reduction) if self.uses_seeds else [])

        def discover_latent(**changes: object) -> Discovery:
            # Coordinates are computed, not measured, and the decoder needs all of them.
            noise = self.settings.noise.model_copy(update={"enabled": False})
            settings = self.settings.model_copy(update={"order": 1, "noise": noise, **changes})
            return self.compose_latent(settings).discover(data, systems, progress)

        if self.uses_seeds and systems and (trained_systems or isinstance(reduction, Manifold)):
            return FieldDiscovery(fields, reduction, self._discover_from_seeds(discover_latent, reduction))
        return FieldDiscovery(fields, reduction, discover_latent())

    def _discover_from_seeds(
        self, discover_latent: Callable[..., Discovery], reduction: Reduction
    ) -> Discovery:
        """Coordinates are no more exact than their reduction. Past that, a search would fit its errors."""
        selection = self.settings.selection
        if isinstance(reduction, Manifold):
            # The seeds enumerate its normal forms, which are the only rivals up to a change of coordinates.
            selection = selection.model_copy(update={"requires_rival_search": False})
        seeded = discover_latent(proposers=self.settings.user_proposers, rounds=0, selection=selection)
        reduction_error = reduction.error if isinstance(reduction, Manifold) else 0.0
        if _get_unexplained_fraction(seeded) < max(_SUFFICIENT_ERROR, reduction_error) ** 2:
            return seeded
        searched = discover_latent()
        is_better = _MIN_SEARCH_GAIN * _get_unexplained_fraction(searched) < _get_unexplained_fraction(seeded)
        return searched if is_better or not seeded.model else seeded


def _get_unexplained_fraction(latent: Discovery) -> float:
    """The fraction of the variance, beyond the noise, that a verified model leaves. Otherwise infinite."""
    values = latent.verifiers.set_index("verifier")["value"]
    return float(values.get("fit", math.inf)) if latent.model else math.inf


def _choose_coordinate_symbol(fields: Fields) -> str:
    """Coordinates are z1, z2, ..., unless a parameter is named like one."""
    numbered_names = {
        str(name).rstrip("0123456789") for name in fields.parameters if str(name)[-1:].isdigit()
    }
    symbol = "z"
    while symbol in numbered_names:
        symbol += "z"
    return symbol
