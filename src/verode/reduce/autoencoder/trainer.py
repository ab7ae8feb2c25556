"""Train a network, from a checkpoint where there is one."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger

from verode.data.trajectories import Run
from verode.files import write_atomically
from verode.lightning_runs import create_trainer
from verode.reduce.autoencoder.joint_network import JointNetwork
from verode.reduce.autoencoder.network import STEPS_PER_EPOCH, Network
from verode.reduce.autoencoder.options import JointTrainingOptions, TrainingOptions

CHECKPOINT_EPOCHS = 5


def train_network(
    runs: Sequence[Run],
    options: TrainingOptions,
    logger: Logger | None,
    checkpoints: str | os.PathLike[str] | None,
) -> dict[str, Any]:
    """The attributes of the fitted reduction. A finished training removes its checkpoint."""
    checkpoint_path = (
        None if checkpoints is None else Path(checkpoints) / f"{_compute_digest(runs, options)}.ckpt"
    )
    resume_path = checkpoint_path if checkpoint_path is not None and checkpoint_path.exists() else None
    callbacks = [] if checkpoint_path is None else [_CheckpointCallback(checkpoint_path)]
    with create_trainer(
        options.device, max_steps=options.steps, logger=logger or False, callbacks=callbacks
    ) as trainer:
        network = (
            JointNetwork(runs, options)
            if isinstance(options, JointTrainingOptions)
            else Network(runs, options)
        )
        if logger is not None:
            logger.log_hyperparams(options.model_dump())
        trainer.fit(network, range(STEPS_PER_EPOCH), ckpt_path=resume_path, weights_only=True)
        network.cpu().solve_last_layer()
        attributes = network.export_attributes()
    if checkpoint_path is not None:
        checkpoint_path.unlink(missing_ok=True)
    return attributes


class _CheckpointCallback(Callback):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: Trainer, network: LightningModule) -> None:
        if (trainer.current_epoch + 1) % CHECKPOINT_EPOCHS == 0 and trainer.global_step < trainer.max_steps:
            with write_atomically(self.path) as temporary_path:
                trainer.save_checkpoint(temporary_path)


def _compute_digest(runs: Sequence[Run], options: TrainingOptions) -> str:
    """The name of the checkpoint, so that one from other data or settings is never resumed."""
    digest = hashlib.sha256(options.model_dump_json(exclude={"device"}).encode())
    for run in runs:
        for values in (run.t, run.x, run.parameters):
            digest.update(values.tobytes())
    return digest.hexdigest()[:16]
