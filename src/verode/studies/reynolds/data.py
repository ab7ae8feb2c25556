"""The study's files, and the stage that projects the discovery runs on the modes that all networks share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Fields
from verode.data.trajectories import Run
from verode.files import write_atomically
from verode.reduce.autoencoder import Autoencoder
from verode.reduce.autoencoder.features import fit_basis, to_features
from verode.reduce.pod import Pod
from verode.studies.stages import Params
from verode.studies.wake.storage import get_snapshot_path, read_wake, read_wake_source
from verode.tracking import tracked_run

OUTPUTS, METRICS, PLOTS = (Path(directory, "reynolds") for directory in ("outputs", "metrics", "plots"))
BASIS = OUTPUTS / "basis"


def read_runs(reynolds: Iterable[float]) -> Fields:
    return read_wake([get_snapshot_path(value) for value in reynolds], parameters=["Re"])


@dataclass(frozen=True, eq=False)
class Projection:
    """The runs as a network's features, with the norms that give field errors without the fields.

    Attributes:
        reynolds: each run's Reynolds number, (runs,).
        t: the times, (runs, samples).
        features: (runs, samples, features).
        energy: each snapshot's squared norm, (runs, samples).
        missed: the part of `energy` that lies outside the span of the features, (runs, samples).
    """

    reynolds: Floats
    t: Floats
    features: Floats
    energy: Floats
    missed: Floats

    @classmethod
    def from_fields(cls, fields: Fields, basis: Pod, raw: bool) -> Self:
        """With `raw`, the features are the centred cells instead of the coefficients on `basis`."""
        features = np.array([to_features(run.snapshots, basis, raw) for run in fields.runs])
        fluctuation_energy = _compute_squared_distances(fields, basis.mean)
        feature_energy = np.einsum("rsf,rsf->rs", features, features, dtype=float)
        return cls(
            reynolds=np.array([run.parameters[0] for run in fields.runs]),
            t=np.array([run.t for run in fields.runs]),
            features=features,
            energy=_compute_squared_distances(fields, 0),
            missed=np.maximum(fluctuation_energy - feature_energy, 0),
        )

    @classmethod
    def load(cls) -> Self:
        return cls(**np.load(BASIS / "projection.npz"))

    @property
    def runs(self) -> list[Run]:
        parts = zip(self.t, self.features, self.reynolds, strict=True)
        return [Run(t, x, np.array([value]), np.empty((len(t), 0)), f"{value:g}") for t, x, value in parts]

    @property
    def truncation_error(self) -> float:
        """The mean relative error of the features alone, a lower bound on any network's."""
        return float(np.sqrt(self.missed / self.energy).mean())

    def encode_runs(self, network: Autoencoder) -> list[Floats]:
        return [network.encode(run.x, run.parameters) for run in self.runs]

    def compute_field_errors(self, network: Autoencoder) -> Floats:
        """(runs, samples): the relative error of each reconstructed snapshot."""
        squared_errors = []
        for run, z in zip(self.runs, self.encode_runs(network), strict=True):
            residuals = network.decode(z, run.parameters) - run.x
            squared_errors.append(np.sum(residuals**2, axis=1))
        return np.sqrt((np.array(squared_errors) + self.missed) / self.energy)


def _compute_squared_distances(fields: Fields, centre: Floats | float) -> Floats:
    """(runs, samples): each snapshot's squared distance from `centre`."""
    distances = []
    for run in fields.runs:
        distances.append([np.sum((snapshot - centre) ** 2, dtype=float) for snapshot in run.snapshots])
    return np.array(distances)


def read_study_source(study: Params) -> str:
    """The solver that the snapshots came from."""
    return read_wake_source(get_snapshot_path(study["discovery"][0]))


def load_basis() -> Pod:
    return Pod.load(BASIS / "pod.safetensors")


def project_runs(params: Params) -> None:
    study = params["reynolds"]
    with tracked_run("Reynolds numbers: POD basis") as tracker:
        fields = read_runs(study["discovery"])
        basis = fit_basis(fields, study["modes"])
        projection = Projection.from_fields(fields, basis, raw=study["modes"] is None)
        basis.save(BASIS / "pod.safetensors")
        with write_atomically(BASIS / "projection.npz") as temporary_path:
            np.savez(temporary_path, **vars(projection))
        tracker.log_params({"discovery": study["discovery"], "modes": study["modes"]})
        tracker.log_metrics({"truncation_error": projection.truncation_error})
