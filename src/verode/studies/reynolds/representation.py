"""The stage of Tables S6 and S7: the quality of each encoding, and the equations discovered in it."""

from itertools import product
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from verode.discovery.settings import Settings
from verode.presets import compose_pipeline, create_settings
from verode.report.style import apply_style, save_figure
from verode.results import write_result
from verode.studies.reynolds.data import METRICS, OUTPUTS, PLOTS
from verode.studies.reynolds.figures import DIAGNOSTICS, draw_representation
from verode.studies.reynolds.networks import REFERENCE, format_network_name, read_latent, read_quality
from verode.studies.stages import Params, write_metrics
from verode.tracking import tracked_run

DISCOVERIES = OUTPUTS / "discoveries"
SUMMARY_FILE = METRICS / "representation.json"


def compare_encodings(params: Params, settings_name: str) -> None:
    """Discover in each network's coordinates with the settings in `reynolds.<settings_name>`."""
    study = params["reynolds"]
    settings = create_settings(**study[settings_name])
    matrix = study["matrix"]
    names = [
        format_network_name(*cell)
        for cell in product(matrix["latent"], matrix["architecture"], matrix["seed"])
    ]
    with tracked_run("Reynolds numbers: representation study") as tracker:
        rows = {
            name: read_quality(name) | _discover_encoding(name, settings, tracker.id)
            for name in [*names, REFERENCE]
        }
        metrics = {"encodings": rows, **summarise_encodings({name: rows[name] for name in names})}
        tracker.log_metrics(metrics)
        with apply_style():
            figure = save_figure(draw_representation(rows), PLOTS / "representation.png")
        tracker.log_files(write_metrics(SUMMARY_FILE, metrics), figure)


def summarise_encodings(rows: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The encoding to forecast with, and each diagnostic's rank correlation with the rollout loss."""
    losses = [row["loss"] for row in rows.values()]
    columns = {key: [row[key] for row in rows.values()] for key in DIAGNOSTICS}
    return {
        "chosen": min(rows, key=lambda name: (not rows[name]["verified"], rows[name]["loss"])),
        "best_field_error": min(columns["field_error"]),
        "verified": sum(row["verified"] for row in rows.values()),
        "rank_correlation_with_loss": {
            key: spearmanr(values, losses).statistic if len(set(losses)) > 2 else np.nan
            for key, values in columns.items()
        },
    }


def _discover_encoding(name: str, settings: Settings, parent: str | None) -> dict[str, Any]:
    with tracked_run(f"discovery on {name}", parent=parent) as tracker:
        discovery = compose_pipeline(settings).discover(read_latent(name))
        directory = write_result(discovery, DISCOVERIES / name)
        tracker.log_discovery(discovery, directory)
    # Forecasts are reported whether or not anything was verified, and model.json exists only if it was.
    discovery.best.save(directory / "best.json")
    if discovery.selected:
        discovery.selected.save(directory / "unrefined.json")
    return {
        "admissible": discovery.metrics["admissible"],
        "selected_loss": discovery.metrics.get("selected_loss"),
        "loss": discovery.metrics["loss"],
        "verified": discovery.model is not None,
        "failed": ", ".join(discovery.verifiers.query("decision == 'failed'")["verifier"]),
        "equations": str(discovery.best).replace("\n", "; "),
    }
