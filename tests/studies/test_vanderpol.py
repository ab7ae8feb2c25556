from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verode.config import read_settings
from verode.data.windows import cut_windows
from verode.equations import parse_system
from verode.presets import compose_pipeline, create_settings
from verode.rollout import compute_rollout_losses
from verode.studies.scores import compute_forecast_errors
from verode.studies.vanderpol import data as sets
from verode.studies.vanderpol.study import build_study_options

PARAMS = read_settings(Path(__file__).parents[2] / "params.yaml")


@pytest.fixture(scope="module", autouse=True)
def write_trajectory_sets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("vanderpol"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        sets.make(PARAMS)
        yield


def test_the_test_states_are_the_papers():
    runs = sets.read_set(0.5, "test").runs
    np.testing.assert_allclose(
        [runs[2].x[0], runs[3].x[0]], [[-0.811743, -0.133746], [-0.041897, -0.680522]], atol=1e-6
    )


def test_the_noisy_set_is_the_clean_set_with_noise():
    clean, noisy = sets.read_set(1.5, "clean"), sets.read_set(1.5, "noisy")
    np.testing.assert_allclose((noisy.x - clean.x).std(axis=0) / clean.x.std(axis=0), 0.02, rtol=0.05)


def test_the_true_equation_has_no_error_and_the_true_terms():
    test = sets.read_set(1.5, "test")
    system = parse_system("x' = v\nv' = 1.5*v - 1.5*x**2*v - x", test.symbols)
    assert compute_forecast_errors(system, test.runs).max() < 1e-14
    assert sets.has_true_terms(system)
    assert not sets.has_true_terms(parse_system("x' = v\nv' = v - x", test.symbols))


@pytest.mark.parametrize(
    ("mu", "selected_nmse", "refined_loss"), [(0.5, 0.2730, 4.0e-4), (1.5, 0.01467, 7.5e-4)]
)
def test_the_papers_candidates_lead_to_its_equation(reference_data, mu, selected_nmse, refined_loss):
    recorded = pd.read_csv(reference_data / "paper/vanderpol_shortlists.csv").query(f"mu == {mu}")
    data = sets.read_set(mu, "clean")
    options = build_study_options(PARAMS["vanderpol"], "paper") | {"proposers": []}
    settings = create_settings(**options, equations=list(recorded["equation"][::-1]))
    discovery = compose_pipeline(settings).discover(data)

    published = parse_system(recorded["equation"].iloc[0], data.symbols)
    assert discovery.selected.system.compute_canonical_key() == published.compute_canonical_key()
    assert discovery.metrics["admissible"] == 1
    errors = compute_forecast_errors(discovery.selected.system, sets.read_set(mu, "test").runs)
    assert np.median(errors) == pytest.approx(selected_nmse, rel=1e-3)
    assert discovery.model.system.compute_structure_key() == published.compute_structure_key()
    assert compute_rollout_losses([discovery.model.system], cut_windows(data, 24, 151))[0] <= refined_loss
