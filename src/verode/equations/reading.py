"""Parse whole systems from text, as people and other tools write them."""

import re
from collections.abc import Mapping, Sequence

from verode.equations.parser import ExpressionParser
from verode.equations.symbols import Symbols, make_safe_symbols
from verode.equations.system import System
from verode.errors import InputError

Labels = Mapping[str, str] | None
_DERIVATIVE_PATTERNS = (r"\((.+)\)'", r"(.+)'", r"d\s*\((.+)\)\s*/\s*dt", r"d(.+?)\s*/\s*dt", r"(.+)_dot")
_SECOND_DERIVATIVE_PATTERNS = (
    r"\((.+)\)''",
    r"(.+)(?:''|\"|_ddot)",
    r"d(?:\^?2|\*\*2|²)\s*\(?(.+?)\)?\s*/\s*dt(?:\^?2|\*\*2|²)",
)
# A longer left side is truncated before matching, since the patterns backtrack.
_MAX_LEFT_SIDE_LENGTH = 200


def find_velocity_symbols(symbols: Symbols) -> tuple[str, ...]:
    """The names of the states that second-order equations add: x_dot for x, unless that is taken."""
    names = [*symbols.variables, *(f"{state}_dot" for state in symbols.states)]
    return make_safe_symbols(names)[len(symbols.variables) :]


def is_second_order(text: str, symbols: Symbols, labels: Labels = None) -> bool:
    """Whether `text` gives the rate of a velocity that is not among `symbols`, as x'' or x_dot' does."""
    velocities = find_velocity_symbols(symbols)
    for equation in _split_equations(text):
        if "=" not in equation:
            continue
        left = _get_left_side(equation)
        index = _find_state_index(left, _SECOND_DERIVATIVE_PATTERNS, symbols, labels)
        if index is not None and f"{symbols.states[index]}_dot" not in symbols.states:
            return True
        if any(name in velocities for name in _capture_names(left, _DERIVATIVE_PATTERNS)):
            return True
    return False


def parse_expression(text: str, symbols: Symbols, labels: Labels = None) -> System:
    """Parse one expression into a System with a single right-hand side."""
    parser = ExpressionParser(_index_variable_names(symbols, labels))
    return System(symbols, (parser.parse_text(text),), tuple(parser.constants))


def parse_system(source: str | Mapping[str, str], symbols: Symbols, labels: Labels = None) -> System:
    """Parse one equation for each state. The text is never evaluated.

    Args:
        source: lines like `x' = v` or `dx/dt = v`, right-hand sides in the order of the states with `|` or
            `;` between them, or a mapping from states to right-hand sides.
        symbols: the names of the variables.
        labels: the user's header for each symbol, which the equations may use instead.

    Raises:
        InputError: an equation is malformed, repeated or missing.
    """
    names = _index_variable_names(symbols, labels)
    sides = _split_sides(source, symbols) if isinstance(source, str) else list(source.items())
    # With x_dot among the states, x' names it on a right side, and x'' = f stands for two equations.
    velocities = {state: f"{state}_dot" for state in symbols.states if f"{state}_dot" in symbols.states}
    for state, velocity in velocities.items():
        names = dict.fromkeys((f"{state}'", f"d{state}/dt"), names[velocity]) | names
    right_sides: dict[int, str] = {}
    implied_sides: dict[int, str] = {}
    for left, right in sides:
        index = _find_state_index(left.strip(), _SECOND_DERIVATIVE_PATTERNS, symbols, labels)
        if index is not None and left not in names:
            if symbols.states[index] not in velocities:
                raise InputError(
                    f"{left.strip()[:60]!r} is a second derivative, which needs the order 2 (--order 2)."
                )
            left = implied_sides[index] = velocities[symbols.states[index]]
        index = parse_state_index(left, symbols, labels)
        if index in right_sides:
            raise InputError(f"There are two equations for {symbols.states[index]!r}.")
        right_sides[index] = str(right)
    right_sides = implied_sides | right_sides
    first_order = [state for state, velocity in velocities.items() if names[velocity] not in right_sides]
    if implied_sides and first_order:
        state = first_order[0]
        raise InputError(f"Beside a second derivative, {state} needs one too: {state}'' = ...")
    if missing := [state for index, state in enumerate(symbols.states) if index not in right_sides]:
        raise InputError(
            f"There is no equation for {', '.join(missing)}. Give one for each state, "
            "or choose the states with --states."
        )
    parser = ExpressionParser(names)
    rhs = tuple(parser.parse_text(right_sides[index]) for index in range(len(symbols.states)))
    return System(symbols, rhs, tuple(parser.constants))


