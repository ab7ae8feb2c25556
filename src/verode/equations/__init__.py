"""A system of equations: its trees, parser, canonical form, text and exports."""

from verode.equations.reading import parse_expression, parse_system, parse_systems
from verode.equations.symbols import Symbols, make_safe_symbols
from verode.equations.system import System

__all__ = ["Symbols", "System", "make_safe_symbols", "parse_expression", "parse_system", "parse_systems"]
