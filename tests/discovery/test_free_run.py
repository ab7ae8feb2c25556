"""The plain error of a free run, against closed forms and SciPy."""

import numpy as np
import pytest

from verode.data.from_arrays import build_trajectories
from verode.discovery.evaluation.free_run import compute_free_run
from verode.discovery.evaluation.settings import EvaluationSettings
from verode.discovery.verdict import describe_free_run
from verode.equations import Symbols, parse_system

T = np.linspace(0, 5, 101)


def integrate_freely(equations, data, symbols=None, **settings):
    system = parse_system(equations, symbols or data.symbols)
    return compute_free_run(system, data, EvaluationSettings(**settings))


def test_errors_are_pooled_over_runs_from_their_measured_starts():
    noise = 0.02 * np.random.default_rng(0).standard_normal((2, len(T), 2))
    x = np.array([np.exp(-np.outer(T, [1.0, 0.5])) * start for start in ([1, 2], [3, 1])]) + noise
    x[0, 40, 1] = np.nan
    free_run = integrate_freely("x0' = -1.2*x0; x1' = -0.5*x1", build_trajectories(list(x), T))
    squared_errors = (x[:, :1] * np.exp(-np.outer(T, [1.2, 0.5])) - x) ** 2
    mse, variances = np.nanmean(squared_errors, axis=(0, 1)), np.nanvar(x, axis=(0, 1))
    np.testing.assert_allclose(free_run.by_state, np.c_[mse / variances, np.sqrt(mse)], rtol=1e-5)
    assert (free_run.nmse, free_run.rmse) == pytest.approx(
        (np.mean(mse / variances), mse.mean() ** 0.5), 1e-5
    )
    run_errors = np.mean(np.nanmean(squared_errors, axis=1) / variances, axis=1)
    np.testing.assert_allclose(free_run.by_run["nmse"], run_errors, rtol=1e-5)


def test_a_blow_up_is_named_with_its_time():
    free_run = integrate_freely("x0' = x0**2", build_trajectories(np.exp(-T) / 1.02, T))
    assert (free_run.nmse, free_run.rmse) == (np.inf, np.inf)
    assert describe_free_run(free_run, "the data").endswith("blows up before t = 1.05.")


def test_an_exhausted_step_budget_is_no_blow_up():
    data = build_trajectories(np.c_[np.cos(T), np.sin(T)], T)
    free_run = integrate_freely("x0' = -1e6*x1; x1' = 1e6*x0", data, max_implicit_steps=100)
    assert list(free_run.by_run["outcome"]) == ["runs out of steps"]


def test_a_stiff_law_is_integrated():
    data = build_trajectories(np.c_[np.exp(-T), np.exp(-T)], T)
    assert integrate_freely("x0' = -x0; x1' = 1e7*(x0 - x1)", data).nmse < 1e-10


def test_a_run_starts_once_every_state_has_been_measured():
    x = np.c_[np.cos(T), np.sin(T)]
    late_start, no_start = x.copy(), x.copy()
    late_start[:30, 0] = late_start[30, 1] = no_start[:, 1] = np.nan
    free_run = integrate_freely("x0' = -x1; x1' = x0", build_trajectories([late_start, no_start], T))
    assert list(free_run.by_run["start_time"]) == [T[30]]
    assert free_run.nmse < 1e-8
    assert "over 1 of 2 runs" in describe_free_run(free_run, "the data")


def test_a_second_order_model_starts_from_an_estimated_velocity():
    data = build_trajectories(np.sin(2 * T), T, names=["x"])
    free_run = integrate_freely("x' = x_dot; x_dot' = -4*x", data, Symbols(("x", "x_dot")))
    assert list(free_run.by_state.index) == ["x"]
    assert free_run.nmse < 1e-5


@pytest.mark.parametrize(("is_driven", "end_time"), [(False, 100), (True, 1)])
def test_a_long_run_is_scored_on_a_bounded_number_of_samples(is_driven, end_time):
    t = np.linspace(0, 100, 100_000)
    data = build_trajectories(np.c_[np.cos(t), np.sin(t)], t, inputs={"u": np.cos(t)} if is_driven else None)
    free_run = integrate_freely(f"x0' = -x1; x1' = {'u' if is_driven else 'x0'}", data, max_sample_count=1000)
    assert len(free_run.rollouts[0].run) == 1000
    assert free_run.by_run["end_time"][0] == pytest.approx(end_time, rel=0.01)
    assert free_run.nmse < 1e-8
