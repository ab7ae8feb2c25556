"""The terms that suit some data, and the prior odds of each in each equation."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations

import numpy as np

from verode.arrays import Floats
from verode.equations import Symbols
from verode.regression.monomials import enumerate_factors
from verode.terms.additive import NonlinearFactor, Powers, TermStructure
from verode.terms.builtin_families import FAMILIES
from verode.terms.families import TermFamily, VariableRange
from verode.terms.initial_values import build_scaled_grid, select_usable_starts
from verode.terms.settings import LibrarySettings

# A variable counts as positive if it falls below zero by less than this fraction of its maximum, as by noise.
_MAX_NEGATIVE_FRACTION = 0.01
# A variable whose span is below this fraction of its magnitude is constant but for rounding.
_MIN_RELATIVE_SPAN = 1e-9


def _build_powers(*indices: int) -> Powers:
    return tuple(sorted(Counter(indices).items()))


class TermLibrary:
    """The terms on offer in one discovery.

    Args:
        symbols: the variables' names.
        points: (points, variables), the denoised states with their parameters and inputs.
        max_degree: if given, there are only monomials up to this degree, and `user_families`.
        user_families: offered besides the built-in ones.
        settings: the weights and the limits.
    """

    def __init__(
        self,
        symbols: Symbols,
        points: Floats,
        max_degree: int | None = None,
        user_families: Sequence[TermFamily] = (),
        settings: LibrarySettings | None = None,
    ) -> None:
        self.symbols, self.settings = symbols, settings or LibrarySettings()
        self.user_families = tuple(dict.fromkeys(user_families))
        builtin_families = () if max_degree else FAMILIES
        self.families = tuple(dict.fromkeys((*builtin_families, *user_families)))
        low, high = points.min(axis=0), points.max(axis=0)
        self._points, self._rms = points, np.sqrt(np.mean(points**2, axis=0))
        is_positive = low > -_MAX_NEGATIVE_FRACTION * high
        self._ranges = [VariableRange(*row) for row in zip(low, high, self._rms, is_positive, strict=True)]

        varying = np.flatnonzero(high - low > _MIN_RELATIVE_SPAN * self._rms).tolist()
        parameters = range(len(symbols.states), len(symbols.states) + len(symbols.parameters))
        # The states and inputs that vary. Parameters only multiply whole terms.
        self._variables = [index for index in varying if index not in parameters]
        self._parameter_odds = self._compute_parameter_odds([i for i in varying if i in parameters])
        self._is_sparse = len(self._variables) > self.settings.max_dense_variable_count
        has_quintics = len(self._variables) <= self.settings.max_quintic_variable_count
        self._max_degree = max_degree or (5 if has_quintics else 3)
        self._user_factors: dict[NonlinearFactor, TermFamily] = {}
        self._get_factor = cache(self._build_factor)
        self.get_odds = cache(self._compute_odds)

    def get_user_family(self, structure: TermStructure) -> TermFamily | None:
        """The user's family that a term of this library belongs to, if any."""
        return self._user_factors.get(structure[1]) if structure[1] else None

    def describe_omissions(self) -> list[str]:
        """Phrases for the terms that the number of variables rules out."""
        omissions = []
        if degrees := [d for d in range(self._max_degree + 1) if not self._has_cross_terms(d)]:
            omissions.append(f"cross terms of degree {degrees[0]} and above (library.max_monomial_count)")
        if self._is_sparse and self.families:
            omissions.append(
                "non-polynomial terms in several variables that lack the equation's own state "
                "(library.max_dense_variable_count)"
            )
        return omissions

    def _compute_odds(self, state_index: int) -> dict[TermStructure, float]:
        """For each term that this state's equation may hold, the odds that it does."""
        weights = {i: self.settings.own_state_weight if i == state_index else 1.0 for i in self._variables}
        base_odds = dict(self._generate_monomials(weights))
        for family in self.families:
            base_odds.update(self._generate_family_terms(family, state_index, weights))
        return {
            (tuple(sorted(powers + parameter_powers)) if parameter_powers else powers, factor): odds * scale
            for (powers, factor), odds in base_odds.items()
            for parameter_powers, scale in self._parameter_odds.items()
        }

    def _compute_parameter_odds(self, parameters: list[int]) -> dict[Powers, float]:
        """The monomials in the parameters that may multiply a term, with their odds."""
        linear, nonlinear = self.settings.linear_parameter_odds, self.settings.nonlinear_parameter_odds
        odds: dict[Powers, float] = {}
        for index in parameters:
            odds[((index, 1),)] = linear
            odds[((index, 2),)] = nonlinear
            if self._ranges[index].low > 0:
                odds[((index, -1),)] = nonlinear
        odds |= {_build_powers(*pair): nonlinear for pair in combinations(parameters, 2)}
        return {(): 1.0} | {powers: value / len(parameters) for powers, value in odds.items()}

    def _has_cross_terms(self, degree: int) -> bool:
        monomial_count = math.comb(len(self._variables) + degree, degree)
        return degree <= 2 or monomial_count <= self.settings.max_monomial_count

    def _generate_monomials(self, weights: dict[int, float]) -> Iterator[tuple[TermStructure, float]]:
        for degree, degree_weight in enumerate(self.settings.degree_weights[: self._max_degree + 1]):
            monomials: Iterable[tuple[int, ...]] = enumerate_factors(self._variables, degree)
            if not self._has_cross_terms(degree):
                monomials = ((index,) * degree for index in self._variables)
            monomial_weights = {
                _build_powers(*indices): max((weights[index] for index in indices), default=1.0)
                for indices in monomials
            }
            total = sum(monomial_weights.values())
            for powers, weight in monomial_weights.items():
                yield (powers, None), degree_weight * weight / total

    def _generate_family_terms(
        self, family: TermFamily, state_index: int, weights: dict[int, float]
    ) -> Iterator[tuple[TermStructure, float]]:
        enumerate_arguments = combinations if family.is_symmetric else permutations
        argument_weights = {
            arguments: max(weights[index] for index in arguments)
            for arguments in enumerate_arguments(self._variables, family.variable_count)
        }
        total = sum(argument_weights.values())
        for arguments, argument_weight in argument_weights.items():
            if self._is_sparse and len(arguments) > 1 and state_index not in arguments:
                continue
            if (factor := self._get_factor(family, arguments)) is None:
                continue
            odds = family.weight * self._evaluate_domain(family, arguments) * (argument_weight / total)
            others = [index for index in self._variables if index not in arguments]
            if self._is_sparse and state_index not in arguments:
                others = [index for index in others if index == state_index]
            for kind, kind_odds in family.monomial_odds.items():
                monomials = self._list_monomial_factors(kind, arguments, others, state_index)
                monomial_weights = [
                    weights[powers[0][0]] if len(powers) == 1 else 1.0 for powers in monomials
                ]
                for powers, weight in zip(monomials, monomial_weights, strict=True):
                    yield (powers, factor), odds * kind_odds * weight / sum(monomial_weights)

    def _list_monomial_factors(
        self, kind: str, arguments: tuple[int, ...], others: list[int], state_index: int
    ) -> list[Powers]:
        match kind:
            case "one":
                return [()]
            case "own" | "other":
                return [((index, 1),) for index in (arguments if kind == "own" else others)]
            case "both":
                return [_build_powers(*arguments)]
            case "inverse":
                return [((i, -1),) for i in others if self._ranges[i].low * self._ranges[i].high > 0]
        pairs = enumerate_factors(others, 2)
        return [_build_powers(*pair) for pair in pairs if pair[0] == pair[1] or state_index in pair]

    def _evaluate_domain(self, family: TermFamily, arguments: tuple[int, ...]) -> float:
        return family.domain(*(self._ranges[index] for index in arguments)) if family.domain else 1.0

    def _build_factor(self, family: TermFamily, arguments: tuple[int, ...]) -> NonlinearFactor | None:
        """The family on these variables, or None where it does not apply."""
        if not (weight := self._evaluate_domain(family, arguments)) or weight < 0:
            return None
        tree = family.build_tree(arguments)
        if family.initial_values is None:
            grid = build_scaled_grid(tree, family.parameter_count, self._rms)
        else:
            grid = family.build_grid([self._ranges[index] for index in arguments])
        if family not in self.user_families:
            return NonlinearFactor(family.name, arguments, tree, grid)
        grid = select_usable_starts(tree, grid, self._points)
        if not len(grid):
            return None
        factor = NonlinearFactor(family.name, arguments, tree, grid)
        self._user_factors[factor] = family
        return factor
