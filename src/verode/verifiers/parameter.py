"""The `parameter` verifier (Eq. S8 of arXiv 2608.02662)."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.verifiers.base import Check


@dataclass(frozen=True)
class ParameterVerifier:
    """Parameters stay constant and, with `requires_dependence`, the equations depend on one that varies.

    A System holds its parameters fixed, so they drift only if the proposer wrote an equation for one.
    """

    requires_dependence: bool
    name: str = "parameter"

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        names = data.symbols.parameters
        if not names:
            return Check.not_applicable(self.name, "The data has no parameters.")
        if candidate.proposal.has_varying_parameters:
            return Check.at_most(self.name, 1, 0, "It was decoded with a parameter that changes in time.")
        is_varying = np.ptp([run.parameters for run in data.runs], axis=0) > 0
        varying_names = list(compress(names, is_varying))
        if not varying_names:
            return Check.not_applicable(self.name, "No parameter differs between the runs.")
        if used_names := [name for name in varying_names if candidate.system.depends_on(name)]:
            return Check.at_most(self.name, 0, 0, f"The equations depend on {', '.join(used_names)}.")
        statement = f"No equation depends on {' or '.join(varying_names)}"
        if self.requires_dependence:
            return Check.at_most(self.name, 1, 0, f"{statement}.")
        return Check.not_applicable(self.name, f"{statement}; the other verifiers test them at each value.")