def parse_systems(text: str, symbols: Symbols, labels: Labels = None) -> list[System]:
    """Parse several systems, which are separated by blank lines or written one to a line."""
    systems = []
    for block in re.split(r"\n\s*\n", text):
        lines = _split_lines(block)
        if all(_count_equations(line, symbols, labels) == len(symbols.states) for line in lines):
            systems += [parse_system(line, symbols, labels) for line in lines]
        else:
            systems.append(parse_system("\n".join(lines), symbols, labels))
    if not systems:
        raise InputError("There are no equations in the text.")
    return systems


def parse_state_index(left: str, symbols: Symbols, labels: Labels = None) -> int:
    """The index of a state, from its name or from its derivative as an equation's left side writes it."""
    left = left.strip()
    if (index := _find_state_index(left, ("(.+)", *_DERIVATIVE_PATTERNS), symbols, labels)) is not None:
        return index
    raise InputError(
        f"{left[:60]!r} is not a state or the derivative of one. The states are {', '.join(symbols.states)}."
    )


def _index_variable_names(symbols: Symbols, labels: Labels) -> dict[str, int]:
    """Variable indices by symbol and by label, and by other tools' x0 and x_0 unless the data use those."""
    by_symbol = {name: index for index, name in enumerate(symbols.variables)}
    names = dict(by_symbol)
    for symbol, label in (labels or {}).items():
        if symbol in by_symbol and label not in by_symbol:
            names[label] = by_symbol[symbol]
    for name, index in names.items():
        match = re.fullmatch(r"x_?(\d+)", name)
        if match and match[1] != str(index):
            return names
    for index in range(len(symbols.states) + len(symbols.parameters)):
        names |= {f"x{index}": index, f"x_{index}": index}
    return names


def _count_equations(line: str, symbols: Symbols, labels: Labels) -> int:
    """The number of first-order equations in `line`. A second derivative counts as two."""
    count = 0
    for equation in _split_equations(line):
        index = _find_state_index(_get_left_side(equation), _SECOND_DERIVATIVE_PATTERNS, symbols, labels)
        count += 1 if index is None else 2
    return count


def _split_lines(text: str) -> list[str]:
    """The stripped lines that are neither blank nor comments."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def _split_equations(text: str) -> list[str]:
    return [part for line in _split_lines(text) for part in re.split(r"[|;]", line) if part.strip()]


def _get_left_side(equation: str) -> str:
    return equation.rpartition("=")[0].strip()


def _split_sides(text: str, symbols: Symbols) -> list[tuple[str, str]]:
    """The left and right side of each equation. If none has a left side, the states are taken in order."""
    equations = _split_equations(text)
    if all("=" in equation for equation in equations):
        partitions = [equation.rpartition("=") for equation in equations]
        return [(left, right) for left, _, right in partitions]
    if any("=" in equation for equation in equations) or len(equations) != len(symbols.states):
        raise InputError(
            f"There are {len(equations)} equations for the states {', '.join(symbols.states)}. "
            f'Write one for each, like "{symbols.states[0]}\' = ...", a line each or with ";" between them.'
        )
    return list(zip(symbols.states, equations, strict=True))


def _capture_names(left: str, patterns: Sequence[str]) -> list[str]:
    matches = (re.fullmatch(pattern, left[:_MAX_LEFT_SIDE_LENGTH]) for pattern in patterns)
    return [match[1].strip() for match in matches if match]


def _find_state_index(left: str, patterns: Sequence[str], symbols: Symbols, labels: Labels) -> int | None:
    """The index of the first state that one of `patterns` captures from `left`."""
    names = _index_variable_names(symbols, labels)
    for name in _capture_names(left, patterns):
        if name in names and names[name] < len(symbols.states):
            return names[name]
    return None
