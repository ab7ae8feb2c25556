import numpy as np
import pytest

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.data.noise import Noise
from verode.refine.likelihood import GaussianLikelihood
from verode.refine.shooting import Estimator
from verode.rollout.solver import ExplicitSolver
from verode.search.context import ScoringContext
from verode.search.ranker import CandidateRanker
from verode.search.settings import ScoreSettings, SearchSettings
from verode.terms.additive import AdditiveModel, Term, build_equation
from verode.terms.prior import Prior

NOISE_STD = 0.002
TERMS = {"1": (), "x": ((0, 1),), "v": ((1, 1),), "x**2": ((0, 2),), "x**3": ((0, 3),), "v**3": ((1, 3),)}


@pytest.fixture(scope="session")
def data(solve_ode):
    """x' = v, v' = -2 x - 0.3 v - 0.5 x**3, with known additive noise."""
    t = np.linspace(0, 12, 150)
    x = solve_ode(lambda t, x: [x[1], -2 * x[0] - 0.3 * x[1] - 0.5 * x[0] ** 3], [1.5, 0], t)
    x += NOISE_STD * np.random.default_rng(0).standard_normal(x.shape)
    prepared = EstimationData.from_trajectories(build_trajectories(x, t, names=["x", "v"]))
    return prepared.with_noise(Noise(np.full(2, NOISE_STD), np.zeros(2)))


@pytest.fixture
def context(data):
    problem = Estimator(GaussianLikelihood, ExplicitSolver()).build_problem(data)
    return ScoringContext.from_problem(problem, Prior(data.data.symbols, data.variables), ScoreSettings())


@pytest.fixture
def sine(context):
    """The library's likeliest sine term for v'."""
    terms = (Term(*structure) for structure in context.prior.get_term_costs(1))
    return next(term for term in terms if term.factor and term.factor.family == "sin")


@pytest.fixture(scope="session")
def build_proposal(data):
    """From one {term: coefficient} for each equation."""

    def build_from_coefficients(*equations):
        built = (build_equation([Term(TERMS[term]) for term in e], list(e.values())) for e in equations)
        return Proposal.from_additive_model(AdditiveModel(data.data.symbols, tuple(built)), "test")

    return build_from_coefficients


@pytest.fixture(scope="session")
def proposals(build_proposal):
    return {
        "true": build_proposal({"v": 1}, {"x": -2, "v": -0.3, "x**3": -0.5}),
        "missing term": build_proposal({"v": 1}, {"x": -2, "v": -0.3}),
        "extra term": build_proposal({"v": 1}, {"x": -2, "v": -0.3, "x**3": -0.5, "v**3": 0.01}),
    }


@pytest.fixture
def build_ranker(context):
    def rank_proposals(*proposals, is_rejected=lambda _: False, fits_constants=True, **settings):
        ranker = CandidateRanker(context, SearchSettings(**settings), is_rejected, fits_constants)
        ranker.add_candidates([ScoredCandidate(proposal) for proposal in proposals])
        return ranker

    return rank_proposals
