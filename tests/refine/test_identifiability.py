import numpy as np
import pytest

from verode.data.from_arrays import build_trajectories
from verode.equations import parse_system
from verode.refine.identifiability import identifiability

TIMES = np.linspace(0, 6, 80)


def analyse_equations(equations, *runs, **options):
    data = build_trajectories(list(runs), TIMES, **options)
    return identifiability(parse_system(equations, data.symbols), data.runs)


def build_circle(radius):
    return radius * np.column_stack([np.cos(TIMES), np.sin(TIMES)])


@pytest.mark.parametrize("unit", [1, 1e6, 1e-6])
def test_the_strength_of_a_decay_rate_matches_its_closed_form(unit):
    x = np.exp(-0.5 * TIMES)
    found = analyse_equations("-0.5*x0", unit * x[:, None])
    cosine = (TIMES * x) @ x / (np.linalg.norm(TIMES * x) * np.linalg.norm(x))
    assert found.identifiable
    assert found.strengths == pytest.approx([np.sqrt(1 - cosine**2)], rel=1e-4)


def test_only_the_product_of_two_factors_is_determined():
    found = analyse_equations("0.1 - 0.25*(2*x0)", np.exp(-0.5 * TIMES)[:, None])
    assert (found.rank, found.entangled) == (2, (1, 2))
    assert np.abs(found.unresolved[0]) == pytest.approx([0, 0.125, 1], abs=1e-4)
    assert "only 2 combinations of the 3" in str(found)


def test_one_cycle_leaves_growth_and_saturation_open_and_a_transient_settles_them():
    hopf = "0.5*x0 - x1 - 0.5*x0*(x0**2 + x1**2) | x0 + 0.5*x1 - 0.5*x1*(x0**2 + x1**2)"
    assert analyse_equations(hopf, build_circle(1)).rank == 2
    assert analyse_equations(hopf, build_circle(1), build_circle(0.2)).identifiable


def test_one_parameter_value_cannot_tell_a_term_from_its_product_with_the_parameter():
    x = np.exp(-TIMES)[:, None]
    assert not analyse_equations("-0.5*x0 - 0.25*r*x0", x, parameters={"r": [2]}).identifiable
    assert analyse_equations("-0.5*x0 - 0.25*r*x0", x, x, parameters={"r": [2, 1]}).identifiable


def test_no_constants_and_constants_without_effect():
    x = np.exp(-TIMES)[:, None]
    assert analyse_equations("-x0", x).identifiable
    assert analyse_equations("-x0 + 2*r", x, parameters={"r": [0]}).entangled == (0,)
    assert analyse_equations("0.5*x0*(cos(0*x1) - x0**2 - x1**2) - x1 | x0", build_circle(1)).rank == 0
