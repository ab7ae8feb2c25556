"""Enumerate and evaluate monomials. Stored reductions rely on the order: by degree, then lexicographic."""

from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from verode.arrays import Floats, Ints


def enumerate_factors(variables: Iterable[int], degree: int) -> Iterator[tuple[int, ...]]:
    """Each monomial of exactly `degree`, as the indices of its factors: (0, 0, 2) is x0**2 * x2."""
    return combinations_with_replacement(variables, degree)


def enumerate_exponents(variable_count: int, max_degree: int) -> Iterator[tuple[int, ...]]:
    """Each monomial up to `max_degree`, lazily, as its exponent of every variable."""
    variables = range(variable_count)
    for degree in range(max_degree + 1):
        for factors in enumerate_factors(variables, degree):
            yield tuple(map(factors.count, variables))


def evaluate_monomials(exponents: Ints, points: Floats) -> Floats:
    """exponents: (monomials, variables). points: (points, variables). Returns (points, monomials)."""
    return np.prod(points[:, None, :] ** exponents, axis=2)
