import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from verode.errors import InputError
from verode.flow.body import build_marker_velocity_matrix, compute_marker_angles, evaluate_smoothed_delta
from verode.flow.case import Case
from verode.flow.green import compute_green_table
from verode.flow.projection import Projection
from verode.flow.solver import simulate_flow
from verode.flow.transport import Transport


def mirror_green_table(nx, ny):
    return np.pad(compute_green_table(nx, ny), ((nx - 1, 0), (ny - 1, 0)), mode="reflect")


def test_the_green_function_inverts_the_laplacian():
    g = mirror_green_table(100, 90)
    source = 4 * g[1:-1, 1:-1] - g[2:, 1:-1] - g[:-2, 1:-1] - g[1:-1, 2:] - g[1:-1, :-2]
    source[98, 88] -= 1
    assert np.abs(source).max() < 1e-8
    np.testing.assert_allclose(compute_green_table(2, 2), [[0, -1 / 4], [-1 / 4, -1 / np.pi]], atol=1e-12)


@given(st.floats(0, 1))
def test_the_delta_function_interpolates_lines_exactly(shift):
    offsets = np.arange(-3, 4) - shift
    weights = evaluate_smoothed_delta(offsets)
    assert (weights.sum(), weights @ offsets) == pytest.approx((1, 0), abs=1e-12)


def test_projection_matches_direct_convolution_and_leaves_no_slip():
    case = Case(spacing=0.1)
    w = np.random.default_rng(0).standard_normal((60, 40)).astype("f4")
    p = np.zeros((62, 42), "f4")
    Projection(case).enforce_no_slip(w, p, 0.3)
    direct = scipy.signal.fftconvolve(np.pad(w, 1).astype(float), mirror_green_table(62, 42), "same")
    direct[::61, ::41] = 0
    assert np.abs(p - direct).max() < 1e-5 * np.abs(direct).max()
    velocity = (
        0.1 * (build_marker_velocity_matrix(case) @ p[1:-1, 1:-1].ravel()).reshape(2, -1).T + case.free_stream
    )
    angles = compute_marker_angles(0.1)
    np.testing.assert_allclose(velocity.T, [-0.3 * np.sin(angles), 0.3 * np.cos(angles)], atol=1e-4)


def test_a_weak_vortex_advects_and_diffuses_with_second_order_compute_error():
    def compute_error(spacing):
        case = Case(reynolds=50, spacing=spacing, x_range=(-2, 2), incidence_degrees=30)
        u, v = case.free_stream
        x, y = case.x[:, None], case.y

        def compute_exact_vorticity(t):
            return np.exp(-((x - u * t) ** 2 + (y - v * t) ** 2) / (0.08 * (2 + t))) / (2 + t)

        w = compute_exact_vorticity(0).astype("f4")
        transport = Transport(case, 0.01)
        for _ in range(40):
            initial = w.copy()
            for euler_weight in (1, 1 / 4, 2 / 3):
                transport.advance_stage(initial, w, np.pad(0 * w, 1), euler_weight)
        return np.abs(w - compute_exact_vorticity(0.4)).max()

    assert compute_error(0.1) / compute_error(0.05) == pytest.approx(4, rel=0.1)


def test_shedding_at_re_300_matches_the_literature():
    wake = simulate_flow(Case(spacing=0.04, duration=60, saved_after=35))
    assert wake.vorticity.shape == (250, 150, 100) and wake.t[0] == 35.1
    assert wake.strouhal == pytest.approx(0.2105, rel=0.03)


def test_shedding_and_drag_at_re_100_match_the_literature_on_a_long_domain():
    wake = simulate_flow(
        Case(reynolds=100, spacing=0.0625, x_range=(-1, 24), y_range=(-4, 4), saved_after=70)
    )
    assert (wake.strouhal, wake.drag.mean()) == pytest.approx((0.165, 1.35), rel=0.03)


def test_an_unstable_run_is_reported():
    with pytest.raises(InputError, match="unstable"):
        simulate_flow(Case(spacing=0.1, kick=100, duration=5))


@pytest.mark.parametrize(
    "options", [{"x_range": (0, 5)}, {"y_range": (-2, 2.02)}, {"saved_after": 100}, {"spacing": 1e-9}]
)
def test_an_invalid_case_is_rejected(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Case(**options)
