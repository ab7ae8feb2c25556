import dask
import dask.array
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from verode.data.fields import build_fields
from verode.errors import InputError
from verode.reduce import blocks, svd
from verode.reduce.diagnostics import mode_pairs, retained_energy
from verode.reduce.errors import compute_relative_errors, field_errors
from verode.reduce.pod import Pod


def make_low_rank_snapshots(samples, cells, seed=0):
    rng = np.random.default_rng(seed)
    return 3 + (rng.standard_normal((samples, 25)) * 0.6 ** np.arange(25)) @ rng.standard_normal((25, cells))


def fit_pod(snapshots, rank=4, **options):
    return Pod.fit(build_fields(snapshots, np.arange(len(snapshots)), **options), rank=rank)


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr(svd, "_MAX_EXACT_VALUES", 0)
    monkeypatch.setattr(blocks, "_VALUES_PER_BLOCK", 2000)


@given(st.integers(20, 60), st.integers(6, 60), st.integers(0, 1000))
def test_weighted_masked_modes_match_scipy(samples, cells, seed):
    snapshots, areas = (
        make_low_rank_snapshots(samples, cells, seed),
        np.random.default_rng(seed).uniform(0.1, 3, cells),
    )
    snapshots[:, 0] = np.nan
    metric = np.sqrt(areas[1:] / areas[1:].mean())
    _, values, vectors = scipy.linalg.svd((snapshots - snapshots.mean(axis=0))[:, 1:] * metric)
    pod = fit_pod(snapshots, weights=areas)
    np.testing.assert_allclose(pod.spectrum[:4], values[:4] ** 2 / np.sum(values**2), rtol=1e-7)
    np.testing.assert_allclose(np.abs(pod.modes[:, 1:] * metric @ vectors[:4].T), np.eye(4), atol=1e-6)
    np.testing.assert_allclose(np.cov(pod.compress(snapshots).T, ddof=0), np.eye(4), atol=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_streaming_finds_the_exact_modes(request, dtype):
    snapshots = make_low_rank_snapshots(200, 90).astype(dtype)
    exact = fit_pod(snapshots, 8)
    request.getfixturevalue("streaming")
    np.testing.assert_allclose(fit_pod(snapshots, 8).modes, exact.modes, atol=1e-5)


def test_dask_gives_identical_results_locally_and_on_a_cluster(streaming):
    distributed = pytest.importorskip("distributed")
    snapshots = make_low_rank_snapshots(100, 90).reshape(100, 9, 10)
    lazy, expected = dask.array.from_array(snapshots, chunks=(17, 4, 10)), fit_pod(snapshots)
    np.testing.assert_array_equal(fit_pod(lazy).modes, expected.modes)
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=False, **local) as cluster, cluster.get_client():
        pod = fit_pod(lazy)
        np.testing.assert_array_equal(pod.compress(lazy), expected.compress(snapshots))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("stream", [False, True])
def test_rounding_error_is_not_a_mode(request, dtype, stream):
    if stream:
        request.getfixturevalue("streaming")
    wave = 100 + np.sin(np.linspace(0, 9, 50) - np.linspace(0, 20, 80)[:, None])
    assert fit_pod(wave.astype(dtype), 10).rank == 2


def test_the_units_of_a_component_do_not_matter():
    snapshots = make_low_rank_snapshots(40, 30).reshape(40, 10, 3)
    snapshots[..., 2] = 7.0
    rescaled = snapshots * [1, 1e5, 1e-3]
    original, other = fit_pod(snapshots, component_axis=-1), fit_pod(rescaled, component_axis=-1)
    np.testing.assert_allclose(abs(other.compress(rescaled)), abs(original.compress(snapshots)), atol=1e-8)


def test_cells_of_zero_area_and_missing_cells_are_reconstructed():
    snapshots = make_low_rank_snapshots(60, 3) @ np.random.default_rng(1).standard_normal((3, 20))
    pod = fit_pod(snapshots, weights=np.arange(20))
    incomplete = np.where(np.arange(20) % 3 == 1, np.nan, snapshots)
    np.testing.assert_allclose(pod.decompress(pod.compress(incomplete)), snapshots, atol=1e-7)
    with pytest.raises(InputError, match="finite cells"):
        pod.compress(incomplete * np.nan)


def test_invalid_input_is_rejected():
    incomplete = make_low_rank_snapshots(30, 5)
    with pytest.raises(InputError, match="rank"):
        fit_pod(incomplete, 0)
    with pytest.raises(InputError, match="does not change"):
        fit_pod(np.full((30, 5), 0.1))
    incomplete[4, 2] = np.nan
    with pytest.raises(InputError, match="in some snapshots"):
        fit_pod(dask.array.from_array(incomplete))


def test_travelling_waves_are_balanced_pairs():
    phase = 2 * np.pi * (np.arange(32) / 32 - np.arange(40)[:, None] / 20)
    spectrum = fit_pod(2 * np.sin(phase) + np.cos(2 * phase)).spectrum
    np.testing.assert_allclose(retained_energy(spectrum), [0.4, 0.8, 0.9, 1])
    np.testing.assert_allclose(mode_pairs(spectrum), [[0.8, 0.8, 0], [0.2, 1, 0]], atol=1e-12)
    assert mode_pairs(np.array([0.6, 0.2, 0.1])).imbalance.tolist() == pytest.approx([0.5])


def test_field_errors_separate_truncation_from_dynamics():
    truth, reduced, forecast = np.array([[[3, 4, np.nan]], [[3, 0, np.nan]], [[0, 0, np.nan]]])
    assert field_errors(truth, reduced, forecast).compute_means() == {
        "truncation": 0.8,
        "dynamics": 1,
        "end_to_end": 1,
    }
    assert compute_relative_errors(truth, reduced, np.array([16, 9, 1])) == pytest.approx(0.5**0.5)
    assert compute_relative_errors(truth, forecast * np.nan) == np.inf
