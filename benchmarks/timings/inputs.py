"""Write one input into the working directory: python -m benchmarks.timings.inputs KIND SIZE"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.scoring import as_function, create_state_symbols, solve_ode
from benchmarks.measure import REPOSITORY
from verode.equations import Symbols, parse_system
from verode.model.model import Model

NOISE_STD = 0.01
TIME_STEP = 0.02
VAN_DER_POL = ["x1", "1.5*x1 - x0 - 1.5*x0**2*x1"]


def build_spring_chain(state_count: int) -> list[str]:
    """Damped masses between two walls, on unequal hardening springs."""
    mass_count = state_count // 2
    forces = [
        f"-{2 + 0.4 * i:g}*x{i} - 0.3*x{i}**3 - 0.1*x{mass_count + i}"
        + "".join(f" + 0.8*x{j}" for j in (i - 1, i + 1) if 0 <= j < mass_count)
        for i in range(mass_count)
    ]
    return [f"x{mass_count + i}" for i in range(mass_count)] + forces


def write_table(texts: list[str], run_count: int, sample_count: int) -> None:
    rng = np.random.default_rng(0)
    names = tuple(symbol.name for symbol in create_state_symbols(len(texts)))
    rhs = as_function([read_expression(text) for text in texts])
    t = TIME_STEP * np.arange(sample_count)
    starts = rng.uniform(-2, 2, (run_count, len(names)))
    x = np.concatenate([solve_ode(rhs, start, t, 1e-8) for start in starts])
    frame = pd.DataFrame(x + NOISE_STD * rng.standard_normal(x.shape), columns=names)
    frame = frame.assign(t=np.tile(t, run_count), run=np.repeat(np.arange(run_count), sample_count))
    frame.to_csv("data.csv", index=False, float_format="%.8g")
    system = parse_system(dict(zip(names, texts, strict=True)), Symbols(names))
    Path("equations.txt").write_text(str(system))
    Model(system).save("model.json")
    sweep = {"space": {"beam": [10, 20]}, "files": ["data.csv"]}
    Path("params.yaml").write_text(yaml.safe_dump({"sweeps": {"beam": sweep}}))


def write_field(cell_count: int, sample_count: int = 201) -> None:
    """A travelling wave and its harmonic, growing onto a limit cycle."""
    t = 0.1 * np.arange(sample_count)
    x, y = np.meshgrid(np.linspace(0, 12, cell_count // 50), np.linspace(-2, 2, 50))
    amplitude = (1 + 24 * np.exp(-0.6 * t[:, None, None])) ** -0.5
    phase = x - 2 * t[:, None, None]
    u = np.exp(-(y**2)) * (amplitude * np.cos(phase) + 0.3 * amplitude**2 * y * np.cos(2 * phase))
    np.savez("field.npz", u=u, t=t)


def write_pipeline(sample_count: int) -> None:
    """A copy of the pipeline whose Van der Pol runs have this many samples."""
    shutil.copy(REPOSITORY / "dvc.yaml", ".")
    shutil.copytree(REPOSITORY / "src", "src", ignore=shutil.ignore_patterns("__pycache__"))
    params = yaml.safe_load((REPOSITORY / "params.yaml").read_text())
    params["vanderpol"]["data"]["samples"] = sample_count
    Path("params.yaml").write_text(yaml.safe_dump(params))
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text("[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n")


WRITERS = {
    "rows": lambda size: write_table(VAN_DER_POL, 1, size),
    "runs": lambda size: write_table(VAN_DER_POL, size, 200),
    "states": lambda size: write_table(build_spring_chain(size), 4, 500),
    "cells": write_field,
    "samples": write_pipeline,
    "equations": lambda size: None,
}

if __name__ == "__main__":
    WRITERS[sys.argv[1]](int(sys.argv[2]))
