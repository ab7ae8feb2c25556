"""The contract of Move, and what each move proposes."""

import pytest

from verode.candidates.proposal import Proposal
from verode.search.combination import Improvement, combine_improvements
from verode.search.moves.base import MoveContext
from verode.search.moves.equation import DropTerm, ReplaceWithPolynomial, ReviseTerms
from verode.search.moves.transfer import MoveTermBetweenEquations
from verode.terms.additive import Term, build_equation

TRUE_TERMS = [{"v"}, {"x", "v", "x**3"}]


def get_terms(proposal):
    return [proposal.system.format_terms(state) for state in ("x", "v")]


@pytest.fixture
def parents(proposals, build_proposal, sine):
    with_sine = proposals["true"].additive_model.replace_equation(
        1, build_equation([Term(((0, 1),)), Term(((1, 1),)), sine], [-5, -0.3, 3])
    )
    return proposals | {
        "sine": Proposal.from_additive_model(with_sine, "test"),
        "misplaced term": build_proposal({"v": 1, "x": -0.1}, {"x": -2, "x**3": -0.5}),
    }


@pytest.mark.parametrize(
    ("move", "parent_name"),
    [
        (ReviseTerms(1, 5), "missing term"),
        (ReviseTerms(1, 5), "extra term"),
        (DropTerm(1, 5), "extra term"),
        (ReplaceWithPolynomial(1, 5), "sine"),
        (MoveTermBetweenEquations(5), "misplaced term"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_move_proposes_the_true_terms_repeatably_and_leaves_its_parent(
    build_ranker, parents, move, parent_name
):
    ranker = build_ranker(parents[parent_name])
    parent = ranker.best_candidate
    before = dict(vars(parent))
    context = MoveContext(ranker.context, ranker.settings, parent.fit, lambda: [parent.additive_model])
    neighbors = list(move.propose_neighbors(parent, context))
    assert TRUE_TERMS in map(get_terms, neighbors[: move.max_fit_count])
    assert all(neighbor.system == neighbor.additive_model.system for neighbor in neighbors)
    assert list(move.propose_neighbors(parent, context)) == neighbors
    assert vars(parent) == before


@pytest.mark.parametrize("move", [DropTerm(1, 5), ReplaceWithPolynomial(1, 5)])
def test_these_moves_add_no_term_to_a_polynomial(build_ranker, proposals, move):
    ranker = build_ranker(proposals["missing term"])
    context = MoveContext(ranker.context, ranker.settings, ranker.best_candidate.fit, list)
    neighbors = move.propose_neighbors(ranker.best_candidate, context)
    assert set().union(*(get_terms(neighbor)[1] for neighbor in neighbors)) <= {"x", "v"}


def test_improvements_combine_best_first_and_a_single_one_is_no_combination(build_proposal):
    parent = build_proposal({"1": 1}, {"1": 1}).additive_model
    first, second = build_proposal({"v": 1}, {"x": -2}).additive_model.equations
    improvements = [
        Improvement(3.0, {0: second}),
        Improvement(1.0, {0: first}),
        Improvement(2.0, {1: second}),
    ]
    combinations = combine_improvements(parent, improvements)
    assert [model.equations for model in combinations] == [(second, second), (first, second)]
    assert combine_improvements(parent, improvements[:1]) == []
