"""The `local` verifier: agreement of the vector field with finite differences of the data (Eq. S3)."""

from collections.abc import Sequence

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Run, Trajectories
from verode.data.variables import stack_variables
from verode.equations import System
from verode.rollout import evaluate_system
from verode.rollout.loss import compute_nmse
from verode.verifiers.base import Check
from verode.verifiers.settings import VerifierSettings


class LocalFieldVerifier:
    """The limit is a multiple of the lowest error in `shortlist`, also for systems verified later."""

    name = "local"

    def __init__(
        self, windows: Sequence[Run], shortlist: Sequence[System], settings: VerifierSettings
    ) -> None:
        self._variables = np.concatenate([stack_variables(window) for window in windows])
        self._rates = np.concatenate([np.gradient(w.x, w.t, axis=0, edge_order=2) for w in windows])
        self._limit_factor = settings.local_limit_factor * settings.tolerance
        self._limit = self._limit_factor * min(map(self._compute_error, shortlist), default=np.inf)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        explanation = (
            "NMSE of the equations against finite differences of the data. "
            f"The limit is {self._limit_factor:g} times the lowest in the shortlist."
        )
        return Check.at_most(self.name, self._compute_error(candidate.system), self._limit, explanation)

    def _compute_error(self, system: System) -> float:
        with np.errstate(all="ignore"):
            error = compute_nmse(self._rates, evaluate_system(system, self._variables))
        return error if np.isfinite(error) else np.inf
