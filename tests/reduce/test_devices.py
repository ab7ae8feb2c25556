"""Every Lightning training selects a device that has float64."""

import numpy as np
import pytest
import torch
from lightning.fabric.accelerators.mps import MPSAccelerator

from verode import lightning_runs
from verode.backbone import training
from verode.data.fields import build_fields
from verode.reduce.autoencoder import Autoencoder
from verode.reduce.joint import JointAutoencoder

TIMES = 0.2 * np.arange(40)
FIELDS = build_fields(np.exp(np.cos(np.arange(12) - TIMES[:, None])), TIMES)
TRAININGS = {
    "autoencoder": lambda _: Autoencoder.fit(FIELDS, rank=2, hidden=(4,), steps=2),
    "joint": lambda _: JointAutoencoder.fit(FIELDS, rank=2, hidden=(4,), steps=2),
    "backbone": lambda directory: training.train_network(directory / "weights", equations=1, epochs=1),
}


@pytest.mark.parametrize("name", TRAININGS)
def test_a_machine_with_mps_trains_on_the_cpu(name, tmp_path, monkeypatch):
    fit, devices = lightning_runs.Trainer.fit, []

    def record_device(trainer, *arguments, **options):
        devices.append(trainer.strategy.root_device.type)
        fit(trainer, *arguments, **options)

    monkeypatch.setattr(MPSAccelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(lightning_runs.Trainer, "fit", record_device)
    TRAININGS[name](tmp_path)
    assert devices == ["cpu"]


@pytest.mark.parametrize(("device", "accelerator"), [("auto", "cuda"), ("cpu", "cpu")])
def test_cuda_is_selected_unless_the_cpu_is_requested(device, accelerator, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(lightning_runs, "Trainer", dict)
    with lightning_runs.create_trainer(device) as options:
        assert options["accelerator"] == accelerator
