"""What these stages share: a tracked discovery, the scoring of a forecast, and its figure."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from verode.data.fields import FieldRun, Fields
from verode.fields.coverage import ExtrapolationWarning
from verode.fields.model import FieldModel
from verode.fields.result import FieldDiscovery
from verode.presets import compose_field_pipeline, create_settings
from verode.reduce.errors import FieldErrors, field_errors
from verode.report.style import apply_style, create_figure, save_figure
from verode.results import write_result
from verode.studies.stages import Params, flatten_metrics, write_metrics
from verode.tracking import Tracker

OUTPUTS, METRICS, PLOTS = (Path(root, "wake_auto") for root in ("outputs", "metrics", "plots"))
EXPERIMENT = "wake_auto"


class ForecastPlot(NamedTuple):
    """One row of a figure: the last true and forecast snapshots (nx, ny), and the errors at the times `t`."""

    title: str
    truth: np.ndarray
    forecast: np.ndarray
    t: np.ndarray
    errors: np.ndarray


def run_discovery(fields: Fields, params: Params) -> FieldDiscovery:
    settings = create_settings(**params["wake_auto"]["settings"])
    return compose_field_pipeline(settings).discover(fields)


def publish_result(
    discovery: FieldDiscovery, name: str, metrics: Mapping[str, Any], tracker: Tracker
) -> None:
    """The result's files go to outputs/wake_auto/<name>, and everything to the stage's MLflow run."""
    tracker.log_discovery(discovery, write_result(discovery, OUTPUTS / name))
    tracker.log_metrics(flatten_metrics(metrics))
    tracker.log_files(write_metrics(METRICS / f"{name}.json", metrics), PLOTS / f"{name}.png")


def summarise_discovery(discovery: FieldDiscovery) -> dict[str, Any]:
    return {
        "verified": discovery.model is not None,
        "identified": discovery.identified,
        "states": len(discovery.best.states),
        "equations": discovery.best.dynamics.system.format_equations(6),
        "cycle": discovery.cycle.decision,
    }


def score_forecast(
    model: FieldModel, run: FieldRun, start: np.ndarray | None = None
) -> tuple[FieldErrors, np.ndarray]:
    """Forecast the run from its first snapshot, or from `start`. Returns the errors and the forecast."""
    truth = np.asarray(run.snapshots)
    parameters = dict(zip(model.parameters, run.parameters, strict=True))
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        forecast = model.forecast(truth[0] if start is None else start, run.t, parameters)
    reduced = model.reduction.decompress(model.reduction.compress(truth, run.parameters), run.parameters)
    return field_errors(truth, reduced, forecast), forecast


@apply_style()
def draw_forecasts(rows: Sequence[ForecastPlot], name: str) -> None:
    figure, axes = create_figure(len(rows), 4, width=10, height=1.75 * len(rows) + 0.3)
    for (title, truth, forecast, t, errors), (*images, curve) in zip(rows, axes, strict=True):
        limit = np.nanquantile(np.abs(truth), 0.98)
        panels = {title: truth, f"forecast at t = {t[-1]:g}": forecast, "difference": forecast - truth}
        for axis, (label, values) in zip(images, panels.items(), strict=True):
            axis.imshow(values.T, origin="lower", vmin=-limit, vmax=limit)
            axis.set(title=label, xticks=[], yticks=[])
            axis.spines[:].set_visible(False)
        curve.plot(t, 100 * errors)
        curve.set(title="end-to-end error, %", ylim=(0, None))
    axes[-1, -1].set_xlabel("t")
    save_figure(figure, PLOTS / f"{name}.png")
