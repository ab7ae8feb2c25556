"""Run Lightning reproducibly and without console output."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from threadpoolctl import threadpool_limits


@contextmanager
def create_trainer(device: Literal["auto", "cpu"] = "auto", **options: Any) -> Iterator[Trainer]:
    """A Trainer for one device, on one thread, that writes and prints nothing unless `options` enable it."""
    with _limit_to_one_thread(), _suppress_lightning_output():
        trainer = Trainer(
            # Lightning's own "auto" also selects Apple's MPS, which has no float64.
            accelerator="cuda" if device == "auto" and torch.cuda.is_available() else "cpu",
            devices=1,
            # Otherwise Lightning detects a SLURM or MPI job, and trains on all of its nodes.
            plugins=[LightningEnvironment()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )
        try:
            yield trainer
        except SystemExit:
            # Lightning handles Ctrl-C by exiting, which would end a notebook's kernel too.
            if trainer.interrupted and not trainer.received_sigterm:
                raise KeyboardInterrupt from None
            raise


@contextmanager
def _limit_to_one_thread() -> Iterator[None]:
    """Sums round differently on different numbers of threads, and training amplifies the difference."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def _suppress_lightning_output() -> Iterator[None]:
    """Lightning reports on hardware and advises on data loaders, which these trainings do not use."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logger.setLevel(level)
