"""Families of non-polynomial terms. A term is a family's formula on some variables, times a monomial."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.equations.parser import ExpressionParser
from verode.equations.tree import Node, make_constant, make_number, make_variable, replace_leaves, walk_tree
from verode.errors import InputError

_VARIABLE_NAMES = ("x", "y")
_PARAMETER_NAMES = ("a", "b", "c")
_MONOMIAL_KINDS = ("one", "own", "other", "both", "square", "inverse")


class VariableRange(NamedTuple):
    """The values that one variable takes in the data.

    Attributes:
        rms: their root mean square.
        is_positive: whether they are never negative, but for noise.
    """

    low: float
    high: float
    rms: float
    is_positive: bool

    @property
    def span(self) -> float:
        return self.high - self.low


@dataclass(frozen=True, eq=False)
class TermFamily:
    """A kind of term, which the library offers on every variable or ordered pair of variables.

    Attributes:
        name: its label. Families of one name count as one kind in the prior.
        formula: the term without its coefficient, such as `x*exp(a*y)`. x and y stand for any two states or
            inputs, whatever those are called. a, b and c are nonlinear parameters, which are fitted. Numbers
            stay fixed.
        weight: how many such terms a typical equation holds, above 0 and at most 1. The default is a little
            above that of the likeliest built-in family.
        domain: maps the VariableRange of x, and of y if used, to a factor on `weight`. 0 or False rules
            those variables out. By default the term is offered wherever it is finite on the data.
        monomial_odds: the odds of each kind of monomial that multiplies the formula: "one", "own" (x or y),
            "both" (x*y), "other" (another variable), "square" (a product of two others), "inverse" (1/other).
        initial_values: (starts, nonlinear parameters), or a function of those ranges that returns them. By
            default they are scaled to the data. A fit stays within 4 times the largest magnitude, and keeps
            a sign that all starts share.
        is_symmetric: whether swapping x and y gives the same term, so that one order is enough.

    Raises:
        InputError: an attribute is invalid. The message names it.
    """

    name: str
    formula: str
    weight: float = 0.1
    domain: Callable[..., float] | None = None
    monomial_odds: Mapping[str, float] = field(default_factory=lambda: {"one": 1.0})
    initial_values: Callable[..., Any] | Sequence[Any] | Floats | None = None
    is_symmetric: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.formula, str)):
            raise InputError(
                f"A TermFamily needs a name and a formula as text, not {self.name!r} and {self.formula!r}."
            )
        self._validate_formula()
        self._validate_odds()
        self._validate_callables()
        if self.initial_values is not None and not callable(self.initial_values):
            self.build_grid(())

    @cached_property
    def template(self) -> Node:
        """The formula's tree: x and y are variables 0 and 1, and the nonlinear parameters free constants."""
        names = (*_VARIABLE_NAMES, *_PARAMETER_NAMES)
        parser = ExpressionParser({name: index for index, name in enumerate(names)})
        try:
            tree = parser.parse_text(self.formula)
        except InputError as error:
            raise InputError(
                f"{error} A term's formula uses x and y for any variables, and a, b, c for fitted constants."
            ) from None
        used_slots = {node.slot for node in walk_tree(tree) if node.op == "variable"}
        parameter_slots = sorted(slot for slot in used_slots if names[slot] in _PARAMETER_NAMES)

        def convert_leaf(leaf: Node) -> Node:
            if leaf.op == "constant":
                return make_number(parser.constants[leaf.slot])
            if leaf.op == "variable" and leaf.slot in parameter_slots:
                return make_constant(parameter_slots.index(leaf.slot))
            return leaf

        return replace_leaves(tree, convert_leaf)

    @cached_property
    def variable_count(self) -> int:
        """1, or 2 if the formula uses y."""
        return 2 if make_variable(1) in walk_tree(self.template) else 1

    @cached_property
    def parameter_count(self) -> int:
        """How many of a, b and c the formula uses."""
        return len({node.slot for node in walk_tree(self.template) if node.op == "constant"})

    def build_tree(self, variables: tuple[int, ...]) -> Node:
        """The formula's tree, with x and y replaced by the variables of these indices."""
        if variables not in self._trees:
            self._trees[variables] = replace_leaves(
                self.template,
                lambda leaf: make_variable(variables[leaf.slot]) if leaf.op == "variable" else leaf,
            )
        return self._trees[variables]

    def build_grid(self, ranges: Sequence[VariableRange]) -> Floats:
        """(starts, nonlinear parameters): `initial_values` for variables of these ranges."""
        values = self.initial_values(*ranges) if callable(self.initial_values) else self.initial_values
        try:
            grid = np.array(values, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError):
            grid = np.empty((0, 0))
        if grid.ndim == 1:
            grid = grid[:, None] if self.parameter_count == 1 else grid[None]
        # The grid's magnitudes set the bounds and the steps of the fit, so no column may be all zero.
        if grid.shape[1:] != (self.parameter_count,) or not (
            np.isfinite(grid).all() and grid.any(axis=0).all()
        ):
            raise InputError(
                f"The initial_values of the term {self.formula!r} must be rows of {self.parameter_count} "
                f"finite numbers, one for each fitted constant, and not all 0 for any; they are {values!r}."
            )
        return grid

    @cached_property
    def _trees(self) -> dict[tuple[int, ...], Node]:
        return {}

    def _validate_callables(self) -> None:
        for name, function in (("domain", self.domain), ("initial_values", self.initial_values)):
            if not callable(function):
                continue
            try:
                inspect.signature(function).bind(*range(self.variable_count))
            except TypeError:
                raise InputError(
                    f"The {name} of the term {self.formula!r} must take {self.variable_count} argument(s): "
                    "a VariableRange for each of its variables."
                ) from None

    def _validate_formula(self) -> None:
        nodes = list(walk_tree(self.template))
        if make_variable(0) not in nodes:
            raise InputError(f"The term {self.formula!r} must use x, which stands for its first variable.")
        if any(node.op == "constant" and nodes.count(node) == 1 for node in _list_factors(self.template)):
            raise InputError(
                f"A fitted constant multiplies the whole term {self.formula!r}. "
                "Leave it out: every term gets a coefficient."
            )

    def _validate_odds(self) -> None:
        if not (isinstance(self.weight, Real) and 0 < float(self.weight) <= 1):
            raise InputError(
                f"The weight of the term {self.formula!r} must be above 0 and at most 1, not {self.weight!r}."
            )
        if self.domain is not None and not callable(self.domain):
            raise InputError(f"The domain of the term {self.formula!r} must be a function: {self.domain!r}.")
        odds = self.monomial_odds if isinstance(self.monomial_odds, Mapping) else {}
        are_positive = all(isinstance(value, Real) and 0 < float(value) < np.inf for value in odds.values())
        if not (odds and are_positive and set(odds) <= set(_MONOMIAL_KINDS)):
            raise InputError(
                f"The monomial_odds of the term {self.formula!r} must map some of "
                f"{', '.join(_MONOMIAL_KINDS)} to positive numbers, not {self.monomial_odds!r}."
            )


def _list_factors(node: Node) -> list[Node]:
    """The operands of the outermost products, quotients and negations."""
    if node.op not in ("mul", "div", "neg"):
        return [node]
    return [factor for operand in node.args for factor in _list_factors(operand)]


def parse_term_families(value: Any) -> tuple[TermFamily, ...]:
    """Read one entry or a list: each a TermFamily, a formula, or a mapping of TermFamily's attributes."""
    entries = value if isinstance(value, list | tuple) else [value]
    return tuple(map(_parse_term_family, entries))


def _parse_term_family(entry: Any) -> TermFamily:
    if isinstance(entry, TermFamily):
        return entry
    if isinstance(entry, str):
        return TermFamily(entry or "term", entry)
    attributes = TermFamily.__dataclass_fields__
    if isinstance(entry, Mapping) and "formula" in entry and set(entry) <= set(attributes):
        return TermFamily(**{"name": entry["formula"], **entry})
    raise InputError(
        f"Each of `terms` must be a formula such as 'x*exp(a*y)', a TermFamily, or a mapping with a formula "
        f"and keys among {', '.join(attributes)}; not {entry!r}."
    )
