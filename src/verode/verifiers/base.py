"""The Verifier interface."""

from typing import Protocol

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.check import Check
from verode.data.trajectories import Trajectories

__all__ = ["Check", "Verifier"]


class Verifier(Protocol):
    """An executable test of a candidate against the data. Pass one to `discover` in `verifier`."""

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        """Test `candidate.system` against `data`, and change neither.

        It is called for many candidates, and may be called more than once for one.

        Args:
            candidate: its `system` holds the equations, and `to_model(data)` can simulate them.
            data: the runs, with one column for each of the system's states. Missing values are NaN.

        Returns:
            The decision, from `Check.at_most` or `Check.not_applicable`.
        """
        ...
