import math

import pytest

from verode.candidates.candidate import Fate
from verode.candidates.proposal import Proposal
from verode.equations import parse_system
from verode.search.adaptation import increase_step_budget
from verode.search.settings import SearchSettings


def count_constants(candidates):
    return [len(candidate.system.constants) for candidate in candidates]


def test_candidates_are_fitted_and_sorted_by_score(build_ranker, proposals):
    ranker = build_ranker(*reversed(proposals.values()))
    assert count_constants(ranker.active_candidates) == [4, 5, 3]
    assert ranker.best_candidate.system.constants == pytest.approx([1, -2, -0.3, -0.5], rel=0.02)


def test_constants_stay_as_given_unless_they_are_fitted(build_ranker, proposals):
    assert build_ranker(proposals["true"], fits_constants=False).best_candidate.proposal == proposals["true"]


def test_one_candidate_of_each_structure_stays_and_one_that_diverges_is_unranked(
    build_ranker, build_proposal, proposals
):
    divergent = build_proposal({"1": 1e4, "x**2": 1e4}, {"x": 1})
    ranker = build_ranker(proposals["true"], proposals["true"], divergent)
    assert [candidate.fate for candidate in ranker.candidates] == [
        Fate.OUTRANKED,
        Fate.DUPLICATE,
        Fate.DIVERGED,
    ]
    assert ranker.active_candidates == ranker.candidates[:1]
    assert ranker.candidates[2].score.total == math.inf


def test_a_rejected_best_candidate_is_penalised_and_the_next_is_verified(build_ranker, proposals):
    verified = []

    def is_rejected(candidate):
        verified.append(candidate)
        return len(candidate.system.constants) == 4

    ranker = build_ranker(*proposals.values(), is_rejected=is_rejected, max_rejection_count=1)
    assert count_constants(verified) == [4, 5]
    assert [candidate.score.rejection for candidate in verified] == [25, 0]
    assert ranker.best_candidate is verified[1]
    assert ranker.rejection_limit_reached


def test_only_contenders_are_probed(build_ranker, proposals):
    true, missing = build_ranker(proposals["true"], proposals["missing term"]).candidates
    assert missing.score.implausibility == 0 < true.score.implausibility


def test_adapting_lengthens_the_segments_and_refits_only_the_best(build_ranker, proposals):
    ranker = build_ranker(*proposals.values(), refit_count=2)
    assert ranker.adapt_context()
    assert ranker.context.problem.segment_count == 1
    assert [candidate.fit.problem.segment_count for candidate in ranker.active_candidates] == [1, 1]
    assert ranker.candidates[1].score.total == math.inf
    assert not ranker.adapt_context()


@pytest.mark.parametrize(("name", "expected"), [("true", False), ("missing term", True)])
def test_a_discrepancy_is_enabled_only_if_no_candidate_reaches_the_noise(
    build_ranker, proposals, name, expected
):
    ranker = build_ranker(proposals[name])
    assert ranker.enable_model_discrepancy() is expected
    assert ranker.context.problem.likelihood.has_discrepancy is expected


def test_a_stiff_system_that_does_not_fit_earns_no_larger_step_budget(context, data):
    stiff = Proposal(parse_system("x' = -3000*x; v' = -3000*v", data.data.symbols), "given")
    assert context.problem.fit(stiff.system) is None
    assert increase_step_budget(context, stiff.system, SearchSettings()) is context
