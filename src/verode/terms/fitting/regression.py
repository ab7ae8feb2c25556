"""One equation as a linear problem: which few columns, each a term, explain a target up to its noise."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.compiled import compile_kernel
from verode.evidence import compute_deviance
from verode.terms.additive import (
    Equation,
    NonlinearFactor,
    Powers,
    Term,
    TermStructure,
    build_equation,
    count_constants,
    evaluate_monomial,
)
from verode.terms.prior import Prior, collect_reuse_keys

# A structure, and its nonlinear parameters in consecutive columns: (columns, nonlinear parameters).
_Block = tuple[TermStructure, Floats]


class EvaluationPoints:
    """The points at which terms are evaluated, with a cache of values that all equations share.

    Attributes:
        variables: (points, variables).
    """

    def __init__(self, variables: Floats) -> None:
        self.variables = np.ascontiguousarray(variables)
        self._cache: dict[Powers | NonlinearFactor, Floats] = {}

    def evaluate_monomial(self, powers: Powers) -> Floats:
        """(points,)."""
        if powers not in self._cache:
            self._cache[powers] = evaluate_monomial(powers, self.variables)
        return self._cache[powers]

    def evaluate_on_grid(self, powers: Powers, factor: NonlinearFactor | None) -> Floats:
        """(starts, points): a term at each starting value of its nonlinear parameters."""
        if factor is None:
            return self.evaluate_monomial(powers)[None]
        if factor not in self._cache:
            self._cache[factor] = factor.evaluate(self.variables, factor.grid)
        return self._cache[factor] * self.evaluate_monomial(powers) if powers else self._cache[factor]


@dataclass(frozen=True)
class LinearProblem:
    """A whitened least-squares problem for the coefficients of one equation.

    Attributes:
        operator: maps terms' values, (points, terms), to their columns, (rows, terms).
        target: (rows,).
        noise_rss: the residual sum of squares that noise alone leaves.
        effective_sample_size: the independent observations that smooth residuals count as.
        constant_penalty: nats for each fitted constant.
        chi_square_offset: added to every reduced chi-square, so that a fit closer than that gains little.
    """

    state_index: int
    points: EvaluationPoints
    operator: Callable[[Floats], Floats]
    target: Floats
    noise_rss: float
    observation_count: int
    effective_sample_size: float
    constant_penalty: float
    chi_square_offset: float = 0.0

    def compute_deviance(self, rss: Floats | float) -> Floats:
        """Nats for each residual sum of squares."""
        reduced_chi_square = rss / self.noise_rss + self.chi_square_offset
        return compute_deviance(reduced_chi_square, self.observation_count, self.effective_sample_size)


class ScoredEquation(NamedTuple):
    """A proposed equation. A lower score is better."""

    score: float
    equation: Equation


class TermRegression:
    """The library's columns for one equation.

    Args:
        problem: the equation's linear problem.
        prior: gives the terms, their costs and the settings.
        other_terms: those of the system's other equations, which make the same terms and kinds cheaper.
        is_polynomial: whether to offer only monomials of low degree.

    Attributes:
        columns: (columns, rows), each of unit norm.
        groups: (columns,), one number for each structure. The columns of its grid are consecutive.
        costs: (columns,), the prior cost of each.
        penalties: (columns,), that cost plus the penalty for the term's constants.
        constant_counts: (columns,), the coefficient and the nonlinear parameters of each.
        constant_limit: the most constants of the equation.
        required: the columns of the terms that the equation must hold.
    """

    def __init__(
        self,
        problem: LinearProblem,
        prior: Prior,
        other_terms: Iterable[Term] = (),
        *,
        is_polynomial: bool = False,
    ) -> None:
        self.problem, self.prior, self.settings = problem, prior, prior.settings
        other_terms = list(other_terms)
        self._reuse_keys = collect_reuse_keys(term.structure for term in other_terms)
        self._shared_factors = {term.factor_key for term in other_terms if term.nonlinear_parameters}
        self._blocks: list[_Block] = []
        self._group_by_structure: dict[TermStructure, int] = {}
        self.columns = np.empty((0, len(problem.target)))
        self.costs, self.penalties = np.empty(0), np.empty(0)
        self.groups, self.constant_counts = np.empty(0, np.int64), np.empty(0, np.int64)
        # (columns, 2): each column's block, and its row in that block's grid.
        self._origins = np.empty((0, 2), np.int64)

        state_index = problem.state_index
        self.constant_limit = prior.get_constant_limit(state_index)
        structures = prior.select_structures(state_index, len(problem.target), is_polynomial=is_polynomial)
        with np.errstate(all="ignore"):
            values = [problem.points.evaluate_on_grid(*structure) for structure in structures]
        self._append_columns([(s, s[1].grid if s[1] else np.empty((1, 0))) for s in structures], values)
        self.required = tuple(self.include_terms(prior.required.get(state_index, [])))

    @property
    def max_term_count(self) -> int:
        """The most terms of an equation. They are always fewer than the rows."""
        return int(min(self.settings.max_term_count, self.constant_limit, len(self.problem.target) - 1))

    def compute_degrees(self) -> Floats:
        """(columns,): each monomial's degree in the states and inputs, and infinity for any other term."""
        symbols = self.prior.symbols
        parameters = range(len(symbols.states), len(symbols.states) + len(symbols.parameters))
        degrees = [
            np.inf
            if factor or any(index in parameters and exponent != 1 for index, exponent in powers)
            else sum(exponent for index, exponent in powers if index not in parameters)
            for (powers, factor), _ in self._blocks
        ]
        return np.array(degrees)[self._origins[:, 0]]

    def copy(self) -> "TermRegression":
        """A regression that can include more terms without changing this one."""
        duplicate = copy(self)
        duplicate._blocks = list(self._blocks)
        duplicate._group_by_structure = dict(self._group_by_structure)
        return duplicate

    def get_term(self, column: int) -> Term:
        block_index, row = self._origins[column]
        (powers, factor), grid = self._blocks[block_index]
        return Term(powers, factor, tuple(grid[row].tolist()))

    def include_terms(self, terms: Sequence[Term]) -> list[int]:
        """Add columns for terms with fitted parameters. Return the columns of those that are finite here."""
        columns, new_terms = [], []
        for term in dict.fromkeys(terms):
            group = self._group_by_structure.get(term.structure)
            if group is None or term.nonlinear_parameters:
                new_terms.append(term)
            else:
                columns += np.flatnonzero(self.groups == group)[:1].tolist()
        with np.errstate(all="ignore"):
            values = [term.evaluate(self.problem.points.variables)[None] for term in new_terms]
        blocks = [(term.structure, np.array([term.nonlinear_parameters])) for term in new_terms]
        first_new_column = len(self.groups)
        self._append_columns(blocks, values, is_fitted=True)
        return columns + list(range(first_new_column, len(self.groups)))

    def find_related_terms(self, terms: Iterable[Term]) -> list[Term]:
        """The same fitted factors times each of their monomials, as with a common denominator."""
        fitted = {term.factor: term.nonlinear_parameters for term in terms if term.nonlinear_parameters}
        structures = self.prior.get_term_costs(self.problem.state_index) if fitted else {}
        return [Term(powers, factor, fitted[factor]) for powers, factor in structures if factor in fitted]

    def score_equation(
        self, terms: Sequence[Term], coefficients: Sequence[float], rss: float
    ) -> ScoredEquation:
        """The equation with its score: the deviance of `rss`, the prior cost, and its constants' penalty.

        The score is infinite if the constants exceed `constant_limit`.
        """
        if count_constants(terms) > self.constant_limit:
            return ScoredEquation(np.inf, build_equation(terms, coefficients))
        own_factors = {term.factor_key for term in terms} - self._shared_factors
        constant_count = len(terms) + sum(len(parameters) for _, parameters in own_factors)
        score = (
            self.problem.compute_deviance(rss)
            + sum(self._compute_cost(term.structure) for term in terms)
            + self.prior.compute_length_penalty(len(terms))
            + self.problem.constant_penalty * constant_count
        )
        return ScoredEquation(float(score), build_equation(terms, coefficients))

    def is_shared(self, term: Term) -> bool:
        """Whether another equation holds the same factor with the same nonlinear parameters."""
        return term.factor_key in self._shared_factors

    def _compute_cost(self, structure: TermStructure) -> float:
        return self.prior.compute_term_cost(self.problem.state_index, structure, self._reuse_keys)

    def _append_columns(self, blocks: list[_Block], values: list[Floats], is_fitted: bool = False) -> None:
        """values: (columns, points) for each block. Columns that are zero or not finite are left out."""
        if not blocks:
            return
        with np.errstate(all="ignore"):
            stacked = np.concatenate(values)
            is_finite = np.isfinite(stacked).all(axis=1)
            finite_values = stacked if is_finite.all() else stacked[is_finite]
            columns = _transpose_matrix(self.problem.operator(_transpose_matrix(finite_values)))
            norms = np.sqrt(np.einsum("kr,kr->k", columns, columns))
        is_usable = np.isfinite(norms) & (norms > 0)
        columns = columns if is_usable.all() else columns[is_usable]
        columns /= norms[is_usable, None]

        kept = np.flatnonzero(is_finite)[is_usable]
        sizes = np.array([len(grid) for _, grid in blocks])
        block_indices = np.repeat(np.arange(len(blocks)), sizes)[kept]
        grid_rows = kept - (np.cumsum(sizes) - sizes)[block_indices]
        origins = np.column_stack([block_indices + len(self._blocks), grid_rows])

        costs = np.array([self._compute_cost(structure) for structure, _ in blocks])
        parameter_counts = [
            0 if is_fitted and (factor, tuple(grid[0])) in self._shared_factors else grid.shape[1]
            for (_, factor), grid in blocks
        ]
        penalties = costs + self.problem.constant_penalty * (1 + np.array(parameter_counts))
        numbering = self._group_by_structure
        groups = np.array([numbering.setdefault(structure, len(numbering)) for structure, _ in blocks])

        self.columns = np.concatenate([self.columns, columns]) if len(self.columns) else columns
        self.costs = np.append(self.costs, costs[block_indices])
        self.penalties = np.append(self.penalties, penalties[block_indices])
        constant_counts = np.array([1 + grid.shape[1] for _, grid in blocks])
        self.constant_counts = np.append(self.constant_counts, constant_counts[block_indices])
        self.groups = np.append(self.groups, groups[block_indices])
        self._origins = np.concatenate([self._origins, origins])
        self._blocks += blocks


@compile_kernel
def _transpose_matrix(matrix: Floats) -> Floats:
    """In tiles, which is several times faster than NumPy's copy for wide matrices."""
    row_count, column_count = matrix.shape
    result = np.empty((column_count, row_count))
    for first_row in range(0, row_count, 16):
        for column in range(column_count):
            for row in range(first_row, min(first_row + 16, row_count)):
                result[column, row] = matrix[row, column]
    return result
