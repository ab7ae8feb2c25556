"""The contents of verdict.json: a result's verdict, errors and noise, for programs."""

import json
import math
from typing import Any

from verode.discovery.evaluation.free_run import FreeRun
from verode.equations.printing import format_on_one_line
from verode.model.storage import encode_noise
from verode.report.advice import collect_advice
from verode.report.outcome import Outcome, get_dynamics


def render_verdict_json(found: Outcome) -> str:
    """Strict JSON, in which an infinite or missing error is null."""
    dynamics = get_dynamics(found)
    summary = {
        "status": str(found.status),
        "verdict": found.verdict,
        "caveats": found.caveats if found.model else [],
        "rivals": [format_on_one_line(rival) for rival in dynamics.rivals],
        "advice": collect_advice(found),
        "free_run": {name: _encode_free_run(free_run) for name, free_run in dynamics.free_runs.items()},
        "noise": encode_noise(found.noise_model.states),
        "noise_columns": list(found.noise_model.noise_columns),
        "discounted_cell_count": len(found.discounted_cells),
    }
    return json.dumps(_replace_non_finite(summary), indent=2) + "\n"


def _encode_free_run(free_run: FreeRun) -> dict[str, Any]:
    return {
        "nmse": free_run.nmse,
        "rmse": free_run.rmse,
        "states": free_run.by_state.to_dict("index"),
        "runs": free_run.by_run.to_dict("records"),
    }


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
