import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verode.data.from_arrays import build_trajectories
from verode.verifiers.behaviour.measures import Recurrences, count_oscillations
from verode.verifiers.behaviour.regime import DynamicalRegime, classify_run
from verode.verifiers.behaviour.resampling import resample_runs
from verode.verifiers.settings import VerifierSettings

TIMES = np.linspace(0, 30, 600)
SETTINGS = VerifierSettings()
CASES = {
    DynamicalRegime.EQUILIBRIUM: ("x' = x - x**2", [0.01]),
    DynamicalRegime.DECAY: ("x' = v; v' = -4*x - 0.1*v", [1, 0]),
    DynamicalRegime.GROWTH: ("x' = v; v' = -4*x + 0.15*v", [1, 0]),
    DynamicalRegime.DRIFT: ("x' = v; v' = 1 - v", [0, 0]),
    DynamicalRegime.CYCLE: ("x' = v; v' = 1.5*(1 - x**2)*v - x", [0.5, 0]),
    DynamicalRegime.CHAOS: ("x' = 10*y - 10*x; y' = 28*x - y - x*z; z' = x*y - 2.667*z", [-8, 8, 27]),
    DynamicalRegime.UNKNOWN: ("x' = v; v' = -0.05*x", [1, 0]),
}


def classify_runs(data, **options):
    settings = VerifierSettings(**options)
    return [classify_run(run, settings).regime for run in resample_runs(data, settings)]


@pytest.mark.parametrize("regime", CASES)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_each_regime_is_recognised_in_any_units_with_uneven_times_and_missing_values(
    simulate_data, regime, noise
):
    equations, start = CASES[regime]
    data = simulate_data(equations, [start], TIMES, noise)
    assert classify_runs(data) == [regime]
    rng = np.random.default_rng(1)
    is_kept = rng.random(len(TIMES)) < 0.8
    x = np.where(rng.random(data.x.shape) < 0.1, np.nan, data.x) * [1e6, 1e-6, 1][: len(start)]
    assert classify_runs(build_trajectories(x[is_kept, ::-1], 1900 + 1e-3 * TIMES[is_kept])) == [regime]


@pytest.mark.parametrize(
    ("regime", "setting"),
    [
        (DynamicalRegime.EQUILIBRIUM, {"rest_fraction": 1}),
        (DynamicalRegime.DECAY, {"min_periodic_amplitude_ratio": 5}),
        (DynamicalRegime.DECAY, {"max_cycle_change": 10}),
        (DynamicalRegime.DRIFT, {"min_drift": 2}),
        (DynamicalRegime.CYCLE, {"min_period_sample_count": 500}),
        (DynamicalRegime.CHAOS, {"min_aperiodic_oscillation_count": 100}),
    ],
)
def test_a_threshold_changes_the_regime(simulate_data, regime, setting):
    equations, start = CASES[regime]
    assert classify_runs(simulate_data(equations, [start], TIMES), **setting) != [regime]


def test_a_varying_input_drives_and_a_constant_one_does_not():
    x = np.exp(-TIMES)
    assert classify_runs(build_trajectories(x, TIMES, inputs={"u": np.sin(TIMES)})) == [
        DynamicalRegime.DRIVEN
    ]
    assert classify_runs(build_trajectories(x, TIMES, inputs={"u": np.ones(600)})) == [
        DynamicalRegime.EQUILIBRIUM
    ]


def test_nothing_is_interpolated_across_a_gap():
    t = np.concatenate([TIMES[:100], TIMES[300:]])
    (run,) = resample_runs(build_trajectories(np.sin(2 * t), t), SETTINGS)
    assert run.t[0] == TIMES[300]
    assert classify_run(run, SETTINGS).regime is DynamicalRegime.CYCLE


def test_long_and_many_runs_are_downsampled_without_aliasing():
    t = np.arange(100_000.0)
    for period in (20.3, 9000):
        (run,) = resample_runs(build_trajectories(np.sin(2 * np.pi * t / period), t), SETTINGS)
        assert len(run) <= 3000
        assert classify_run(run, SETTINGS).periodicity.period * run.step == pytest.approx(period, rel=2e-3)
    runs = [(i + 1) * np.exp(-TIMES[:100]) for i in range(50)]
    data = build_trajectories(runs, [TIMES[:100]] * 50)
    names = [run.raw.name for run in resample_runs(data, SETTINGS)]
    assert len(names) == SETTINGS.max_run_count and {"0", "49"} <= set(names)


@given(st.floats(12, 90), st.floats(0, 6), st.floats(0, 0.5))
def test_the_period_is_found_far_finer_than_an_fft_bin(period, phase, harmonic):
    angle = 2 * np.pi * np.arange(150) / period + phase
    z = np.column_stack([np.cos(angle) + harmonic * np.cos(2 * angle), np.sin(angle)])
    assert Recurrences.from_states(z).find_period(0.02) == pytest.approx(period, rel=2e-3)
    assert count_oscillations(z) == pytest.approx(150 / period, abs=1)
