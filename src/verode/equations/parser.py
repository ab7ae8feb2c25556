"""Parse one expression into a tree. The text is never evaluated."""

import math
import re
from collections.abc import Mapping
from typing import NoReturn

from verode import limits
from verode.equations.tree import (
    FUNCTIONS,
    ZERO,
    Node,
    make_constant,
    make_number,
    make_product,
    make_sum,
    make_variable,
    walk_tree,
)
from verode.errors import InputError

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN_ALIASES = {"^": "**", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*", "\N{MIDDLE DOT}": "*"}
_TOKEN_ALIASES |= {"Abs": "abs", "ln": "log"}


class ExpressionParser:
    """A recursive-descent parser. Literals become free constants, except non-negative integer exponents.

    Attributes:
        names: the index of the variable that each accepted name stands for.
        constants: the values of the free constants of every expression parsed so far.
    """

    def __init__(self, names: Mapping[str, int]) -> None:
        self.names = names
        self.constants: list[float] = []
        # A label such as "x (m)" is one token. The longest is tried first.
        labels = [name for name in names if not name.isidentifier()]
        labels = [label for label in labels if label.strip() and not re.match(_NUMBER, label)]
        labels.sort(key=len, reverse=True)
        self._token_pattern = re.compile("|".join([*map(re.escape, labels), _NUMBER, r"\w+|\*\*|\S"]))

    def parse_text(self, text: str) -> Node:
        """Return the tree of `text`, or raise InputError with the cause."""
        remedy = "Use a shorter equation."
        limits.enforce_limit(len(text), limits.MAX_EQUATION_CHARACTERS, "characters in an equation", remedy)
        self._text, self._depth = text, 0
        # A stack: the next token is the last.
        self._tokens = [
            token if token in self.names else _TOKEN_ALIASES.get(token, token)
            for token in reversed(self._token_pattern.findall(text))
        ]
        node = self._parse_sum()
        if self._tokens:
            self._raise_error(f"{self._peek_token()!r} is not expected there")
        node_count = sum(1 for _ in walk_tree(node))
        limits.enforce_limit(node_count, limits.MAX_EQUATION_NODES, "nodes in an equation's tree", remedy)
        if node.op == "constant" and self.constants[node.slot] == 0:
            self.constants.pop()
            return ZERO
        return node

    def _raise_error(self, cause: str) -> NoReturn:
        excerpt = self._text if len(self._text) <= 120 else self._text[:117] + "..."
        raise InputError(f"Cannot read the expression {excerpt.strip()!r}: {cause}.")

    def _peek_token(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _accept_token(self, token: str) -> bool:
        """Consume the next token if it is `token`."""
        if self._peek_token() != token:
            return False
        self._tokens.pop()
        return True

    def _increase_depth(self) -> None:
        self._depth += 1
        if self._depth > limits.MAX_EQUATION_DEPTH:
            self._raise_error(f"it is nested more deeply than the limit of {limits.MAX_EQUATION_DEPTH}")

    def _parse_sum(self) -> Node:
        terms = [self._parse_product()]
        while self._peek_token() in ("+", "-"):
            sign = self._tokens.pop()
            term = self._parse_product()
            terms.append(term if sign == "+" else self._negate_node(term))
        return make_sum(*terms)

    def _parse_product(self) -> Node:
        outer_depth = self._depth
        factors = [self._parse_factor()]
        while (token := self._peek_token()) not in ("", "+", "-", ")"):
            if self._accept_token("/"):
                self._increase_depth()
                factors = [Node("div", (make_product(*factors), self._parse_factor()))]
            elif self._accept_token("*"):
                factors.append(self._parse_factor())
            elif token == "1" and factors[-1].op == "constant":
                self._tokens.pop()  # PySINDy writes a constant term as "0.5 1".
            elif re.fullmatch(_NUMBER, token):
                self._raise_error(f"an operator is missing before {token}")
            else:
                factors.append(self._parse_factor())
        self._depth = outer_depth
        return make_product(*factors)

    def _parse_factor(self) -> Node:
        """An atom, with any signs before it and any exponent after it."""
        self._increase_depth()
        if self._accept_token("-"):
            node = self._negate_node(self._parse_factor())
        elif self._accept_token("+"):
            node = self._parse_factor()
        else:
            node = self._parse_atom()
            if self._accept_token("**"):
                node = Node("pow", (node, self._parse_exponent()))
        self._depth -= 1
        return node

    def _parse_exponent(self) -> Node:
        node = self._parse_factor()
        if node.op == "constant" and (value := self.constants[node.slot]) >= 0 and value.is_integer():
            return make_number(self.constants.pop())
        return node

    def _parse_atom(self) -> Node:
        if not self._tokens:
            self._raise_error("it ends too early")
        token = self._tokens.pop()
        if token in FUNCTIONS and self._accept_token("("):
            return Node(token, (self._parse_group(),))
        if token in self.names:
            return make_variable(self.names[token])
        if token == "(":
            return self._parse_group()
        if token == "pi":
            return make_number(math.pi)
        if re.fullmatch(_NUMBER, token):
            if not math.isfinite(float(token)):
                self._raise_error(f"{token[:30]} is too large")
            self.constants.append(float(token))
            return make_constant(len(self.constants) - 1)
        hint = f"The variables are {', '.join(self.names)}; the functions are {', '.join(FUNCTIONS)}"
        self._raise_error(f"{token[:30]!r} is not expected there. {hint}")

    def _parse_group(self) -> Node:
        """The expression after an opening parenthesis, and the closing one."""
        node = self._parse_sum()
        if not self._accept_token(")"):
            self._raise_error("a parenthesis is not closed")
        return node

    def _negate_node(self, node: Node) -> Node:
        """The sign goes into a leading constant, where there is one."""
        first_factor = node
        while first_factor.op in ("mul", "div"):
            first_factor = first_factor.args[0]
        if first_factor.op != "constant":
            return Node("neg", (node,))
        self.constants[first_factor.slot] *= -1
        return node
