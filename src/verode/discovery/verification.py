"""Run a suite of verifiers on a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.score import Score
from verode.data.trajectories import Trajectories
from verode.verifiers.base import Verifier

SCORE_COLUMNS = tuple(f"score_{component}" for component in Score._fields)
# Each check becomes a column of `Discovery.candidates`, beside these.
_RESERVED_NAMES = frozenset(("equations", "source", "loss", "score", "complexity", "fate", *SCORE_COLUMNS))


@dataclass(frozen=True)
class VerifierSuite:
    verifiers: Sequence[Verifier]
    data: Trajectories

    def run_verifiers(self, candidate: ScoredCandidate) -> None:
        """Set the candidate's `checks` and `fate`. A check whose name is taken gets a number: custom_2."""
        checks, taken = [], set(_RESERVED_NAMES)
        for verifier in self.verifiers:
            check = verifier.verify(candidate, self.data)
            names = chain([check.name], (f"{check.name}_{number}" for number in count(2)))
            name = next(name for name in names if taken.isdisjoint((name, f"{name}_decision")))
            taken |= {name, f"{name}_decision"}
            checks.append(replace(check, name=name))
        candidate.checks = tuple(checks)
        if any(check.failed and not check.crashed for check in checks):
            candidate.fate = Fate.REJECTED
        else:
            candidate.fate = Fate.CRASHED if any(check.crashed for check in checks) else Fate.ADMISSIBLE
