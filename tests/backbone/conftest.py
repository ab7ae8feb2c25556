import numpy as np
import pytest

from verode.data.estimation import EstimationData
from verode.data.trajectories import Run, Trajectories
from verode.equations import Symbols, parse_system
from verode.rollout import simulate_runs
from verode.terms.fitting.integral_problems import build_integral_problems
from verode.terms.fitting.regression import TermRegression
from verode.terms.prior import Prior


@pytest.fixture(scope="session")
def build_regression():
    """The regression for the last state of a simulated system."""

    def simulate_regression(
        equations,
        starts,
        t,
        *,
        noise=0.0,
        parameters=None,
        input_signal=None,
        skipped_count=0,
        **prior_options,
    ):
        symbols = Symbols(tuple(equations), ("p",) * bool(parameters), ("u",) * (input_signal is not None))
        inputs = np.empty((len(t), 0)) if input_signal is None else input_signal[:, None]
        parameter_rows = np.array(parameters or [], float).reshape(len(starts), -1)
        conditions = [
            Run(t, np.array([x0], float), p, inputs, "") for x0, p in zip(starts, parameter_rows, strict=True)
        ]
        rng, runs = np.random.default_rng(0), []
        for condition, x in zip(
            conditions, simulate_runs(parse_system(equations, symbols), conditions, rtol=1e-10), strict=True
        ):
            measured = x + noise * x.std(axis=0) * rng.standard_normal(x.shape)
            runs.append(Run(t, measured, condition.parameters, inputs, "")[skipped_count:])
        data = EstimationData.from_trajectories(Trajectories(tuple(runs), symbols))
        (problem,) = build_integral_problems(data, [len(equations) - 1])
        return TermRegression(problem, Prior(symbols, data.variables, **prior_options))

    return simulate_regression
