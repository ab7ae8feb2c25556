import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from tests.expressions import XY, expressions
from verode.equations import Symbols, parse_system
from verode.rollout import compute_sensitivities, integrate_system, simulate_runs
from verode.rollout.integrator import SolverOptions, integrate_segments
from verode.rollout.program import compile_system
from verode.rollout.segments import pack_runs

X = Symbols(("x",))
OSCILLATOR = parse_system("y; -x", XY)


def integrate_with_operation_count(system, runs, *options):
    """Whether all runs were finished, the concatenated rollouts, and the operation count."""
    initial_states = np.array([run.x[0] for run in runs])[:, :, None].copy()
    constants = np.array([system.constants], float)
    out = np.empty((sum(map(len, runs)), initial_states.shape[1], 1))
    program, solver_options = compile_system(system), SolverOptions(*options, operation_count=np.zeros(1))
    is_complete = integrate_segments(program, constants, initial_states, pack_runs(runs), solver_options, out)
    return is_complete, out[:, :, 0], solver_options.operation_count[0]


@given(expressions, expressions, st.integers(0, 1000))
def test_rollouts_match_dop853(first, second, seed):
    rng = np.random.default_rng(seed)
    t, start = np.cumsum(rng.exponential(0.1, 20)), rng.uniform(-1, 1, 2)

    def compute_boundary_distance(_, x):
        return 10 - np.abs(x).max()

    def evaluate_rates(_, x):
        return first[1](*x), second[1](*x)

    compute_boundary_distance.terminal = True
    expected = solve_ivp(
        evaluate_rates,
        t[[0, -1]],
        start,
        "DOP853",
        t,
        events=compute_boundary_distance,
        rtol=1e-12,
        atol=1e-12,
    ).y.T
    system = parse_system(f"{first[0]}; {second[0]}", XY)
    (actual,) = integrate_system(system, start, t, rtol=1e-9, stiff=True)
    np.testing.assert_allclose(actual[: len(expected)], expected, rtol=1e-6, atol=1e-7)


def test_steps_and_dense_output_are_of_the_fifth_order(make_run):
    runs = [make_run(np.linspace(0, 50, 1001), [1, 0])]
    results = [
        integrate_with_operation_count(OSCILLATOR, runs, rtol, 10**5, 0, False)
        for rtol in 10.0 ** -np.arange(6, 12)
    ]
    errors = [np.abs(x[:, 0] - np.cos(runs[0].t)).max() for _, x, _ in results]
    operation_counts = [operation_count for *_, operation_count in results]
    slope, _ = np.polyfit(np.log(operation_counts), np.log(errors), 1)
    assert slope == pytest.approx(-5, abs=0.2)
    assert errors[0] < 2e-5


@pytest.mark.parametrize(
    ("size", "unit", "origin"), [(1e-20, 1, 0), (1e20, 1e-9, 0), (1, 1e6, 0), (1, 1, 1.7e9)]
)
def test_accuracy_does_not_depend_on_units_or_on_the_time_origin(size, unit, origin):
    t = np.arange(41) / 4
    x = integrate_system(parse_system(f"y/{unit}; -x/{unit}", XY), [size, 0], origin + unit * t)[0]
    np.testing.assert_allclose(x / size, np.column_stack([np.cos(t), -np.sin(t)]), atol=5e-6)


def test_a_rollout_does_not_depend_on_the_other_runs_in_its_batch(make_run):
    """More runs than lanes, which end at different steps, some by blowing up."""
    rng, system = np.random.default_rng(0), parse_system("y; a*x**3 - sin(x)", Symbols(("x", "y"), ("a",)))
    runs = [
        make_run(np.cumsum(rng.exponential(0.2, sample_count)), rng.normal(size=2), [rng.normal(-0.3)])
        for sample_count in rng.integers(1, 40, 150)
    ]
    together = simulate_runs(system, runs)
    assert 10 < sum(np.isnan(x).any() for x in together) < 100
    for run, x in zip(runs, together, strict=True):
        np.testing.assert_array_equal(x, simulate_runs(system, [run])[0])


def test_a_solution_is_right_until_it_blows_up_or_leaves_its_domain():
    t = np.linspace(0, 2.7, 10)
    for text, exact, end in [
        ("x**2", 1 / (1 - t), 1),
        ("-1 + 0*log(x)", 1 - t, 1),
        ("-sqrt(x)", (1 - t / 2) ** 2, 2),
    ]:
        x = integrate_system(parse_system(text, X), [1], t)[0, :, 0]
        np.testing.assert_allclose(x, np.where(t < end, exact, np.nan), rtol=1e-3)


