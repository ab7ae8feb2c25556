import numpy as np
import pandas as pd
import pytest

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.data.from_arrays import build_trajectories
from verode.data.windows import cut_windows
from verode.discovery.verification import VerifierSuite
from verode.equations import parse_system
from verode.errors import InputError
from verode.presets import compose_pipeline, create_settings
from verode.verifiers.limit_cycle.local import LocalFieldVerifier
from verode.verifiers.limit_cycle.measures import (
    compute_amplitude,
    compute_fft_frequency,
    compute_peak_period,
)

VAN_DER_POL_SETTINGS = {
    "horizon": 60,
    "discard": 30,
    "step": 0.05,
    "start_runs": [0, 4, 8],
    "reference_after": 8,
    "coordinates": [0],
    "bound": 1.5,
    "time_scale": "peaks",
}
HOPF = "x' = x - 3*y - x*(x**2 + y**2); y' = 3*x + y - y*(x**2 + y**2)"
GROWING_HOPF = "x' = r*x - 3*y - x*(x**2 + y**2); y' = 3*x + r*y - y*(x**2 + y**2)"
TIMES = np.linspace(0, 25, 251)


def simulate_van_der_pol(mu, solve_ode):
    t = np.linspace(0, 20, 301)
    initial_states = np.random.default_rng(1).uniform(-1, 1, (12, 2))
    return build_trajectories(
        [solve_ode(lambda t, x: [x[1], mu * (1 - x[0] ** 2) * x[1] - x[0]], s, t) for s in initial_states], t
    )


def verify_systems(data, texts, unlisted_texts=(), varying_texts=(), **settings):
    """The Checks, by name, of each of `texts` and then of `unlisted_texts`, which are not in the shortlist.

    Those in `varying_texts` count as decoded with a parameter that varies in time.
    """
    systems = {text: parse_system(text, data.symbols) for text in (*texts, *unlisted_texts)}
    shortlist = [systems[text] for text in texts]
    settings = create_settings(preset="paper", proposers=[], verifiers=settings)
    local = LocalFieldVerifier(cut_windows(data), shortlist, settings.verifiers)
    suite = VerifierSuite([local, *compose_pipeline(settings).verifiers], data)
    candidates = [
        ScoredCandidate(Proposal(systems[text], "given", text in varying_texts))
        for text in (*texts, *unlisted_texts)
    ]
    for candidate in candidates:
        suite.run_verifiers(candidate)
    return [{check.name: check for check in candidate.checks} for candidate in candidates]


def get_failed_names(checks):
    return {name for name, check in checks.items() if check.failed}


@pytest.mark.parametrize("mu", [0.5, 1.5])
def test_the_recorded_decisions_and_metrics_are_reproduced(mu, solve_ode, reference_data):
    rows = pd.read_csv(reference_data / "paper" / "vanderpol_shortlists.csv").query(f"mu == {mu}")
    results = verify_systems(simulate_van_der_pol(mu, solve_ode), rows.equation, **VAN_DER_POL_SETTINGS)
    assert len(results) == 10
    for (_, row), checks in zip(rows.iterrows(), results, strict=True):
        names = ("local", "bounded", "amplitude", "period", "consistency")
        assert get_failed_names(checks) == {name for name in names if not row[f"pass_{name}"]}
        assert checks["local"].value == pytest.approx(row.local, rel=5e-4)
        assert checks["amplitude"].value == pytest.approx(row.amplitude_error, abs=0.003)
        assert checks["period"].value == pytest.approx(row.period_error, abs=0.008)
        assert checks["parameter"].decision == "not applicable"


def test_the_measures_of_a_sine():
    t = np.arange(1000) * 0.02
    x = 3 * np.sin(2 * np.pi * t[:, None] * [0.5, 1.25])
    assert compute_amplitude(t, x) == pytest.approx([3, 3], rel=0.01)
    assert compute_fft_frequency(t, x) == pytest.approx([0.5, 1.25])
    assert compute_peak_period(t, x) == pytest.approx([2, 0.8])
    assert np.isnan(compute_peak_period(t, t[:, None])).all()


