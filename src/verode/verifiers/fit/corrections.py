"""Find the nearby law that the data prefer: other constants, one more monomial, or both."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.equations import System
from verode.equations.tree import Node, make_constant, make_number, make_product, make_sum, make_variable
from verode.evidence import EFFECTIVE_SAMPLE_SIZE
from verode.refine.normal_equations import build_normal_equations
from verode.refine.shooting import FitResult
from verode.regression.monomials import enumerate_factors
from verode.rollout.engine import FINITE_DIFFERENCE_STEP
from verode.verifiers.fit.linear_model import MIN_EIGENVALUE, eliminate_columns
from verode.verifiers.fit_settings import FitVerifierSettings

_MAX_DEGREE = 3
# Of a column's squared norm. A smaller remainder, after other columns are regressed out, is rounding error.
_MIN_REMAINDER = 1e3 * MIN_EIGENVALUE


class CorrectionTerm(NamedTuple):
    """A monomial of centred and scaled variables, with the indices `factors`, for one state's equation."""

    state_index: int
    factors: tuple[int, ...]
    node: Node


class Correction(NamedTuple):
    """A change to a system. It is significant if it gains more than `required_gain` nats."""

    refits_constants: bool
    term: CorrectionTerm | None
    required_gain: float

    def apply_to_system(self, system: System) -> System:
        """`system` with only the correction's constants left free, at values that change nothing."""
        system = system if self.refits_constants else system.freeze_constants()
        return _add_terms(system, [self.term] if self.term else [])


class CorrectedFit(NamedTuple):
    """`gain` is the decrease in the deviance, in nats."""

    correction: Correction
    fit: FitResult
    gain: float


