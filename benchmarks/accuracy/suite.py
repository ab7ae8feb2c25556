"""Suite files, and the records that the protocol makes from them."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import sympy

from benchmarks.accuracy.expressions import read_expression
from benchmarks.accuracy.scoring import TIMES, as_function, solve_ode
from verode.arrays import Floats

SUITES = Path(__file__).parents[1] / "suites"


@dataclass(frozen=True)
class Problem:
    name: str
    rhs: list[str]
    initial: list[list[float]]
    t_end: float | None = None

    @cached_property
    def equations(self) -> list[sympy.Expr]:
        return [read_expression(text) for text in self.rhs]

    @cached_property
    def clean(self) -> list[Floats]:
        """A (samples, states) run from each of the two initial states."""
        return self.solve_runs(TIMES)

    def solve_runs(self, t: Floats) -> list[Floats]:
        """A (samples, states) run at the times `t` from each initial state."""
        rhs = as_function(self.equations)
        return [solve_ode(rhs, np.array(start, float), t, 1e-12, max_steps=100_000) for start in self.initial]

    def create_generator(self, seed: int) -> np.random.Generator:
        """A random generator that depends only on `seed` and the system's name."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])

    def sample_observations(self, noise: float, dropped: float, seed: int) -> tuple[Floats, Floats]:
        """(x, t) of the first run, times 1 + noise N(0, 1), without the fraction `dropped` of samples."""
        rng = self.create_generator(seed)
        x = self.clean[0] * (1 + noise * rng.standard_normal(self.clean[0].shape))
        kept_indices = np.sort(rng.permutation(len(TIMES))[round(dropped * len(TIMES)) :])
        return x[kept_indices], TIMES[kept_indices]


def load_suite(suite: str | Path) -> list[Problem]:
    """A bundled suite by name, or any JSON list of {name, rhs, initial}, such as ODEBench."""
    bundled = SUITES / f"{suite}.json"
    entries = json.loads((bundled if bundled.exists() else Path(suite)).read_text())
    return [Problem(entry["name"], entry["rhs"], entry["initial"], entry.get("t_end")) for entry in entries]


def select_problems(problems: Sequence[Problem], only: Sequence[str], every: int) -> list[Problem]:
    """Each `every`-th of the problems whose name contains one of `only`, or of all if `only` is empty."""
    selected = [p for p in problems if not only or any(part.lower() in p.name.lower() for part in only)]
    if not selected:
        raise SystemExit(f"No system of the suite has any of {tuple(only)} in its name.")
    return selected[::every]
