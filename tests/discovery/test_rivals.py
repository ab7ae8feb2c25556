"""The search for rivals around a selected model, and the removal of terms that the data do not need."""

import numpy as np
import pandas as pd
import pytest

import verode
from tests.discovery.systems import compute_predator_prey_rates, evaluate_model, get_terms
from verode.candidates.proposal import Proposal
from verode.terms.additive import AdditiveModel, Term, build_equation


def compute_pendulum_rates(t, x):
    return [x[1], -4 * np.sin(x[0]) - 0.2 * x[1]]


def test_a_law_that_a_conserved_energy_aliases_has_the_true_law_as_a_rival(simulate_measurements):
    def compute_morse_rates(t, x):
        return [x[1], 3.6 * np.exp(-2 * x[0]) - 3.6 * np.exp(-x[0])]

    found = verode.discover(*simulate_measurements(compute_morse_rates, [1.1, 0.0], end=10, samples=150))
    points = np.array([[-0.3, 0.5], [0.5, 2.0]])
    expected = np.array([compute_morse_rates(0, point) for point in points])
    assert found.model and not found.identified
    assert any(np.allclose(evaluate_model(m, points), expected, 1e-3) for m in (found.model, *found.rivals))


@pytest.mark.parametrize(("levels", "is_identified"), [((0, 1, 0, 1), False), ((0, 1, 0.4, -0.7), True)])
def test_the_response_to_an_input_is_identified_only_from_more_than_two_levels(levels, is_identified):
    t, u, x = 0.1 * np.arange(120), np.repeat(levels, 30), [2.0]
    for level in u[:-1]:
        x.append(3 * level + (x[-1] - 3 * level) * np.exp(-0.1))
    found = verode.discover(np.array(x)[:, None], t, names=["x"], inputs={"u": u})
    assert str(found.model) == "x' = -x + 3*u"
    assert found.identified == is_identified
    assert ("a level of u between 0 and 1" in found.verdict) != is_identified


def test_a_term_outside_a_narrowed_library_bars_identification(simulate_measurements):
    x, t = simulate_measurements(compute_pendulum_rates, [0.5, 0.0], end=8, noise=0.01)
    found = verode.discover(x, t, max_degree=1)
    assert found.model and not found.identified
    assert any("sin(x0)" in str(rival) or "x0**3" in str(rival) for rival in found.rivals)


def test_knowledge_rules_out_the_rivals_that_a_narrowed_search_does_not(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: [-0.5 * x[0]], [2.0], end=0.6, samples=60, noise=0.05)
    assert verode.discover(x, t, max_degree=1, rounds=0).rivals
    options = {"knowledge": {"required": {"x0": ["x0"]}}, "verifier": lambda m: len(m.system.constants) == 1}
    assert verode.discover(x, t, max_degree=1, rounds=0, **options).identified


@pytest.mark.parametrize("options", [{"max_degree": 2}, {"rounds": 0}, {"proposers": "transformer"}], ids=str)
def test_a_narrowed_search_that_finds_the_law_identifies_it(simulate_measurements, options):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0])
    assert verode.discover(x, t, **options).identified


def test_nothing_is_identified_where_no_rival_was_sought(simulate_measurements):
    x, t = simulate_measurements(compute_predator_prey_rates, [3.0, 1.0], noise=0.01)
    law = "x0' = 1.3*x0 - 0.7*x0*x1; x1' = -0.9*x1 + 0.4*x0*x1"
    for found in (verode.verify(law, x, t), verode.discover(x, t, equations=law, refine="none")):
        assert found.model and not found.identified
        assert "No rival was sought" in found.caveats[-1]
    assert verode.verify(law, x, t, selection={"requires_rival_search": False}).identified


def test_a_term_that_the_data_do_not_need_is_dropped_after_the_search(simulate_measurements):
    class RedundantProposer:
        def propose(self, problem, rng):
            terms = [Term(((0, 1),)), Term(((0, 2),)), Term(((0, 3),)), Term(())]
            model = AdditiveModel(problem.data.symbols, (build_equation(terms, [1, -1, 0.01, 0.01]),))
            yield Proposal.from_additive_model(model, "redundant")

    x, t = simulate_measurements(lambda t, x: x * (1 - x), [0.05], end=8, noise=0.005)
    # The budget ends the search before its first round.
    found = verode.discover(x, t, proposers=[RedundantProposer()], search={"max_operation_count": 1e-300})
    assert get_terms(found.model) == [{"x0", "x0**2"}]
    assert found.candidates.fate.tolist()[:2] == ["selected", "replaced by its refinement"]


def test_no_term_is_selected_to_fit_the_interpolation_error_of_an_input(reference_data):
    found = verode.discover(pd.read_csv(reference_data / "cases" / "feedback_input.csv"), inputs=["u"])
    assert get_terms(found.model) == [{"v"}, {"x", "v", "u"}]


def test_a_state_that_saturates_at_one_gets_a_telling_start_in_the_unit_interval(simulate_measurements):
    x, t = simulate_measurements(lambda t, x: x * (1 - x), [0.3], end=10, samples=60, noise=0.1)
    assert 0 < verode.discover(x, t).telling_start["x0"] <= 1
