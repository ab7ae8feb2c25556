from itertools import combinations

import numpy as np
import pytest

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.equations import Symbols
from verode.propose.terms import combine_equations
from verode.terms.additive import Equation, Term
from verode.terms.fitting.integral_problems import build_integral_problems
from verode.terms.fitting.regression import ScoredEquation, TermRegression
from verode.terms.fitting.selection import search_equations
from verode.terms.fitting.variable_projection import fit_variable_projection
from verode.terms.prior import Prior
from verode.terms.settings import LibrarySettings


@pytest.fixture(scope="module")
def regression(solve_ode):
    """For the second equation of a saturating predator, at uneven times."""
    t = np.sort(np.random.default_rng(0).uniform(0, 15, 300))
    x = solve_ode(
        lambda t, x: [x[0] - x[0] * x[1], 1.5 * x[0] * x[1] / (0.8 + x[0]) - 0.6 * x[1]], [2, 0.5], t
    )
    data = EstimationData.from_trajectories(build_trajectories(x, t))
    return TermRegression(build_integral_problems(data, [1])[0], Prior(data.data.symbols, data.variables))


def test_the_search_finds_a_term_and_the_constant_inside_it(regression):
    terms, coefficients = search_equations(regression.copy())[0].equation
    points = np.random.default_rng(0).uniform(0.1, 4, (20, 2))
    found = sum(value * term.evaluate(points) for term, value in zip(terms, coefficients, strict=True))
    x, y = points.T
    assert len(terms) == 2
    assert found == pytest.approx(1.5 * x * y / (0.8 + x) - 0.6 * y, abs=1e-3)


def test_the_search_finds_terms_that_are_each_unlikely_among_twenty_states(solve_ode):
    t, start = np.linspace(0, 6, 300), 8 * np.random.default_rng(0).random(20)
    x = solve_ode(lambda t, x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8, start, t)
    data = EstimationData.from_trajectories(build_trajectories(x, t))
    regression = TermRegression(
        build_integral_problems(data, [5])[0], Prior(data.data.symbols, data.variables)
    )
    found = {term.powers for term in search_equations(regression)[0].equation.terms}
    assert found == {(), ((5, 1),), ((4, 1), (6, 1)), ((3, 1), (4, 1))}


def test_the_search_does_as_well_as_trying_every_short_polynomial(regression):
    polynomials = TermRegression(regression.problem, regression.prior, is_polynomial=True)
    terms = [polynomials.get_term(column) for column in range(len(polynomials.columns))]
    scores = (
        fit_variable_projection(polynomials, subset).score
        for size in (1, 2, 3, 4)
        for subset in combinations(terms, size)
    )
    assert search_equations(polynomials.copy())[0].score <= min(scores) + 1e-6


def test_the_search_returns_no_more_terms_or_equations_than_its_settings_allow(regression):
    settings = LibrarySettings(max_term_count=1, max_equation_count=3)
    prior = Prior(regression.prior.symbols, regression.problem.points.variables, settings=settings)
    equations = search_equations(TermRegression(regression.problem, prior))
    assert [len(scored.equation.terms) for scored in equations] == [1, 1, 1]


def test_whole_systems_are_the_best_sums_without_listing_every_combination():
    state_count = 12
    prior = Prior(Symbols(tuple(f"x{i}" for i in range(state_count))), np.eye(state_count))
    equations = {
        state: [ScoredEquation(k * (state + 1.0), Equation((Term(()),), (k,))) for k in range(20)]
        for state in range(state_count)
    }
    totals = [
        np.dot(model.system.constants, np.arange(state_count) + 1)
        for model in combine_equations(prior, equations, 12)
    ]
    # A total n can be reached in as many ways as n has partitions.
    assert totals == [0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4]
