import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from tests.fields import synthetic
from verode.data.fields import build_fields
from verode.data.trajectories import Run
from verode.equations import Symbols, parse_system
from verode.errors import InputError
from verode.reduce.errors import compute_relative_errors
from verode.reduce.manifold import Manifold
from verode.reduce.manifold.basis import fit_signal_basis
from verode.reduce.manifold.extend import extend_manifold
from verode.reduce.manifold.features import (
    build_feature_library,
    compute_bounds,
    evaluate_features,
    find_steady_pairs,
)
from verode.reduce.manifold.interpolation import Spline, select_spline
from verode.reduce.manifold.normal_forms import list_candidate_forms
from verode.reduce.manifold.run_groups import RunGroup
from verode.reduce.manifold.sampling import sample_quasi_random_indices
from verode.reduce.pod import Pod
from verode.rollout import evaluate_system
from verode.studies.field_discovery.synthetic import (
    add_field_noise,
    embed_series,
    generate_decay,
    generate_two_tones,
)

T = 0.1 * np.arange(300)


def reconstruct_snapshots(reduction, snapshots, *values):
    return reduction.decompress(reduction.compress(snapshots, np.array(values)), np.array(values))


@pytest.mark.parametrize(
    ("field", "coordinates", "pairs"),
    [
        (synthetic.make_pulse, 2, 1),
        (generate_two_tones, 4, 2),
        (generate_decay, 3, 1),
        (synthetic.make_hopf_field, 2, 1),
        (synthetic.make_van_der_pol_field, 2, 0),
        (lambda t: synthetic.make_lorenz_field(t / 4), 3, 0),
        (lambda t: embed_series(np.exp(-0.05 * t), np.exp(-0.13 * t), np.exp(-0.37 * t)), 3, 0),
    ],
)
def test_the_governing_coordinates_are_counted(field, coordinates, pairs):
    snapshots = field(0.1 * np.arange(400))
    manifold = Manifold.fit(build_fields(snapshots[:300], T))
    assert (manifold.compress(snapshots).shape[1], manifold.pairs) == (coordinates, pairs)
    assert (
        compute_relative_errors(snapshots[300:], reconstruct_snapshots(manifold, snapshots[300:])).mean()
        < 0.01
    )


def test_the_fundamental_is_found_under_a_stronger_harmonic():
    fields = build_fields(embed_series(np.cos(T), np.sin(T), 4 * np.cos(2 * T), 4 * np.sin(2 * T)), T)
    manifold = Manifold.fit(fields)
    z = manifold.compress(fields.runs[0].snapshots)
    np.testing.assert_allclose(np.diff(np.unwrap(np.arctan2(z[:, 1], z[:, 0]))), 0.1, rtol=1e-3)


def test_rank_limits_the_coordinates():
    fields = build_fields(generate_two_tones(T), T)
    assert Manifold.fit(fields, rank=2).encoders.shape[2] == 2
    with pytest.raises(InputError, match="rank"):
        Manifold.fit(fields, rank=0)


def test_a_value_with_too_few_snapshots_is_named():
    fields = build_fields(
        [synthetic.make_wave(T, 1), synthetic.make_wave(T[:5], 2)], [T, T[:5]], parameters={"c": [1, 2]}
    )
    with pytest.raises(InputError, match="at c = 2"):
        Manifold.fit(fields)


def test_noise_is_filtered_from_the_modes():
    x, y = np.meshgrid(np.linspace(0, 6, 60), np.linspace(-3, 3, 40))
    clean = np.exp(-(y**2)) * np.cos(2 * x - T[:40, None, None] * 3)
    fields = build_fields(add_field_noise(clean, 0.3), T[:40])
    filtered, unfiltered = fit_signal_basis(fields)[0], Pod.fit(fields, rank=2)
    assert filtered.rank == 2
    errors = [
        compute_relative_errors(clean, reconstruct_snapshots(pod, clean)).mean()
        for pod in (filtered, unfiltered)
    ]
    assert errors[0] < 0.5 * errors[1]


@pytest.fixture(scope="module")
def wave_manifold():
    values = [1.0, 1.5, 2.0, 2.5, 3.0]
    return Manifold.fit(
        build_fields([synthetic.make_wave(T + 7 * c, c) for c in values], T, parameters={"c": values})
    )


def test_coordinates_are_aligned_so_the_decoder_interpolates(wave_manifold):
    unseen = synthetic.make_wave(T, 1.75)
    assert compute_relative_errors(unseen, reconstruct_snapshots(wave_manifold, unseen, 1.75)).max() < 0.01
    with pytest.raises(InputError, match="needs 1 parameter"):
        wave_manifold.compress(unseen)


