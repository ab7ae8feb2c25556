"""How often the transformer and the search propose an equation's exact terms, on fresh synthetic equations.

python -m benchmarks.recall [--equations N] [--seed N] [--priors basic training] [--weights FILE] [--by KEY]
"""

import argparse
import time
from itertools import islice

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from verode.backbone.synthetic import TRAINING, Example, Recipe, generate_examples, get_term_key
from verode.backbone.systems import SystemPrior
from verode.propose.terms import BeamSearchSelector, TermSelector
from verode.propose.transformer import WEIGHTS_PATH, Transformer
from verode.regression.least_squares import solve_least_squares
from verode.terms.additive import Equation
from verode.terms.fitting.regression import LinearProblem
from verode.terms.fitting.variable_projection import fit_variable_projection

BASIC = Recipe(
    SystemPrior(
        states={1: 25, 2: 33, 3: 22, 4: 10, 5: 5, 6: 5},
        terms={1: 15, 2: 30, 3: 30, 4: 17, 5: 8},
        families=frozenset(
            ["sin", "cos", "log", "abs", "inverse", "scaled exp", "saturating", "Hill 2", "bell", "skew bell"]
        ),
    ),
    runs={1: 1, 2: 1},
    samples={151: 1},
)
PRIORS = {"basic": BASIC, "training": TRAINING}
METRICS = ("top-1", "top-20", "as close")
# A likelihood ratio under e to this power does not tell two equations apart.
MAX_DEVIANCE_GAP = 3.0


def compute_deviance(problem: LinearProblem, equation: Equation) -> float:
    """Minus the log likelihood, with no penalty on the terms."""
    values = np.array([term.evaluate(problem.points.variables) for term in equation.terms])
    columns = problem.operator(values.T.copy()) if equation.terms else np.empty((len(problem.target), 0))
    return float(problem.compute_deviance(solve_least_squares(columns, problem.target)[1]))


def evaluate_example(
    example: Example, selectors: list[TermSelector], rng: np.random.Generator
) -> list[dict[str, object]]:
    truth, rows = set(map(get_term_key, example.truth.terms)), []
    properties = {
        "terms": len(truth),
        "noise": "none" if not example.noise else "under 1 %" if example.noise < 0.01 else "over 1 %",
        "polynomial": not any(term.factor for term in example.truth.terms),
    }
    problem = example.regression.problem
    _, fitted_truth = fit_variable_projection(example.regression, example.truth.terms)
    max_deviance = compute_deviance(problem, fitted_truth) + MAX_DEVIANCE_GAP
    for selector in selectors:
        start = time.process_time()
        equations = selector.select_equations(example.regression.copy(), rng)
        cpu_seconds = time.process_time() - start
        hits = [set(map(get_term_key, scored.equation.terms)) == truth for scored in equations]
        as_close = any(hits[:1]) or any(
            compute_deviance(problem, first.equation) <= max_deviance for first in equations[:1]
        )
        metrics = dict(zip(METRICS, (any(hits[:1]), any(hits[:20]), as_close), strict=True))
        rows.append({"selector": selector.name, **metrics, "ms": cpu_seconds})
    either = {key: any(row[key] for row in rows) for key in METRICS}
    rows.append({"selector": "either", **either, "ms": sum(row["ms"] for row in rows)})
    return [row | properties for row in rows]


def measure_recall(
    recipe: Recipe, selectors: list[TermSelector], equation_count: int, seed: int
) -> pd.DataFrame:
    """One row for each equation and selector. Training seeds its generators with three numbers, never one."""
    stream, rng = generate_examples(recipe, np.random.default_rng(seed)), np.random.default_rng(seed)
    # The first equation loads the weights and the compiled code.
    rows = [evaluate_example(example, selectors, rng) for example in islice(stream, equation_count + 1)][1:]
    return pd.DataFrame([row for group in rows for row in group])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--equations", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--priors", nargs="+", choices=PRIORS, default=list(PRIORS))
    parser.add_argument("--weights", default=WEIGHTS_PATH)
    parser.add_argument("--by", nargs="*", choices=["terms", "noise", "polynomial"], default=[])
    arguments = parser.parse_args()
    transformer = Transformer(weights=arguments.weights)
    for name in arguments.priors:
        with threadpool_limits(1):
            table = measure_recall(
                PRIORS[name], [transformer, BeamSearchSelector()], arguments.equations, arguments.seed
            )
        print(f"\n{name} prior, {transformer.backbone}: recall in %, and mean CPU ms per equation")
        for keys in (["selector"], *([key, "selector"] for key in arguments.by)):
            groups = table.groupby(keys)
            means = groups[[*METRICS, "ms"]].mean() * [100, 100, 100, 1000]
            print(means.round(1).assign(equations=groups.size()).to_string())


if __name__ == "__main__":
    main()
