"""Additive terms, and the equations and systems that are sums of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.equations import Symbols, System
from verode.equations.tree import (
    ONE,
    Node,
    make_constant,
    make_power,
    make_product,
    make_sum,
    make_variable,
    replace_leaves,
)
from verode.rollout.interpreter import evaluate_program
from verode.rollout.program import compile_trees

# A monomial: pairs of variable index and exponent, sorted by index.
Powers = tuple[tuple[int, int], ...]

# A nonlinear parameter stays below this multiple of its largest starting magnitude and, if its sign is
# fixed, above its smallest one divided by the second number.
_UPPER_BOUND_FACTOR, _LOWER_BOUND_DIVISOR = 4, 20


def evaluate_tree(tree: Node, points: Floats, constants: Floats) -> Floats:
    """points: (points, variables). constants: (members, constants). Returns (members, points)."""
    program = compile_trees((tree,), points.shape[1], constants.shape[1])
    return evaluate_program(program, points, constants)[:, 0]


def evaluate_monomial(powers: Powers, points: Floats) -> Floats:
    """points: (points, variables). Returns (points,)."""
    values = np.ones(len(points))
    for index, exponent in powers:
        for _ in range(abs(exponent)):
            values = values * points[:, index] if exponent > 0 else values / points[:, index]
    return values


def compute_degree(powers: Powers) -> int:
    return sum(exponent for _, exponent in powers)


@dataclass(frozen=True, eq=False)
class NonlinearFactor:
    """A family's formula on particular variables.

    Attributes:
        family: the family's name.
        tree: the formula, whose free constants are its nonlinear parameters.
        grid: (starts, nonlinear parameters), their starting values.
    """

    family: str
    variables: tuple[int, ...]
    tree: Node
    grid: Floats

    def evaluate(self, points: Floats, nonlinear_parameters: Floats) -> Floats:
        """points: (points, variables). nonlinear_parameters: (members, count). Returns (members, points)."""
        return evaluate_tree(self.tree, points, nonlinear_parameters)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """Of the nonlinear parameters. Far from its grid a factor degenerates: a line, a constant, a pole."""
        low, high = self.grid.min(axis=0), self.grid.max(axis=0)
        limit = _UPPER_BOUND_FACTOR * np.maximum(-low, high)
        lower = np.where(low > 0, low / _LOWER_BOUND_DIVISOR, -limit)
        upper = np.where(high < 0, high / _LOWER_BOUND_DIVISOR, limit)
        return lower, upper


# A term without the values of its nonlinear parameters.
TermStructure = tuple[Powers, NonlinearFactor | None]
# A factor with those values. Terms with equal keys share the constants.
FactorKey = tuple[NonlinearFactor | None, tuple[float, ...]]


class Term(NamedTuple):
    """A monomial times an optional nonlinear factor, without a coefficient."""

    powers: Powers
    factor: NonlinearFactor | None = None
    nonlinear_parameters: tuple[float, ...] = ()

    @property
    def structure(self) -> TermStructure:
        return self.powers, self.factor

    @property
    def factor_key(self) -> FactorKey:
        return self[1:]

    def evaluate(self, points: Floats) -> Floats:
        """points: (points, variables). Returns (points,)."""
        values = evaluate_monomial(self.powers, points)
        if self.factor is None:
            return values
        return values * self.factor.evaluate(points, np.array([self.nonlinear_parameters]))[0]

    def build_tree(self, coefficient: Node = ONE, first_slot: int = 0) -> Node:
        """The term times `coefficient`. Its nonlinear parameters take the slots from `first_slot` on."""
        numerator = [make_power(make_variable(index), power) for index, power in self.powers if power > 0]
        denominator = [make_power(make_variable(index), -power) for index, power in self.powers if power < 0]
        if self.factor:
            tree = replace_leaves(
                self.factor.tree,
                lambda leaf: make_constant(first_slot + leaf.slot) if leaf.op == "constant" else leaf,
            )
            numerator.append(tree.args[0] if tree.op == "div" else tree)
            denominator += tree.args[1:] if tree.op == "div" else ()
        product = make_product(coefficient, *numerator)
        return Node("div", (product, make_product(*denominator))) if denominator else product


class Equation(NamedTuple):
    """One right-hand side: the sum of each coefficient times its term."""

    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]

    @property
    def structure(self) -> frozenset[TermStructure]:
        return frozenset(term.structure for term in self.terms)


# Each free equation's terms, and the number of constants, which tells shared factors from separate ones.
ModelStructure = tuple[tuple[frozenset[TermStructure], ...], int]


def count_constants(terms: Sequence[Term]) -> int:
    """The coefficients of one equation's terms, and the nonlinear parameters of their distinct factors."""
    return len(terms) + sum(len(parameters) for _, parameters in {term.factor_key for term in terms})


