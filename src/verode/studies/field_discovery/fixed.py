"""The wake at one Reynolds number, clean and noisy, and two synthetic fields."""

import json
from dataclasses import replace

import numpy as np

from verode.data.fields import build_fields
from verode.model.status import Status
from verode.studies.field_discovery import common, synthetic
from verode.studies.stages import Params
from verode.studies.wake.storage import get_snapshot_path, read_wake, read_wake_source
from verode.tracking import tracked_run


def evaluate_cases(params: Params) -> None:
    """Discover on the development interval, then forecast the test interval from its first snapshot."""
    options = params["wake_auto"]["fixed"]
    reynolds, split = params["wake"]["reynolds"], params["wake"]["split"]
    wake = read_wake([get_snapshot_path(reynolds)])[-sum(split.values()) :]
    t = np.arange(wake.samples, dtype=np.float64) / 10
    cases = {
        "wake": (wake, 0.0),
        "noisy_wake": (wake, options["noise"]),
        "two_tones": (build_fields(synthetic.generate_two_tones(t), t), 0.0),
        "decay": (build_fields(synthetic.generate_decay(t), t), 0.0),
    }
    metrics, plots, discoveries = {}, [], {}
    with tracked_run("fixed", experiment=common.EXPERIMENT) as tracker:
        for name in options["cases"]:
            fields, noise = cases[name]
            clean = fields.runs[0]
            observed = (
                replace(clean, snapshots=synthetic.add_field_noise(clean.snapshots, noise))
                if noise
                else clean
            )
            development = fields.with_runs([observed[: split["development"]]])
            discovery = common.run_discovery(development, params)
            discoveries[name] = discovery
            test = clean[-split["test"] :]
            errors, forecast = common.score_forecast(discovery.best, test, observed.snapshots[-split["test"]])
            metrics[name] = common.summarise_discovery(discovery) | {"test_error": errors.compute_means()}
            if fields is wake:
                title = f"{noise:.0%} noise in the data" if noise else f"Re {reynolds}"
                plots.append(
                    common.ForecastPlot(title, test.snapshots[-1], forecast[-1], test.t, errors.end_to_end)
                )
        common.draw_forecasts(plots, "fixed")
        source = read_wake_source(get_snapshot_path(reynolds))
        common.publish_result(discoveries["wake"], "fixed", metrics | {"source": source}, tracker)


def print_summary(params: Params) -> None:
    """Print the stored result for the clean wake, whether or not DVC had to run the stage."""
    metrics = json.loads((common.METRICS / "fixed.json").read_bytes())
    summary = metrics["wake"]
    print(f"Cylinder wake, Re = {params['wake']['reynolds']} (snapshots: {metrics['source']})")
    for state, derivative in summary["equations"].items():
        print(f"  {state}' = {derivative}")
    verdict = Status.from_evidence(is_verified=summary["verified"], is_ambiguous=not summary["identified"])
    error = summary["test_error"]["end_to_end"]
    evidence = common.OUTPUTS / "fixed" / "report.html"
    print(
        f"  {verdict.capitalize()}. Test field error {np.inf if error is None else error:.2%}. "
        f"Evidence: {evidence}\n"
    )
