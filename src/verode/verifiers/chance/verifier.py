"""The `chance` verifier: a Bayes factor between the equations and a Gaussian process without dynamics.

A search can fit any smooth curve. If the equations are charged for all that it chose, Markov's inequality
bounds how often a sample of the process gives odds of at most p against them: by about p.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product

import numpy as np

from verode.arrays import Floats
from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import GIVEN_SOURCE
from verode.data.trajectories import Trajectories
from verode.refine.shooting import FitResult, MultipleShootingProblem
from verode.terms.additive import AdditiveModel
from verode.terms.prior import Prior
from verode.verifiers.base import Check
from verode.verifiers.chance.marginal_likelihood import MarginalLikelihoods
from verode.verifiers.settings import VerifierSettings

_CAVEAT = "A smooth curve with no dynamics explains the data nearly as well."


@dataclass(frozen=True)
class BaselineVerifier:
    """The rollouts must make the data likelier than a Gaussian process does, after all that was fitted.

    Attributes:
        initial_state_guess: (samples, states).
        prior: of the terms that the search chose from.
    """

    problem: MultipleShootingProblem
    initial_state_guess: Floats
    settings: VerifierSettings
    fits_constants: bool
    prior: Prior
    name: str = field(default="chance", init=False)

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        settings = self.settings
        limit, max_sample_count = settings.chance_limit * settings.tolerance, settings.chance_max_sample_count
        if max_sample_count is not None and len(self.initial_state_guess) > max_sample_count:
            return Check.not_applicable(self.name, f"It needs data of at most {max_sample_count} samples.")
        original = candidate.parent or candidate
        is_given = original.source == GIVEN_SOURCE
        has_free_constants = self.fits_constants or not is_given
        system = candidate.system if has_free_constants else candidate.system.freeze_constants()
        bounds = candidate.proposal.compute_bounds() if has_free_constants else None
        fit = candidate.fit
        if not (fit and fit.system == system and fit.problem.data.data is self.problem.data.data):
            fit = self.problem.fit(system, self.initial_state_guess, bounds)
        if fit is None:
            explanation = "Its rollout over the data blows up or runs out of steps."
            return Check.at_most(self.name, np.inf, limit, explanation)

        penalty = settings.chance_penalty * len(fit.system.constants)
        if not is_given:
            model = original.additive_model
            penalty += compute_code_length(model, self.prior) if model else original.score.structure
        decisive_log_bayes_factor = -math.log(min(limit, settings.chance_decisive_limit))
        log_bayes_factor = -math.inf
        for log_ratio in self._generate_log_ratios(fit, bounds):
            log_bayes_factor = max(log_bayes_factor, log_ratio - penalty)
            if log_bayes_factor >= decisive_log_bayes_factor:
                break

        explanation = _describe_evidence(log_bayes_factor, is_given, has_free_constants)
        with np.errstate(over="ignore"):
            check = Check.at_most(self.name, np.exp(-log_bayes_factor), limit, explanation)
        is_decided = check.failed or log_bayes_factor >= decisive_log_bayes_factor
        return check if is_decided else replace(check, caveat=_CAVEAT)

    def _generate_log_ratios(self, fit: FitResult, bounds: Floats | None) -> Iterator[float]:
        """Log ratios of marginal likelihoods, cheapest first. All but the first are charged for their number.

        Precise, dense samples are predicted better by their neighbours than by any approximate law, so
        longer strides are tried. Longer segments have fewer initial states to be charged for.
        """
        by_stride, problem = self._likelihoods_by_stride, fit.problem
        yield (first_ratio := _compute_log_ratio(by_stride[0], fit))

        multiplicity_penalty, fits = math.log(3 * len(by_stride)), [fit]
        if problem.segment_count > len(problem.data.data.runs):
            length = problem.segment_length * problem.settings.segment_growth_factor
            fits += filter(None, [replace(problem, segment_length=length).fit(fit.system, fit.x, bounds)])
        best_ratio, best_fit = first_ratio, fit
        for likelihoods, trial_fit in islice(product(by_stride, fits), 1, None):
            ratio = _compute_log_ratio(likelihoods, trial_fit)
            yield ratio - multiplicity_penalty
            if ratio > best_ratio:
                best_ratio, best_fit = ratio, trial_fit

        for likelihoods in by_stride:
            if len(fit.x) / likelihoods.stride > self.settings.chance_max_discrepancy_count:
                continue
            if math.isfinite(value := likelihoods.compute_with_discrepancy(best_fit)):
                yield value - likelihoods.baseline_with_trend - multiplicity_penalty

    @cached_property
    def _likelihoods_by_stride(self) -> list[MarginalLikelihoods]:
        settings, strides = self.settings, [1]
        max_stride = self.problem.likelihood.observation_counts.max() / settings.chance_min_strided_count
        while strides[-1] * settings.chance_stride_factor <= max_stride:
            strides.append(strides[-1] * settings.chance_stride_factor)
        return [MarginalLikelihoods(self.problem, stride, settings) for stride in strides]


def _compute_log_ratio(likelihoods: MarginalLikelihoods, fit: FitResult) -> float:
    return likelihoods.compute_with_noise(fit) - max(likelihoods.baseline, likelihoods.compute_at_rest(fit))


def compute_code_length(model: AdditiveModel, prior: Prior) -> float:
    """The negative log probability of a model's terms, in nats.

    A score's structure component is only log odds, and holds discounts. Here the probabilities of all
    structures sum to at most 1, which Markov's inequality needs.
    """
    total, term_counts = 0.0, range(prior.settings.max_term_count + 1)
    for state_index, equation in model.free_equations:
        total += prior.compute_length_penalty(len(equation.terms))
        total += sum(prior.compute_term_cost(state_index, term.structure) for term in equation.terms)
        # The odds of all sets of m terms sum to at most odds**m / m!.
        odds = sum(math.exp(-cost) for cost in prior.get_term_costs(state_index).values())
        total += math.log(
            sum(odds**m / math.factorial(m) * math.exp(-prior.compute_length_penalty(m)) for m in term_counts)
        )
    return total


def _describe_evidence(log_bayes_factor: float, is_given: bool, has_free_constants: bool) -> str:
    comparison = (
        f"It makes the data {abs(log_bayes_factor):.3g} nats {'more' if log_bayes_factor > 0 else 'less'} "
        "likely than a Gaussian process with no dynamics does"
    )
    if not is_given:
        return f"{comparison}, after charges for its terms, constants and initial states."
    if has_free_constants:
        return f"{comparison}, after charges for its constants and initial states. Its terms are as given."
    return (
        f"{comparison}, after a charge for its initial states. Its terms and constants are as given, and are "
        "presumed not to have been chosen from these data."
    )