@dataclass(frozen=True)
class CorrectionFinder:
    """Ranks the corrections by a score test on the sensitivities, and fits only the best."""

    data: EstimationData
    settings: FitVerifierSettings

    def find_significant_correction(self, system: System, fit: FitResult) -> CorrectedFit | None:
        """`fit` is a fit of the initial states of `system`. None if the data prefer no correction."""
        chi_square = fit.reduced_chi_square
        if _compute_gain(fit, chi_square.clip(max=1)) <= self._compute_required_gain(1, 1):
            return None
        margins = [
            (_compute_gain(fit, remaining_fraction * chi_square) - correction.required_gain, correction)
            for correction, remaining_fraction in self._predict_remaining_fractions(system, fit)
        ]
        margin, correction = max(margins, key=lambda entry: entry[0], default=(0.0, None))
        if correction is None or not margin > 0:
            return None
        if (corrected_fit := fit.problem.fit(correction.apply_to_system(system), fit.x)) is None:
            return None
        gain = _compute_gain(fit, corrected_fit.reduced_chi_square)
        return CorrectedFit(correction, corrected_fit, gain) if gain > correction.required_gain else None

    def _predict_remaining_fractions(
        self, system: System, fit: FitResult
    ) -> Iterator[tuple[Correction, float]]:
        """Each correction, with the fraction of the squared residuals that it leaves in the linear model."""
        terms, constant_count = self._terms, len(system.constants)
        if (gram := self._compute_gram(system, fit)) is None:
            return
        # The residuals come first, then the terms, and the constants last.
        order = np.r_[0, 1 + constant_count : len(gram), 1 : 1 + constant_count]
        gram, kept_count = gram[np.ix_(order, order)], 1 + len(terms)
        reduced_grams = {False: gram[:kept_count, :kept_count]}
        if constant_count:
            reduced_grams[True] = eliminate_columns(gram, kept_count).gram
        for refits_constants, reduced in reduced_grams.items():
            refitted_count = constant_count * refits_constants
            if refits_constants:
                correction = Correction(True, None, self._compute_required_gain(refitted_count, 1))
                yield correction, max(reduced[0, 0] / gram[0, 0], _MIN_REMAINDER)
            norms = reduced.diagonal()[1:]
            if (is_independent := norms > _MIN_REMAINDER * gram.diagonal()[1:kept_count]).any():
                decreases = np.divide(reduced[0, 1:] ** 2, norms, np.zeros_like(norms), where=is_independent)
                index = int(decreases.argmax())
                required_gain = self._compute_required_gain(refitted_count + 1, len(terms))
                remaining_fraction = max((reduced[0, 0] - decreases[index]) / gram[0, 0], _MIN_REMAINDER)
                yield Correction(refits_constants, terms[index], required_gain), remaining_fraction

    def _compute_gram(self, system: System, fit: FitResult) -> Floats | None:
        """Of the whitened residuals and the sensitivities to the constants and to each term's coefficient.

        The initial states are eliminated. None if a sensitivity is not finite.
        """
        problem, extended = fit.problem, _add_terms(system, self._terms)
        offsets, constants = problem.segments.offsets, np.array(extended.constants, dtype=np.float64)
        scales = np.concatenate([np.where(constants, np.abs(constants), 1.0), self.data.state_scales])
        compute_sensitivities = problem.solver.prepare_sensitivities(extended, problem.segments)
        jacobian = compute_sensitivities(constants, fit.x[offsets[:-1]], FINITE_DIFFERENCE_STEP * scales)
        if jacobian is None:
            return None
        approximation = problem.approximate_objective(fit.x)
        approximation.whiten(jacobian)
        jacobian[:, :, 0] = approximation.residuals
        if not np.isfinite(blocks := build_normal_equations(jacobian, offsets)).all():
            return None
        return eliminate_columns(blocks, 1 + len(constants)).gram.sum(axis=0)

    def _compute_required_gain(self, degrees_of_freedom: int, trial_count: int) -> float:
        """The critical value of a likelihood-ratio test, in nats, with Bonferroni's correction."""
        from scipy.special import chdtri

        return chdtri(degrees_of_freedom, self.settings.structure_significance / trial_count) / 2

    @cached_property
    def _terms(self) -> list[CorrectionTerm]:
        """All monomials up to the highest degree that the budget allows."""
        data, variables = self.data, self.data.variables
        centres, ranges = variables.mean(axis=0), np.ptp(variables, axis=0)
        scaled_variables = {
            int(index): make_product(
                make_number(1 / ranges[index]),
                make_sum(make_variable(int(index)), make_number(-centres[index])),
            )
            for index in np.flatnonzero(ranges)
        }
        duration = max(run.t[-1] - run.t[0] for run in data.data.runs)
        # With hidden velocities, the positions' equations hold by definition.
        state_indices = range(data.hidden_count, len(data.state_scales))
        terms: list[CorrectionTerm] = []
        for degree in range(_MAX_DEGREE + 1):
            monomial_count = math.comb(len(scaled_variables) + degree, degree)
            if monomial_count * len(state_indices) > self.settings.structure_max_term_count:
                break
            for factors in enumerate_factors(scaled_variables, degree):
                for state_index in state_indices:
                    rate = make_number(data.state_scales[state_index] / duration)
                    node = make_product(rate, *(scaled_variables[factor] for factor in factors))
                    terms.append(CorrectionTerm(state_index, factors, node))
        return terms


def _add_terms(system: System, terms: Sequence[CorrectionTerm]) -> System:
    """Each term gets a new free constant, at 0."""
    sides = list(system.rhs)
    for slot, term in enumerate(terms, len(system.constants)):
        sides[term.state_index] = make_sum(
            sides[term.state_index], make_product(make_constant(slot), term.node)
        )
    return System(system.symbols, tuple(sides), system.constants + (0.0,) * len(terms))


def _compute_gain(fit: FitResult, reduced_chi_square: Floats) -> float:
    """The nats by which `reduced_chi_square` would improve the data-fit score of `fit`."""
    compute_deviance = fit.problem.likelihood.compute_deviance
    deviance = compute_deviance(fit.reduced_chi_square, EFFECTIVE_SAMPLE_SIZE)
    return deviance - compute_deviance(reduced_chi_square, EFFECTIVE_SAMPLE_SIZE)
