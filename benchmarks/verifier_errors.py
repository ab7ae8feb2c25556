"""How often the default verifiers reject true equations, and pass ones that diverge after the data ends."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from cyclopts import run

import verode
from benchmarks.accuracy.scoring import TIMES
from benchmarks.accuracy.suite import load_suite
from benchmarks.measure import format_markdown_table, parse_overrides
from verode.arrays import Floats
from verode.equations import Symbols, System, parse_system
from verode.rollout import integrate_system

CONDITIONS = [(0.0, 0.0), (0.01, 0.0), (0.05, 0.0), (0.05, 0.5)]
LONG_TIMES = np.linspace(0, 40, 600)
TAIL = slice(450, None)


def generate_impostors(rhs: list[str], symbols: Symbols, clean: Floats) -> Iterator[System]:
    """True equations plus one small term, if they follow the data (R2 > 0.9) and are far off by time 40."""
    true_system = parse_system(" | ".join(rhs), symbols)
    true_tail = integrate_system(true_system, clean[0], LONG_TIMES, stiff=True)[0, TAIL]
    if not np.isfinite(true_tail).all():
        return
    centre, ranges = clean.mean(axis=0), np.ptp(clean, axis=0)
    for state, name in enumerate(symbols.states):
        for power in range(4):
            for rate in (-0.1, -0.02, 0.02, 0.1):
                term = f"{rate * ranges[state]}*(({name} - {centre[state]})/{ranges[state]})**{power}"
                sides = [f"{side} + {term}" if i == state else side for i, side in enumerate(rhs)]
                system = parse_system(" | ".join(sides), symbols)
                early, late = (integrate_system(system, clean[0], t)[0] for t in (TIMES, LONG_TIMES))
                with np.errstate(all="ignore"):
                    fits_data = ((early - clean) ** 2).mean(axis=0).sum() < 0.1 * clean.var(axis=0).sum()
                    shift = np.abs(late[TAIL].mean(axis=0) - true_tail.mean(axis=0))
                    change = 3 * np.abs(late[TAIL].std(axis=0) - true_tail.std(axis=0))
                if (
                    fits_data
                    and not (np.maximum(shift, change) < np.maximum(ranges, np.ptp(true_tail, axis=0))).all()
                ):
                    yield system


def find_failed_verifiers(system: System, x: Floats, t: Floats, settings: dict[str, Any]) -> list[str] | None:
    """None if `system` is verified, with its constants as they are."""
    found = verode.verify(system.format_equations(), x, t, names=system.symbols.states, **settings)
    checks = found.verifiers
    return None if found.model else list(checks["verifier"][checks["decision"] == "failed"])


def main(
    *overrides: str,
    suite: str = "development",
    stride: int = 1,
    noise: list[float] | None = None,
    seed: int = 0,
) -> None:
    """Print the errors of the whole suite under each condition. OVERRIDES are settings, as NAME=YAML.

    Args:
        suite: a bundled suite, or a file.
        stride: use only every STRIDE-th system.
        noise: use only the conditions with these noise levels.
        seed: the random seed of the noise.
    """
    settings = {"threads": 1} | parse_overrides(overrides)
    counts = {condition: Counter[str]() for condition in CONDITIONS if noise is None or condition[0] in noise}
    impostor_failures = Counter[str]()
    for listed in load_suite(suite)[::stride]:
        symbols = Symbols(tuple(f"x{i}" for i in range(len(listed.rhs))))
        truth = parse_system(" | ".join(listed.rhs), symbols)
        for start in listed.initial:
            problem = replace(listed, initial=[start])
            impostors = list(generate_impostors(problem.rhs, symbols, problem.clean[0]))
            for (level, dropped), count in counts.items():
                x, t = problem.sample_observations(level, dropped, seed)
                if (failed := find_failed_verifiers(truth, x, t, settings)) is not None:
                    print(f"{problem.name}, noise {level}, dropped {dropped}: {failed}", file=sys.stderr)
                count.update(true=1, rejected=failed is not None, impostors=len(impostors))
                for impostor in impostors:
                    failed = find_failed_verifiers(impostor, x, t, settings)
                    count.update(passed=failed is None)
                    impostor_failures.update(failed or ())
    labelled = {
        f"{level:.0%} noise, {dropped:.0%} dropped": count for (level, dropped), count in counts.items()
    }
    rows = [
        {
            "condition": label,
            "true equations rejected": f"{count['rejected']} of {count['true']}",
            "impostors passed": f"{count['passed']} of {count['impostors']}",
        }
        for label, count in (labelled | {"all": sum(counts.values(), Counter[str]())}).items()
    ]
    print(format_markdown_table(rows))
    print("Impostors that fail", ", ".join(f"{name}: {n}" for name, n in impostor_failures.most_common()))


if __name__ == "__main__":
    run(main)
