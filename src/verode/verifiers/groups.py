"""Verifiers that share an analysis of the data, and the rollouts of each system."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.refine.shooting import FitResult
from verode.verifiers.base import Check, Verifier

SystemChecker = Callable[[System, FitResult | None], Iterable[Check]]
"""Takes a system, and its fit to the data if it has one."""


@dataclass(frozen=True)
class _GroupMember:
    name: str
    compute_checks: Callable[[System, FitResult | None, Trajectories], dict[str, Check]]

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        return self.compute_checks(candidate.system, candidate.fit, data)[self.name]


def build_verifier_group(
    names: Iterable[str], analyse_data: Callable[[Trajectories], SystemChecker]
) -> list[Verifier]:
    """One verifier for each of `names`, whose Checks are computed together and cached.

    Args:
        names: those of the Checks that a system's checker yields.
        analyse_data: called once per data set. The checker that it returns is called once per fit.
    """
    get_checker = lru_cache(maxsize=2)(analyse_data)

    @lru_cache(maxsize=1024)
    def compute_checks(system: System, fit: FitResult | None, data: Trajectories) -> dict[str, Check]:
        # Failed rollouts are NaN or huge, and end as infinite values.
        with np.errstate(all="ignore"):
            return {check.name: check for check in get_checker(data)(system, fit)}

    return [_GroupMember(name, compute_checks) for name in names]
