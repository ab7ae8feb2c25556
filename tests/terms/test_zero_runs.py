import numpy as np
import pytest

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.positions import add_velocities
from verode.terms.additive import Term
from verode.terms.prior import Prior, collect_reuse_keys
from verode.terms.zero_runs import find_zero_runs

T = np.linspace(0, 5, 30)
GROWTH, DECAY, ZERO = np.exp(0.3 * T), np.exp(-0.5 * T), 0 * T
# Monomials in (x, y), and in a third variable that is an input or a parameter.
ONE, X, Y, XY, THIRD = (), ((0, 1),), ((1, 1),), ((0, 1), (1, 1)), ((2, 1),)


def prepare_data(runs, **options):
    return EstimationData.from_trajectories(
        build_trajectories(list(map(np.column_stack, runs)), T, **options)
    )


def list_vanishing(zero_runs, monomials):
    return [powers for powers in monomials if zero_runs.is_vanishing((powers, None))]


def test_only_terms_in_the_absent_state_vanish_despite_missing_values():
    zero_runs = find_zero_runs(prepare_data([(GROWTH, DECAY), (np.where(T < 1, np.nan, 0), GROWTH)]))
    assert list(zero_runs) == [0]
    assert list_vanishing(zero_runs[0], [ONE, X, Y, XY]) == [X, XY]


@pytest.mark.parametrize("options", [{"inputs": {"u": [np.cos(T), ZERO]}}, {"parameters": {"p": [2, 0]}}])
def test_an_input_or_a_parameter_that_is_zero_in_the_run_vanishes(options):
    zero_runs = find_zero_runs(prepare_data([(GROWTH, DECAY), (ZERO, GROWTH)], **options))
    assert list_vanishing(zero_runs[0], [ONE, Y, THIRD, (*Y, *THIRD)]) == [THIRD, (*Y, *THIRD)]


@pytest.mark.parametrize(
    "runs", [[((T - 2).clip(0), DECAY), (GROWTH, DECAY)], [(ZERO, DECAY), (ZERO, GROWTH)]]
)
def test_a_state_that_leaves_zero_or_never_varies_has_no_zero_run(runs):
    assert not find_zero_runs(prepare_data(runs))


def test_a_hidden_velocity_shares_the_zero_runs_of_its_position():
    data = add_velocities(prepare_data([(np.sin(T), np.cos(T)), (ZERO, np.cos(2 * T))]).data)
    zero_runs = find_zero_runs(data)
    assert list(zero_runs) == [0, 2]
    assert list_vanishing(zero_runs[2], [ONE, X, Y, THIRD]) == [X, THIRD]


def test_each_term_that_does_not_vanish_costs_more_even_if_another_equation_holds_it():
    data = prepare_data([(GROWTH, DECAY), (ZERO, GROWTH)])
    prior, points = Prior(data.data.symbols, data.variables, data=data), np.column_stack([ZERO, GROWTH])
    settings = prior.settings
    for (powers, factor), base_cost in prior.get_term_costs(0).items():
        if factor is None or not factor.grid.size:
            with np.errstate(all="ignore"):
                expected = settings.zero_run_cost if Term(powers, factor).evaluate(points).any() else 0
            assert prior.compute_term_cost(0, (powers, factor)) == pytest.approx(base_cost + expected)
    assert prior.compute_term_cost(0, (Y, None), collect_reuse_keys([(Y, None)])) > settings.zero_run_cost
    assert prior.compute_term_cost(1, (X, None)) == prior.get_term_costs(1)[X, None]
