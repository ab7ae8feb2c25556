"""Simulate the trajectory sets, and read them back."""

from pathlib import Path

import numpy as np
import pandas as pd

from verode.data.tables import read_trajectories
from verode.data.trajectories import Trajectories
from verode.equations import System
from verode.files import write_atomically
from verode.studies.examples import add_noise, build_van_der_pol, integrate_with_scipy
from verode.studies.stages import Params
from verode.tracking import tracked_run

OUTPUTS, METRICS, PLOTS = (Path(root, "vanderpol") for root in ("outputs", "metrics", "plots"))
STATES = ["x", "v"]
TRUE_TERMS = {"x": {"v"}, "v": {"x", "v", "x**2*v"}}


def format_case_name(mu: float, trajectory_set: str = "") -> str:
    return f"mu{mu:g}-{trajectory_set}".removesuffix("-")


def make(params: Params) -> None:
    """The stage that simulates every set at every mu."""
    options = params["vanderpol"]["data"]
    t = np.linspace(0, options["end"], options["samples"])
    with tracked_run("Van der Pol data") as tracker:
        tracker.log_params(options)
        for mu in options["mu"]:
            for name, set_options in options["sets"].items():
                rng = np.random.default_rng(set_options["seed"])
                starts = rng.uniform(-1, 1, (set_options["count"], len(STATES)))
                x = np.array([integrate_with_scipy(build_van_der_pol(mu), start, t) for start in starts])
                rows = pd.MultiIndex.from_product([range(len(x)), t], names=["run", "t"])
                noisy = add_noise(x, set_options.get("noise", 0), rng)
                table = pd.DataFrame(np.concatenate(noisy), rows, STATES)
                with write_atomically(_get_set_path(mu, name)) as temporary_path:
                    table.to_csv(temporary_path)


def read_set(mu: float, name: str) -> Trajectories:
    return read_trajectories([_get_set_path(mu, name)], time="t", run="run")


def has_true_terms(system: System) -> bool:
    return all(set(system.format_terms(state)) == terms for state, terms in TRUE_TERMS.items())


def _get_set_path(mu: float, name: str) -> Path:
    return OUTPUTS / "data" / f"{format_case_name(mu, name)}.csv"
