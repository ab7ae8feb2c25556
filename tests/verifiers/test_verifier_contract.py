"""What every Verifier must do, tested on all built-in ones and on one from outside the package."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.data.trajectories import Trajectories
from verode.equations import parse_system
from verode.presets import PRESETS, compose_pipeline, create_settings
from verode.rollout import simulate_runs
from verode.verifiers.base import Check, Verifier

HOPF = "x' = r*x - 2*y - x*(x**2 + y**2); y' = 2*x + r*y - y*(x**2 + y**2)"
LORENZ = "x' = 10*y - 10*x; y' = 28*x - y - x*z; z' = x*y - 2.667*z"
# Equations, initial states, sample count and parameters. Each verifier applies to at least one of them.
SCENARIOS = {
    "short decay": ("x' = y; y' = -0.3*x - 0.4*y", [[1, 0]], 80, {}),
    "limit cycles": (HOPF, [[0.05, 0], [0.05, 0]], 300, {"r": [0.5, 1.0]}),
    "family of orbits": ("x' = -2*y; y' = 2*x", [[1, 0], [0.5, 0]], 300, {}),
    "chaos": (LORENZ, [[-8, 8, 27]], 450, {}),
}
KNOWLEDGE = {
    "required": {"x": "y"},
    "forbidden": ["exp", "x**5"],
    "known": {"x": "y"},
    "non_negative": ["x"],
    "conserved": ["x**2 + y**2"],
    "symmetries": [{"x": "-x", "y": "-y"}],
}
EXPECTED_NAMES = {
    *("fit", "interval", "forecast", "structure", "chance", "local", "consistency", "parameter"),
    *("bounded", "equilibrium", "trend", "amplitude", "period", "attraction", "family", "statistics"),
    *("required", "forbidden", "known", "non_negative", "conserved", "symmetry"),
    "peak_ratio",
}
# These read the equations or compare with other candidates, so a rollout's blow-up need not fail them.
NAMES_WITHOUT_ROLLOUT = {"local", "parameter", "required", "forbidden", "non_negative"}


class PeakRatioVerifier:
    """A verifier from outside the package."""

    def verify(self, candidate, data):
        rollouts = np.concatenate(simulate_runs(candidate.system, data.runs))
        ratio = np.abs(rollouts).max() / np.nanmax(np.abs(data.x))
        return Check.at_most("peak_ratio", ratio, 2, "The largest simulated magnitude over the observed one.")


@dataclass
class Case:
    """`verifiers` and `other_verifiers` are built separately, so they share no cache."""

    equations: str
    data: Trajectories
    candidate: ScoredCandidate
    verifiers: list[Verifier]
    other_verifiers: list[Verifier]


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    """As a discovery does."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="module")
def cases(simulate_data):
    cases = {}
    for scenario, (equations, initial_states, sample_count, parameters) in SCENARIOS.items():
        data = simulate_data(equations, initial_states, np.linspace(0, 30, sample_count), 0.01, **parameters)
        for preset in PRESETS:
            with np.errstate(all="ignore"):
                cases[preset, scenario] = build_case(preset, equations, data)
    return cases


@pytest.fixture(params=[(preset, scenario) for preset in PRESETS for scenario in SCENARIOS], ids="-".join)
def case(cases, request):
    return cases[request.param]


def build_case(preset, equations, data):
    options = {"preset": preset, "proposers": [], "rounds": 0}

    def build_pipeline(**extra_options):
        return compose_pipeline(create_settings(**options, **extra_options))

    pipeline = build_pipeline()
    problem = pipeline.build_problem(data, order=1)
    proposals = [Proposal(parse_system(equations, data.symbols), "given")]
    ranking = pipeline.ranking_method.rank_proposals(problem, proposals, [], lambda _: None)

    def build_verifiers():
        informed = build_pipeline(knowledge=KNOWLEDGE)
        return [
            *ranking.build_verifiers(ranking.pool),
            *informed.build_verifiers(informed.build_problem(data, order=1), has_given=True),
            PeakRatioVerifier(),
        ]

    return Case(equations, problem.data, ranking.pool[0], build_verifiers(), build_verifiers())


def build_faulty_candidate(case, term):
    """A candidate without a fit, with `term` added to its first equation."""
    equations = case.equations.replace(";", f" + {term};", 1)
    return ScoredCandidate(Proposal(parse_system(equations, case.data.symbols), "given"))


def take_snapshot(candidate, data):
    rollout = candidate.fit.rollout.tobytes() if candidate.fit else None
    return dict(vars(candidate)), candidate.system.constants, rollout, data.compute_digest(), data.x.tobytes()


def assert_valid_check(check):
    assert isinstance(check, Check)
    assert check.name in EXPECTED_NAMES
    assert check.explanation.endswith("."), check
    assert not check.crashed
    if check.decision == "not applicable":
        assert math.isnan(check.value), check
    else:
        is_within_limit = math.isfinite(check.value) and check.value <= check.limit
        assert check.decision == ("passed" if is_within_limit else "failed"), check


def test_every_verifier_applies_in_some_case(cases):
    checks = [verifier.verify(c.candidate, c.data) for c in cases.values() for verifier in c.verifiers]
    assert {check.name for check in checks if check.decision != "not applicable"} == EXPECTED_NAMES


def test_returns_a_check_with_a_unique_name_and_an_explanation(case):
    checks = [verifier.verify(case.candidate, case.data) for verifier in case.verifiers]
    for check in checks:
        assert_valid_check(check)
    assert len({check.name for check in checks}) == len(checks)


def test_is_repeatable_and_independent_of_earlier_calls(case):
    for verifier, other_verifier in zip(case.verifiers, case.other_verifiers, strict=True):
        # repr, because NaN is not equal to itself.
        expected = repr(verifier.verify(case.candidate, case.data))
        other_verifier.verify(build_faulty_candidate(case, "0.3*x"), case.data)
        assert repr(other_verifier.verify(case.candidate, case.data)) == expected
        assert repr(verifier.verify(case.candidate, case.data)) == expected


def test_changes_neither_candidate_nor_data(case):
    # A system that no cache holds yet, so that each verifier does its work.
    for candidate in (case.candidate, build_faulty_candidate(case, "0.01*y")):
        expected = take_snapshot(candidate, case.data)
        for verifier in case.verifiers:
            check = verifier.verify(candidate, case.data)
            assert take_snapshot(candidate, case.data) == expected, check.name


@pytest.mark.parametrize("term", ["1e6*(1 + x**4)", "log(-1 - x**2)"], ids=["blows up", "is undefined"])
def test_a_system_without_a_solution_gets_a_check_and_passes_no_rollout_test(case, term):
    candidate = build_faulty_candidate(case, term)
    for verifier in case.verifiers:
        check = verifier.verify(candidate, case.data)
        assert_valid_check(check)
        assert check.decision != "passed" or check.name in NAMES_WITHOUT_ROLLOUT, check
