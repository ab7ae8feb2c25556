"""The interfaces of the ranking step."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.candidates.score import Score
from verode.equations import System
from verode.propose.problem import DiscoveryProblem
from verode.search.probes import Probes
from verode.verifiers.base import Verifier

Progress = Callable[[str], None]


class Alternative(NamedTuple):
    """A candidate that fits as well as the selected one or, if `is_better`, clearly better."""

    candidate: ScoredCandidate
    is_better: bool = False


class Ranking(Protocol):
    """A ranked pool, with the operations that depend on what its scores measure."""

    @property
    def pool(self) -> list[ScoredCandidate]:
        """Best first, with duplicates last."""
        ...

    @property
    def probes(self) -> Probes:
        """The rollouts on which rivals are compared."""
        ...

    def build_verifiers(self, shortlist: Sequence[ScoredCandidate]) -> list[Verifier]:
        """The verifiers whose reference or limit comes from the ranking."""
        ...

    def score_refinement(self, refinement: ScoredCandidate) -> Score:
        """The score of a candidate that has a `parent`."""
        ...

    def is_equally_good(self, candidate: ScoredCandidate, selected: ScoredCandidate) -> bool:
        """Whether the data cannot tell `candidate` from `selected` by their scores."""
        ...

    def simplify_candidate(self, candidate: ScoredCandidate) -> ScoredCandidate | None:
        """A new, scored candidate without the terms that the data of its last fit do not need, if any."""
        ...

    def seek_alternatives(
        self, selected: ScoredCandidate, measure_disagreement: Callable[[System], float]
    ) -> Iterator[Alternative] | None:
        """Unverified systems beyond the pool, found lazily. None if this ranking cannot search for any.

        It prefers the systems for which `measure_disagreement` is positive and large.
        """
        ...


class RankingMethod(Protocol):
    def rank_proposals(
        self,
        problem: DiscoveryProblem,
        proposals: Sequence[Proposal],
        verifiers: Sequence[Verifier],
        progress: Progress,
    ) -> Ranking:
        """A method may use `verifiers` to steer away from the candidates that they would reject."""
        ...