def test_a_stiff_candidate_stops_at_its_budget(make_run):
    runs, stiff = [make_run([0, 1, 2], [1, 1])], parse_system("-1e9*(x - y); -y", XY)
    (is_complete, x, operation_count), (*_, larger_count) = (
        integrate_with_operation_count(stiff, runs, 1e-6, steps, 0, False) for steps in (99, 999)
    )
    assert not is_complete
    assert np.isnan(x[1:]).all()
    assert larger_count == 10 * operation_count


def test_a_candidate_undefined_at_the_start_stops_long_before_its_budget(make_run):
    runs, undefined = [make_run([0, 1], [1])], parse_system("log(-x)", X)
    assert (
        integrate_with_operation_count(undefined, runs, 1e-6, 100, 0, False)[2]
        == integrate_with_operation_count(undefined, runs, 1e-6, 10**4, 0, False)[2]
    )


def test_the_slowest_segment_runs_first_and_changes_no_result(make_run):
    system = parse_system("a*y; -a*x", Symbols(("x", "y"), ("a",)))
    runs = [make_run(np.linspace(0, 1, 9), [1, 0], [speed]) for speed in np.linspace(30, 90, 24)]
    (_, x, _), (is_complete, same, _) = (
        integrate_with_operation_count(system, runs, 1e-6, 1000, 30, stop) for stop in (False, True)
    )
    assert is_complete
    np.testing.assert_array_equal(x, same)
    runs = [make_run(run.t, [1, 0], 100 * run.parameters) for run in runs]
    (*_, operation_count), (is_complete, _, early_stop_count) = (
        integrate_with_operation_count(system, runs, 1e-6, 1000, 30, stop) for stop in (False, True)
    )
    assert not is_complete
    assert early_stop_count < 0.7 * operation_count


def test_robertsons_stiff_reactions_simulate():
    def evaluate_rates(_, x):
        a, b, c = x
        return -0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b**2, 3e7 * b**2

    text = "-0.04*a + 1e4*b*c; 0.04*a - 1e4*b*c - 3e7*b**2; 3e7*b**2"
    t = np.append(0, np.logspace(-3, 5, 20))
    expected = solve_ivp(evaluate_rates, t[[0, -1]], [1, 0, 0], "Radau", t, rtol=1e-8, atol=1e-14).y.T
    actual = integrate_system(
        parse_system(text, Symbols(("a", "b", "c"))), [1, 0, 0], t, rtol=1e-8, stiff=True
    )[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("rate", [2.0, 1e7])
def test_a_smooth_input_follows_a_spline(make_run, rate):
    t = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.08, 60))
    exact = rate * (rate * np.sin(t) - np.cos(t)) / (1 + rate**2)
    system = parse_system(f"{rate}*(u - x)", Symbols(("x",), (), ("u",)))
    (x,) = simulate_runs(system, [make_run(t, exact[:1], inputs=np.sin(t))], rtol=1e-8, stiff=True)
    np.testing.assert_allclose(x[:, 0], exact, atol=1e-6)


def test_a_switched_input_is_held_between_samples(make_run):
    system, t = parse_system("u", Symbols(("x",), (), ("u",))), np.arange(30) / 2
    runs = [
        make_run(t[:n], [0], inputs=(np.arange(n) // duration) % 2)
        for n, duration in [(12, 3), (30, 4), (21, 5)]
    ]
    for run, x in zip(runs, simulate_runs(system, runs), strict=True):
        np.testing.assert_allclose(x[1:, 0], np.cumsum(run.inputs[:-1]) / 2, atol=1e-13)


def test_sensitivities_match_the_logistic_curve(make_run):
    def compute_logistic(t, a, b, start):
        return a * start / (-b * start + (a + b * start) * np.exp(-a * t))

    runs = [make_run(np.linspace(0, 4, sample_count), [sample_count / 20]) for sample_count in range(2, 40)]
    for run, (x, sensitivities) in zip(
        runs, compute_sensitivities(parse_system("1.3*x - 0.7*x**2", X), runs), strict=True
    ):
        point = np.array([1.3, -0.7, run.x[0, 0]])
        # The complex step differentiates exactly.
        exact = [compute_logistic(run.t, *(point + 1e-30j * unit)).imag / 1e-30 for unit in np.eye(3)]
        np.testing.assert_allclose(x[:, 0], compute_logistic(run.t, *point), rtol=1e-7)
        np.testing.assert_allclose(sensitivities[:, 0], np.transpose(exact), atol=2e-5)


def test_sensitivities_to_more_constants_than_there_are_lanes(make_run):
    t = np.linspace(0, 1, 7)
    system = parse_system(" + ".join(["0.01*x"] * 70), X)
    for _, sensitivities in compute_sensitivities(system, [make_run(t, [1])] * 2):
        np.testing.assert_allclose(
            sensitivities[:, 0, :70].T, np.tile(t * np.exp(0.7 * t), (70, 1)), atol=1e-5
        )


def test_initial_states_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="Expected"):
        integrate_system(OSCILLATOR, [1, 2, 3], [0, 1])
