import math

import numpy as np
import pytest

from verode.regression.monomials import enumerate_exponents, enumerate_factors, evaluate_monomials


def test_monomials_come_by_degree_and_then_in_lexicographic_order():
    assert list(enumerate_exponents(2, 2)) == [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    assert list(enumerate_factors([3, 5], 2)) == [(3, 3), (3, 5), (5, 5)]


@pytest.mark.parametrize(("variable_count", "degree"), [(0, 3), (1, 5), (3, 4), (6, 3)])
def test_the_count_is_the_binomial_coefficient(variable_count, degree):
    exponents = list(enumerate_exponents(variable_count, degree))
    assert len(exponents) == len(set(exponents)) == math.comb(variable_count + degree, degree)


def test_values_are_products_of_powers():
    values = evaluate_monomials(np.array([[0, 0], [2, 1]]), np.array([[3.0, -2.0]]))
    assert values.tolist() == [[1.0, -18.0]]
