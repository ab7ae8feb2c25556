import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from verode.flow.case import Case
from verode.reduce.errors import compute_relative_errors
from verode.studies.reynolds import data, evaluation, networks, representation
from verode.studies.wake.storage import get_snapshot_path, write_wake
from verode.tracking import Tracker

# Diverges from any initial state, so no encoding gets a verified equation, or even a finite loss.
BLOW_UP = "z1' = 100 + z1**2*100\nz2' = r"
STUDY = {
    "discovery": [100, 200, 300],
    "withheld": [400],
    "figure_4": [400],
    "modes": 6,
    "matrix": {"latent": [2], "architecture": ["tiny"], "seed": [1]},
    "networks": {"tiny": {"hidden": [16], "steps": 40}},
    "reference": {"latent": 2, "architecture": "tiny", "seed": 1, "also": [400]},
    "settings": {"preset": "paper", "proposers": [], "equations": [BLOW_UP], "windows": 3},
}
PARAMS = {"reynolds": STUDY}


def write_travelling_wave(reynolds, snapshot_interval=0.25):
    """The snapshots do not depend on their interval."""
    case = Case(
        reynolds=reynolds, spacing=0.125, snapshot_interval=snapshot_interval, duration=80 * snapshot_interval
    )
    phase = case.x[:, None] - (0.2 + reynolds / 4000) * np.arange(80)[:, None, None]
    vorticity = np.exp(reynolds / 200 * np.cos(phase) - case.y**2)
    write_wake(get_snapshot_path(reynolds), case, vorticity, "a travelling wave")


@pytest.fixture(scope="module", autouse=True)
def train_networks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("reynolds"))
        for stage in (data, evaluation, networks, representation):
            patch.setattr(stage, "tracked_run", lambda *_, **__: nullcontext(Tracker("")))
        for reynolds in STUDY["discovery"]:
            write_travelling_wave(reynolds)
        # No withheld file exists yet, so these two cannot have read one.
        data.project_runs(PARAMS)
        networks.train_network(PARAMS, "2", "tiny", "1")
        write_travelling_wave(400)
        networks.train_reference(PARAMS)
        yield


@pytest.mark.parametrize("name", ["2-tiny-1", networks.REFERENCE])
def test_the_error_from_coefficients_is_that_of_the_fields(name):
    network, runs = networks.read_network(name), data.read_runs(STUDY["discovery"]).runs
    errors = [
        compute_relative_errors(run.snapshots, network.decompress(network.compress(run.snapshots)))
        for run in runs
    ]
    assert networks.read_quality(name)["field_error"] == pytest.approx(np.mean(errors), rel=1e-3)


def test_the_latent_data_are_standardised_on_the_discovery_runs_with_r_appended():
    latent = networks.read_latent(networks.REFERENCE)
    assert [run.parameters[0] for run in latent.runs] == [-1, 0, 1]
    np.testing.assert_allclose([latent.x.mean(axis=0), latent.x.std(axis=0)], [[0, 0], [1, 1]], atol=1e-4)


def test_the_reference_depends_on_the_withheld_fields_but_not_on_their_times():
    before = networks.read_network(networks.REFERENCE)
    assert not np.allclose(before.basis.mean, data.load_basis().mean)
    write_travelling_wave(400, snapshot_interval=0.5)
    networks.train_reference(PARAMS)
    np.testing.assert_equal(networks.read_network(networks.REFERENCE).to_arrays(), before.to_arrays())


def test_a_study_that_verifies_nothing_reports_it():
    representation.compare_encodings(PARAMS, "settings")
    evaluation.evaluate_forecasts(PARAMS)
    assert json.loads(representation.SUMMARY_FILE.read_bytes())["verified"] == 0
    forecasts = json.loads(Path("metrics/reynolds/paper.json").read_bytes())
    for protocol in ("paper_terms", "no_withheld_data"):
        errors = forecasts[protocol]["re400"]["mean"]
        assert not forecasts[protocol]["verified"]
        assert errors["end_to_end"] is None and errors["truncation"] > 0


def test_a_verified_encoding_is_chosen_before_one_of_lower_loss():
    rows = {
        name: {"loss": loss, "verified": name != "a", "field_error": 1 / loss}
        | dict.fromkeys(("roughness", "concentration", "participation"), loss**2)
        for name, loss in {"a": 1, "b": 2, "c": 4}.items()
    }
    summary = representation.summarise_encodings(rows)
    assert (summary["chosen"], summary["verified"], summary["best_field_error"]) == ("b", 2, 0.25)
    correlations = summary["rank_correlation_with_loss"]
    assert (correlations["field_error"], correlations["roughness"]) == pytest.approx((-1, 1))
