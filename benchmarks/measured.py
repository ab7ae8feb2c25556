"""Default settings on published records. docs/results.md lists their sources and the directory's layout."""

from pathlib import Path

import numpy as np
import pandas as pd
from cyclopts import run

import verode
from verode.arrays import Floats

WAKE_COLUMNS = [1, 2, 9]
WAKE_START_TIME = 50.0
CYCLE_SAMPLE_COUNT = 1000


def report_pendulum(directory: Path) -> None:
    fit = pd.read_csv(directory / "fit.csv")
    discovery = verode.discover(fit)
    print(f"\nPendulum\n{discovery.best}\n{discovery.verdict}")
    for name, test_run in pd.read_csv(directory / "test.csv").groupby("run"):
        x = test_run[["theta", "omega"]].to_numpy()
        errors = (discovery.best.simulate(x[0], test_run.t) - x) ** 2
        print(f"Test run {name}: NMSE {np.mean(errors / x.var(axis=0)):.2g}")
    angle_discovery = verode.discover(fit.drop(columns="omega"))
    print(f"\nIts angle alone\n{angle_discovery.best}\n{angle_discovery.verdict}")


def report_wake(file: Path) -> None:
    table = np.loadtxt(file)
    t, x = table[:, 0], table[:, WAKE_COLUMNS]
    discovery = verode.discover(x, t)
    start = np.searchsorted(t, WAKE_START_TIME)
    print(f"\nNek5000 wake\n{discovery.best}\n{discovery.verdict}")
    for name, path in {"data": x, "forecast": discovery.best.simulate(x[start], t[start:])}.items():
        cycle = _describe_cycle(t[-CYCLE_SAMPLE_COUNT:], path[-CYCLE_SAMPLE_COUNT:])
        print(f"Final cycle of the {name}: {cycle}")


def _describe_cycle(t: Floats, x: Floats) -> str:
    pair = x[:, 0] + 1j * x[:, 1]
    revolution_count = np.ptp(np.unwrap(np.angle(pair))) / (2 * np.pi)
    return f"amplitude {np.abs(pair).mean():.4f}, frequency {revolution_count / np.ptp(t):.5f}"


def main(directory: Path) -> None:
    """Print the equations, verdicts and test errors for the records in DIRECTORY."""
    report_pendulum(directory / "pendulum")
    report_wake(directory / "wake-pod/vonKarman_a.dat")
    for file in [directory / "hare-lynx/Hare_Lynx.csv", directory / "chemostat/C1.csv"]:
        print(f"\n{file.name}\n{verode.discover(pd.read_csv(file)).verdict}")


if __name__ == "__main__":
    run(main)
