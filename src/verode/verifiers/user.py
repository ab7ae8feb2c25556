"""The user's own verifiers: Verifier objects, and plain functions of a Model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from verode.candidates.candidate import ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.errors import InputError
from verode.model.model import Model
from verode.verifiers.base import Check, Verifier

UserVerifier: TypeAlias = Verifier | Callable[[Model], Any]
UserVerifiers: TypeAlias = UserVerifier | Sequence[UserVerifier] | None

FUNCTION_CHECK_NAME = "custom"


@dataclass(frozen=True)
class GuardedVerifier:
    """Records an exception or an invalid result of the user's code as a crashed Check named `name`.

    `run_test` returns a Check, True or False, or a pair (value, limit) that passes when value <= limit.
    """

    run_test: Callable[[ScoredCandidate, Trajectories], Any]
    name: str

    def verify(self, candidate: ScoredCandidate, data: Trajectories) -> Check:
        try:
            result = self.run_test(candidate, _make_read_only(data))
        except Exception as error:  # noqa: BLE001 - any fault of the user's code is recorded, not raised
            return self._record_crash(f"it raised {type(error).__name__}: {error}")
        match result:
            case bool() | np.bool_():
                return Check.at_most(
                    self.name, float(not result), 0, f"Your verifier returned {bool(result)}."
                )
            case (Real() as value, Real() as limit):
                explanation = "The value and the limit that your verifier returned."
                return Check.at_most(self.name, float(value), float(limit), explanation)
            case Check(str(), "passed" | "failed" | "not applicable", Real(), Real()):
                return result
        return self._record_crash(
            f"it returned {result!r:.80}, and must return a Check, True, False or (value, limit)"
        )

    def _record_crash(self, cause: str) -> Check:
        explanation = f"Your verifier crashed, so these equations were not verified: {cause}"
        return Check(self.name, "failed", explanation=explanation, crashed=True)


def _make_read_only(data: Trajectories) -> Trajectories:
    """Views that refuse writes, since the result and the report hold the same arrays."""
    names = ("t", "x", "parameters", "inputs")
    runs = []
    for run in data.runs:
        views = {name: getattr(run, name).view() for name in names}
        for view in views.values():
            view.flags.writeable = False
        runs.append(replace(run, **views))
    return data.with_runs(runs)


def guard_user_verifiers(verifiers: UserVerifiers) -> list[Verifier]:
    """Wrap each entry so that an exception in it fails a candidate and not the discovery.

    Raises:
        InputError: an entry is neither a Verifier nor a function.
    """
    if verifiers is None:
        return []
    entries = verifiers if isinstance(verifiers, list | tuple) else [verifiers]
    return [_guard_verifier(entry) for entry in entries]


def _guard_verifier(entry: Any) -> Verifier:
    if isinstance(entry, type):
        raise InputError(
            f"`verifier` holds the class {entry.__name__}. Pass an instance: {entry.__name__}()."
        )
    if callable(getattr(entry, "verify", None)):
        return GuardedVerifier(entry.verify, str(getattr(entry, "name", type(entry).__name__)))
    if not callable(entry):
        raise InputError(
            f"`verifier` holds {entry!r:.60}. It takes objects with a method verify(candidate, data), "
            "and functions of a Model."
        )

    def call_function(candidate: ScoredCandidate, data: Trajectories) -> Any:
        result = entry(candidate.to_model(data))
        return replace(result, name=FUNCTION_CHECK_NAME) if isinstance(result, Check) else result

    return GuardedVerifier(call_function, FUNCTION_CHECK_NAME)
