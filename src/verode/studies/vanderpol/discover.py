"""The stage behind `make run`: one discovery for each mu, with the `discovery` settings."""

import json

import numpy as np

from verode.model.status import Status
from verode.presets import compose_pipeline, create_settings
from verode.results import write_result
from verode.studies.scores import compute_forecast_errors
from verode.studies.stages import Params, write_metrics
from verode.studies.vanderpol.data import METRICS, OUTPUTS, format_case_name, has_true_terms, read_set
from verode.tracking import tracked_run

SUMMARY_FILE = METRICS / "discover.json"
RESULTS = OUTPUTS / "discover"


def discover_equations(params: Params) -> None:
    settings = create_settings(**params["discovery"])
    summary = {}
    for mu in params["vanderpol"]["data"]["mu"]:
        with tracked_run(f"Van der Pol, mu = {mu:g}") as tracker:
            discovery = compose_pipeline(settings).discover(read_set(mu, "clean"))
            tracker.log_discovery(discovery, write_result(discovery, RESULTS / format_case_name(mu)))
            scores = {
                "verified": discovery.model is not None,
                "identified": discovery.identified,
                "true_terms": has_true_terms(discovery.best.system),
                "test_nmse": np.median(
                    compute_forecast_errors(discovery.best.system, read_set(mu, "test").runs)
                ),
            }
            tracker.log_metrics(scores)
        summary[format_case_name(mu)] = scores | {"equations": str(discovery.best).replace("\n", "; ")}
    write_metrics(SUMMARY_FILE, summary)


def print_summary(_: Params) -> None:
    """Print the stored results of `discover_equations`, whether or not DVC had to run it."""
    for case, metrics in json.loads(SUMMARY_FILE.read_bytes()).items():
        print(f"Van der Pol, mu = {case.removeprefix('mu')}")
        for equation in metrics["equations"].split("; "):
            print(f"  {equation}")
        verdict = Status.from_evidence(
            is_verified=metrics["verified"], is_ambiguous=not metrics["identified"]
        )
        error = metrics["test_nmse"] if metrics["test_nmse"] is not None else np.inf
        print(
            f"  {verdict.capitalize()}. Median test NMSE {error:.2g}. "
            f"Evidence: {RESULTS / case / 'report.html'}\n"
        )
