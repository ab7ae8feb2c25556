import json

import numpy as np
import pytest
import sympy

import verode
from verode.config import read_settings
from verode.equations import Symbols
from verode.presets import create_settings
from verode.rollout import evaluate_system
from verode.terms.additive import AdditiveModel, Term, build_equation
from verode.terms.builtin_families import FAMILIES
from verode.terms.prior import Prior
from verode.terms.settings import LibrarySettings

SYMBOLS = Symbols(("u", "v"))
USER_FORMULAS = ["x*exp(a*y)", "x**b/(c + x**b)", "tanh(a*x + b*y + c)", "-2.5*x*sin(x)", "sin(x) + a*x*y"]
USER_FAMILIES = [verode.TermFamily(formula, formula) for formula in USER_FORMULAS]


def sample_points(low, high):
    return np.random.default_rng(0).uniform(low, high, (30, len(low)))


def list_family_terms(prior, family):
    structures = prior.get_term_costs(0).items()
    return {
        structure: cost
        for structure, cost in structures
        if structure[1] and structure[1].family == family.name
    }


@pytest.fixture(scope="module")
def priors():
    """For positive and for signed variables, each with its points."""
    point_sets = [sample_points([0.8, 0.2], [1.4, 0.7]), sample_points([-1, -1], [1, 1])]
    return [(Prior(SYMBOLS, points, user_families=USER_FAMILIES), points) for points in point_sets]


@pytest.mark.parametrize("family", [*FAMILIES, *USER_FAMILIES], ids=lambda family: family.name)
def test_every_family_is_offered_at_a_finite_cost_and_computes_its_formula(priors, family):
    formula = sympy.sympify(family.formula)
    parameter_symbols = sorted(formula.free_symbols & set(sympy.symbols("a b c")), key=str)
    compute_formula = sympy.lambdify([*sympy.symbols("x y"), *parameter_symbols], formula)
    offered = [
        (item, points) for prior, points in priors for item in list_family_terms(prior, family).items()
    ]
    assert offered
    for ((powers, factor), cost), points in offered:
        assert 0 < cost < np.inf
        lower, upper = factor.bounds
        assert ((lower < factor.grid) & (factor.grid < upper)).all()
        term = Term(powers, factor, tuple(factor.grid[0]))
        with np.errstate(invalid="ignore"):
            expected = compute_formula(*points.T[np.resize(factor.variables, 2)], *factor.grid[0])
        expected = expected * np.prod([points[:, index] ** exponent for index, exponent in powers], axis=0)
        assert term.evaluate(points) == pytest.approx(expected, nan_ok=True)
        system = AdditiveModel(SYMBOLS, (build_equation([term], [3.0]),) * 2).system
        assert evaluate_system(system, points)[:, 0] == pytest.approx(3 * expected, nan_ok=True)


@pytest.fixture(scope="module")
def outside_law(solve_ode):
    """An oscillator whose damping is no built-in term."""

    def compute_rates(t, state):
        u, v = state
        return [v, -u - 0.8 * v * np.cos(1.7 * u * v)]

    t = np.linspace(0, 12, 240)
    return [solve_ode(compute_rates, start, t) for start in ([1.5, 0], [-0.5, 1.0])], t


@pytest.mark.parametrize("proposer", ["search", "transformer"])
def test_a_law_outside_the_library_is_recovered_with_its_term(outside_law, proposer, tmp_path):
    runs, t = outside_law
    family = verode.TermFamily("modulated damping", "x*cos(a*x*y)")
    found = verode.discover(runs, [t, t], names=["u", "v"], terms=[family], proposers=[proposer])
    assert sorted(found.model.system.constants) == pytest.approx([-1, -0.8, 1, 1.7], rel=1e-3)
    found.model.save(tmp_path / "model.json")
    loaded = verode.load(tmp_path / "model.json")
    assert loaded.equations == found.model.equations
    assert loaded.simulate(runs[0][0], t) == pytest.approx(runs[0], abs=1e-3)


def test_that_law_is_not_recovered_without_its_term(outside_law):
    runs, t = outside_law
    found = verode.discover(runs, [t, t], names=["u", "v"], proposers=["search"], rounds=1)
    assert np.abs(found.best.simulate(runs[0][0], t) - runs[0]).max() > 1e-2


