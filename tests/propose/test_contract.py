"""The contract of Proposer, for the built-in ones and for one from outside the package."""

import numpy as np
import pytest

import verode
from verode.data.from_arrays import build_trajectories
from verode.propose.problem import DiscoveryProblem
from verode.propose.registry import build_proposers
from verode.propose.windows import PerWindowProposer

T = np.linspace(0, 8, 120)
# No family of the library holds this law.
LAW = "x' = -1.3*tanh(x + 0.4*sin(3*x))"


class TemplateProposer:
    def __init__(self, text="x' = -{gain}*tanh(x + 0.5*sin(2.9*x))"):
        self._text = text

    def propose(self, problem, rng):
        for gain in rng.uniform(1, 2, 2):
            yield verode.Proposal(problem.parse_system(self._text.format(gain=gain)), "template")


class FixedProposer:
    def __init__(self, proposals):
        self._proposals = proposals

    def propose(self, problem, rng):
        return self._proposals


@pytest.fixture(scope="module")
def data(solve_ode):
    runs = [solve_ode(lambda t, x: -1.3 * np.tanh(x + 0.4 * np.sin(3 * x)), [start], T) for start in (3, -2)]
    return build_trajectories(runs, T, names=["x"])


@pytest.mark.parametrize(
    "entry", ["search", "transformer", TemplateProposer()], ids=["search", "transformer", "outside"]
)
@pytest.mark.parametrize("is_per_window", [False, True])
def test_a_proposer_offers_systems_in_the_datas_symbols_that_a_seed_fixes(data, entry, is_per_window):
    (proposer,) = build_proposers([entry], beam=3, temperature=0.5, odeformer_checkpoint=None).proposers
    proposer, digest = PerWindowProposer([proposer], 2) if is_per_window else proposer, data.compute_digest()
    first, second = (
        list(proposer.propose(DiscoveryProblem(data), np.random.default_rng(3))) for _ in range(2)
    )
    assert first
    assert all(proposal.system.symbols == data.symbols and proposal.source for proposal in first)
    assert [proposal.system for proposal in first] == [proposal.system for proposal in second]
    assert data.compute_digest() == digest


def test_an_outside_proposer_wins_beside_the_search_and_is_recorded(data):
    found = verode.discover(data, proposers=["search", TemplateProposer()])
    assert found.candidates.query("fate == 'selected'")["source"].item() == "template, refined"
    assert found.model.system.constants == pytest.approx([-1.3, 0.4, 3], rel=1e-4)
    assert "search" in set(found.candidates["source"])
    assert found.settings.to_flat_dict()["proposers"] == ["search", "TemplateProposer"]


def test_an_outside_proposer_takes_part_where_each_window_is_decoded_alone(data):
    found = verode.discover(data, preset="paper", proposers=TemplateProposer(), decoded=3, refine="none")
    assert found.candidates["source"].tolist() == ["template"] * 6


def test_at_order_2_an_outside_proposal_gets_the_kinematic_equation():
    x = (np.exp(-0.1 * T) * np.cos(2 * T))[:, None]
    proposer = TemplateProposer("x' = 0.98*x_dot - 0.1*x; x_dot' = -4*x - 0.1*x_dot")
    model = verode.discover(x, T, names=["x"], proposers=[proposer], order=2).model
    assert str(model) == "x' = x_dot\nx_dot' = -4.01*x - 0.2*x_dot"


def test_copies_of_one_law_do_not_hide_its_rivals(solve_ode):
    x = solve_ode(lambda t, x: x * (1 - x), [0.1], T) + 0.01 * np.random.default_rng(0).normal(
        size=(len(T), 1)
    )
    proposers = ["search", *[TemplateProposer("x' = {gain}*x*(1 - x)")] * 6]
    found = verode.discover(x, T, names=["x"], proposers=proposers)
    assert found.candidates.query("source == 'template'")["fate"].eq("duplicate").sum() == 11
    assert found.rivals


def test_an_outside_proposer_takes_part_in_a_field_whose_seeds_suffice():
    wave = np.sin(np.linspace(0, 2 * np.pi, 32, endpoint=False) - 3 * T[:, None])
    found = verode.discover_field(wave, T, proposers=["search", TemplateProposer("z1' = -z1; z2' = -z2")])
    assert "template" in set(found.candidates["source"])


def test_verify_refuses_a_proposer(data):
    with pytest.raises(verode.InputError, match="Pass `proposers` to `discover`"):
        verode.verify(LAW, data, proposers=[TemplateProposer()])


def test_a_proposer_that_offers_nothing_gives_a_verdict(data):
    assert verode.discover(data, proposers=[FixedProposer([])]).model is None


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (TemplateProposer, r"pass an instance, TemplateProposer\(\)"),
        ("serach", "one of transformer, search, odeformer"),
        (print, r"method propose\(problem, rng\)"),
        (FixedProposer([LAW]), "problem.parse_system"),
        (FixedProposer([verode.Proposal(LAW, "text")]), "problem.parse_system"),
        (FixedProposer(None), "FixedProposer.propose returned None"),
    ],
)
@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_a_wrong_proposer_is_refused_with_the_remedy(data, preset, entry, message):
    with pytest.raises(verode.InputError, match=message):
        verode.discover(data, preset=preset, proposers=[entry])
