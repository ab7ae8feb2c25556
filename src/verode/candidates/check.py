"""A verifier's result."""

import math
from dataclasses import dataclass
from typing import Literal

Decision = Literal["passed", "failed", "not applicable"]


@dataclass(frozen=True)
class Check:
    """One verifier's result on one candidate. Make one with `at_most` or `not_applicable`.

    Attributes:
        name: the row in `Discovery.verifiers`, and the column in `Discovery.candidates`.
        value: what was measured. Smaller is better, and NaN means that nothing was.
        limit: the largest `value` that passes.
        explanation: a sentence for the report.
        crashed: a user's verifier raised an exception, which says nothing about the candidate.
        caveat: a sentence on why a pass is too weak for the equations to count as identified.
    """

    name: str
    decision: Decision
    value: float = math.nan
    limit: float = math.nan
    explanation: str = ""
    crashed: bool = False
    caveat: str = ""

    @property
    def failed(self) -> bool:
        return self.decision == "failed"

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, explanation: str = "") -> "Check":
        """Pass when `value` is finite and within `limit`. A NaN value fails, and is recorded as infinite."""
        value = math.inf if math.isnan(value) else float(value)
        is_passed = math.isfinite(value) and value <= limit
        return cls(name, "passed" if is_passed else "failed", value, float(limit), explanation)

    @classmethod
    def not_applicable(cls, name: str, reason: str) -> "Check":
        """Neither pass nor fail the candidate."""
        return cls(name, "not applicable", explanation=reason)
