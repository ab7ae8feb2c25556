"""Verifiers of the terms that the equations must contain, or must not."""

from verode.arrays import Floats
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.equations.tree import FUNCTIONS, walk_tree
from verode.terms.patterns import TermPattern
from verode.verifiers.base import Check

ForbiddenEntry = TermPattern | str
"""A term, or the name of a function."""


def parse_forbidden_entry(text: str, data: Trajectories) -> ForbiddenEntry:
    return text.strip() if text.strip() in FUNCTIONS else TermPattern.from_text(text, data)


def check_required_terms(required: list[tuple[int, TermPattern]], name: str, system: System) -> Check:
    """`required` holds pairs of a state's index and a term of its equation."""
    violations = [
        f"{system.symbols.states[index]}' lacks {term.text}"
        for index, term in required
        if not term.is_in(system, index)
    ]
    return _check_violations(name, violations, "Every required term is there.")


def check_forbidden_terms(
    points: Floats, forbidden: list[ForbiddenEntry], name: str, system: System
) -> Check:
    """A term also counts if another one has nearly its values at `points`, (points, variables)."""
    violations = [
        f"{state}' holds {entry if isinstance(entry, str) else entry.text}"
        for index, state in enumerate(system.symbols.states)
        for entry in forbidden
        if _has_entry(system, index, entry, points)
    ]
    return _check_violations(name, violations, "Nothing forbidden is there.")


def _has_entry(system: System, state_index: int, entry: ForbiddenEntry, points: Floats) -> bool:
    if isinstance(entry, str):
        return any(node.op == entry for node in walk_tree(system.rhs[state_index]))
    return entry.is_in(system, state_index) or entry.is_imitated(system, state_index, points)


def _check_violations(name: str, violations: list[str], success_message: str) -> Check:
    explanation = f"{'; '.join(violations)}." if violations else success_message
    return Check.at_most(name, len(violations), 0, explanation)
