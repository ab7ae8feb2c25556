"""What the user already knows. Names are symbols or labels; texts are parsed, never evaluated."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | dict) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_wrap_in_list)]


class Knowledge(BaseModel):
    """Every entry becomes a verifier. A single entry may stand for a list of one.

    Attributes:
        required: terms that a state's equation must hold, with any coefficient: {"v": ["sin(x)"]}.
        forbidden: terms or functions that no equation may hold: ["x*v", "exp"].
        known: the right-hand side of a state's equation, constants included: {"x": "v"}.
        non_negative: states that never fall below zero.
        conserved: expressions that stay constant along every run: ["S + I + R"].
        symmetries: maps of solutions to solutions, by the states that change: [{"x": "-x", "y": "-y"}].
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    required: dict[str, Texts] = {}
    forbidden: Texts = ()
    known: dict[str, str] = {}
    non_negative: Texts = ()
    conserved: Texts = ()
    symmetries: Annotated[tuple[dict[str, str], ...], BeforeValidator(_wrap_in_list)] = ()

    def __bool__(self) -> bool:
        return any(value for _, value in self)
