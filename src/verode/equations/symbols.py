"""The names that equations are written in."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from types import BuiltinFunctionType

from verode.equations.sympy_names import SYMPY_NAMES

_UNIT_SUFFIX = re.compile(r"\s+\(.*\)\s*$|\s*\[\D.*\]\s*$")
_MAX_STEM_LENGTH = 40
_BUILTIN_FUNCTIONS = [
    name for name, value in vars(builtins).items() if isinstance(value, BuiltinFunctionType)
]
# Names that SymPy or Python would read as something other than a variable.
_RESERVED_NAMES = frozenset([*SYMPY_NAMES, *keyword.kwlist, *_BUILTIN_FUNCTIONS, "np", "inf"])


@dataclass(frozen=True)
class Symbols:
    """The names of a system's variables, which are indexed in the order of these attributes.

    Attributes:
        states: the variables that have an equation.
        parameters: the variables that are constant within a run.
        inputs: the measured functions of time that drive the system.
    """

    states: tuple[str, ...]
    parameters: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return self.states + self.parameters + self.inputs


def make_safe_symbols(labels: Iterable[str]) -> tuple[str, ...]:
    """One distinct symbol per label. An ordinary name is kept; `S` becomes `S_`, and `x(1)` becomes `x_1`."""
    labels = list(labels)
    symbols: list[str] = []
    for index, label in enumerate(labels):
        stem = _make_identifier(label, index)
        symbol = f"{stem}_" if stem in _RESERVED_NAMES else stem
        suffix = 1
        while symbol in symbols or (symbol != label and symbol in labels):
            suffix += 1
            symbol = f"{stem}_{suffix}"
        symbols.append(symbol)
    return tuple(symbols)


def _make_identifier(label: str, index: int) -> str:
    """`label` without its unit, in ASCII. If nothing is left of it, x followed by `index`."""
    characters = unicodedata.normalize("NFKD", _UNIT_SUFFIX.sub("", label))
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", "".join(map(_transliterate_character, characters)))
    if stem != label or stem.startswith("_"):
        stem = stem.strip("_")[:_MAX_STEM_LENGTH]
    if not stem:
        return f"x{index}"
    return f"x{stem}" if stem[0].isdigit() else stem


def _transliterate_character(character: str) -> str:
    """A Greek letter becomes its name, and a combining accent is dropped."""
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if greek is None:
        return "" if unicodedata.combining(character) else character
    name = greek[2].lower().replace("lamda", "lambda")
    return name.capitalize() if greek[1] == "CAPITAL" else name
