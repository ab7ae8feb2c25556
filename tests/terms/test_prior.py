import numpy as np
import pytest

from verode.equations import Symbols
from verode.terms.additive import AdditiveModel, Term, build_equation
from verode.terms.prior import Prior
from verode.terms.settings import LibrarySettings

SYMBOLS = Symbols(("x", "v"))
POINTS = np.random.default_rng(0).normal(size=(30, 2))
X, V = Term(((0, 1),)), Term(((1, 1),))


@pytest.mark.parametrize(
    "settings", [LibrarySettings(), LibrarySettings(length_penalty=1, kinematic_discount=0, reuse_cost=0.01)]
)
def test_the_cost_of_a_damped_oscillator_is_the_sum_of_its_components(settings):
    model = AdditiveModel(SYMBOLS, (build_equation([V], [1]), build_equation([X, V], [-1, -0.1])))
    own_cost, other_cost = -np.log(1.3 * np.array([2.5, 1]) / 3.5)
    # v is likeliest in its own equation, so its use in x' is the one that counts as a reuse.
    term_costs = own_cost + other_cost + min(other_cost, settings.reuse_cost)
    expected = term_costs + settings.length_penalty - settings.kinematic_discount
    assert Prior(SYMBOLS, POINTS, settings=settings).compute_cost(model) == pytest.approx(expected)
