"""The simulated files in data/examples. DVC tracks them as inputs; this module tables how they were made."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from verode.arrays import Floats
from verode.files import write_atomically
from verode.studies.stages import Params

Derivative = Callable[[float, Floats], Sequence[float]]
NOISE_FRACTION = 0.01


def integrate_with_scipy(
    derivative: Derivative, initial_state: Sequence[float] | Floats, t: Floats
) -> Floats:
    """(samples, states) from SciPy, so that no ground truth depends on verode's own integrator."""
    return solve_ivp(derivative, (t[0], t[-1]), initial_state, "DOP853", t, rtol=1e-12, atol=1e-12).y.T


def add_noise(x: Floats, noise_fraction: float, rng: np.random.Generator) -> Floats:
    """Add Gaussian noise to x (..., samples, states): `noise_fraction` of each state's std in its run."""
    return x + noise_fraction * x.std(axis=-2, keepdims=True) * rng.standard_normal(x.shape)


def build_van_der_pol(mu: float) -> Derivative:
    return lambda _, x: (x[1], mu * (1 - x[0] ** 2) * x[1] - x[0])


def evaluate_pendulum(_: float, x: Floats) -> Sequence[float]:
    return x[1], -9.81 * np.sin(x[0]) - 0.25 * x[1]


def evaluate_predator_prey(_: float, x: Floats) -> Sequence[float]:
    return 1.1 * x[0] - 0.04 * x[0] * x[1], 0.01 * x[0] * x[1] - 0.4 * x[1]


def write_examples(_: Params, directory: str = "data/examples") -> None:
    """Write each example to a CSV file in `directory`."""
    rng = np.random.default_rng(0)

    def simulate_table(
        derivative: Derivative, end_time: float, sample_count: int, **initial_state: float
    ) -> pd.DataFrame:
        t = np.linspace(0, end_time, sample_count)
        clean = integrate_with_scipy(derivative, list(initial_state.values()), t)
        x = add_noise(clean, NOISE_FRACTION, rng)
        return pd.DataFrame({"t": t, **dict(zip(initial_state, x.T, strict=True))})

    def concatenate_runs(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(dict(enumerate(tables, 1)), names=["run"]).reset_index("run")

    tables = {
        "pendulum": simulate_table(evaluate_pendulum, 12, 601, theta=2.6, omega=0),
        "pendulum_validation": simulate_table(evaluate_pendulum, 8, 401, theta=-1, omega=5),
        "predator_prey": concatenate_runs(
            [simulate_table(evaluate_predator_prey, 30, 201, prey=n, predator=15) for n in (20, 50, 100)]
        ),
        "oscillator": concatenate_runs(
            [
                simulate_table(build_van_der_pol(mu), 20, 201, x=0.5, v=0).assign(mu=mu)
                for mu in (0.5, 1, 1.5, 2)
            ]
        ),
    }
    for name, table in tables.items():
        with write_atomically(Path(directory, f"{name}.csv")) as temporary_path:
            table.to_csv(temporary_path, index=False, float_format="%.5g")
