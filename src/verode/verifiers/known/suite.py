"""Parse the user's knowledge, and build a verifier for each kind that is given."""

from collections.abc import Callable
from functools import partial

from verode.data.trajectories import Trajectories
from verode.data.variables import find_state_index, find_symbol_index
from verode.equations import System, parse_expression
from verode.terms.knowledge import Knowledge
from verode.terms.patterns import TermPattern
from verode.verifiers.base import Check, Verifier
from verode.verifiers.groups import SystemChecker, build_verifier_group
from verode.verifiers.known.field import VectorFieldChecker
from verode.verifiers.known.terms import check_forbidden_terms, check_required_terms, parse_forbidden_entry
from verode.verifiers.settings import VerifierSettings


def build_knowledge_verifiers(
    data: Trajectories, knowledge: Knowledge, settings: VerifierSettings
) -> list[Verifier]:
    """One verifier for each kind of entry in `knowledge`.

    Raises:
        InputError: a name or an expression cannot be parsed in the symbols of `data`.
    """
    if not knowledge:
        return []

    def analyse_data(data: Trajectories) -> SystemChecker:
        checkers = _build_checkers(data, knowledge, settings)
        return lambda system, _: (check_system(system) for check_system in checkers.values())

    return build_verifier_group(_build_checkers(data, knowledge, settings), analyse_data)


def _build_checkers(
    data: Trajectories, knowledge: Knowledge, settings: VerifierSettings
) -> dict[str, Callable[[System], Check]]:
    parse_text = partial(parse_expression, symbols=data.symbols, labels=data.labels)
    required = [
        (find_state_index(data, state, "knowledge.required"), TermPattern.from_text(text, data))
        for state, texts in knowledge.required.items()
        for text in texts
    ]
    known = {
        find_state_index(data, state, "knowledge.known"): parse_text(text)
        for state, text in knowledge.known.items()
    }
    symmetries = {}
    for images in knowledge.symmetries:
        description = ", ".join(f"{name} -> {text}" for name, text in images.items())
        symmetries[description] = {
            find_symbol_index(data.symbols.variables, data, name, "knowledge.symmetries"): parse_text(text)
            for name, text in images.items()
        }
    non_negative = [find_state_index(data, name, "knowledge.non_negative") for name in knowledge.non_negative]
    forbidden = [parse_forbidden_entry(text, data) for text in knowledge.forbidden]
    conserved = {text: parse_text(text) for text in knowledge.conserved}

    field = VectorFieldChecker.from_data(data, settings)
    kinds: list[tuple[str, Callable[..., Check], object]] = [
        ("required", check_required_terms, required),
        ("forbidden", partial(check_forbidden_terms, field.points), forbidden),
        ("known", field.check_known_equations, known),
        ("non_negative", field.check_non_negativity, non_negative),
        ("conserved", field.check_conservation, conserved),
        ("symmetry", field.check_symmetries, symmetries),
    ]
    return {name: partial(check_entries, entries, name) for name, check_entries, entries in kinds if entries}
