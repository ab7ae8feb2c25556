"""The stage that chooses rank, decoded windows and beam on validation (S4.2), with S2.7's tolerances."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verode.data.fields import Fields
from verode.discovery.result import Discovery
from verode.presets import compose_pipeline, create_settings
from verode.reduce.pod import Pod
from verode.results import write_result
from verode.studies.stages import Params, write_metrics
from verode.studies.sweep import Choice, Outcome, Plan, run_sweep
from verode.studies.wake.intervals import POD_FILE, read_intervals, read_latent
from verode.studies.wake.scoring import Forecast
from verode.studies.wake.storage import METRICS, OUTPUTS
from verode.tracking import discovery as record

CHOICE_FILE = OUTPUTS / "selection" / "choice.json"


def discover_choice(options: Mapping[str, Any], choice: Choice) -> Discovery:
    """`choice` holds the POD rank, and any settings that replace those in `options`."""
    overrides = {key: value for key, value in choice.items() if key != "rank"}
    settings = create_settings(**{**options, **overrides})
    return compose_pipeline(settings).discover(read_latent("development", choice["rank"]))


@dataclass(frozen=True)
class ValidationObjective:
    """The objective: a verified model's end-to-end field error on the validation interval."""

    pod: Pod
    validation: Fields
    options: Mapping[str, Any]
    tolerances: Sequence[float]

    def __call__(self, choice: Choice, directory: Path) -> Outcome:
        discovery = discover_choice(self.options, choice)
        write_result(discovery, directory)
        pod = self.pod.truncate(choice["rank"])
        latent = read_latent("validation", choice["rank"])
        forecast = Forecast(discovery.best.system, pod, self.validation, latent)
        scores = forecast.compute_scores(self.options["window_samples"])
        metrics = {name: discovery.metrics[name] for name in ("pool_size", "admissible", "loss")} | scores
        for tolerance in self.tolerances:
            metrics |= measure_tolerance_effect(discovery, tolerance)
        score = scores["end_to_end_error"] if discovery.model else None
        return Outcome(score, metrics, record.build_params(discovery), record.build_tags(discovery))


def measure_tolerance_effect(discovery: Discovery, tolerance: float) -> dict[str, float]:
    """Verify the same pool with scaled limits: how many pass, and whether the same one is selected."""
    changes = {"proposers": (), "refine": "none", "verifiers.tolerance": tolerance}
    settings = create_settings(**discovery.settings.model_dump() | changes)
    proposals = [candidate.system for candidate in discovery.pool if candidate.parent is None]
    repeated = compose_pipeline(settings).discover(discovery.data, proposals)
    original_key, repeated_key = (
        result.selected and result.selected.system.compute_canonical_key() for result in (discovery, repeated)
    )
    return {
        f"admissible_at_{tolerance:g}": repeated.metrics["admissible"],
        f"same_selection_at_{tolerance:g}": float(original_key == repeated_key),
    }


def select_settings(params: Params) -> None:
    wake = params["wake"]
    plan = Plan.of(wake["sweep"])
    validation = read_intervals(params).validation
    objective = ValidationObjective(Pod.load(POD_FILE), validation, wake["settings"], wake["tolerances"])
    context = {
        "settings": wake["settings"],
        "tolerances": wake["tolerances"],
        "data": validation.compute_digest(),
    }
    result = run_sweep("Wake selection", plan, objective, root=CHOICE_FILE.parent, context=context)
    result.raise_for_failures()
    trials = result.trials.drop(columns=["trial", "score", "error"]).sort_values(list(plan.space))
    rows = trials.to_dict("records")
    # With nothing verified, the test stage reports the choice of lowest error, marked as unverified.
    best_row = min(rows, key=lambda row: row["end_to_end_error"])
    choice = result.best or {name: best_row[name] for name in plan.space}
    CHOICE_FILE.write_text(json.dumps(choice))
    table = {}
    for row in rows:
        label = "_".join(f"{name}{row[name]}" for name in plan.space)
        table[label] = {column: value for column, value in row.items() if column not in plan.space}
    write_metrics(METRICS / "validation.json", {"chosen": choice, **table})
