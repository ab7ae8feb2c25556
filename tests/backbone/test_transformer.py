import json

import numpy as np
import pytest
import torch
from safetensors import safe_open

from verode.backbone import training
from verode.backbone.decoding import decode_equations
from verode.propose.transformer import WEIGHTS_PATH, Transformer
from verode.terms.additive import AdditiveModel
from verode.terms.knowledge import Knowledge

T = np.arange(151) * 0.05
PENDULUM = {"x": "v", "v": "-4*sin(x) - 0.3*v"}


def select_equations(regression, seed=0, **options):
    return Transformer(**options).select_equations(regression, np.random.default_rng(seed))


def format_terms(regression, scored):
    symbols = regression.prior.symbols
    return AdditiveModel(symbols, (scored.equation,) * len(symbols.states)).system.format_terms(
        symbols.states[-1]
    )


def list_structures(equations):
    return [scored.equation.structure for scored in equations]


@pytest.fixture(scope="module")
def noisy_regression(build_regression):
    return build_regression(PENDULUM, [[2.0, 0.0]], T, noise=0.03)


@pytest.mark.parametrize("mu", [0.5, 1.5])
@pytest.mark.parametrize(("skipped_count", "sample_count"), [(0, 151), (600, 151), (600, 51)])
def test_van_der_pol_is_found_from_one_window_on_or_off_the_cycle(
    build_regression, mu, skipped_count, sample_count
):
    equations = {"x": "v", "v": f"{mu}*(1 - x^2)*v - x"}
    regression = build_regression(
        equations, [[0.5, 0.1]], np.arange(skipped_count + sample_count) * 0.05, skipped_count=skipped_count
    )
    best = select_equations(regression)[0]
    assert format_terms(regression, best) == {"x", "v", "x**2*v"}
    assert best.equation.coefficients == pytest.approx([-1, mu, -mu], rel=1e-3)


def test_a_nonlinear_parameter_off_its_grid_is_fitted(build_regression):
    best = select_equations(build_regression({"x": "0.4 - 2*x/(0.737 + x)"}, [[5.0], [0.02]], T))[0].equation
    assert best.coefficients == pytest.approx([0.4, -2], rel=1e-3)
    assert best.terms[1].nonlinear_parameters == pytest.approx([0.737], rel=1e-3)


def test_noisy_data_give_distinct_equations_in_order_of_probability(noisy_regression):
    equations = select_equations(noisy_regression)
    assert format_terms(noisy_regression, equations[0]) == {"v", "sin(x)"}
    scores = [scored.score for scored in equations]
    assert scores == sorted(scores)
    assert 0.3 < np.exp(-np.array(scores)).sum() <= 1
    assert len(set(list_structures(equations))) == len(equations) == 20


def test_terms_in_parameters_and_inputs_are_found(build_regression):
    equations = {"x": "v", "v": "-p*x - 0.4*v + u"}
    regression = build_regression(
        equations, [[1, 0]] * 3, T, parameters=[1, 2, 3.5], input_signal=np.sin(1.3 * T)
    )
    assert format_terms(regression, select_equations(regression)[0]) == {"x*p", "v", "u"}


def test_terms_are_found_among_twelve_states(build_regression):
    equations = {
        f"x{i}": f"(x{(i + 1) % 12} - x{(i - 2) % 12})*x{(i - 1) % 12} - x{i} + 8" for i in range(12)
    }
    regression = build_regression(equations, np.random.default_rng(0).normal(2, 3, (2, 12)), T / 2)
    assert format_terms(regression, select_equations(regression)[0]) == {"1", "x11", "x0*x10", "x9*x10"}


@pytest.mark.parametrize("sample_count", [20, 3000])
def test_terms_are_found_from_few_or_many_samples(build_regression, sample_count):
    regression = build_regression(PENDULUM, [[2.0, 0.0]], np.linspace(0, 3, sample_count))
    assert format_terms(regression, select_equations(regression)[0]) == {"v", "sin(x)"}


def test_a_state_that_never_moves_has_no_terms(build_regression):
    assert select_equations(build_regression({"x": "-x", "y": "0"}, [[1.0, 2.0]], T))[0].equation.terms == ()


def test_a_library_with_fewer_terms_than_tokens_is_decoded(build_regression):
    regression = build_regression({"x": "1 - x"}, [[3.0]], T, max_degree=1)
    assert format_terms(regression, select_equations(regression)[0]) == {"1", "x"}


def test_required_terms_are_never_dropped(build_regression):
    regression = build_regression(PENDULUM, [[2.0, 0.0]], T, knowledge=Knowledge(required={"v": ["x^3"]}))
    equations = select_equations(regression)
    assert all("x**3" in format_terms(regression, scored) for scored in equations)
    assert format_terms(regression, equations[0]) == {"v", "sin(x)", "x**3"}


def test_beam_and_temperature_change_the_pool(noisy_regression):
    assert [len(select_equations(noisy_regression, beam=beam)) for beam in (1, 5, 60)] == [1, 5, 60]
    assert select_equations(noisy_regression, seed=1) == select_equations(noisy_regression, seed=2)
    first, again, other = (select_equations(noisy_regression, seed, temperature=1.0) for seed in (1, 1, 2))
    assert first == again
    assert (
        len(
            {
                frozenset(list_structures(equations))
                for equations in (first, other, select_equations(noisy_regression))
            }
        )
        == 3
    )


def test_the_users_threads_and_random_state_are_unchanged(noisy_regression):
    before, state, results = torch.get_num_threads(), torch.get_rng_state(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(select_equations(noisy_regression))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert results[0] == results[1]
    assert torch.equal(state, torch.get_rng_state())


def test_probabilities_add_up_over_all_paths_to_a_set(build_regression):
    """With two terms on offer and every action equally likely, the sets form a square."""
    regression = build_regression({"x": "1 - x"}, [[3.0]], T, noise=0.01, max_degree=1)
    decoded = decode_equations(regression, lambda _, tokens: np.where(tokens.allowed, 0.0, -np.inf), 20)
    square = np.array([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]])
    expected = sum(np.linalg.matrix_power(0.97 * square / 3, steps)[0] for steps in range(99)) / 3
    assert [len(equation.terms) for equation in decoded] == [0, 1, 1, 2]
    assert np.exp([equation.log_probability for equation in decoded]) == pytest.approx(expected)


def test_the_weights_record_the_default_recipe():
    with safe_open(WEIGHTS_PATH, "numpy") as stored:
        recipe = json.loads(stored.metadata()["recipe"])
    assert (recipe["seed"], recipe["equations"], recipe["epochs"]) == (
        0,
        training.EQUATION_COUNT,
        training.EPOCH_COUNT,
    )
