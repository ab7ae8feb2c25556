"""The stages that train plain autoencoders, and the files that they write."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from verode.data.trajectories import Trajectories
from verode.files import write_atomically
from verode.reduce import latent_quality
from verode.reduce.autoencoder import Autoencoder
from verode.reduce.autoencoder.features import compute_feature_runs, fit_basis
from verode.reduce.autoencoder.options import TrainingOptions
from verode.studies.reynolds.data import OUTPUTS, Projection, load_basis, read_runs
from verode.studies.stages import Params, write_metrics
from verode.tracking import Tracker, create_lightning_logger, tracked_run

NETWORKS = OUTPUTS / "autoencoders"
# No stage's output, because DVC deletes those before it runs the stage again.
CHECKPOINTS = OUTPUTS / "checkpoints"
REFERENCE = "reference"


def format_network_name(latent: int | str, architecture: str, seed: int | str) -> str:
    return f"{latent}-{architecture}-{seed}"


def train_network(params: Params, latent: str, architecture: str, seed: str) -> None:
    """One cell of the matrix, on the discovery runs alone."""
    study = params["reynolds"]
    name = format_network_name(latent, architecture, seed)
    options = _create_training_options(study, int(latent), architecture, int(seed))
    projection = Projection.load()
    with tracked_run(f"autoencoder {name}") as tracker:
        logger = create_lightning_logger(tracker)
        network = Autoencoder.train(
            load_basis(), projection.runs, options, logger=logger, checkpoints=CHECKPOINTS
        )
        _publish_network(name, network, projection, study, tracker)


def train_reference(params: Params) -> None:
    """The paper's protocol: some withheld fields enter the reconstruction loss, as an unordered set."""
    study = params["reynolds"]
    choice = study["reference"]
    raw = study["modes"] is None
    options = _create_training_options(study, choice["latent"], choice["architecture"], choice["seed"])
    with tracked_run(f"autoencoder {REFERENCE}", tags={"also_reconstructs": choice["also"]}) as tracker:
        fields = read_runs(study["discovery"] + choice["also"])
        basis = fit_basis(fields, study["modes"])
        runs = compute_feature_runs(fields, basis, raw)
        logger = create_lightning_logger(tracker)
        network = Autoencoder.train(basis, runs, options, logger=logger, checkpoints=CHECKPOINTS)
        discovery_fields = fields.with_runs(fields.runs[: len(study["discovery"])])
        projection = Projection.from_fields(discovery_fields, basis, raw)
        _publish_network(REFERENCE, _standardise_latents(network, projection), projection, study, tracker)


def scale_reynolds(study: Params, reynolds: float) -> float:
    """The paper's r, which spans [-1, 1] over the discovery runs."""
    low, high = min(study["discovery"]), max(study["discovery"])
    return (2 * reynolds - low - high) / (high - low)


def read_network(name: str) -> Autoencoder:
    return Autoencoder.load(NETWORKS / name / "weights.safetensors")


def read_latent(name: str) -> Trajectories:
    from verode.data.tables import read_trajectories

    return read_trajectories([NETWORKS / name / "latent.csv"], parameters=["r"])


def read_quality(name: str) -> dict[str, Any]:
    return json.loads((NETWORKS / name / "quality.json").read_bytes())


def measure_network_quality(network: Autoencoder, projection: Projection) -> dict[str, float]:
    """A row of Table S6."""
    latents = projection.encode_runs(network)
    return {
        "field_error": float(projection.compute_field_errors(network).mean()),
        "roughness": latent_quality.compute_roughness(latents),
        "concentration": latent_quality.compute_spectral_concentration(latents),
        "participation": latent_quality.compute_participation_ratio(
            [z * network.latent_scales for z in latents]
        ),
    }


def write_network(directory: Path, network: Autoencoder, projection: Projection, **parameters: Any) -> None:
    """Write the weights, and the latent runs for `verode discover`. `parameters` have one value per run."""
    network.save(directory / "weights.safetensors")
    names = [f"z{i + 1}" for i in range(network.rank)]
    table = pd.DataFrame(np.concatenate(projection.encode_runs(network)), columns=names)
    table["t"] = projection.t.ravel()
    run_names = [f"Re{value:g}" for value in projection.reynolds]
    for column, run_values in {"run": run_names, **parameters}.items():
        table[column] = np.repeat(run_values, projection.t.shape[1])
    with write_atomically(directory / "latent.csv") as temporary_path:
        table[["run", "t", *names, *parameters]].to_csv(temporary_path, index=False)


def _create_training_options(study: Params, latent: int, architecture: str, seed: int) -> TrainingOptions:
    return TrainingOptions.from_options(
        rank=latent, seed=seed, modes=study["modes"], **study["networks"][architecture]
    )


def _standardise_latents(network: Autoencoder, projection: Projection) -> Autoencoder:
    """The same map, with coordinates of zero mean and unit variance on the discovery runs alone."""
    z = np.concatenate(projection.encode_runs(network)) * network.latent_scales + network.latent_means
    return replace(network, latent_means=z.mean(axis=0), latent_scales=z.std(axis=0))


def _publish_network(
    name: str, network: Autoencoder, projection: Projection, study: Params, tracker: Tracker
) -> None:
    directory = NETWORKS / name
    scores = measure_network_quality(network, projection)
    scaled_reynolds = [scale_reynolds(study, value) for value in projection.reynolds]
    write_network(directory, network, projection, r=scaled_reynolds)
    tracker.log_metrics(scores)
    tracker.log_files(write_metrics(directory / "quality.json", scores), directory / "latent.csv")
