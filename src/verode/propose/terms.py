"""Propose whole systems from selectors that choose one equation's terms at a time."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Protocol

import numpy as np

from verode.arrays import Floats
from verode.candidates.proposal import Proposal
from verode.equations.tree import Node
from verode.propose.problem import DiscoveryProblem
from verode.terms.additive import AdditiveModel, Equation, build_equation
from verode.terms.fitting.integral_problems import build_integral_problems
from verode.terms.fitting.regression import ScoredEquation, TermRegression
from verode.terms.fitting.selection import search_equations
from verode.terms.prior import Prior

_ZERO_EQUATION = [ScoredEquation(0.0, Equation((), ()))]
# A term is tried with all of it proportional to a parameter, and with a small fraction, as for a centred one.
_PARAMETER_FRACTIONS = (1.0, 0.1)


class TermSelector(Protocol):
    @property
    def name(self) -> str: ...

    def select_equations(self, regression: TermRegression, rng: np.random.Generator) -> list[ScoredEquation]:
        """Equations for one state, best first."""
        ...


class BeamSearchSelector:
    name = "search"

    def select_equations(self, regression: TermRegression, rng: np.random.Generator) -> list[ScoredEquation]:
        return search_equations(regression)


@dataclass(frozen=True)
class TermProposer:
    """Each selector gives its `count` best systems. They share one integral-form regression."""

    selectors: Sequence[TermSelector]
    count: int

    def propose(self, problem: DiscoveryProblem, rng: np.random.Generator) -> Iterator[Proposal]:
        data, prior = problem.estimation_data, problem.prior
        selected: dict[str, dict[int, list[ScoredEquation]]] = {s.name: {} for s in self.selectors}
        for linear_problem in build_integral_problems(data, prior.unknown_states, prior.settings):
            regression = TermRegression(linear_problem, prior)
            for selector in self.selectors:
                # Where no term is allowed or has any effect, the only equation is x' = 0.
                selected[selector.name][linear_problem.state_index] = (
                    selector.select_equations(regression.copy(), rng)
                    if len(regression.columns)
                    else _ZERO_EQUATION
                )
        for name, equations in selected.items():
            models = combine_equations(prior, equations, self.count)
            if models:
                models += _scale_terms_by_parameters(models[0], data.conditions)
            for model in models:
                if not prior.exceeds_constant_limit(model):
                    yield Proposal.from_additive_model(model, name)


def build_zero_model(prior: Prior) -> AdditiveModel:
    """The system without terms, from which the search can start when every proposal diverges."""
    (model,) = combine_equations(prior, dict.fromkeys(prior.unknown_states, _ZERO_EQUATION), 1)
    return model


def combine_equations(
    prior: Prior, equations: Mapping[int, Sequence[ScoredEquation]], count: int
) -> list[AdditiveModel]:
    """The `count` systems of lowest total score. Only that many partial systems are held at a time."""
    partial: list[tuple[float, tuple[Equation | Node, ...]]] = [(0.0, ())]
    for state_index in range(len(prior.symbols.states)):
        choices = [(0.0, prior.known[state_index])] if state_index in prior.known else equations[state_index]
        extended = (
            (total + score, (*chosen, equation)) for total, chosen in partial for score, equation in choices
        )
        partial = heapq.nsmallest(count, extended, key=itemgetter(0))
    return [AdditiveModel(prior.symbols, chosen) for _, chosen in partial]


def _scale_terms_by_parameters(model: AdditiveModel, conditions: Floats) -> Iterator[AdditiveModel]:
    """Where a parameter r is fixed, a fit cannot tell z from r z. Offer both, so that all runs can decide."""
    parameter_columns = conditions.T[: len(model.symbols.parameters)]
    for variable_index, values in enumerate(parameter_columns, len(model.symbols.states)):
        if np.ptp(values) or not values[0]:
            continue
        for state_index, equation in model.free_equations:
            coefficients = dict(zip(*equation, strict=True))
            for term, value in coefficients.items():
                scaled_term = term._replace(powers=(*term.powers, (variable_index, 1)))
                for fraction in _PARAMETER_FRACTIONS:
                    split = {t: c for t, c in (coefficients | {term: (1 - fraction) * value}).items() if c}
                    split[scaled_term] = fraction * value / values[0]
                    yield model.replace_equation(
                        state_index, build_equation(list(split), list(split.values()))
                    )
