"""The single-trajectory baseline against the verifier-guided workflow, at one mu and on one set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run
from verode.discovery.result import Discovery
from verode.equations import System
from verode.studies.scores import compute_forecast_errors
from verode.studies.vanderpol.data import has_true_terms
from verode.studies.vanderpol.published import PUBLISHED

STEPS = ("selected", "refined")


def get_system(discovery: Discovery, step: str) -> System:
    """The system after `step`. If none is admissible, the best-ranked one, as the metric `verified` shows."""
    if step == "selected" and discovery.selected:
        return discovery.selected.system
    return discovery.best.system


def _find_median_index(values: Floats) -> int:
    """The index of the median, or of the lower middle value if their count is even."""
    return int(np.argsort(values, kind="stable")[(len(values) - 1) // 2])


@dataclass(frozen=True)
class Comparison:
    """The discoveries at one mu, and their errors.

    Attributes:
        mu: the Van der Pol parameter.
        construction: the name of the trajectory set that they were discovered from.
        workflow: the discovery from all runs.
        baselines: one discovery for each single window.
        windows: the windows of the clean set.
        test: the test runs.
    """

    mu: float
    construction: str
    workflow: Discovery
    baselines: tuple[Discovery, ...]
    windows: list[Run]
    test: tuple[Run, ...]

    @property
    def title(self) -> str:
        return f"μ = {self.mu:g}, {self.construction} data"

    @property
    def published(self) -> dict[str, Any]:
        return PUBLISHED.get(self.mu, {}) if self.construction == "clean" else {}

    @cached_property
    def baseline_errors(self) -> dict[str, Floats]:
        """(baselines, test states) at each step."""
        return {
            step: np.array(
                [
                    compute_forecast_errors(get_system(discovery, step), self.test)
                    for discovery in self.baselines
                ]
            )
            for step in STEPS
        }

    @cached_property
    def test_errors(self) -> dict[str, Floats]:
        """(test states,). The baseline's is the median over those of its rollouts that succeed."""
        errors = {}
        for step, repeats in self.baseline_errors.items():
            errors[f"baseline_{step}"] = np.ma.median(np.ma.masked_invalid(repeats), axis=0).filled(np.inf)
        for step in STEPS:
            errors[f"workflow_{step}"] = compute_forecast_errors(get_system(self.workflow, step), self.test)
        return errors

    @property
    def median_run(self) -> Run:
        """The test run whose refined error is the median."""
        return self.test[_find_median_index(self.test_errors["workflow_refined"])]

    @property
    def median_baseline(self) -> Discovery:
        medians = np.median(self.baseline_errors["refined"], axis=1)
        return self.baselines[_find_median_index(medians)]

    def compute_metrics(self) -> dict[str, Any]:
        discovery, errors = self.workflow, self.test_errors
        window_errors = {
            step: compute_forecast_errors(get_system(discovery, step), self.windows) for step in STEPS
        }
        is_early = np.array([window.t[0] == self.windows[0].t[0] for window in self.windows])
        return {
            "verified": discovery.model is not None,
            "true_terms": has_true_terms(discovery.best.system),
            "pool_size": int(discovery.metrics["pool_size"]),
            "admissible": int(discovery.metrics["admissible"]),
            "test_nmse": {name: np.median(values) for name, values in errors.items()},
            "test_states_won": np.sum(errors["workflow_refined"] < errors["baseline_refined"]),
            "failed_baseline_rollouts": np.isinf(self.baseline_errors["refined"]).sum(),
            "window_loss": {step: values.mean() for step, values in window_errors.items()},
            "early_nmse": {step: np.median(values[is_early]) for step, values in window_errors.items()},
            "late_nmse": {step: np.median(values[~is_early]) for step, values in window_errors.items()},
            "verifiers": {
                check.verifier: {"decision": check.decision, "value": check.value, "limit": check.limit}
                for check in discovery.verifiers.itertuples()
            },
            "equations": {step: str(get_system(discovery, step)).replace("\n", "; ") for step in STEPS},
            "backbone": discovery.backbone,
            "published": self.published,
        }
