import numpy as np
import pytest

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.data.from_arrays import build_trajectories
from verode.discovery.verification import VerifierSuite
from verode.equations import Symbols, parse_system
from verode.presets import compose_pipeline, create_settings
from verode.rollout import integrate_system


@pytest.fixture(scope="session")
def simulate_data():
    """Data from equations like "x' = v; v' = -x", with relative noise. Each initial state makes a run."""

    def simulate_equations(equations, initial_states, t, noise=0.0, seed=0, **parameters):
        names = [equation.split("'")[0].strip() for equation in equations.split(";")]
        system = parse_system(equations, Symbols(tuple(names), tuple(parameters)))
        values = np.transpose(list(parameters.values())) if parameters else None
        x = integrate_system(system, initial_states, t, parameters=values, rtol=1e-10)
        x *= 1 + noise * np.random.default_rng(seed).standard_normal(x.shape)
        return build_trajectories(list(x), t, names=names, parameters=parameters)

    return simulate_equations


@pytest.fixture(scope="session")
def run_verifiers():
    """The Checks, by name, of the default pipeline's verifiers, without those that need a ranking."""

    def compute_checks(equations, data, knowledge=None, user_verifiers=None, **verifier_settings):
        settings = create_settings(proposers=[], verifiers=verifier_settings, knowledge=knowledge)
        pipeline = compose_pipeline(settings, user_verifiers)
        verifiers = pipeline.build_verifiers(pipeline.build_problem(data, 1), has_given=True)
        candidate = ScoredCandidate(Proposal(parse_system(equations, data.symbols), "given"))
        VerifierSuite(verifiers, data).run_verifiers(candidate)
        return {check.name: check for check in candidate.checks}

    return compute_checks


@pytest.fixture(scope="session")
def find_failures(run_verifiers):
    """The names of the verifiers that fail. It takes the arguments of `run_verifiers`."""

    def get_failed_names(*args, **options):
        return {name for name, check in run_verifiers(*args, **options).items() if check.failed}

    return get_failed_names
