"""The score of a fitted candidate: a pure function of the candidate and a ScoringContext."""

import numpy as np

from verode.arrays import Floats
from verode.candidates.proposal import Proposal
from verode.candidates.score import Score
from verode.refine.shooting import FitResult
from verode.search.context import ScoringContext


def score_candidate(proposal: Proposal, fit: FitResult, context: ScoringContext) -> Score:
    """The components that need no further rollout. CandidateRanker adds the others to the contenders."""
    return Score(
        data_fit=compute_data_fit(fit.reduced_chi_square, context),
        structure=compute_structure_penalty(proposal, context),
        constants=context.constant_penalty * len(proposal.system.constants),
    )


def compute_data_fit(reduced_chi_square: Floats, context: ScoringContext) -> float:
    """The deviance of residuals, which count as no smaller than `scoring.numerical_precision`.

    Otherwise, on clean data, terms would be selected to fit the errors of integration and interpolation.
    """
    likelihood, data = context.problem.likelihood, context.problem.data
    error_variance = np.mean(likelihood.error_std**2, axis=0)
    floor = (context.settings.numerical_precision * data.state_scales) ** 2 / error_variance
    bounded_chi_square = np.maximum(reduced_chi_square, floor[: data.measured_count])
    return likelihood.compute_deviance(bounded_chi_square, context.effective_sample_size)


def compute_structure_penalty(proposal: Proposal, context: ScoringContext) -> float:
    """The negative log prior of the terms or, for any other expression, a penalty on its size."""
    model, settings = proposal.additive_model, context.settings
    if model is None:
        return settings.node_penalty * proposal.system.complexity
    penalty = context.prior.compute_cost(model)
    if context.problem.likelihood.has_discrepancy:
        penalty += settings.nonlinear_factor_penalty * len(model.nonlinear_factors)
    return penalty
