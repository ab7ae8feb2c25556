import math

import numpy as np
import pytest

from tests.expressions import XY
from verode.equations import Symbols, parse_system
from verode.rollout import compute_nmse, compute_rollout_losses


@pytest.fixture(scope="module")
def runs(make_run, solve_ode):
    times = [np.linspace(0, 5, sample_count) for sample_count in (31, 40, 18)]
    return [make_run(t, solve_ode(lambda _, x: [x[1], -x[0]], [1 + i, 0.5], t)) for i, t in enumerate(times)]


def test_nmse_averages_each_states_error_over_its_variance():
    truth = np.array([[0, 10], [2, 30], [math.nan, 50]])
    assert compute_nmse(truth, np.array([[1, 10], [3, 30], [7, 70]])) == pytest.approx(
        (1 / 1 + 400 / 800) / 2
    )
    assert compute_nmse(truth, np.full((3, 2), math.nan)) == math.inf


def test_the_loss_is_the_mean_nmse_of_scipys_rollouts(runs, solve_ode):
    rollouts = [
        solve_ode(lambda _, x: [x[1], -1.2 * np.sin(x[0]) - 0.1 * x[1]], run.x[0], run.t) for run in runs
    ]
    expected = np.mean(
        [np.mean((x - run.x) ** 2 / run.x.var(axis=0)) for x, run in zip(rollouts, runs, strict=True)]
    )
    systems = [
        parse_system(text, XY) for text in ("y; -1.2*sin(x) - 0.1*y", "y; -x", "y; x**3", "y; log(-x)")
    ]
    np.testing.assert_allclose(
        compute_rollout_losses(systems, runs), [expected, 0, np.inf, np.inf], 1e-5, 1e-10
    )


def test_every_observed_value_counts(make_run):
    run = make_run(range(5), np.array([[0, 1, np.nan, 3, 8]]).T)
    (loss,) = compute_rollout_losses([parse_system("1", Symbols(("x",)))], [run])
    assert loss == pytest.approx(16 / 4 / np.var([0, 1, 3, 8]))


def test_losses_do_not_depend_on_threads_or_batching(runs):
    systems = [parse_system(f"y; {a}*x + {a / 3}*x**3*cos(y)", XY) for a in np.linspace(-3, 1, 50)]
    expected = [compute_rollout_losses([system], runs)[0] for system in systems]
    for threads in (1, 2, 5):
        np.testing.assert_array_equal(compute_rollout_losses(systems, runs, threads=threads), expected)
    assert compute_rollout_losses([], runs, threads=2).shape == (0,)