def test_untimed_snapshots_extend_the_decoder_to_a_new_value(wave_manifold):
    distant = synthetic.make_wave(T, 4.5)
    extended = [
        extend_manifold(wave_manifold, part, [4.5])
        for part in (distant, distant[np.random.default_rng(0).permutation(300)])
    ]
    errors = [
        compute_relative_errors(distant, reconstruct_snapshots(m, distant, 4.5)).mean()
        for m in (wave_manifold, *extended)
    ]
    assert errors[1] < 0.2 * errors[0] and errors[2] == pytest.approx(errors[1], rel=1e-4)
    old = synthetic.make_wave(T, 2.0)
    np.testing.assert_allclose(
        reconstruct_snapshots(extended[0], old, 2.0),
        reconstruct_snapshots(wave_manifold, old, 2.0),
        atol=1e-6,
    )


def test_window_integrals_are_of_fourth_order_on_uneven_times():
    def compute_error(samples):
        t = np.linspace(0, 2, samples) ** 1.2
        windows = RunGroup(
            (Run(t, np.sin(9 * t)[:, None], np.empty(0), np.empty((samples, 0)), ""),)
        ).all_windows
        rows = t[windows.rows]
        return np.abs(windows.integral @ np.exp(rows) / (windows.change @ np.exp(rows)) - 1).max()

    assert np.log2(compute_error(40) / compute_error(80)) > 3.8


def test_windows_cross_no_gap_and_cover_logarithmic_times():
    def build_windows(t):
        return RunGroup((Run(t, np.sin(t)[:, None], np.empty(0), np.empty((len(t), 0)), ""),)).all_windows

    t = np.r_[0:5:0.1, 50:55:0.1]
    windows = build_windows(t)
    assert (windows.change @ t[windows.rows]).max() < 5
    assert build_windows(np.geomspace(0.01, 10, 100)).rows[-1] == 99


@pytest.mark.parametrize("period", [2, 3, 4, 8, 10])
def test_a_subsample_covers_every_phase_of_a_period(period):
    indices = sample_quasi_random_indices(8192, 600)
    assert len(indices) == 600 and (np.diff(indices) > 0).all()
    np.testing.assert_allclose(np.bincount(indices % period), 600 / period, rtol=0.15)


@given(st.integers(1, 5), st.integers(0, 2), st.integers(0, 99))
def test_the_text_of_a_form_equals_its_terms(states, pairs, seed):
    rng, symbols = np.random.default_rng(seed), Symbols(tuple(f"z{i}" for i in range(states)))
    forms = list_candidate_forms(states, min(pairs, states // 2))
    form, z = forms[seed % len(forms)], rng.normal(size=(3, states))
    values = rng.normal(size=len(form))
    system = parse_system(form.format_equations([f"({v})" for v in values], symbols.states), symbols)
    np.testing.assert_allclose(evaluate_system(system, z), form.evaluate_terms(z) @ values, atol=1e-9)


def test_the_monomials_of_a_steady_pair_are_its_harmonics():
    z = np.column_stack([np.cos(T), np.sin(T)])
    bounds = compute_bounds(z, 1)
    features = evaluate_features(z, 1, build_feature_library(2, find_steady_pairs(bounds, 1)), bounds)
    harmonics = [wave(k * T) for k in range(1, 20) for wave in (np.cos, np.sin)]
    np.testing.assert_allclose(features[:, 1:39], np.transpose(harmonics), atol=1e-10)


def test_the_cubic_spline_is_scipys_natural_one():
    p = np.array([1.0, 2, 4, 5, 7])
    weights = Spline((1.0,), "cubic", 1).compute_weights(p[:, None], np.array([3.3]))
    np.testing.assert_allclose(weights, CubicSpline(p, np.eye(5), bc_type="natural")(3.3), atol=1e-10)


@pytest.mark.parametrize(
    "values", [[[1, 5], [2, 5], [3, 5]], [[1, 2], [2, 4], [3, 6], [4, 8]], [[1, 1], [2, 3]]]
)
def test_parameters_that_are_constant_or_collinear_still_interpolate(values):
    values = np.array(values, dtype=float)
    tables = values[:, :1, None]
    spline = select_spline(values, tables, [np.ones((3, 1))] * len(values))
    assert spline.compute_weights(values, values[:2].mean(axis=0)) @ tables.ravel() == pytest.approx(1.5)
