"""The result of a discovery on a field."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from verode.data.fields import FieldRun, Fields, Snapshots
from verode.data.noise_model import NoiseModel
from verode.data.windows import select_evenly_spaced_indices
from verode.discovery.settings import Settings
from verode.discovery.verdict import format_verdict
from verode.fields.coverage import Coverage
from verode.fields.cycle import CycleReport, assess_cycle
from verode.fields.model import FieldModel
from verode.model.model import Model
from verode.model.status import Status
from verode.reduce.base import Reduction
from verode.reduce.errors import field_errors
from verode.reduce.manifold import Manifold
from verode.verifiers.base import Check

if TYPE_CHECKING:
    import pandas as pd

    from verode.discovery.result import Discovery

_MAX_SCORED_SNAPSHOTS = 60
_MAX_SCORED_RUNS = 12
# Of the fluctuation's variance. A cycle is evidence in itself, whereas any smooth run, even a random walk,
# is a function of one coordinate that increases with time.
_MAX_UNEXPLAINED_FRACTION, _MAX_UNEXPLAINED_FRACTION_ON_CYCLE = 0.05, 0.6
_HIDDEN_STATE_ADVICE = (
    "If one snapshot does not fix what follows, as in a standing wave, add its rate of change as a component."
)


@dataclass(frozen=True, eq=False)
class FieldDiscovery:
    """The result of `discover_field`.

    Attributes:
        fields: the snapshots.
        reduction: the fitted reduction.
        latent: the discovery on the reduction's coordinates, with all of its candidates and checks.
    """

    fields: Fields
    reduction: Reduction
    latent: "Discovery"

    @cached_property
    def best(self) -> FieldModel:
        """The best-ranked model, verified or not."""
        return self.with_dynamics(replace(self.latent.best, status=self.status))

    @cached_property
    def model(self) -> FieldModel | None:
        """The verified model, or None."""
        return None if self.status is Status.NOT_VERIFIED else self.best

    def with_dynamics(self, dynamics: Model) -> FieldModel:
        """Other equations for the same coordinates, such as one of `latent.rivals`."""
        return FieldModel(dynamics, self.reduction, self._coverage, tuple(self.fields.coordinates))

    def _reconstruct_samples(self) -> Iterator[tuple[FieldRun, Snapshots]]:
        """A subsample of the runs and of their snapshots, each with its reconstruction."""
        run_indices = select_evenly_spaced_indices(len(self.fields.runs), _MAX_SCORED_RUNS)
        for index in run_indices:
            run = self.fields.runs[index]
            run = run[select_evenly_spaced_indices(len(run), _MAX_SCORED_SNAPSHOTS // len(run_indices))]
            snapshots = np.asarray(run.snapshots)
            z = self.reduction.compress(snapshots, run.parameters)
            yield replace(run, snapshots=snapshots), self.reduction.decompress(z, run.parameters)

    @cached_property
    def _coverage(self) -> Coverage:
        runs, reduced = zip(*self._reconstruct_samples(), strict=True)
        parameters = np.array([run.parameters for run in self.fields.runs])
        snapshots = np.concatenate([run.snapshots for run in runs])
        return Coverage.from_data(parameters, self.latent.data.x, snapshots, np.concatenate(reduced))

    @cached_property
    def _reduction_check(self) -> Check:
        """The other verifiers test the coordinates alone. This tests whether those determine the field."""
        if not (isinstance(self.reduction, Manifold) and self.settings.verifiers.enabled):
            return Check.not_applicable(
                "reduction", "It needs the manifold reduction, which holds snapshots out."
            )
        unexplained = max(0.0, self.reduction.error**2 - 2 * self.reduction.noise**2)
        limit = (
            _MAX_UNEXPLAINED_FRACTION
            if self.cycle.decision == "no cycle"
            else _MAX_UNEXPLAINED_FRACTION_ON_CYCLE
        )
        explanation = (
            f"On held-out snapshots the coordinates miss {unexplained:.2%} of the variance, beyond the noise."
        )
        return Check.at_most("reduction", unexplained, limit * self.settings.verifiers.tolerance, explanation)

    @cached_property
    def status(self) -> Status:
        """As for `latent`, but the reduction must pass too, and an untested cycle is a caveat."""
        is_verified = self.latent.model is not None and not self._reduction_check.failed
        is_ambiguous = is_verified and bool(self.latent.rivals or self.caveats)
        return Status.from_evidence(is_verified=is_verified, is_ambiguous=is_ambiguous)

    @property
    def identified(self) -> bool:
        """False also where the data cannot tell whether their cycle attracts."""
        return self.status is Status.IDENTIFIED

    @property
    def caveats(self) -> list[str]:
        """Those of `latent`, and that the data cannot tell whether their cycle attracts."""
        is_cycle_untested = self.cycle.decision == "cannot tell"
        return [*self.latent.caveats, *([self.cycle.explanation] if is_cycle_untested else [])]

    @property
    def noise_model(self) -> NoiseModel:
        """The noise of the coordinates."""
        return self.latent.noise_model

    @property
    def discounted_cells(self) -> "pd.DataFrame":
        """The values of the coordinates that were left out."""
        return self.latent.discounted_cells

    @property
    def checks(self) -> tuple[Check, ...]:
        """The checks of `latent`, and that of the reduction. `verifiers` is their table."""
        return (*self.latent.checks, self._reduction_check)

    @property
    def candidates(self) -> "pd.DataFrame":
        return self.latent.candidates

    @cached_property
    def verifiers(self) -> "pd.DataFrame":
        """The checks of `latent`, and that of the reduction."""
        table, check = self.latent.verifiers.copy(), self._reduction_check
        table.loc[len(table)] = [check.name, check.decision, check.value, check.limit, check.explanation]
        return table

    @property
    def settings(self) -> Settings:
        return self.latent.settings

    @cached_property
    def cycle(self) -> CycleReport:
        """Whether the best model's cycle attracts."""
        return assess_cycle(self.latent.data, self.latent.best.system, self.latent.settings.verifiers)

    @cached_property
    def errors(self) -> dict[str, float]:
        """The mean relative errors when the runs themselves are forecast from their first snapshots."""
        model, means = replace(self.best, coverage=None), []
        for run, reduced in self._reconstruct_samples():
            values = dict(zip(model.parameters, run.parameters, strict=True))
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                forecast = model.forecast(run.snapshots[0], run.t, values)
                means.append(
                    field_errors(run.snapshots, reduced, forecast, self.fields.weights).compute_means()
                )
        return {name: float(np.mean([mean[name] for mean in means])) for name in means[0]}

    @property
    def metrics(self) -> dict[str, float]:
        errors = {f"{name}_error": value for name, value in self.errors.items()}
        status = {"verified": float(self.model is not None), "identified": float(self.identified)}
        return {**self.latent.metrics, **status, "coordinates": len(self.best.states), **errors}

    @property
    def verdict(self) -> str:
        """`status` with its reasons, the error of the reduction, and that of a free run."""
        count, error = len(self.best.states), self.errors["truncation"]
        clause, *sentences = self.latent.describe_evidence()
        if self.latent.model and not self.model:
            clause, sentences = (
                "the coordinates do not determine the field",
                [self._reduction_check.explanation],
            )
        elif self.model is None:
            if self.errors["dynamics"] > 5 * error:
                sentences.append(_HIDDEN_STATE_ADVICE)
        elif self.cycle.decision != "no cycle":
            sentences.append(self.cycle.explanation)
        free_run_error = self.errors["end_to_end"]
        free_run_outcome = (
            f"differs from them by {free_run_error:.2%}"
            if math.isfinite(free_run_error)
            else "blows up, or runs out of steps"
        )
        return format_verdict(
            self.status,
            clause,
            *sentences,
            f"The snapshots differ from their {count}-coordinate reduction by {error:.2%}, noise included.",
            f"A free run from the first snapshot {free_run_outcome}.",
        )

    def __str__(self) -> str:
        return f"{self.best}\n{self.verdict}"

    def __repr__(self) -> str:
        return f"FieldDiscovery({self.verdict!r})"
