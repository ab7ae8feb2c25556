import subprocess
import sys

import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import Logger

from verode.data.fields import build_fields
from verode.errors import InputError
from verode.reduce.autoencoder import Autoencoder, trainer
from verode.reduce.errors import compute_relative_errors
from verode.reduce.pod import Pod

FAST_OPTIONS = {"rank": 2, "hidden": (48,), "steps": 300, "batch": 32}


def make_pulse(t):
    """A narrow travelling pulse: one closed orbit, which spans many linear modes."""
    snapshots = np.exp(3 * np.cos(np.linspace(0, 2 * np.pi, 40, endpoint=False) - t[:, None]))
    snapshots[:, 7] = np.nan
    return snapshots


@pytest.fixture(scope="module")
def fields():
    t = 0.13 * np.arange(150)
    return build_fields(make_pulse(t), t, weights=np.linspace(1, 3, 40))


@pytest.fixture(scope="module")
def autoencoder(fields):
    return Autoencoder.fit(fields, **FAST_OPTIONS)


class RecordingLogger(Logger):
    name, version = "recorder", "0"

    def __init__(self, stop_at=None):
        super().__init__()
        self.stop_at, self.steps = stop_at, []

    def log_hyperparams(self, params):
        self.params = params

    def log_metrics(self, metrics, step):
        if step == self.stop_at:
            raise KeyboardInterrupt
        self.steps.append(step)


def compute_test_error(reduction):
    unseen = make_pulse(np.linspace(30, 37, 60))
    return compute_relative_errors(unseen, reduction.decompress(reduction.compress(unseen))).mean()


def assert_reductions_equal(actual, other):
    np.testing.assert_equal(actual.to_arrays(), other.to_arrays())


def test_two_coordinates_reconstruct_better_than_two_pod_modes(fields, autoencoder):
    assert compute_test_error(autoencoder) < 0.03 and compute_test_error(Pod.fit(fields, rank=2)) > 0.3


def test_coordinates_are_standardised(fields, autoencoder):
    z = autoencoder.compress(fields.runs[0].snapshots)
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0)], [[0, 0], [1, 1]], atol=1e-4)


def test_training_on_raw_cells_is_accurate_and_accepts_missing_cells(fields):
    raw = Autoencoder.fit(fields, modes=None, **FAST_OPTIONS)
    assert raw.encoder[0][0].shape == (48, 39) and compute_test_error(raw) < 0.03
    incomplete = make_pulse(np.array([1.0]))
    incomplete[0, 25] = np.nan
    np.testing.assert_allclose(raw.compress(incomplete), raw.compress(make_pulse(np.array([1.0]))), atol=0.2)


def test_weights_depend_on_the_seed_and_not_on_threads_or_global_state(fields, autoencoder):
    threads, state = torch.get_num_threads(), torch.manual_seed(5).get_state()
    torch.set_num_threads(3)
    try:
        assert_reductions_equal(Autoencoder.fit(fields, **FAST_OPTIONS), autoencoder)
        assert torch.get_num_threads() == 3 and torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(threads)
    assert not np.allclose(
        Autoencoder.fit(fields, seed=1, **FAST_OPTIONS).encoder[0][0], autoencoder.encoder[0][0]
    )


def test_an_interrupted_training_resumes_to_the_same_weights(fields, autoencoder, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_EPOCHS", 1)
    with pytest.raises(KeyboardInterrupt):
        Autoencoder.fit(fields, logger=RecordingLogger(stop_at=300), checkpoints=tmp_path, **FAST_OPTIONS)
    Autoencoder.fit(fields, seed=1, logger=(other := RecordingLogger()), checkpoints=tmp_path, **FAST_OPTIONS)
    assert other.steps == [100, 200, 300] and other.params["seed"] == 1

    assert_reductions_equal(
        Autoencoder.fit(
            fields, logger=(resumed_logger := RecordingLogger()), checkpoints=tmp_path, **FAST_OPTIONS
        ),
        autoencoder,
    )
    assert resumed_logger.steps == [300] and not list(tmp_path.iterdir())


def test_training_prints_and_writes_nothing(fields, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Autoencoder.fit(fields, steps=2)
    assert tuple(capfd.readouterr()) == ("", "") and not list(tmp_path.iterdir())


def test_a_saved_autoencoder_runs_without_torch(autoencoder, tmp_path):
    autoencoder.save(tmp_path / "weights.safetensors")
    script = (
        "import sys; from verode.reduce.base import Reduction; "
        "print(Reduction.load(sys.argv[1]).decompress([[0.0, 1.0]]).shape, 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "weights.safetensors"])
    assert output.strip() == b"(1, 40) False"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 0}, "rank cannot be 0"),
        ({"epochs": 3}, "The options are rank"),
        ({"hidden": (10**5, 10**5)}, "Narrow the layers"),
        ({"learning_rate": 1e30, "steps": 20}, "diverged"),
    ],
)
def test_invalid_options_are_rejected(fields, options, message):
    with pytest.raises(InputError, match=message):
        Autoencoder.fit(fields, **options)
