from contextlib import nullcontext
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from verode.data.fields import build_fields
from verode.data.from_arrays import build_trajectories
from verode.equations import parse_system
from verode.equations.symbols import Symbols
from verode.errors import InputError
from verode.flow.case import Case
from verode.presets import compose_pipeline, create_settings
from verode.reduce.pod import Pod
from verode.studies.wake import snapshots
from verode.studies.wake.figures import compute_wake_average
from verode.studies.wake.intervals import read_intervals
from verode.studies.wake.scoring import Forecast, estimate_model_frequencies
from verode.studies.wake.selection import measure_tolerance_effect
from verode.studies.wake.viscousflow import import_wake
from verode.tracking import Tracker

CASE = {"spacing": 0.1, "duration": 4, "saved_after": 1}


def evaluate_vorticity(x, y, t):
    return np.sin(x - t) * np.exp(-(y**2)) + y


def write_viscousflow_file(path, x_end=5.3):
    """Julia's layout: [NX, NY, NT], column-major, with one invalid ghost cell on each side."""
    x, y, t = np.arange(-1.06, x_end, 0.04), np.arange(-2.1, 2.2, 0.04), np.arange(1, 81) / 20
    values = evaluate_vorticity(x[:, None, None], y[:, None], t)
    values[[0, -1]] = values[:, [0, -1]] = 1e6
    if path.suffix == ".mat":
        scipy.io.savemat(path, {"x": x, "y": y, "t": t, "vorticity": values})
        return
    with h5py.File(path, "w") as file:
        file.update(x=x, y=y, t=t, vorticity=values.T)


@pytest.mark.parametrize("name", ["re300.h5", "re300.mat"])
def test_one_setting_imports_viscousflow_files_into_the_study(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(snapshots, "tracked_run", lambda *_, **__: nullcontext(Tracker("")))
    Path("mine").mkdir()
    write_viscousflow_file(Path("mine", name))
    split = {"development": 12, "validation": 5, "test": 8}
    params = {"wake": {"source": "mine", "case": CASE, "reynolds": 300, "split": split}}
    snapshots.make_snapshots(params, "300")
    intervals = read_intervals(params)
    assert [tuple(part.runs[0].t[[0, -1]]) for part in intervals] == [(1.6, 2.7), (2.8, 3.2), (3.3, 4.0)]
    (test,), (x, y) = intervals.test.runs, intervals.test.coordinates.values()
    np.testing.assert_allclose(
        test.snapshots, evaluate_vorticity(x[:, None], y, test.t[:, None, None]), atol=1e-5
    )
    assert "ViscousFlow.jl" in intervals.test.notes[-1]


@pytest.mark.parametrize(
    ("x_end", "changes", "message"),
    [(5.3, {"reynolds": 200}, "no re200.h5"), (4, {}, "x_range"), (5.3, {"duration": 5}, "t = 4.1")],
)
def test_incompatible_viscousflow_files_are_rejected(tmp_path, x_end, changes, message):
    write_viscousflow_file(tmp_path / "re300.h5", x_end)
    with pytest.raises(InputError, match=message):
        import_wake(tmp_path, Case(**CASE | changes))


def test_the_wake_average_covers_the_stated_region():
    case = Case(spacing=0.1)
    values = np.broadcast_to(case.x[:, None] + np.abs(case.y), (20, 60, 40))
    fields = build_fields(values, np.arange(20), coordinates={"x": case.x, "y": case.y})
    np.testing.assert_allclose(compute_wake_average(fields, values), 2.75 + 0.75)


def test_model_frequencies_are_those_of_the_equations():
    system = parse_system("a' = 1.3*b\nb' = -1.3*a\nc' = 9*d\nd' = -c", Symbols(tuple("abcd")))
    np.testing.assert_allclose(estimate_model_frequencies(system, np.ones(4), 0.1), [1.3, 3], rtol=1e-4)


def test_tolerances_are_varied_on_the_unrefined_pool():
    t = 0.1 * np.arange(250)
    data = build_trajectories(np.column_stack([np.sin(t), np.cos(t)]), t, names=["a", "b"])
    # Amplitude errors grow with the distortion, while the frequency stays right.
    texts = [f"a' = {k}*b\nb' = {-1 / k}*a" for k in (1.1, 1.13, 2)]
    discovery = compose_pipeline(create_settings(preset="paper", proposers=[], equations=texts)).discover(
        data
    )
    assert measure_tolerance_effect(discovery, 1) == {"admissible_at_1": 2, "same_selection_at_1": 1}
    assert measure_tolerance_effect(discovery, 0.1) == {"admissible_at_0.1": 0, "same_selection_at_0.1": 0}


def test_exact_equations_leave_only_the_truncation_error():
    phase = 2 * np.pi * (np.arange(32) / 32 - np.arange(100)[:, None] / 20)
    fields = build_fields(np.sin(phase) + 0.75 * np.sin(2 * phase), np.arange(100) * np.pi / 10)
    pod = Pod.fit(fields, rank=2)
    latent = pod.to_trajectories(fields)
    orientation = np.sign(np.linalg.det(latent.x[:2]))
    system = parse_system(f"z1' = {-orientation}*z2\nz2' = {orientation}*z1", latent.symbols)
    expected = {"truncation_error": 0.6, "end_to_end_error": 0.6}
    scores = Forecast(system, pod, fields, latent).compute_scores(30)
    assert scores == pytest.approx(dict.fromkeys(scores, 0) | expected, abs=1e-6)
