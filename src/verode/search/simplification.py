"""Remove from a fitted model what its data do not need: a term, or an input by which a term is multiplied."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.refine.likelihood import CHI_SQUARE_FLOOR
from verode.refine.shooting import FitResult
from verode.search.context import ScoringContext
from verode.search.moves.base import REVISION_SOURCE
from verode.search.plausibility import compute_implausibility
from verode.search.score import compute_data_fit, compute_structure_penalty, score_candidate
from verode.search.settings import SearchSettings
from verode.terms.additive import AdditiveModel, Term, build_equation

# Two terms may be aliases if the cosine of their values over the data exceeds this.
_MIN_ALIAS_COSINE = 0.99
# Of the information matrix at a unit diagonal. It keeps constants that the data do not fix invertible.
_DAMPING = 1e-13


def simplify_model(
    model: AdditiveModel, fit: FitResult, context: ScoringContext, settings: SearchSettings
) -> AdditiveModel | None:
    """Simplify `model`, whose fit is `fit`, for as long as its data allow. None if they need all of it."""
    context = replace(context, problem=fit.problem)
    simplified = None
    while candidate := _find_simplification(simplified or model, fit, context, settings):
        assert candidate.fit
        simplified, fit = candidate.additive_model, candidate.fit
    return simplified


def _find_simplification(
    model: AdditiveModel, fit: FitResult, context: ScoringContext, settings: SearchSettings
) -> ScoredCandidate | None:
    """The first simpler model that scores better, or whose data fit is worse by a negligible amount."""
    drops = [reduced for _, reduced in sorted(_list_drops(model, fit, context), key=itemgetter(0))]
    reference = score_candidate(Proposal.from_additive_model(model, REVISION_SOURCE), fit, context)
    for simpler in [*_list_shorter_aliases(model, fit, context), *drops[: settings.max_drop_fit_count]]:
        proposal = Proposal.from_additive_model(simpler, REVISION_SOURCE)
        if (simpler_fit := fit.problem.fit(proposal.system, fit.x, proposal.compute_bounds())) is None:
            continue
        score = score_candidate(proposal, simpler_fit, context)
        if score.data_fit > reference.data_fit + settings.negligible_data_fit:
            before, after = (compute_implausibility(f.system, f, context) for f in (fit, simpler_fit))
            if score.total + after > reference.total + before:
                continue
        return ScoredCandidate(proposal.with_constants(simpler_fit.system.constants), simpler_fit)
    return None


def _list_drops(
    model: AdditiveModel, fit: FitResult, context: ScoringContext
) -> Iterator[tuple[float, AdditiveModel]]:
    """The models without one term that the information matrix predicts to score better, with that change."""
    scales = np.sqrt(np.maximum(fit.information.diagonal(), 1e-100))
    correlation = fit.information / np.outer(scales, scales) + _DAMPING * np.eye(len(scales))
    covariance = np.linalg.inv(correlation) / np.outer(scales, scales)
    constants, bounds = np.array(model.system.constants), model.compute_bounds()
    chi_square, counts = fit.reduced_chi_square, fit.problem.likelihood.observation_counts
    data_fit, penalty = compute_data_fit(chi_square, context), _compute_penalty(model, context)
    for state_index, term in _list_optional_terms(model, context):
        slot = model.get_slot(state_index, term)
        wald_statistic = constants[slot] ** 2 / abs(covariance[slot, slot])
        # The deviance is concave, so it rises least if one state takes the whole increase.
        increases = np.diag(wald_statistic * (chi_square + CHI_SQUARE_FLOOR) / counts)
        increase = min(compute_data_fit(chi_square + row, context) for row in increases) - data_fit
        change = increase + _compute_penalty(model.remove_term(state_index, term), context) - penalty
        if change < 0:
            # The other constants move to their conditional means, since terms may cancel each other.
            shift = covariance[slot] * constants[slot] / covariance[slot, slot]
            shifted = model.with_constants(np.clip(constants - shift, *bounds).tolist())
            term_index = dict(model.free_equations)[state_index].terms.index(term)
            yield (
                change,
                shifted.remove_term(state_index, dict(shifted.free_equations)[state_index].terms[term_index]),
            )


def _list_shorter_aliases(
    model: AdditiveModel, fit: FitResult, context: ScoringContext
) -> Iterator[AdditiveModel]:
    """The models in which one term has a lower power of an input, and nearly the same values on the data."""
    points = np.hstack([fit.x, fit.problem.data.conditions])
    first_input = len(model.symbols.variables) - len(model.symbols.inputs)
    for state_index, term in _list_optional_terms(model, context):
        equation = dict(model.free_equations)[state_index]
        for input_index in (index for index, _ in term.powers if index >= first_input):
            powers = ((index, exponent - (index == input_index)) for index, exponent in term.powers)
            shorter = term._replace(powers=tuple(power for power in powers if power[1]))
            if (
                shorter.structure not in context.prior.get_term_costs(state_index)
                or dict(term.powers)[input_index] < 0
            ):
                continue
            values, shorter_values = term.evaluate(points), shorter.evaluate(points)
            product, squared_norm = values @ shorter_values, shorter_values @ shorter_values
            if product**2 > _MIN_ALIAS_COSINE**2 * (values @ values) * squared_norm:
                coefficients = dict(zip(*equation, strict=True))
                coefficient = coefficients.pop(term) * float(product / squared_norm)
                coefficients[shorter] = coefficients.get(shorter, 0.0) + coefficient
                yield model.replace_equation(
                    state_index, build_equation(list(coefficients), list(coefficients.values()))
                )


def _list_optional_terms(model: AdditiveModel, context: ScoringContext) -> Iterator[tuple[int, Term]]:
    """The terms that the user's knowledge does not require, each with the index of its state."""
    for state_index, equation in model.free_equations:
        required = {term.structure for term in context.prior.required.get(state_index, [])}
        yield from ((state_index, term) for term in equation.terms if term.structure not in required)


def _compute_penalty(model: AdditiveModel, context: ScoringContext) -> float:
    structure_penalty = compute_structure_penalty(
        Proposal.from_additive_model(model, REVISION_SOURCE), context
    )
    return structure_penalty + context.constant_penalty * len(model.system.constants)
