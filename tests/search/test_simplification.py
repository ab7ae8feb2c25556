"""The removal of what a fitted model's data do not need."""

import numpy as np
import pytest

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.refine.shooting import Estimator
from verode.search.context import ScoringContext
from verode.search.settings import SearchSettings
from verode.search.simplification import simplify_model
from verode.terms.additive import AdditiveModel, Term, build_equation
from verode.terms.prior import Prior


def fit_and_simplify(model, context):
    fit = context.problem.fit(model.system)
    return simplify_model(model.with_constants(fit.system.constants), fit, context, SearchSettings())


def test_only_a_term_that_is_not_needed_is_dropped(proposals, context):
    true_model = proposals["true"].additive_model
    assert fit_and_simplify(true_model, context) is None
    assert fit_and_simplify(proposals["extra term"].additive_model, context).structure == true_model.structure


@pytest.mark.parametrize(("start", "is_aliased"), [(0.0, True), (0.1, False)])
def test_an_input_is_dropped_from_a_term_only_where_it_changes_nothing(context, start, is_aliased):
    """x' = u - x*u. From rest, x is 0 for as long as u is."""
    t = 0.05 * np.arange(120)
    x = 1 + (start - 1) * np.exp(-(t - t[20]).clip(0))
    x += 0.001 * np.random.default_rng(0).standard_normal(len(t))
    trajectories = build_trajectories(x[:, None], t, names=["x"], inputs={"u": 1.0 * (t >= t[20])})
    data, problem = EstimationData.from_trajectories(trajectories), context.problem
    problem = Estimator(type(problem.likelihood), problem.solver).build_problem(data)
    context = ScoringContext.from_problem(problem, Prior(data.data.symbols, data.variables), context.settings)
    equation = build_equation([Term(((1, 1),)), Term(((0, 1), (1, 1)))], [1, -1])
    simplified = fit_and_simplify(AdditiveModel(data.data.symbols, (equation,)), context)
    assert (simplified and simplified.system.format_terms("x")) == ({"x", "u"} if is_aliased else None)
