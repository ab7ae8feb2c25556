import numpy as np
import pandas as pd
import pytest

from tests.report import results
from verode.errors import InputError
from verode.results import RESULT_FILES, write_result
from verode.tracking import store, tracked_run, tracking_uri
from verode.tracking.pyfunc import Forecaster


def log_discovery(found, directory=None):
    with tracked_run("discover") as tracker:
        tracker.log_discovery(found, directory)
    assert tracker.error is None
    client = store.open_store(tracking_uri())
    return client.get_run(tracker.id), {file.path for file in client.list_artifacts(tracker.id)}


@pytest.fixture
def load_model(project_directory, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    return lambda run: mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")


def test_a_run_holds_the_result_and_a_model_that_forecasts(load_model):
    found = results.discover_van_der_pol()
    run, files = log_discovery(found)
    assert files == {*RESULT_FILES, "figures"}
    assert run.data.params["equations"] == str(found.model).replace("\n", "; ")
    assert run.data.params["data.hash"] == found.data.compute_digest()
    assert run.data.metrics["verified"] == 1
    assert run.data.metrics["verifier.bounded"] == found.verifiers.set_index("verifier")["value"]["bounded"]
    model, t = load_model(run), np.linspace(0, 3, 7)
    expected = found.model.simulate([1.0, 0.5], t)
    np.testing.assert_array_equal(model.predict({"x0": [1.0, 0.5], "t": t}), expected)
    np.testing.assert_array_equal(model.predict(pd.DataFrame({"v": 0.5, "x": 1.0, "t": t})), expected)
    with pytest.raises(InputError, match="column 'v'"):
        model.predict(pd.DataFrame({"x": 1.0, "t": t}))


def test_an_unverified_run_has_no_model_and_none_of_the_user_s_files(project_directory, tmp_path):
    (tmp_path / "diary.txt").write_text("private")
    run, files = log_discovery(
        results.verify_linear_model(), write_result(results.verify_linear_model(), tmp_path)
    )
    assert files == {*RESULT_FILES, "figures"} - {"model.json"}
    assert run.data.metrics["verified"] == 0
    assert not run.outputs.model_outputs


def test_a_logged_field_model_forecasts_from_a_snapshot(load_model):
    run, _ = log_discovery(results.discover_wave_field(40, 16))
    truth = results.make_wave(results.T[:20], 40, 16)
    forecast = load_model(run).predict({"snapshot": truth[0], "t": results.T[:20]})
    np.testing.assert_allclose(forecast[:, 5:], truth[:, 5:], atol=0.02)


def test_a_table_gives_parameters_and_inputs_under_their_labels():
    from verode.equations import Symbols, parse_system
    from verode.model.model import Model

    system = parse_system("x' = k*u", Symbols(("x",), ("k",), ("u",)))
    t = np.linspace(0, 2, 21)
    table = pd.DataFrame({"time": t, "x (m)": 1.0, "k": 3.0, "u": t})
    forecast = Forecaster(Model(system, {"x": "x (m)"}, "time")).predict(table)
    np.testing.assert_allclose(forecast["x (m)"], 1 + 1.5 * t**2, rtol=1e-6)
