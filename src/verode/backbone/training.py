"""Train the transformer with Lightning. Each epoch adds new equations, decoded by the latest network."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.loggers import Logger
from safetensors.torch import load_file, save_file

from verode.backbone.network import Network
from verode.backbone.samples import TrainingSamples, collect_samples
from verode.backbone.synthetic import TRAINING, generate_examples
from verode.errors import InputError
from verode.files import write_atomically
from verode.lightning_runs import create_trainer

EQUATION_COUNT, EPOCH_COUNT = 24_000, 16
BATCH_SIZE, LEARNING_RATE = 128, 4e-3
# The fractions of all steps over which the learning rate rises at the start, and falls at the end.
WARMUP_FRACTION, DECAY_FRACTION = 0.002, 0.6
# An epoch trains on its own equations and on those of the epochs just before it.
REPLAY_EPOCH_COUNT = 6


def train_network(
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    equations: int = EQUATION_COUNT,
    epochs: int = EPOCH_COUNT,
    logger: Logger | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Train from scratch. The same call resumes an interrupted training from its last complete epoch.

    Args:
        out: the path of the weights' file.
        seed: the random seed of the synthetic equations and of the training.
        equations: how many equations are drawn, over all epochs.
        epochs: how many epochs they are divided into.
        logger: receives the recipe and the loss.
        progress: called with a message after each epoch.
    """
    out, recipe = Path(out), {"seed": seed, "equations": equations, "epochs": epochs}
    if out.is_dir():
        raise InputError(f"{out} is a directory. Name a file for the weights, such as weights.safetensors.")
    if seed < 0 or not 1 <= epochs <= equations:
        raise InputError(f"Give a seed of 0 or more, and at least one equation per epoch, not {recipe}.")
    recipe_digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    directory = out.with_name(f"{out.name}.{recipe_digest}.unfinished")
    checkpoint = directory / "last.ckpt"
    options: dict[str, Any] = {
        "max_epochs": epochs,
        "log_every_n_steps": 1,
        "reload_dataloaders_every_n_epochs": 1,
    }
    with torch.random.fork_rng(devices=[]), create_trainer(logger=logger or False, **options) as trainer:
        torch.default_generator.manual_seed(seed)
        module = _PolicyModule(directory, progress, **recipe)
        if logger is not None:
            logger.log_hyperparams(recipe)
        trainer.fit(module, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
    metadata = recipe | {"batch": BATCH_SIZE, "rate": LEARNING_RATE, "prior": asdict(TRAINING)}
    module.network.cpu().save_weights(out, metadata)
    shutil.rmtree(directory)


class _BatchLoader:
    def __init__(self, parts: list[TrainingSamples], rng: np.random.Generator) -> None:
        self._samples = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        self._batches = torch.from_numpy(rng.permutation(len(self._samples["right"]))).split(BATCH_SIZE)

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[TrainingSamples]:
        return ({name: array[rows] for name, array in self._samples.items()} for rows in self._batches)


class _PolicyModule(LightningModule):
    def __init__(
        self, directory: Path, report_progress: Callable[[str], None], seed: int, equations: int, epochs: int
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network = Network()
        self._directory, self._seed, self._report_progress = directory, seed, report_progress
        self._equation_counts = np.diff(np.linspace(0, equations, epochs + 1).round()).astype(int)
        replayed_counts = np.convolve(self._equation_counts, np.ones(REPLAY_EPOCH_COUNT))[:epochs]
        # The fraction of all steps that is done when each epoch starts.
        self._epoch_fractions = np.cumsum([0, *replayed_counts]) / replayed_counts.sum()

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        matrices = [weights for weights in self.network.blocks.parameters() if weights.ndim == 2]
        others = [weights for weights in self.network.parameters() if all(weights is not m for m in matrices)]
        return [
            torch.optim.Muon(matrices, LEARNING_RATE, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, LEARNING_RATE, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        ]

    def train_dataloader(self) -> _BatchLoader:
        epoch = self.trainer.fit_loop.epoch_progress.current.processed
        rng = np.random.default_rng([self._seed, epoch, 1])
        paths = [self._directory / f"{index}.safetensors" for index in range(epoch + 1)]
        if not paths[-1].exists():
            example_rng, device = np.random.default_rng([self._seed, epoch, 0]), self.device
            examples = islice(generate_examples(TRAINING, example_rng), self._equation_counts[epoch])
            guided_fraction = max(0.5**epoch, 0.2)
            samples = collect_samples(examples, self.network.cpu(), guided_fraction, example_rng)
            self.network.to(device)
            with write_atomically(paths[-1]) as temporary_path:
                save_file(samples, temporary_path)
        return _BatchLoader([load_file(path) for path in paths[-REPLAY_EPOCH_COUNT:]], rng)

    def training_step(self, batch: TrainingSamples, index: int) -> None:
        start, end = self._epoch_fractions[self.current_epoch :][:2]
        progress = start + (end - start) * (index + 0.5) / self.trainer.num_training_batches
        has_bfloat16 = self.device.type == "cuda" or torch.backends.cpu.get_cpu_capability() == "AVX512"
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_bfloat16):
            logits = self.network(batch["features"].float(), batch["allowed"])
        # The loss sums over all correct actions, so the network may learn them in any order.
        loss = (logits.logsumexp(1) - logits.masked_fill(~batch["right"], -torch.inf).logsumexp(1)).mean()
        self.zero_grad()
        self.manual_backward(loss)
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        rate_factor = min(1, progress / WARMUP_FRACTION, (1 - progress) / DECAY_FRACTION)
        for optimizer in self.trainer.optimizers:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate_factor
            optimizer.step()
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(logits))

    def on_train_epoch_end(self) -> None:
        with write_atomically(self._directory / "last.ckpt") as temporary_path:
            self.trainer.save_checkpoint(temporary_path, weights_only=False)
        loss = self.trainer.callback_metrics["loss"]
        self._report_progress(
            f"Epoch {self.current_epoch + 1} of {len(self._equation_counts)}: loss {loss:.3f}"
        )
