"""Integrate measured runs within a budget that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.equations import System
from verode.rollout import simulate_runs
from verode.rollout.ensemble import Ensemble, integrate_ensemble
from verode.rollout.segments import pack_runs
from verode.rollout.stiff import count_allowed_steps

# Below the error of any fitted constant, so that an exact law has an error near 0.
_RTOL = 1e-8


@dataclass(eq=False)
class RunIntegrator:
    """Integrates with a candidate's small step budget, and on request again with that of `Model.simulate`.

    Attributes:
        systems: one for each member of an ensemble. They differ only in their constants.
        retry_count: how many more calls may take the large budget.
        implicit_steps: the implicit solver's steps for each member in such a call.
    """

    systems: Sequence[System]
    retry_count: int
    implicit_steps: float

    @classmethod
    def from_budget(
        cls, systems: Sequence[System], retry_count: int, max_implicit_steps: int
    ) -> "RunIntegrator":
        """All members of all retries together take at most `max_implicit_steps` implicit steps."""
        return cls(systems, retry_count, max_implicit_steps / (retry_count * len(systems)))

    def integrate_run(self, run: Run, starts: Floats) -> Ensemble:
        """Rollouts over `run` from `starts`, (members, states). Any failure counts as exhaustion."""
        pairs = zip(self.systems, starts, strict=True)
        x = np.array([simulate_runs(system, [run], starts=start, rtol=_RTOL)[0] for system, start in pairs])
        return Ensemble(x, np.isnan(x[:, -1]).any(axis=1))

    def retry_run(self, run: Run, starts: Floats) -> Ensemble | None:
        """As `integrate_run`, but it handles stiffness and tells a blow-up. None if no retry is left."""
        if not self.retry_count:
            return None
        self.retry_count -= 1
        return integrate_ensemble(
            self.systems[0],
            np.array([system.constants for system in self.systems], dtype=np.float64),
            np.ascontiguousarray(starts),
            pack_runs([run]),
            _RTOL,
            budget_fraction=0.0,
            implicit_steps_factor=self.implicit_steps / count_allowed_steps(len(run)),
        )
