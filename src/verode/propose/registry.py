"""Turn the `proposers` setting into Proposer objects."""

from collections.abc import Sequence
from typing import NamedTuple

from verode.propose.base import Proposer
from verode.propose.terms import BeamSearchSelector, TermProposer, TermSelector


class ProposerSet(NamedTuple):
    """`backbone` names the pretrained models in `proposers`. `has_terms`: some propose library terms."""

    proposers: list[Proposer]
    backbone: str
    has_terms: bool


def build_proposers(
    entries: Sequence[str | Proposer], beam: int, temperature: float, odeformer_checkpoint: str | None
) -> ProposerSet:
    """The built-in proposers that `entries` names, then the user's own. Backbones are imported lazily."""
    names = {entry for entry in entries if isinstance(entry, str)}
    selectors: list[TermSelector] = []
    proposers: list[Proposer] = []
    backbones = []
    if "transformer" in names:
        from verode.propose.transformer import Transformer

        transformer = Transformer(beam, temperature)
        selectors.append(transformer)
        backbones.append(transformer.backbone)
    if "search" in names:
        selectors.append(BeamSearchSelector())
    if selectors:
        proposers.append(TermProposer(selectors, beam))
    if "odeformer" in names:
        from verode.propose.odeformer import OdeFormer

        odeformer = OdeFormer(odeformer_checkpoint, beam, temperature)
        proposers.append(odeformer)
        backbones.append(odeformer.backbone)
    proposers += [entry for entry in entries if not isinstance(entry, str)]
    return ProposerSet(proposers, " + ".join(backbones) or "none", bool(selectors))
