"""A system of first-order ordinary differential equations."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from verode.equations.canonical import compute_canonical_key, compute_structure_key
from verode.equations.printing import to_sympy, to_text
from verode.equations.symbols import Symbols
from verode.equations.tree import (
    Node,
    get_summands,
    make_number,
    make_variable,
    replace_leaves,
    split_coefficient,
    walk_tree,
)

SHOWN_DIGITS = 6


@dataclass(frozen=True)
class System:
    """First-order differential equations as expression trees.

    Attributes:
        symbols: the names of the states, parameters and inputs.
        rhs: the right-hand side of each state.
        constants: the values of the free constants, by slot.
    """

    symbols: Symbols
    rhs: tuple[Node, ...]
    constants: tuple[float, ...] = ()

    def with_constants(self, values: Iterable[float]) -> "System":
        """The same equations, with `values` as their free constants."""
        return System(self.symbols, self.rhs, tuple(map(float, values)))

    def freeze_constants(self) -> "System":
        """The same equations, with no constant left free."""

        def freeze_leaf(leaf: Node) -> Node:
            return make_number(self.constants[leaf.slot]) if leaf.op == "constant" else leaf

        return System(self.symbols, tuple(replace_leaves(side, freeze_leaf) for side in self.rhs))

    @property
    def complexity(self) -> int:
        """The number of nodes in its trees."""
        return sum(1 for side in self.rhs for _ in walk_tree(side))

    def depends_on(self, name: str) -> bool:
        """Whether the variable `name` occurs in any equation."""
        leaf = make_variable(self.symbols.variables.index(name))
        return any(node == leaf for side in self.rhs for node in walk_tree(side))

    def compute_canonical_key(self) -> Hashable:
        """A key that is equal for differently written forms of the same equations."""
        return tuple(compute_canonical_key(side, self.constants) for side in self.rhs)

    def compute_structure_key(self) -> Hashable:
        """A key that ignores the order of operands and the values of the free constants."""
        return tuple(map(compute_structure_key, self.rhs))

    def format_expression(self, node: Node, digits: int | None = SHOWN_DIGITS) -> str:
        """The text of `node`, to `digits` significant digits, or at full precision if that is None."""
        return to_text(node, self.symbols.variables, self.constants, digits)

    def format_equations(self, digits: int | None = None) -> dict[str, str]:
        """The text of each right-hand side, by state. It has full precision unless `digits` is given."""
        sides = zip(self.symbols.states, self.rhs, strict=False)
        return {state: self.format_expression(side, digits) for state, side in sides}

    def format_terms(self, state: str) -> set[str]:
        """The additive terms of one equation, without their coefficients."""
        side = self.rhs[self.symbols.states.index(state)]
        unsigned = (term.args[0] if term.op == "neg" else term for term in get_summands(side))
        return {self.format_expression(split_coefficient(term)[1]) for term in unsigned}

    def to_sympy(self) -> dict[str, Any]:
        """Each right-hand side as a SymPy expression, by state."""
        sides = zip(self.symbols.states, self.rhs, strict=False)
        return {state: to_sympy(side, self.symbols.variables, self.constants) for state, side in sides}

    def __str__(self) -> str:
        return "\n".join(f"{state}' = {text}" for state, text in self.format_equations(SHOWN_DIGITS).items())