@pytest.mark.parametrize(
    ("formula", "exponents"), [("x*exp(a*y)", [-1]), ("x/(a + y**2)", [2]), ("tanh(a*y + b)*x", [-1, 0])]
)
def test_default_starting_values_follow_the_units_of_the_data(formula, exponents):
    family = verode.TermFamily("scaled", formula)
    grids = []
    for unit in (1, 1000):
        prior = Prior(SYMBOLS, unit * sample_points([1, 1], [2, 2]), user_families=[family])
        (_, factor), *_ = list_family_terms(prior, family)
        grids.append(factor.grid)
    assert grids[1] == pytest.approx(grids[0] * 1000.0 ** np.array(exponents))


def test_no_starting_value_puts_a_pole_among_the_data():
    family = verode.TermFamily("rational", "1/(a + x)")
    points = sample_points([1], [3])
    ((_, factor),) = list_family_terms(Prior(Symbols(("u",)), points, user_families=[family]), family)
    assert not ((points.min() < -factor.grid) & (-factor.grid < points.max())).any()


@pytest.mark.parametrize("limit", [{"max_degree": 1}, {"settings": LibrarySettings(max_column_count=3)}])
def test_limits_on_the_library_do_not_cut_a_users_term(limit):
    family = verode.TermFamily("rare", "x*exp(a*y)", weight=1e-9)
    prior = Prior(SYMBOLS, sample_points([1, 1], [2, 2]), user_families=[family], **limit)
    families = [factor and factor.family for _, factor in prior.select_structures(0, row_count=100)]
    assert families == [None, None, None, "rare", "rare"]


def test_the_notes_report_a_cut_library_and_a_term_that_applies_nowhere():
    t = np.linspace(0, 4, 60)
    x = 2 * np.exp(-t)
    assert not any("term" in note for note in verode.discover(x, t, proposers="search").data.notes)
    found = verode.discover(x, t, proposers="search", terms="log(-x)", library={"max_column_count": 20})
    cut_note, term_note = found.data.notes[-2:]
    assert "library.max_column_count" in cut_note
    assert "'log(-x)' was not offered" in term_note


def test_dropped_cubic_cross_terms_are_reported():
    symbols = Symbols(tuple(f"x{index}" for index in range(13)))
    points = sample_points([-1] * 13, [1] * 13)
    (note,) = Prior(symbols, points, max_degree=3).describe_omissions(row_count=30)
    assert "cross terms of degree 3" in note
    settings = LibrarySettings(max_monomial_count=560)
    assert not Prior(symbols, points, max_degree=3, settings=settings).describe_omissions(row_count=30)


def test_a_settings_file_gives_terms_and_a_run_records_their_formulas(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text(
        "terms:\n  - x*exp(a*y)\n  - {formula: sin(a*x**2), weight: 0.02, initial_values: [1, 2]}\n"
    )
    settings = create_settings(**read_settings(path))
    assert [family.weight for family in settings.terms] == [0.1, 0.02]
    for copy in (settings, create_settings(**settings.model_dump())):
        assert json.loads(json.dumps(copy.to_flat_dict()))["terms"] == ["x*exp(a*y)", "sin(a*x**2)"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("prey*exp(k*prey)", "uses x and y for any variables"),
        ("exp(x", "Cannot read"),
        ("", "Cannot read"),
        ("exp(a*y)", "must use x"),
        ("a*sin(x)", "every term gets a coefficient"),
        (3, "must be a formula"),
        ({"formula": "sin(x)", "odds": 1}, "keys among"),
        ({"formula": "sin(x)", "weight": 0}, "weight"),
        ({"formula": "sin(x)", "domain": "positive"}, "domain"),
        ({"formula": "sin(x*y)", "domain": lambda x: True}, "domain .* must take 2"),
        ({"formula": "sin(a*x)", "initial_values": lambda: [1]}, "initial_values .* must take 1"),
        ({"formula": "sin(x)", "monomial_odds": {"cube": 1}}, "monomial_odds"),
        ({"formula": "sin(a*x + b)", "initial_values": [1, 2, 3]}, "rows of 2"),
        ({"formula": "sin(a*x)", "initial_values": [0]}, "not all 0"),
    ],
)
def test_an_invalid_term_is_refused_with_its_cause(entry, message):
    with pytest.raises(verode.InputError, match=message):
        create_settings(terms=[entry])
