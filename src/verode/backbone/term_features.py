"""The features of a term that no edit changes. None names a family, so families can be added."""

from functools import lru_cache

import numpy as np

from verode.arrays import Floats
from verode.equations import Symbols
from verode.equations.tree import Node, walk_tree
from verode.regression.least_squares import solve_ridge
from verode.terms.additive import Term
from verode.terms.fitting.regression import TermRegression

_OPERATIONS = (("sin", "tan"), ("cos",), ("exp",), ("tanh",), ("log", "sqrt"), ("abs",), ("div",), ("pow",))
STRUCTURE_FEATURE_COUNT = 13 + len(_OPERATIONS)
_JOINT_TERM_COUNT, _REWEIGHTING_COUNT = 70, 6


def compute_structure_features(term: Term, state_index: int, symbols: Symbols) -> list[float]:
    """STRUCTURE_FEATURE_COUNT numbers of order one, for a term in the equation of `state_index`."""
    first_parameter, first_input = len(symbols.states), len(symbols.states) + len(symbols.parameters)
    exponents = {index: power for index, power in term.powers if not first_parameter <= index < first_input}
    arguments = term.factor.variables if term.factor else ()
    degree = sum(exponents.values())
    return [
        degree / 2,
        degree % 2,
        len(exponents) / 2,
        exponents.get(state_index, 0) / 2,
        state_index in exponents,
        not exponents and not arguments,
        any(power < 0 for _, power in term.powers),
        len(term.powers) > len(exponents),
        any(index >= first_input for index in (*exponents, *arguments)),
        len(arguments),
        state_index in arguments,
        any(index in exponents for index in arguments),
        len(term.nonlinear_parameters),
        *(_flag_operations(term.factor.tree) if term.factor else [False] * len(_OPERATIONS)),
    ]


@lru_cache(maxsize=4096)
def _flag_operations(tree: Node) -> tuple[bool, ...]:
    used = {node.op for node in walk_tree(tree)}
    return tuple(not used.isdisjoint(operations) for operations in _OPERATIONS)


def compute_joint_coefficients(regression: TermRegression) -> Floats:
    """(2, columns): coefficients for a unit target, when the likeliest terms are all fitted together.

    The first row is a ridge regression, and the second is reweighted towards sparsity. They reveal terms that
    help only together, which adding one term at a time cannot.
    """
    problem = regression.problem
    single_columns = np.flatnonzero(np.bincount(regression.groups)[regression.groups] == 1)
    selected = single_columns[np.argsort(regression.costs[single_columns], kind="stable")[:_JOINT_TERM_COUNT]]
    total_squares = problem.target @ problem.target + problem.noise_rss
    columns, target = regression.columns[selected], problem.target / np.sqrt(total_squares)
    gram, moments = columns @ columns.T, columns @ target
    odds = np.exp(-regression.costs[selected])
    prior_std = np.sqrt(odds)
    variance = min_variance = max(float(problem.noise_rss / total_squares / len(target)), 1e-13)
    result = np.zeros((2, len(regression.columns)))
    for iteration in range(_REWEIGHTING_COUNT):
        coefficients = prior_std * solve_ridge(
            gram * prior_std * prior_std[:, None], prior_std * moments, variance
        )
        result[min(iteration, 1), selected] = coefficients
        variance = 4 * max(min_variance, float(np.mean((target - coefficients @ columns) ** 2)))
        prior_std = np.minimum(np.abs(coefficients), 3.0) * odds**0.1
    return result