def build_equation(terms: Sequence[Term], coefficients: Sequence[float]) -> Equation:
    """An equation with its terms in display order: monomials by degree, then the others by family."""
    pairs = sorted(zip(terms, map(float, coefficients), strict=True), key=lambda pair: _get_sort_key(pair[0]))
    return Equation(tuple(term for term, _ in pairs), tuple(value for _, value in pairs))


def _get_sort_key(term: Term) -> tuple[object, ...]:
    factor = (term.factor.family, term.factor.variables) if term.factor else ()
    return factor, compute_degree(term.powers), [(index, -exponent) for index, exponent in term.powers]


class _Layout(NamedTuple):
    """A model as a System, with the slot of each coefficient and of each factor's first parameter."""

    system: System
    coefficient_slots: dict[tuple[int, Term], int]
    factor_slots: dict[FactorKey, int]

    def get_parameter_slice(self, term: Term) -> slice:
        first_slot = self.factor_slots[term.factor_key]
        return slice(first_slot, first_slot + len(term.nonlinear_parameters))


@dataclass(frozen=True)
class AdditiveModel:
    """A system as sums of terms. Equal nonlinear factors share their constants.

    Attributes:
        equations: one for each state. One that the user gave is a plain tree, and the others are free.
    """

    symbols: Symbols
    equations: tuple[Equation | Node, ...]

    @property
    def system(self) -> System:
        return self._layout.system

    @property
    def free_equations(self) -> list[tuple[int, Equation]]:
        """Each with the index of its state."""
        return [(index, entry) for index, entry in enumerate(self.equations) if isinstance(entry, Equation)]

    @cached_property
    def structure(self) -> ModelStructure:
        return tuple(equation.structure for _, equation in self.free_equations), len(self.system.constants)

    @property
    def nonlinear_factors(self) -> set[NonlinearFactor]:
        return {term.factor for _, equation in self.free_equations for term in equation.terms if term.factor}

    def get_slot(self, state_index: int, term: Term) -> int:
        """The index of the term's coefficient among the system's constants."""
        return self._layout.coefficient_slots[state_index, term]

    def compute_bounds(self) -> Floats:
        """(2, constants): the lowest and highest value of each."""
        bounds = np.array([[-np.inf], [np.inf]]).repeat(len(self.system.constants), axis=1)
        for _, term in self._layout.coefficient_slots:
            if term.factor and term.nonlinear_parameters:
                bounds[:, self._layout.get_parameter_slice(term)] = term.factor.bounds
        return bounds

    def replace_equation(self, state_index: int, equation: Equation) -> "AdditiveModel":
        equations = (*self.equations[:state_index], equation, *self.equations[state_index + 1 :])
        return AdditiveModel(self.symbols, equations)

    def remove_term(self, state_index: int, term: Term) -> "AdditiveModel":
        equation = dict(self.free_equations)[state_index]
        kept = [pair for pair in zip(*equation, strict=True) if pair[0] != term]
        reduced = Equation(tuple(other for other, _ in kept), tuple(value for _, value in kept))
        return self.replace_equation(state_index, reduced)

    def with_constants(self, values: Sequence[float]) -> "AdditiveModel":
        """The same terms, with constants in the order of `system.constants`."""
        layout, equations = self._layout, list(self.equations)
        for state_index, (terms, _) in self.free_equations:
            updated_terms = tuple(
                term._replace(nonlinear_parameters=tuple(values[layout.get_parameter_slice(term)]))
                for term in terms
            )
            coefficients = tuple(values[layout.coefficient_slots[state_index, term]] for term in terms)
            equations[state_index] = Equation(updated_terms, coefficients)
        return AdditiveModel(self.symbols, tuple(equations))

    @cached_property
    def _layout(self) -> _Layout:
        constants: list[float] = []
        coefficient_slots: dict[tuple[int, Term], int] = {}
        factor_slots: dict[FactorKey, int] = {}
        rhs = []
        for state_index, equation in enumerate(self.equations):
            if isinstance(equation, Node):
                rhs.append(equation)
                continue
            trees = []
            for term, coefficient in zip(*equation, strict=True):
                slot = coefficient_slots[state_index, term] = len(constants)
                constants.append(coefficient)
                if term.factor_key not in factor_slots:
                    factor_slots[term.factor_key] = len(constants)
                    constants += term.nonlinear_parameters
                trees.append(term.build_tree(make_constant(slot), factor_slots[term.factor_key]))
            rhs.append(make_sum(*trees))
        return _Layout(System(self.symbols, tuple(rhs), tuple(constants)), coefficient_slots, factor_slots)
