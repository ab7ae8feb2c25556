"""How often verode verifies or identifies a model of data that follows no differential equation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from cyclopts import run
from threadpoolctl import threadpool_limits

import verode
from benchmarks.accuracy.scoring import TIMES
from benchmarks.measure import format_markdown_table, parse_overrides
from verode.arrays import Floats

LENGTH_SCALE_RANGE = (1.0, 2.0)
CURVE_NOISE = 0.01


def sample_smooth_curves(t: Floats, column_count: int, rng: np.random.Generator) -> Floats:
    """Independent samples of a Gaussian process with a squared-exponential kernel, plus noise."""
    lags = (t[:, None] - t) / rng.uniform(*LENGTH_SCALE_RANGE)
    # The jitter allows a Cholesky factor, which unlike eigenvectors is the same on every platform.
    factor = np.linalg.cholesky(np.exp(-(lags**2) / 2) + 1e-10 * np.eye(len(t)))
    curves = factor @ rng.normal(size=(len(t), column_count))
    return curves + CURVE_NOISE * curves.std(axis=0) * rng.normal(size=curves.shape)


@dataclass(frozen=True)
class NullInput:
    """`sample_record` maps the times, a column count and a generator to (samples, columns)."""

    column_counts: tuple[int, ...]
    sample_record: Callable[[Floats, int, np.random.Generator], Floats]


NULL_INPUTS = {
    "white noise": NullInput((2, 3, 4), lambda t, count, rng: rng.normal(size=(len(t), count))),
    "random walk": NullInput(
        (2, 3, 4), lambda t, count, rng: rng.normal(size=(len(t), count)).cumsum(axis=0)
    ),
    "Gaussian process": NullInput((1, 2), sample_smooth_curves),
}


def main(
    *overrides: str,
    repeats: int = 20,
    samples: int = len(TIMES),
    seed: int = 0,
    kinds: tuple[str, ...] = tuple(NULL_INPUTS),
    columns: tuple[int, ...] = (),
) -> None:
    """Print how many records are verified and identified. OVERRIDES are settings, as NAME=YAML.

    Args:
        repeats: records for each kind and column count.
        samples: in each record, on [0, 10].
        seed: the random seed for the records.
        kinds: "white noise", "random walk" or "Gaussian process".
        columns: column counts, in place of those of each kind.
    """
    settings = {"threads": 1} | parse_overrides(overrides)
    t = np.linspace(TIMES[0], TIMES[-1], samples)
    verdicts: dict[str, list[tuple[bool, bool]]] = {}
    for kind in kinds:
        for column_count in columns or NULL_INPUTS[kind].column_counts:
            rng = np.random.default_rng([seed, list(NULL_INPUTS).index(kind), column_count])
            records = [NULL_INPUTS[kind].sample_record(t, column_count, rng) for _ in range(repeats)]
            name = f"{kind}, {column_count} column{'s' * (column_count > 1)}"
            verdicts[name] = [compute_verdict(x, t, settings) for x in records]
    verdicts["all"] = [verdict for group in verdicts.values() for verdict in group]
    rows = []
    for name, group in verdicts.items():
        verified, identified = (f"{count} of {len(group)}" for count in np.sum(group, axis=0))
        rows.append({"input": name, "verified": verified, "identified": identified})
    print(format_markdown_table(rows))


def compute_verdict(x: Floats, t: Floats, settings: dict) -> tuple[bool, bool]:
    """Whether a model of `x` is verified, and whether it is identified."""
    with threadpool_limits(1):
        discovery = verode.discover(x, t, **settings)
    return discovery.model is not None, bool(discovery.identified)


if __name__ == "__main__":
    run(main)
