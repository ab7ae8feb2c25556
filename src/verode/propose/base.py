"""The Proposer interface."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from verode.candidates.proposal import Proposal
from verode.equations import System
from verode.errors import InputError
from verode.propose.problem import DiscoveryProblem


class Proposer(Protocol):
    """A source of candidate equations. Pass one to `discover` in `proposers`."""

    def propose(self, problem: DiscoveryProblem, rng: np.random.Generator) -> Iterable[Proposal]:
        """Systems in the symbols of `problem.data`, the most promising first.

        Draw random numbers only from `rng`, so that a seed fixes the result, and do not change `problem`.
        """
        ...


def run_proposer(proposer: Proposer, problem: DiscoveryProblem, rng: np.random.Generator) -> list[Proposal]:
    """The proposer's proposals, with the problem's kinematic equations. InputError for anything else."""
    name, proposed = type(proposer).__name__, proposer.propose(problem, rng)
    if not isinstance(proposed, Iterable):
        raise InputError(
            f"{name}.propose returned {proposed!r:.60}. It must yield proposals, or return a list of them."
        )
    proposals = []
    for proposal in proposed:
        if not isinstance(proposal, Proposal) or not isinstance(proposal.system, System):
            raise InputError(
                f"{name}.propose gave {proposal!r:.80}. It must give values such as "
                "verode.Proposal(problem.parse_system(text), name)."
            )
        system = problem.impose_kinematics(problem.require_symbols(proposal.system))
        proposals.append(
            proposal if system is proposal.system else replace(proposal, system=system, additive_model=None)
        )
    return proposals
