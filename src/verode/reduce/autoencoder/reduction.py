"""A fitted autoencoder, as plain arrays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from threadpoolctl import threadpool_limits

from verode.arrays import Floats
from verode.data.fields import Fields, Snapshots
from verode.data.trajectories import Run
from verode.errors import InputError
from verode.reduce.autoencoder.features import compute_feature_runs, fit_basis, from_features, to_features
from verode.reduce.autoencoder.options import TrainingOptions
from verode.reduce.base import Reduction
from verode.reduce.pod import Pod

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]
"""Each layer's weight (outputs, inputs) and bias (outputs,)."""

_ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2}


@dataclass(frozen=True, eq=False)
class Autoencoder(Reduction):
    """A dense autoencoder. Its coordinates have zero mean and unit variance on the fitted data.

    Attributes:
        basis: the POD whose coefficients are the network's features.
        raw: whether the features are the cells themselves instead.
        feature_scale: the RMS of the features.
        activation: "relu" or "silu".
        encoder: the layers from features to the latent values.
        decoder: the layers back.
        latent_means: (latent,), subtracted from the encoder's output.
        latent_scales: (latent,), which then divide it.
        parameter_centres: (parameters,), or empty if the network does not receive the parameters.
        parameter_scales: the parameters' half ranges, of the same shape.
    """

    kind: ClassVar[str] = "autoencoder"
    options: ClassVar[type[TrainingOptions]] = TrainingOptions
    basis: Pod
    raw: bool
    feature_scale: float
    activation: str
    encoder: Layers
    decoder: Layers
    latent_means: Floats
    latent_scales: Floats
    parameter_centres: Floats
    parameter_scales: Floats

    @classmethod
    def fit(
        cls,
        fields: Fields,
        *,
        rank: int | None = None,
        seed: int = 0,
        logger: "Logger | None" = None,
        checkpoints: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> Self:
        """Train a network to reconstruct `fields`.

        Args:
            fields: the snapshots.
            rank: the number of coordinates.
            seed: the random seed of the initial weights and the batches.
            logger: a Lightning logger for the options and the losses.
            checkpoints: a directory from which an interrupted training resumes.
            **options: any other field of `cls.options`.
        """
        training = cls.options.from_options(seed=seed, **options | ({} if rank is None else {"rank": rank}))
        basis = fit_basis(fields, training.modes)
        runs = compute_feature_runs(fields, basis, raw=training.modes is None)
        return cls.train(basis, runs, training, logger=logger, checkpoints=checkpoints)

    @classmethod
    def train(
        cls,
        basis: Pod,
        runs: Sequence[Run],
        training: TrainingOptions,
        *,
        logger: "Logger | None" = None,
        checkpoints: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to runs of features, so that many networks can share one basis."""
        from verode.reduce.autoencoder.trainer import train_network

        return cls(basis, training.modes is None, **train_network(runs, training, logger, checkpoints))

    @property
    def rank(self) -> int:
        return len(self.latent_means)

    def compress(self, snapshots: Snapshots, parameters: Floats | None = None) -> Floats:
        return self.encode(to_features(snapshots, self.basis, self.raw), parameters)

    def decompress(self, coordinates: Floats, parameters: Floats | None = None) -> Snapshots:
        return from_features(self.decode(coordinates, parameters), self.basis, self.raw)

    def encode(self, features: Floats, parameters: Floats | None = None) -> Floats:
        """(samples, features) to (samples, latent)."""
        latent = self._apply_layers(self.encoder, features / self.feature_scale, parameters)
        return (latent - self.latent_means) / self.latent_scales

    def decode(self, coordinates: Floats, parameters: Floats | None = None) -> Floats:
        """(samples, latent) to (samples, features)."""
        latent = np.asarray(coordinates) * self.latent_scales + self.latent_means
        return self._apply_layers(self.decoder, latent, parameters) * self.feature_scale

    def _apply_layers(self, layers: Layers, values: Floats, parameters: Floats | None) -> Floats:
        if count := len(self.parameter_centres):
            if parameters is None or np.shape(parameters) != (count,):
                raise InputError(f"This autoencoder needs {count} parameter value(s), and got {parameters}.")
            scaled = (parameters - self.parameter_centres) / self.parameter_scales
            values = np.column_stack([values, np.broadcast_to(scaled, (len(values), count))])
        values = values.astype(np.float32)
        with threadpool_limits(1):
            for weight, bias in layers[:-1]:
                values = _ACTIVATIONS[self.activation](values @ weight.T + bias)
            weight, bias = layers[-1]
            return (values @ weight.T + bias).astype(np.float64)
