"""What a run records of a discovery. Every command, stage and sweep trial uses the same names."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from verode.equations.printing import format_on_one_line
from verode.report.noise import describe_state_noise
from verode.report.outcome import Outcome, compute_data_hash, get_dynamics, get_field_discovery

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from verode.data.trajectories import Trajectories


def build_params(found: Outcome) -> dict[str, Any]:
    dynamics, field = get_dynamics(found), get_field_discovery(found)
    data = dynamics.data
    data_summary = {"states": data.symbols.states, "runs": len(data.runs), "samples": data.samples}
    return {
        **found.settings.to_flat_dict(),
        "given_equations": [text.replace("\n", "; ") for text in found.settings.equations],
        "equations": _format_equations(found),
        "backbone": dynamics.backbone,
        "verifier_names": _list_verifier_names(found),
        "data": data_summary | {"hash": compute_data_hash(found)},
        **({"test_data": _describe_test_data(dynamics.test.free_run.data)} if dynamics.test else {}),
        **({"reduction": field.best.reduction.kind} if field else {}),
    }


def build_metrics(found: Outcome) -> dict[str, Any]:
    checks = found.verifiers.dropna(subset="value")
    return {
        **found.metrics,
        "verifier": dict(zip(checks["verifier"], checks["value"], strict=True)),
        "free_run": {name: run.by_state.to_dict() for name, run in get_dynamics(found).free_runs.items()},
    }


def build_tags(found: Outcome) -> dict[str, str]:
    noise_columns = ", ".join(found.noise_model.noise_columns)
    # MLflow shows the note as Markdown, and an indented block keeps its contents as text.
    lines = [*str(get_dynamics(found).best).splitlines(), *found.verdict.splitlines()]
    return {
        "equations": _format_equations(found),
        "status": str(found.status),
        "verdict": found.verdict,
        **{f"noise.{state}": text for state, text in describe_state_noise(found).items()},
        **({"noise_columns": noise_columns} if noise_columns else {}),
        "mlflow.note.content": "\n".join(f"    {line}" for line in lines),
    }


def log_artifacts(
    client: "MlflowClient", run_id: str, found: Outcome, result_directory: Path, temporary_directory: Path
) -> None:
    """Log the result's files at the root, its figures under figures/, the data's hash, and the model."""
    from mlflow.entities import Dataset, DatasetInput

    from verode.report.figures import render_figures
    from verode.results import RESULT_FILES
    from verode.tracking.model_logging import log_model

    # The directory may hold other files of the user's, so only the result's are logged.
    for name in RESULT_FILES:
        if (result_directory / name).exists():
            client.log_artifact(run_id, str(result_directory / name))
    for name, image in render_figures(found).items():
        (temporary_directory / name).write_bytes(image)
        client.log_artifact(run_id, str(temporary_directory / name), "figures")
    dataset_name = ", ".join(get_dynamics(found).data.symbols.states)[:100]
    dataset = Dataset(dataset_name, compute_data_hash(found)[:12], "code", "{}")
    client.log_inputs(run_id, [DatasetInput(dataset)])
    if found.model is not None:
        log_model(client, run_id, found.model, temporary_directory / "model")


def _describe_test_data(data: "Trajectories") -> dict[str, Any]:
    return {"runs": len(data.runs), "samples": data.samples, "hash": data.compute_digest()}


def _list_verifier_names(found: Outcome) -> list[str]:
    """Those of every candidate's checks, since the best candidate has none if it cannot be integrated."""
    pool_names = [check.name for candidate in get_dynamics(found).pool for check in candidate.checks]
    return list(dict.fromkeys([*found.verifiers["verifier"], *pool_names]))


def _format_equations(found: Outcome) -> str:
    return format_on_one_line(get_dynamics(found).best)
