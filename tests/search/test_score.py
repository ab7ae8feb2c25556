"""Each component of the score, against its formula in docs/method.md."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from verode.candidates.proposal import Proposal
from verode.candidates.score import Score
from verode.equations import parse_system
from verode.evidence import compute_deviance
from verode.search.adaptation import add_model_discrepancy
from verode.search.plausibility import compute_implausibility
from verode.search.score import compute_data_fit, compute_structure_penalty, score_candidate
from verode.search.settings import ScoreSettings
from verode.terms.additive import build_equation


def fit_and_score(proposal, context):
    return score_candidate(proposal, context.problem.fit(proposal.system), context)


def test_the_total_is_the_sum_of_the_components():
    assert Score(1.0, 2.0, 4.0, 8.0, 16.0).total == 31.0


def test_within_the_noise_the_data_fit_is_the_gaussian_log_likelihood(proposals, context, data):
    noisier = data.with_noise(replace(data.noise, additive=2 * data.noise.additive))
    context = context.with_problem(context.problem.with_data(noisier))
    fit = context.problem.fit(proposals["true"].system)
    residuals = (data.data.x - fit.x) / noisier.sigma
    expected = -norm.logpdf(residuals).sum() + residuals.size * norm.logpdf(1.0)
    assert score_candidate(proposals["true"], fit, context).data_fit == pytest.approx(expected)


def test_far_above_the_noise_only_the_effective_sample_size_counts():
    increase = compute_deviance(1e9, 5000, 20) - compute_deviance(1e8, 5000, 20)
    assert increase == pytest.approx(20 / 2 * math.log(10), rel=1e-4)


@given(st.floats(0, 1e6), st.floats(1e-3, 1e3), st.integers(1, 10_000))
def test_the_data_fit_increases_with_the_residuals(chi_square, increase, count):
    assert compute_deviance(chi_square + increase, count) > compute_deviance(chi_square, count)


def test_each_constant_costs_two_nats_and_one_for_each_digit_of_precision(proposals, context, data):
    digit_count = np.mean(np.log10(data.smoothed.x.std(axis=0) / data.noise.additive))
    assert fit_and_score(proposals["true"], context).constants == pytest.approx(4 * (2 + digit_count))


def test_a_missing_term_costs_data_fit_and_an_extra_one_costs_complexity(proposals, context):
    true, missing, extra = (fit_and_score(proposal, context) for proposal in proposals.values())
    assert missing.data_fit > true.data_fit + 20
    assert missing.structure < true.structure < extra.structure
    assert extra.data_fit == pytest.approx(true.data_fit, abs=3)
    assert true.total < min(missing.total, extra.total)


def test_an_expression_outside_the_library_costs_by_its_nodes(context, data):
    proposal = Proposal(parse_system("x' = v; v' = -2*x", data.data.symbols), "given")
    context = replace(context, settings=ScoreSettings(node_penalty=1.5))
    assert compute_structure_penalty(proposal, context) == 4 * 1.5


def test_scoring_is_repeatable_and_integrates_nothing(proposals, context):
    fit = context.problem.fit(proposals["true"].system)
    operation_count = context.problem.solver.operation_count[0]
    first, second = (score_candidate(proposals["true"], fit, context) for _ in range(2))
    assert first == second
    assert context.problem.solver.operation_count[0] == operation_count > 0


def test_only_an_inexact_fit_gives_a_discrepancy_under_which_nonlinear_factors_cost_more(
    proposals, context, sine
):
    assert add_model_discrepancy(context, context.problem.fit(proposals["true"].system)) is None
    inexact = add_model_discrepancy(context, context.problem.fit(proposals["missing term"].system))
    model = proposals["true"].additive_model.replace_equation(1, build_equation([sine], [-2.0]))
    for proposal, increase in ((proposals["true"], 0.0), (Proposal.from_additive_model(model, "test"), 2.0)):
        penalties = [compute_structure_penalty(proposal, each) for each in (inexact, context)]
        assert penalties[0] - penalties[1] == pytest.approx(increase)


@pytest.mark.parametrize(
    ("text", "weight", "expected"),
    [
        ("x' = v; v' = -2*x", "blow_up_penalty", 0.0),
        ("x' = 100 + 100*x**2; v' = -v", "blow_up_penalty", 1.0),
        # Two terms, each 400 / 4 times the threshold, and one that is a quarter of it.
        (
            "x' = v; v' = 400*x - 401*x",
            "cancellation_weight",
            math.log(100 * 100.25) + math.log1p(1 / 16) / 2,
        ),
    ],
)
def test_implausibility_by_kind(proposals, context, data, text, weight, expected):
    weights = {"blow_up_penalty": 0, "sign_change_penalty": 0, "cancellation_weight": 0, weight: 1}
    context = replace(context, settings=ScoreSettings(**weights))
    fit = context.problem.fit(proposals["true"].system)
    penalty = compute_implausibility(parse_system(text, data.data.symbols), fit, context)
    assert penalty == pytest.approx(expected, rel=1e-3)


def test_turning_a_positive_state_negative_is_implausible(proposals, context, data):
    context = replace(context, settings=ScoreSettings(blow_up_penalty=0, cancellation_weight=0))
    fit, system = (
        context.problem.fit(proposals["true"].system),
        parse_system("x' = -9; v' = 0", data.data.symbols),
    )
    assert compute_implausibility(system, fit, context) == 0
    context.probes.domain.is_positive[0] = True
    assert compute_implausibility(system, fit, context) == context.settings.sign_change_penalty


def test_a_fit_closer_than_the_numerical_precision_earns_nothing(context, data):
    context = replace(context, settings=ScoreSettings(numerical_precision=0.1))
    floor = (0.1 * data.state_scales / data.noise.additive) ** 2
    exact, close, poor = (compute_data_fit(factor * floor, context) for factor in (0.0, 0.9, 1.1))
    assert exact == close < poor
