"""Random systems of equations, drawn from the term library."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats
from verode.equations import Symbols
from verode.terms.additive import AdditiveModel, Equation, Term, TermStructure, build_equation
from verode.terms.library import TermLibrary


@dataclass(frozen=True)
class SystemPrior:
    """A distribution of systems. The weights' file records it under these attribute names.

    Attributes:
        states: the odds of each number of states.
        terms: the odds of each number of terms in an equation.
        families: the names of the families in use, or None for all.
        polynomial: the fraction of systems that have only polynomial terms.
        mechanical: the fraction in which a state is another's velocity.
        parametric: the fraction with a parameter.
        driven: the fraction with an input.
    """

    states: Mapping[int, float]
    terms: Mapping[int, float]
    families: frozenset[str] | None = None
    polynomial: float = 0.4
    mechanical: float = 0.0
    parametric: float = 0.0
    driven: float = 0.0


def draw_count(rng: np.random.Generator, odds: Mapping[int, float]) -> int:
    return int(rng.choice(list(odds), p=np.array(list(odds.values())) / sum(odds.values())))


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


class SystemSampler:
    """Draws systems over one random set of variables.

    Attributes:
        points: (points, variables), a sample of the region in which the systems should stay.
    """

    def __init__(self, rng: np.random.Generator, prior: SystemPrior) -> None:
        self._rng, self._prior = rng, prior
        state_count = draw_count(rng, prior.states)
        self.symbols = Symbols(
            tuple(f"x{index}" for index in range(state_count)),
            ("p",) if rng.random() < prior.parametric else (),
            ("u",) if rng.random() < prior.driven else (),
        )
        is_mechanical = rng.random() < prior.mechanical and state_count > 1
        # The first states form this many pairs of a position and its velocity.
        self._pair_count = int(rng.integers(1, state_count // 2 + 1)) if is_mechanical else 0
        count = len(self.symbols.variables)
        is_positive = rng.random(count) < (0.1 if is_mechanical else rng.choice([0.0, 0.5, 1.0, 1.0]))
        scales = draw_log_uniform(rng, 0.7, 4) * np.exp(rng.normal(0, 0.4, count))
        self.points = scales * rng.uniform(np.where(is_positive, 0.05, -1), 1, (40, count))
        self._library = TermLibrary(self.symbols, self.points)
        # Polynomial systems have no other terms, so the rest have more than the library's average.
        self._nonlinear_weight = 0.0 if rng.random() < prior.polynomial else 2.5
        self._term_distributions = [self._build_term_distribution(index) for index in range(state_count)]

    def draw_model(self) -> AdditiveModel:
        return AdditiveModel(self.symbols, tuple(map(self.draw_equation, range(len(self.symbols.states)))))

    def draw_equation(self, state_index: int) -> Equation:
        rng, state_values = self._rng, self.points[:, state_index]
        partner_index = state_index ^ 1 if state_index < 2 * self._pair_count else None
        if partner_index == state_index + 1 and rng.random() < 0.7:
            rate = state_values.std() / self.points[:, state_index + 1].std()
            return build_equation([Term(((state_index + 1, 1),))], [rate])
        structures, probabilities = self._term_distributions[state_index]
        term_count = min(draw_count(rng, self._prior.terms), len(structures))
        indices = rng.choice(len(structures), term_count, replace=False, p=probabilities)
        terms = [self._draw_nonlinear_parameters(structures[index]) for index in indices]
        if partner_index is not None and not any(_get_variables(term) == {partner_index} for term in terms):
            terms[0] = Term(((partner_index, 1),))
        return build_equation(terms, [self._draw_coefficient(t, state_index, partner_index) for t in terms])

    def _draw_coefficient(self, term: Term, state_index: int, partner_index: int | None) -> float:
        """Most terms restore or damp, since otherwise few systems would stay bounded."""
        rng, variables = self._rng, _get_variables(term)
        term_values, state_values = term.evaluate(self.points), self.points[:, state_index]
        sign = rng.choice([-1.0, 1.0])
        if partner_index is not None and variables == {partner_index} and rng.random() < 0.85:
            is_velocity = partner_index < state_index
            sign = _compute_trend_sign(term_values, self.points[:, partner_index]) * (
                -1 if is_velocity else 1
            )
        elif state_index in variables and rng.random() < 0.5:
            sign = -_compute_trend_sign(term_values, state_values)
        elif state_index not in variables and state_values.min() > 0 and rng.random() < 0.7:
            sign = 1.0
        return (
            sign * draw_log_uniform(rng, 0.25, 2) * np.abs(state_values).mean() / np.abs(term_values).mean()
        )

    def _build_term_distribution(self, state_index: int) -> tuple[list[TermStructure], Floats]:
        families, weight = self._prior.families, self._nonlinear_weight
        odds = {
            (powers, factor): library_odds * (weight if factor else 1.0)
            for (powers, factor), library_odds in self._library.get_odds(state_index).items()
            if factor is None or (weight and (families is None or factor.family in families))
        }
        return list(odds), np.array(list(odds.values())) / sum(odds.values())

    def _draw_nonlinear_parameters(self, structure: TermStructure) -> Term:
        """They lie near the grid, and never on it."""
        powers, factor = structure
        if factor is None:
            return Term(powers)
        start = factor.grid[self._rng.integers(len(factor.grid))]
        parameters = start * np.exp(self._rng.uniform(-0.25, 0.25, len(start)))
        return Term(powers, factor, tuple(parameters.tolist()))


def _get_variables(term: Term) -> set[int]:
    return {index for index, _ in term.powers} | set(term.factor.variables if term.factor else ())


def _compute_trend_sign(first: Floats, second: Floats) -> float:
    return float(np.copysign(1, np.cov(first, second)[0, 1]))