@pytest.mark.parametrize("period_count", [1.2, 2.5, 3.37, 20.5])
def test_the_frequency_is_resolved_between_the_bins(period_count):
    t = np.linspace(0, 7, 200)
    x = 5 + np.sin(2 * np.pi * period_count * t[:, None] / 7 + [0, 1, 2])
    assert compute_fft_frequency(t, x) == pytest.approx([period_count / 7] * 3, rel=1e-5)


def test_a_weaker_harmonic_on_a_bin_does_not_replace_a_frequency_between_bins():
    t = np.arange(200) / 200
    x = np.sin(2 * np.pi * 6.5 * t) + 0.8 * np.sin(2 * np.pi * 13 * t)
    assert compute_fft_frequency(t, x[:, None]) == pytest.approx([6.5], rel=0.01)


@pytest.mark.parametrize("mu", [1, 1.5, 2.2, 3, 5])
@pytest.mark.parametrize("duration", [16, 20, 33])
def test_exact_van_der_pol_passes_and_a_faster_one_fails_its_period(simulate_data, mu, duration):
    truth, faster = (f"x' = {k}*v; v' = {k}*({mu}*(1 - x**2)*v - x)" for k in (1, 1.3))
    data = simulate_data(truth, [[0.5, 0]], np.linspace(0, duration, 15 * duration + 1))
    correct, wrong = verify_systems(data, [truth, faster])
    assert not get_failed_names(correct)
    assert correct["period"].value < 0.01
    assert wrong["period"].failed


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        (HOPF.replace("3*", "4.5*"), {"period"}),
        (HOPF.replace("(x**2 + y**2)", "0.5*(x**2 + y**2)"), {"amplitude"}),
        (HOPF.replace("- x*", "+ x*"), {"bounded", "amplitude", "period", "consistency"}),
        ("x' = -3*y; y' = 3*x", {"consistency"}),
    ],
)
def test_relative_defaults_reject_each_fault(simulate_data, wrong, expected):
    correct, other = verify_systems(simulate_data(HOPF, [[0.3, 0]], TIMES), [HOPF, wrong])
    assert not get_failed_names(correct)
    assert get_failed_names(other) - {"local"} == expected


def test_the_local_limit_is_the_shortlists_and_follows_the_tolerance(simulate_data):
    data, inexact = simulate_data(HOPF, [[1, 0]], TIMES), HOPF.replace("3*", "3.3*")
    first, later = verify_systems(data, [inexact], unlisted_texts=[HOPF], tolerance=0.75)
    assert later["local"].limit == first["local"].limit == pytest.approx(1.5 * first["local"].value)
    assert (first["amplitude"].limit, first["bounded"].limit) == pytest.approx((0.1125, 3))


def test_each_limit_is_a_setting(simulate_data):
    (checks,) = verify_systems(
        simulate_data(HOPF, [[1, 0]], TIMES),
        [HOPF],
        local_limit_factor=5,
        limit_cycle_amplitude_limit=0.01,
        limit_cycle_period_limit=0.02,
        consistency_amplitude_limit=0.03,
        consistency_period_limit=0.01,
    )
    assert checks["local"].limit == pytest.approx(5 * checks["local"].value)
    assert [checks[name].limit for name in ("amplitude", "period", "consistency")] == [0.01, 0.02, 0.03]
    assert "counts 3 times" in checks["consistency"].explanation


def test_a_parameter_must_be_constant_and_used(simulate_data):
    data = simulate_data(GROWING_HOPF, [[0.7, 0], [1, 0], [1.4, 0]], TIMES, r=[0.5, 1, 2])
    perturbed = GROWING_HOPF.replace("3*", "3.01*")
    correct, independent, varying = verify_systems(
        data, [GROWING_HOPF, HOPF, perturbed], varying_texts=[perturbed]
    )
    assert not get_failed_names(correct)
    assert {"parameter", "amplitude"} <= get_failed_names(independent)
    assert get_failed_names(varying) == {"parameter"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start_runs": [4]}, "names run 4"),
        ({"coordinates": ["z"]}, "not one of x, y"),
        ({"reference_after": 99}, "leaves no data"),
        ({"discard": 1e3}, "too few samples"),
        ({"step": 1e-9}, "Raise verifiers.step"),
    ],
)
def test_settings_that_do_not_suit_the_data_are_refused(simulate_data, settings, message):
    with pytest.raises(InputError, match=message):
        verify_systems(simulate_data(HOPF, [[1, 0]], TIMES), [HOPF], **settings)
