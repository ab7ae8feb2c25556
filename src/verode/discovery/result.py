"""What a discovery returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.check import Check
from verode.data.matching import select_states
from verode.data.noise_model import DiscountedCell, NoiseModel
from verode.data.trajectories import Run, Trajectories
from verode.discovery.evaluation.free_run import FreeRun, compute_free_run
from verode.discovery.evaluation.holdout import HoldoutResult
from verode.discovery.rivals import Ambiguity
from verode.discovery.settings import Settings
from verode.discovery.verdict import (
    describe_free_run,
    describe_passes,
    describe_rejection,
    describe_rivals,
    format_verdict,
)
from verode.discovery.verification import SCORE_COLUMNS
from verode.equations.printing import format_on_one_line
from verode.model.model import Model
from verode.model.status import Status
from verode.rollout import simulate_runs

if TYPE_CHECKING:
    import pandas as pd

    from verode.refine.identifiability import Identifiability


@dataclass(frozen=True, eq=False)
class Discovery:
    """The result of `discover` or `verify`.

    Attributes:
        best: the verified model or, failing that, the best-ranked one.
        pool: every candidate, in order of rank. `candidates` is the same as a table.
        data: the trajectories as they were modelled. Its `notes` say what was read, dropped or assumed.
        windows: the parts of the data on which each candidate's `loss` was computed.
        backbone: the pretrained models that proposed equations.
        advice: the limits of the preset, which the report mentions if nothing was verified.
        noise_model: each state's noise, and the cells and columns that were left out.
        test: the result on the test data, or None if there was none.
    """

    best: Model
    pool: Sequence[ScoredCandidate]
    data: Trajectories
    windows: Sequence[Run]
    settings: Settings
    backbone: str
    ambiguity: Ambiguity
    advice: tuple[str, ...] = ()
    noise_model: NoiseModel = field(default_factory=NoiseModel)
    test: HoldoutResult | None = None

    def __post_init__(self) -> None:
        # A saved or exported model then carries its verdict, also where that is "not verified".
        object.__setattr__(
            self, "best", replace(self.best, status=self.status, noise=self.noise_model.states)
        )

    @property
    def _selected_candidate(self) -> ScoredCandidate:
        return next((candidate for candidate in self.pool if candidate.fate == Fate.SELECTED), self.pool[0])

    @property
    def _unrefined_candidate(self) -> ScoredCandidate:
        return self._selected_candidate.parent or self._selected_candidate

    @property
    def checks(self) -> tuple[Check, ...]:
        """The verifiers' results on `best`, and last that on the test data. `verifiers` is their table."""
        return self._selected_candidate.checks + ((self.test.check,) if self.test else ())

    @property
    def _is_verified_on_data(self) -> bool:
        """Equations that no verifier tested are not verified."""
        candidate = self._selected_candidate
        return candidate.is_admissible and any(check.decision == "passed" for check in candidate.checks)

    @property
    def status(self) -> Status:
        """One of "identified", "verified but not identified" and "not verified"."""
        return Status.from_evidence(
            is_verified=self._is_verified_on_data and not (self.test and self.test.check.failed),
            is_ambiguous=bool(self.ambiguity.rivals or self.caveats),
        )

    @property
    def model(self) -> Model | None:
        """The verified model, or None."""
        return None if self.status is Status.NOT_VERIFIED else self.best

    @property
    def selected(self) -> Model | None:
        """The selected model as it was before its refinement, or None if every candidate was rejected."""
        if not self._selected_candidate.is_admissible:
            return None
        return replace(self.best, system=self._unrefined_candidate.system, covariance=None, status=None)

    @property
    def identified(self) -> bool:
        """Whether a model was verified, with no rival and no caveat."""
        return self.status is Status.IDENTIFIED

    @property
    def caveats(self) -> list[str]:
        """The causes, other than rivals, that keep a verified model from being identified."""
        return [*(check.caveat for check in self.checks if check.caveat), *self.ambiguity.caveats]

    @property
    def rivals(self) -> list[Model]:
        """Verified models that fit as well as `model`, and disagree with it away from the data."""
        return list(self.ambiguity.rivals) if self.model else []

    @property
    def telling_start(self) -> dict[str, float] | None:
        """The initial state from which one more run would best tell the rivals apart."""
        start = self.ambiguity.telling_start if self.model else None
        return None if start is None else dict(zip(self.best.states, start.tolist(), strict=True))

    @cached_property
    def identifiability(self) -> "Identifiability":
        """Whether the rollouts over the windows fix every constant of `best`."""
        from verode.refine.identifiability import identifiability

        return identifiability(self.best.system, self.windows)

    @cached_property
    def free_run(self) -> FreeRun:
        """The errors of `best`, integrated over each whole run of the data from its measured start."""
        measurements = select_states(self.data, self.best.measured)
        return compute_free_run(self.best.system, measurements, self.settings.evaluation)

    @property
    def free_runs(self) -> dict[str, FreeRun]:
        """`free_run` under the key "training" and, if there is test data, its free run under "test"."""
        return {"training": self.free_run} | ({"test": self.test.free_run} if self.test else {})

    @cached_property
    def discounted_cells(self) -> "pd.DataFrame":
        """Each cell that was left out: its `run`, `time`, `state`, `value`, `reason` and `data` set."""
        import pandas as pd

        rows = [(*cell, "training") for cell in self.noise_model.discounted_cells]
        rows += [(*cell, "test") for cell in (self.test.discounted_cells if self.test else ())]
        return pd.DataFrame(rows, columns=[*DiscountedCell._fields, "data"])

    @property
    def verdict(self) -> str:
        """`status` with its reasons, the `caveats`, and the error of a free run."""
        errors = [describe_free_run(self.free_run, "the data")]
        if self.test:
            errors.append(describe_free_run(self.test.free_run, "the test data"))
        return format_verdict(self.status, *self.describe_evidence(), *errors)

    def describe_evidence(self) -> list[str]:
        """The reasons for `status`: a clause that follows it, and then whole sentences."""
        candidate = self._selected_candidate
        if not self._is_verified_on_data:
            return describe_rejection(candidate.checks, candidate.is_admissible, self.settings)
        if self.model is None:
            return [f"{describe_passes(candidate.checks, self.settings)}, but fails on the test data"]
        passes = describe_passes(
            self.checks if self.settings.verifiers.enabled else candidate.checks, self.settings
        )
        if self.identified and not self.settings.proposers:
            return [passes, "No rival was sought beyond the equations given."]
        if self.caveats and not self.rivals:
            return [passes, *self.caveats]
        return [f"{passes}, {describe_rivals(len(self.rivals))}", *self.caveats]

    @property
    def metrics(self) -> dict[str, float]:
        """The numbers that an MLflow run records."""
        errors = {"free_run_nmse": self.free_run.nmse, "free_run_rmse": self.free_run.rmse}
        if self.test:
            errors |= {"test_nmse": self.test.free_run.nmse, "test_rmse": self.test.free_run.rmse}
        return {
            "loss": self._selected_candidate.loss,
            "selected_loss": self._unrefined_candidate.loss if self.selected else math.inf,
            "verified": float(self.model is not None),
            "identified": float(self.identified),
            "pool_size": sum(c.fate != Fate.DUPLICATE and not c.parent for c in self.pool),
            "admissible": sum(c.is_admissible and not c.parent for c in self.pool),
            "complexity": self.best.system.complexity,
            "constants": len(self.best.system.constants),
            "discounted_cells": len(self.noise_model.discounted_cells),
            **errors,
        }

    @cached_property
    def candidates(self) -> "pd.DataFrame":
        """Every candidate: equations, source, loss, score, each verifier's value and decision, and fate."""
        import pandas as pd

        rows = [
            {
                "equations": format_on_one_line(candidate.system),
                "source": candidate.source,
                "loss": candidate.loss,
                "score": candidate.score.total,
                "complexity": candidate.system.complexity,
                **{check.name: check.value for check in candidate.checks},
                **{f"{check.name}_decision": check.decision for check in candidate.checks},
                **dict(zip(SCORE_COLUMNS, candidate.score, strict=True)),
            }
            for candidate in self.pool
        ]
        return pd.DataFrame(rows).assign(fate=[str(candidate.fate) for candidate in self.pool])

    @cached_property
    def verifiers(self) -> "pd.DataFrame":
        """Each verifier's result on `best`."""
        import pandas as pd

        rows = [(c.name, c.decision, c.value, c.limit, c.explanation) for c in self.checks]
        return pd.DataFrame(rows, columns=["verifier", "decision", "value", "limit", "explanation"])

    def rollouts(self) -> list[Run]:
        """`best` over the data, in the segments that it was fitted or ranked on."""
        if fit := self._selected_candidate.fit:
            return fit.to_runs()
        rollouts = simulate_runs(self.best.system, self.windows)
        return [replace(window, x=x) for window, x in zip(self.windows, rollouts, strict=True)]

    def __str__(self) -> str:
        return f"{self.best}\n{self.verdict}"

    __repr__ = __str__
