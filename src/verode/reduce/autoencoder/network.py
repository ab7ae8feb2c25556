"""The network and its reconstruction loss, as a Lightning module."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from verode import limits
from verode.data.trajectories import Run
from verode.errors import InputError
from verode.reduce.autoencoder.options import TrainingOptions
from verode.regression.least_squares import solve_ridge

STEPS_PER_EPOCH = 100
MAX_WEIGHTS = 600_000_000
_WARM_UP_FRACTION = 0.1
# Adam changes every weight by about the rate, so a layer's outputs change in proportion to its input count.
_MAX_FULL_RATE_INPUTS = 128
# Relative to the Gram matrix's trace. Chosen on a left-out run: less interpolates worse between the runs.
_RIDGE_PENALTY = 1e-6
_ROWS_PER_BLOCK = 512


class Perceptron(nn.Module):
    """Dense layers, the last of them linear."""

    def __init__(self, widths: Sequence[int], activation: str, generator: torch.Generator) -> None:
        super().__init__()
        self.activation = getattr(nn.functional, activation)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise(widths):
            bound = inputs**-0.5
            self.weights.append(torch.empty(outputs, inputs).uniform_(-bound, bound, generator=generator))
            self.biases.append(torch.empty(outputs).uniform_(-bound, bound, generator=generator))

    def apply_hidden_layers(self, values: Tensor) -> Tensor:
        for weight, bias in self.get_layers()[:-1]:
            values = self.activation(nn.functional.linear(values, weight, bias))
        return values

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(self.apply_hidden_layers(values), *self.get_layers()[-1])

    def get_layers(self) -> list[tuple[Tensor, Tensor]]:
        return list(zip(self.weights, self.biases, strict=True))

    def export_layers(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        return tuple((weight.detach().numpy(), bias.detach().numpy()) for weight, bias in self.get_layers())


class Network(LightningModule):
    """An autoencoder with its data. A batch depends only on the seed and the step, so resuming is exact.

    Attributes:
        features: (samples, features), of unit mean square.
        conditions: (samples, parameters), the parameters scaled to [-1, 1].
    """

    features: Tensor
    conditions: Tensor

    def __init__(self, runs: Sequence[Run], options: TrainingOptions) -> None:
        super().__init__()
        self.options = options
        features = np.concatenate([run.x for run in runs], dtype=np.float32)
        self.feature_scale = math.sqrt(np.mean(np.square(features), dtype=np.float64))
        features /= self.feature_scale
        values = np.array([run.parameters for run in runs])[:, : None if options.conditioned else 0]
        self.parameter_centres = (values.max(axis=0) + values.min(axis=0)) / 2
        self.parameter_scales = np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0) / 2, 1.0)
        scaled_values = (values - self.parameter_centres) / self.parameter_scales
        conditions = np.repeat(scaled_values, [len(run) for run in runs], axis=0)
        self.register_buffer("features", torch.from_numpy(features), persistent=False)
        self.register_buffer("conditions", torch.from_numpy(conditions).float(), persistent=False)

        widths, condition_count = [features.shape[1], *options.hidden, options.rank], values.shape[1]
        weight_count = 2 * sum(inputs * outputs for inputs, outputs in pairwise(widths))
        limits.enforce_limit(
            weight_count, MAX_WEIGHTS, "weights", "Narrow the layers, or train on POD modes."
        )
        generator = torch.Generator().manual_seed(options.seed)
        self.encoder = Perceptron([widths[0] + condition_count, *widths[1:]], options.activation, generator)
        self.decoder = Perceptron(
            [widths[-1] + condition_count, *widths[-2::-1]], options.activation, generator
        )

    def encode_rows(self, rows: Tensor | slice) -> Tensor:
        return self.encoder(torch.cat([self.features[rows], self.conditions[rows]], dim=-1))

    def compute_reconstruction_loss(self, latent: Tensor, rows: Tensor) -> Tensor:
        """The fraction of the fluctuation energy that is not reconstructed."""
        decoded = self.decoder(torch.cat([latent, self.conditions[rows]], dim=-1))
        return nn.functional.mse_loss(decoded, self.features[rows])

    def compute_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """The terms of one batch's loss, which are added."""
        rows = torch.from_numpy(rng.integers(len(self.features), size=self.options.batch)).to(self.device)
        return {"reconstruction": self.compute_reconstruction_loss(self.encode_rows(rows), rows)}

    def training_step(self, _: int) -> Tensor:
        losses = self.compute_losses(np.random.default_rng([self.options.seed, self.global_step]))
        step_count = self.global_step + 1
        is_epoch_end = step_count % STEPS_PER_EPOCH == 0 or step_count == self.options.steps
        if self.logger is not None and is_epoch_end:
            self.logger.log_metrics({name: loss.item() for name, loss in losses.items()}, step_count)
        return torch.stack(list(losses.values())).sum()

    def configure_optimizers(self) -> Any:
        groups = [
            {
                "params": [weights],
                "lr": self.options.learning_rate * min(1, _MAX_FULL_RATE_INPUTS / weights.shape[-1]),
            }
            for weights in self.parameters()
        ]
        optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self._compute_rate_factor(step))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def _compute_rate_factor(self, step: int) -> float:
        """A linear warm-up, then a linear decay."""
        progress = (step + 0.5) / self.options.steps
        return max(0.0, min(progress / _WARM_UP_FRACTION, (1 - progress) / (1 - _WARM_UP_FRACTION)))

    @torch.no_grad()
    def encode_all(self) -> Tensor:
        """(samples, latent)."""
        latents = torch.cat([self.encode_rows(rows) for rows in self._list_blocks()])
        if not latents.isfinite().all():
            raise InputError(
                f"The training diverged. Lower learning_rate from {self.options.learning_rate:g}."
            )
        return latents

    @torch.no_grad()
    def solve_last_layer(self) -> None:
        """The loss is quadratic in the decoder's last layer, so one ridge solve minimises it."""
        weight, bias = self.decoder.get_layers()[-1]
        inputs = torch.cat([self.encode_all(), self.conditions], dim=-1)
        gram = torch.zeros(weight.shape[1] + 1, weight.shape[1] + 1, dtype=torch.float64)
        moments = torch.zeros(len(gram), len(weight), dtype=torch.float64)
        for rows in self._list_blocks():
            hidden = self.decoder.apply_hidden_layers(inputs[rows])
            design = nn.functional.pad(hidden, (0, 1), value=1.0).double()
            gram += design.T @ design
            moments += design.T @ (self.features[rows] - self.decoder(inputs[rows])).double()
        penalty = _RIDGE_PENALTY * gram.trace().item()
        change = torch.from_numpy(solve_ridge(gram.numpy(), moments.numpy(), penalty))
        weight += change[:-1].T
        bias += change[-1]

    def _list_blocks(self) -> list[slice]:
        return [
            slice(start, start + _ROWS_PER_BLOCK) for start in range(0, len(self.features), _ROWS_PER_BLOCK)
        ]

    def export_attributes(self) -> dict[str, Any]:
        """The fields of the fitted reduction."""
        latents = self.encode_all().double().numpy()
        return {
            "feature_scale": self.feature_scale,
            "activation": self.options.activation,
            "encoder": self.encoder.export_layers(),
            "decoder": self.decoder.export_layers(),
            "latent_means": latents.mean(axis=0),
            "latent_scales": np.where(latents.std(axis=0) > 0, latents.std(axis=0), 1.0),
            "parameter_centres": self.parameter_centres,
            "parameter_scales": self.parameter_scales,
        }
