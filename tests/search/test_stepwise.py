"""The loop, with scripted moves and with the real ones."""

from dataclasses import dataclass, field

import pytest

from verode.candidates.proposal import Proposal
from verode.search.schedules import Schedule, Step, build_full_schedule, build_pruning_schedule
from verode.search.stepwise import StepwiseSearch


@dataclass
class ScriptedMove:
    """Gives the parent equation `state_index` of each of `donors`, and records its parents."""

    donors: list
    state_index: int = 1
    max_fit_count: int = 5
    parents: list = field(default_factory=list)

    def propose_neighbors(self, parent, context):
        self.parents.append(len(parent.system.constants))
        for donor in self.donors:
            equation = donor.additive_model.equations[self.state_index]
            model = parent.additive_model.replace_equation(self.state_index, equation)
            yield Proposal.from_additive_model(model, "scripted")


def get_best_terms(ranker):
    return [ranker.best_candidate.system.format_terms(state) for state in ("x", "v")]


def test_each_new_best_candidate_gets_a_round_and_then_the_escape_steps(build_ranker, proposals):
    ranker, messages = build_ranker(proposals["missing term"], max_runner_up_count=0), []
    main_move, escape_move = ScriptedMove([proposals["true"]]), ScriptedMove([])
    StepwiseSearch(ranker, Schedule(Step([main_move]), [Step([escape_move])]), 6, messages.append).run()
    assert (main_move.parents, escape_move.parents) == ([3, 4], [4])
    assert messages == ["Revising the best system, round 1", "Revising the best system, round 2"]
    assert len(ranker.candidates) == 2, "A structure is fitted once"


def test_an_escape_that_improves_resumes_the_rounds(build_ranker, proposals):
    ranker, main_move = build_ranker(proposals["missing term"], max_runner_up_count=0), ScriptedMove([])
    StepwiseSearch(ranker, Schedule(Step([main_move]), [Step([ScriptedMove([proposals["true"]])])]), 6).run()
    assert main_move.parents == [3, 4]


@pytest.mark.parametrize(("margin", "expected"), [(1.0, [4]), (100.0, [4, 5])])
def test_a_runner_up_within_the_margin_is_revised_too(build_ranker, proposals, margin, expected):
    ranker, move = (
        build_ranker(proposals["true"], proposals["extra term"], runner_up_margin=margin),
        ScriptedMove([]),
    )
    StepwiseSearch(ranker, Schedule(Step([move])), 6).run()
    assert move.parents == expected


def test_improvements_of_two_equations_are_combined_in_one_round(build_ranker, build_proposal, proposals):
    ranker = build_ranker(build_proposal({"v": 1, "1": 0}, {"x": -2, "v": -0.3, "x**3": -0.5, "1": 0}))
    moves = [ScriptedMove([proposals["true"]], state_index) for state_index in (0, 1)]
    StepwiseSearch(ranker, Schedule(Step(moves)), 1).run()
    assert get_best_terms(ranker) == [{"v"}, {"x", "v", "x**3"}]


def test_a_move_has_at_most_its_count_of_neighbors_fitted(build_ranker, proposals):
    ranker = build_ranker(proposals["true"])
    StepwiseSearch(ranker, Schedule(Step([ScriptedMove(list(proposals.values()), max_fit_count=1)])), 1).run()
    assert [len(candidate.system.constants) for candidate in ranker.candidates] == [4, 3]


@pytest.mark.parametrize(
    ("max_rounds", "options", "expected"),
    [
        (0, {}, []),
        (1, {}, [3]),
        (6, {"max_operation_count": 1}, [3]),
        (6, {"max_rejection_count": 1, "is_rejected": lambda _: True}, []),
    ],
)
def test_each_budget_stops_the_search(build_ranker, proposals, max_rounds, options, expected):
    ranker, move = build_ranker(proposals["missing term"], **options), ScriptedMove([proposals["true"]])
    StepwiseSearch(ranker, Schedule(Step([move])), max_rounds).run()
    assert move.parents == expected


def test_without_an_exact_model_the_search_runs_again_under_a_discrepancy(build_ranker, proposals):
    ranker, move = build_ranker(proposals["missing term"]), ScriptedMove([])
    StepwiseSearch(ranker, Schedule(Step([move])), 6).run()
    assert move.parents == [3, 3]
    assert ranker.context.problem.likelihood.has_discrepancy


def test_the_full_schedule_finds_the_law_from_constant_rates(build_ranker, build_proposal):
    ranker = build_ranker(build_proposal({"1": 0.1}, {"1": 0.1}))
    StepwiseSearch(ranker, build_full_schedule([0, 1], ranker.settings), 6).run()
    assert get_best_terms(ranker) == [{"v"}, {"x", "v", "x**3"}]


def test_the_pruning_schedule_drops_a_term_and_adds_none(build_ranker, build_proposal):
    ranker = build_ranker(build_proposal({"v": 1, "1": 0.1}, {"x": -2, "v": -0.3}))
    StepwiseSearch(ranker, build_pruning_schedule([0, 1], ranker.settings), 6).run()
    assert get_best_terms(ranker) == [{"v"}, {"x", "v"}]
