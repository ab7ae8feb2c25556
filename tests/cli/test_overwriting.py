"""No command replaces a file that it read, or an earlier model."""

import os
import shutil
import stat
from pathlib import Path

import pytest

DRIVEN_MODEL = '{"format": 1, "states": ["x"], "inputs": ["u"], "equations": {"x": "u"}}'
SIMULATE_COMMAND = ("simulate", "model.json", "--x0", 0, "--inputs", "u.csv", "--out")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def driven_model(run_verode):
    Path("model.json").write_text(DRIVEN_MODEL)
    Path("u.csv").write_text("t,u\n0,1\n2,1\n")


@pytest.mark.parametrize("out", ["model.json", "u.csv", "./d/../u.csv", "link.csv", "hard.csv", "other.json"])
def test_simulate_refuses_to_overwrite_its_inputs_or_a_model(out, run_verode, driven_model):
    Path("d").mkdir()
    Path("link.csv").symlink_to("u.csv")
    Path("hard.csv").hardlink_to("u.csv")
    shutil.copy("model.json", "other.json")
    before = read_files()
    result = run_verode(*SIMULATE_COMMAND, out)
    assert (result.status, "--out" in result.err, read_files()) == (2, True, before)


def test_simulate_writes_through_a_link_and_keeps_permissions(run_verode, driven_model):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    assert run_verode(*SIMULATE_COMMAND, "link.csv").status == 0
    assert Path("link.csv").is_symlink()
    assert Path("private.csv").read_text().startswith("t,x\n")
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600


def test_simulate_writes_into_a_pipe(run_verode, driven_model):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run_verode(*SIMULATE_COMMAND, "pipe").status == 0
        assert pipe.read().startswith("t,x\n0.0,0.0\n")
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    "arguments",
    [
        "discover out/candidates.csv",
        "discover DATA --equations out/model.json",
        "verify out DATA --refine",
        "verify v|-x DATA --config out/verifiers.csv",
    ],
)
def test_a_result_never_replaces_an_input(arguments, run_verode, spring_path):
    Path("out").mkdir()
    shutil.copy(spring_path, "out/candidates.csv")
    Path("out/verifiers.csv").write_text("seed: 1")
    Path("out/model.json").write_text(
        '{"format": 1, "states": ["x", "v"], "equations": {"x": "v", "v": "-x"}}'
    )
    before = read_files()
    result = run_verode(
        *(spring_path if word == "DATA" else word for word in arguments.split()), "--out", "out"
    )
    assert (result.status, "would overwrite the input" in result.err, read_files()) == (2, True, before)


def test_every_previous_model_is_backed_up_once(run_verode, spring_path):
    models = []
    for damping in (0.3, 9, 0.3001, 9, 0.3002, 0.3002, 0.3):
        equations = f"x' = v; v' = -4*x - {damping}*v"
        if run_verode("verify", equations, spring_path, "--no-track", "--out", "out").status == 0:
            models.append(Path("out/model.json").read_bytes())
    names = ["earlier-model.json", "earlier-model-2.json", "earlier-model-3.json"]
    assert [Path("out", name).read_bytes() for name in names] == models[:3]
    assert len(list(Path("out").glob("*model*.json"))) == 4


def test_training_backs_up_the_weights_that_it_replaces(run_verode, monkeypatch):
    monkeypatch.setattr("verode.backbone.training.train_network", lambda out, **_: out.write_text("new"))
    Path("weights.safetensors").write_text("old")
    assert run_verode("backbone", "train", "weights.safetensors").status == 0
    assert Path("earlier-weights.safetensors").read_text() == "old"
