import numpy as np
import pandas as pd
import pytest

from verode.data.from_arrays import build_trajectories
from verode.data.windows import cut_windows
from verode.equations import parse_system
from verode.refine.nelder_mead import refine_by_nelder_mead
from verode.rollout import compute_rollout_losses

TIMES = np.linspace(0, 20, 301)


def test_constants_and_negative_exponents_are_recovered():
    data = build_trajectories(np.sqrt(1 + 3 * TIMES), TIMES, names=["x"])
    refined = refine_by_nelder_mead(parse_system("1.2*x**-0.8", data.symbols), cut_windows(data))
    assert refined.constants == pytest.approx((1.5, -1), abs=1e-3)


@pytest.mark.parametrize("text", ["x", "50*x**2"])
def test_a_system_with_no_constants_or_no_finite_loss_is_returned_as_it_is(text):
    data = build_trajectories(1 + TIMES, TIMES, names=["x"])
    system = parse_system(text, data.symbols)
    assert refine_by_nelder_mead(system, cut_windows(data), 20) == system


@pytest.mark.parametrize(("mu", "selected", "refined"), [(0.5, 0.11488, 3.97e-4), (1.5, 4.227e-3, 7.46e-4)])
def test_the_papers_selected_equations_refine_at_least_as_well(
    mu, selected, refined, solve_ode, reference_data
):
    rows = pd.read_csv(reference_data / "paper" / "vanderpol_shortlists.csv")
    starts = np.random.default_rng(1).uniform(-1, 1, (12, 2))
    runs = [
        solve_ode(lambda t, x: [x[1], mu * (1 - x[0] ** 2) * x[1] - x[0]], start, TIMES) for start in starts
    ]
    data = build_trajectories(runs, TIMES)
    system, windows = parse_system(rows.equation[rows.mu == mu].iloc[0], data.symbols), cut_windows(data)
    before, after = compute_rollout_losses([system, refine_by_nelder_mead(system, windows, 300)], windows)
    assert before == pytest.approx(selected, rel=1e-3)
    assert after <= refined
