"""The user's knowledge, as constraints on single terms."""

from collections.abc import Mapping

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Trajectories
from verode.data.variables import find_symbol_index
from verode.equations import Symbols, System
from verode.equations.reading import parse_expression, parse_state_index
from verode.equations.tree import FUNCTIONS, Node, make_constant, replace_leaves, split_coefficient, walk_tree
from verode.rollout import evaluate_system
from verode.terms.additive import NonlinearFactor, Term, TermStructure
from verode.terms.knowledge import Knowledge
from verode.terms.patterns import TermPattern

# Points at which a symmetry is tested. It holds exactly or not at all, so a few are enough.
_TEST_POINT_COUNT = 16


class TermConstraints:
    """Which terms each equation must hold, and which it may not.

    Attributes:
        known: the given right-hand sides, by state index.
        required: the terms that an equation must hold, by state index.
    """

    def __init__(
        self, knowledge: Knowledge, symbols: Symbols, labels: Mapping[str, str], points: Floats
    ) -> None:
        self._symbols, self._labels = symbols, labels
        self._header = Trajectories((), symbols, labels)
        self._test_points = points[np.linspace(0, len(points) - 1, _TEST_POINT_COUNT).astype(int)]
        self.known: dict[int, Node] = {
            parse_state_index(name, symbols, labels): self._parse_text(text).freeze_constants().rhs[0]
            for name, text in knowledge.known.items()
        }
        required = {parse_state_index(n, symbols, labels): texts for n, texts in knowledge.required.items()}
        self.required = {index: list(map(self._parse_term, texts)) for index, texts in required.items()}
        self._forbidden_functions = {name for name in knowledge.forbidden if name in FUNCTIONS}
        self._forbidden_patterns = [self._parse_pattern(t) for t in knowledge.forbidden if t not in FUNCTIONS]
        self._required_patterns = {i: list(map(self._parse_pattern, texts)) for i, texts in required.items()}
        reflections = map(self._find_reflection, knowledge.symmetries)
        self._reflections = [signs for signs in reflections if signs is not None]

    def is_allowed(self, structure: TermStructure, state_index: int) -> bool:
        """Whether a library term may join this equation. A required one may not join a second time."""
        powers, factor = structure
        nodes = walk_tree(factor.tree) if factor and self._forbidden_functions else ()
        if any(node.op in self._forbidden_functions for node in nodes):
            return False
        patterns = (*self._forbidden_patterns, *self._required_patterns.get(state_index, ()))
        if not (patterns or self._reflections):
            return True
        term = Term(powers, factor, tuple(factor.grid[0]) if factor else ())
        system = System(self._symbols, (term.build_tree(),), term.nonlinear_parameters)
        if any(pattern.is_in(system, 0) for pattern in patterns):
            return False
        return all(self._is_equivariant(term, state_index, signs) for signs in self._reflections)

    def _is_equivariant(self, term: Term, state_index: int, signs: Floats) -> bool:
        expected = signs[state_index] * term.evaluate(self._test_points)
        return np.allclose(term.evaluate(self._test_points * signs), expected, atol=0)

    def _parse_text(self, text: str) -> System:
        return parse_expression(text, self._symbols, self._labels)

    def _parse_pattern(self, text: str) -> TermPattern:
        return TermPattern.from_text(text, self._header)

    def _parse_term(self, text: str) -> Term:
        """The numbers inside it become nonlinear parameters, which start from those values."""
        system = self._parse_text(text)
        _, tree = split_coefficient(system.rhs[0])
        slots = [node.slot for node in walk_tree(tree) if node.op == "constant"]
        tree = replace_leaves(
            tree, lambda leaf: make_constant(slots.index(leaf.slot)) if leaf.op == "constant" else leaf
        )
        parameters = tuple(system.constants[slot] for slot in slots)
        variables = sorted({node.slot for node in walk_tree(tree) if node.op == "variable"})
        factor = NonlinearFactor("", tuple(variables), tree, np.array([parameters]).reshape(1, -1))
        return Term((), factor, parameters)

    def _find_reflection(self, symmetry: Mapping[str, str]) -> Floats | None:
        """(variables,): the signs of a symmetry that only flips signs. Any other is left to its verifier."""
        images = {
            find_symbol_index(self._symbols.variables, self._header, name, "knowledge.symmetries"): (
                evaluate_system(self._parse_text(text), self._test_points)[:, 0]
            )
            for name, text in symmetry.items()
        }
        signs = np.ones(self._test_points.shape[1])
        for index, image in images.items():
            original = self._test_points[:, index]
            signs[index] = 1 if np.allclose(image, original, atol=0) else -1
            if not np.allclose(image, signs[index] * original, atol=0):
                return None
        return signs
