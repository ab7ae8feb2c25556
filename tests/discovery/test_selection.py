from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.check import Check
from verode.candidates.proposal import Proposal
from verode.candidates.score import Score
from verode.data.from_arrays import build_trajectories
from verode.discovery.ranking.evidence import EvidenceRanking
from verode.discovery.selection import ModelSelector
from verode.discovery.verification import VerifierSuite
from verode.equations import parse_system
from verode.presets import create_settings
from verode.propose.problem import DiscoveryProblem
from verode.verifiers.user import guard_user_verifiers

T = np.linspace(0, 1, 30)
DATA = build_trajectories(np.exp(T)[:, None], T, names=["x"])


class ScalingRefiner:
    def __init__(self, factor):
        self._factor = factor

    def refine_candidate(self, candidate, problem):
        system = candidate.system.with_constants([self._factor * candidate.system.constants[0]])
        return ScoredCandidate(replace(candidate.proposal, system=system), parent=candidate)


def select_from_pool(min_constant, **options):
    """Candidate k is x' = k*x with the score k, and passes if k > `min_constant`. Returns the first fates."""
    settings = create_settings(shortlist=2)
    pool = [
        ScoredCandidate(Proposal(parse_system(f"x' = {k}.5*x", DATA.symbols), "given"), score=Score(k))
        for k in range(1, 9)
    ]
    ranking = EvidenceRanking(pool, None, None, settings, None)
    suite = VerifierSuite(guard_user_verifiers(lambda model: model.system.constants[0] > min_constant), DATA)
    selector = ModelSelector(settings, **{"refiner": None} | options)
    selector.verify_shortlist(selector.build_shortlist(pool), ranking, suite)
    selector.select_candidate(DiscoveryProblem(DATA), ranking, suite)
    return [str(candidate.fate) for candidate in pool]


@pytest.mark.parametrize(
    ("min_constant", "options", "expected"),
    [
        (3, {}, ["rejected", "rejected", "outranked"]),
        (3, {"replaces_rejected": True}, ["rejected", "rejected", "selected", "admissible", "outranked"]),
        (9, {"replaces_rejected": True}, [*["rejected"] * 6, "outranked"]),
        (1, {"refiner": ScalingRefiner(2)}, ["selected", "replaced by its refinement", "admissible"]),
        (1, {"refiner": ScalingRefiner(0.1)}, ["selected", "rejected", "admissible"]),
    ],
    ids=["shortlist only", "replacements", "limit of replacements", "refinement passes", "refinement fails"],
)
def test_fates(min_constant, options, expected):
    assert select_from_pool(min_constant, **options)[: len(expected)] == expected


def test_no_two_checks_share_a_column_and_only_finite_values_pass():
    checks = [Check.at_most("a_decision", 0, 1), Check.at_most("a", -np.inf, 1)]
    candidate = ScoredCandidate(Proposal(parse_system("x' = x", DATA.symbols), "given"))
    verifiers = [SimpleNamespace(verify=lambda *_, check=check: check) for check in checks]
    VerifierSuite(verifiers, DATA).run_verifiers(candidate)
    assert [(check.name, check.failed) for check in candidate.checks] == [
        ("a_decision", False),
        ("a_2", True),
    ]
