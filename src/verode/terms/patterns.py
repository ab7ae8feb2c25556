"""Recognise a term that the user names, whatever its coefficient."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Trajectories
from verode.equations import System, parse_expression
from verode.equations.canonical import compute_canonical_key, compute_structure_key
from verode.equations.tree import Node, get_summands, make_product, split_coefficient, walk_tree
from verode.errors import InputError
from verode.rollout import evaluate_system

# A term imitates another if its best multiple differs by less than this fraction of the other's variation.
_MAX_RELATIVE_DISTANCE = 0.03


def _expand_products(node: Node, constants: tuple[float, ...]) -> frozenset[Hashable]:
    """The terms once it is multiplied out, without their coefficients."""
    expanded = cast(frozenset[tuple[Hashable, str]], compute_canonical_key(node, constants))
    return frozenset(product for product, _ in expanded)


def _compute_form(term: Node) -> Hashable:
    """A term as written, whatever the values of its constants."""
    if term.op == "neg":
        return _compute_form(term.args[0])
    return compute_structure_key(_remove_scalings(split_coefficient(term)[1]))


def _remove_scalings(node: Node) -> Node:
    """Without constant factors at any depth, so that sin(1.003*x) counts as sin(x)."""
    if node.op == "mul":
        return make_product(*(_remove_scalings(arg) for arg in node.args if arg.op != "constant"))
    return node._replace(args=tuple(map(_remove_scalings, node.args)))


@dataclass(frozen=True)
class TermPattern:
    """One additive term, with any coefficient.

    Attributes:
        form: identifies the term as it is written.
        products: identifies it once it is multiplied out.
    """

    text: str
    form: Hashable
    products: frozenset[Hashable]
    parsed: System

    @classmethod
    def from_text(cls, text: str, data: Trajectories) -> "TermPattern":
        parsed = parse_expression(text, data.symbols, data.labels)
        rhs = parsed.rhs[0]
        products = _expand_products(rhs, parsed.constants)
        if len(get_summands(rhs)) != 1 or not products:
            raise InputError(f"{text!r} in the knowledge is not one term. List the terms one by one.")
        return cls(text, _compute_form(rhs), products, parsed)

    def is_in(self, system: System, state_index: int) -> bool:
        rhs, constants = system.rhs[state_index], system.constants
        is_written = any(
            _compute_form(term) == self.form and _expand_products(term, constants)
            for term in get_summands(rhs)
        )
        return is_written or self.products <= _expand_products(rhs, constants)

    def is_imitated(self, system: System, state_index: int, points: Floats) -> bool:
        """Whether the constants inside another term have turned it into this one, as in x**2.001."""
        terms = (split_coefficient(summand)[1] for summand in get_summands(system.rhs[state_index]))
        adjustable = tuple(term for term in terms if any(node.op == "constant" for node in walk_tree(term)))
        if not adjustable:
            return False
        pattern_values = evaluate_system(self.parsed, points)
        term_values = evaluate_system(replace(system, rhs=adjustable), points)
        is_finite = np.isfinite(pattern_values[:, 0]) & np.isfinite(term_values).all(axis=1)
        pattern_values, term_values = pattern_values[is_finite], term_values[is_finite]
        coefficients = (pattern_values * term_values).sum(axis=0) / (term_values**2).sum(axis=0)
        distances = np.linalg.norm(pattern_values - term_values * coefficients, axis=0)
        mean = pattern_values.sum() / max(len(pattern_values), 1)
        variation = np.linalg.norm(pattern_values - mean) or 0.1 * np.linalg.norm(pattern_values)
        return bool((distances < _MAX_RELATIVE_DISTANCE * variation).any())
