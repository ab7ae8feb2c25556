import numpy as np
import pytest

import verode


def compute_logistic_rate(t, x):
    return 0.9 * x * (1 - x / 10)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1.0], [2.0]], "no run has 3 different times"),
        ([[1, 1], [2, np.nan], [3, np.nan], [4, 2]], "'x1' has 2 value.*3 are needed"),
        (
            [[[1, 1], [2, np.nan], [3, 2]], [[1, 3], [2, np.nan], [4, np.nan]]],
            "'x1' has 3 value.*4 are needed",
        ),
    ],
)
def test_values_that_do_not_outnumber_the_unknowns_are_rejected(x, message):
    with pytest.raises(verode.InputError, match=message):
        verode.discover(np.array(x), np.arange(np.shape(x)[-2]))


@pytest.mark.parametrize(
    ("sample_count", "run_count", "options"),
    [(3, 1, {}), (4, 1, {}), (6, 1, {}), (3, 2, {}), (5, 1, {"order": 2}), (4, 1, {"preset": "paper"})],
)
def test_no_candidate_has_as_many_unknowns_as_values(simulate_measurements, sample_count, run_count, options):
    runs = [
        simulate_measurements(compute_logistic_rate, [1 + run], 6, sample_count) for run in range(run_count)
    ]
    found = verode.discover(*map(list, zip(*runs, strict=True)), **options)
    constant_count = max(len(candidate.system.constants) for candidate in found.pool)
    assert constant_count > 0
    assert constant_count + run_count * len(found.best.states) < run_count * sample_count


def test_a_note_explains_why_required_terms_do_not_fit(simulate_measurements):
    x, t = simulate_measurements(compute_logistic_rate, [1], 6, 3)
    found = verode.discover(x, t, knowledge={"required": {"x0": ["x0", "x0**2"]}})
    assert found.model is None and "constants were limited to 1 for x0." in " ".join(found.data.notes)


def test_stacked_short_runs_accept_a_time_step():
    x = np.multiply.outer([1.0, 2.0, 5.0], np.exp(-0.5 * np.arange(4)))[:, :, None]
    found = verode.verify("x0' = -0.5*x0", x, dt=1.0, names=["x0"])
    assert [len(run) for run in found.data.runs] == [4, 4, 4]


def test_twelve_noisy_samples_give_the_logistic_law(simulate_measurements):
    found = verode.discover(*simulate_measurements(compute_logistic_rate, [0.3], 8, 12, noise=0.01))
    constants = found.model.constants.set_index("term").value.to_dict()
    assert constants == pytest.approx({"x0": 0.9, "x0**2": -0.09}, rel=0.05)
