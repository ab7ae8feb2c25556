"""An entry of the candidate pool."""

import math
from dataclasses import dataclass
from enum import StrEnum

from verode.candidates.check import Check
from verode.candidates.proposal import Proposal
from verode.candidates.score import UNRANKED, Score
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.model.model import Model
from verode.refine.covariance import compute_covariance
from verode.refine.shooting import FitResult
from verode.terms.additive import AdditiveModel


class Fate(StrEnum):
    """A candidate's final state: the `fate` column of `Discovery.candidates`."""

    DUPLICATE = "duplicate"
    DIVERGED = "diverged"
    OUTRANKED = "outranked"
    REJECTED = "rejected"
    CRASHED = "verifier crashed"
    ADMISSIBLE = "admissible"
    REFINED = "replaced by its refinement"
    SELECTED = "selected"


@dataclass(eq=False)
class ScoredCandidate:
    """A proposal with what the pipeline has learnt of it so far. Verifiers and moves only read it.

    Attributes:
        proposal: the system, with its current constants.
        fit: its latest multiple-shooting fit, if it has one.
        loss: the rollout loss on the windows (Eq. 5 of the paper).
        parent: the candidate that this one refines.
    """

    proposal: Proposal
    fit: FitResult | None = None
    score: Score = UNRANKED
    loss: float = math.inf
    checks: tuple[Check, ...] = ()
    fate: Fate = Fate.OUTRANKED
    parent: "ScoredCandidate | None" = None

    @property
    def system(self) -> System:
        """The equations, with their current constants."""
        return self.proposal.system

    @property
    def source(self) -> str:
        """The name of its proposer."""
        return self.proposal.source

    @property
    def additive_model(self) -> AdditiveModel | None:
        return self.proposal.additive_model

    @property
    def is_admissible(self) -> bool:
        return self.fate in (Fate.ADMISSIBLE, Fate.REFINED, Fate.SELECTED)

    def to_model(self, data: Trajectories) -> Model:
        """The candidate as a Model with the labels of `data`. It has bands if its constants were fitted."""
        is_fitted = self.fit is not None and self.fit.system == self.system and self.system.constants
        covariance = compute_covariance(self.fit) if self.fit and is_fitted else None
        return Model(
            self.system, data.labels, data.time_label, covariance, data.find_fixed_values(), data.date_format
        )
