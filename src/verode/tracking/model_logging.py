"""Log a model as an MLflow model: its model.json, and the name of the loader module. Nothing is pickled."""

import platform
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from verode.tracking.reduction_code import copy_reduction_modules
from verode.tracking.wheel import write_wheel

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from verode.fields.model import FieldModel
    from verode.model.model import Model

LOADER_MODULE = "verode.tracking.pyfunc"  # Stored models import this name.
_CODE_DIRECTORY = "code"  # MLflow adds it to sys.path when it loads the model.


def log_model(client: "MlflowClient", run_id: str, model: "Model | FieldModel", directory: Path) -> None:
    """Log the model as runs:/<run>/model. mlflow.pyfunc.log_model would need a global active run."""
    import mlflow.pyfunc
    from mlflow.entities import LoggedModelOutput

    experiment_id = client.get_run(run_id).info.experiment_id
    logged = client.create_logged_model(experiment_id, "model", source_run_id=run_id)
    model.save(directory / "model.json")
    code_directory = directory / _CODE_DIRECTORY
    module_names = copy_reduction_modules(getattr(model, "reduction", None), code_directory)
    description = mlflow.models.Model(logged.artifact_location, run_id=run_id, model_id=logged.model_id)
    mlflow.pyfunc.add_to_model(
        description,
        loader_module=LOADER_MODULE,
        data="model.json",
        code=_CODE_DIRECTORY if code_directory.exists() else None,
        model_config={"reduction_modules": module_names} if module_names else None,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    description.save(str(directory / "MLmodel"))
    _write_environment(directory)
    client.log_model_artifacts(logged.model_id, str(directory))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])


def _write_environment(directory: Path) -> None:
    """Require verode by the path of a bundled wheel. On a package index, anyone could publish that name."""
    wheel = write_wheel(directory / "wheels").relative_to(directory).as_posix()
    python_version = platform.python_version()
    files = {
        "requirements.txt": f"{wheel}\n",
        "python_env.yaml": yaml.safe_dump(
            {"python": python_version, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
        "conda.yaml": yaml.safe_dump(
            {
                "channels": ["conda-forge"],
                "dependencies": [f"python={python_version}", "pip", {"pip": [wheel]}],
            }
        ),
    }
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")
