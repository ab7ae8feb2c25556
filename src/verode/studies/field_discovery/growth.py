"""Runs in which shedding grows: does the discovered cycle attract the start of another run?"""

import numpy as np

from verode.arrays import Floats
from verode.data.fields import FieldRun, build_fields
from verode.fields.model import FieldModel
from verode.flow.case import Case
from verode.flow.solver import simulate_flow
from verode.report.style import BLUE, GREY, apply_style, create_figure, save_figure
from verode.studies.field_discovery import common
from verode.studies.stages import Params
from verode.tracking import tracked_run
from verode.verifiers.behaviour.measures import Recurrences, compute_rms_amplitude

# The final fraction of a run, in which the cycle is measured.
SETTLED_FRACTION = 0.3


def evaluate_transient(params: Params) -> None:
    """Runs differ in the kick that starts shedding. The one that is forecast is not among the data."""
    options = params["wake_auto"]["growth"]
    kicks = (*options["kicks"], options["other_kick"])
    flows = [simulate_flow(Case(**options["case"], kick=kick)) for kick in kicks]
    fields = build_fields([flow.vorticity for flow in flows], flows[0].t, name="vorticity")
    start_index = int(np.searchsorted(flows[0].t, options["start"]))
    test_run = fields.runs[-1][start_index:]
    with tracked_run("growth", experiment=common.EXPERIMENT) as tracker:
        discovery = common.run_discovery(fields.with_runs(fields.runs[:-1]), params)
        errors, forecast = common.score_forecast(discovery.best, test_run)
        amplitude, period = _measure_final_cycle(forecast)
        true_amplitude, true_period = _measure_final_cycle(test_run.snapshots)
        observed = discovery.best.reduction.compress(test_run.snapshots)
        _draw_forecast(discovery.best, test_run, observed)
        metrics = common.summarise_discovery(discovery) | {
            "amplitude_error": abs(amplitude / true_amplitude - 1),
            "frequency_error": abs(true_period / period - 1),
            "start_radius": _measure_start_radius(observed),
            "field_error": errors.compute_means(),
        }
        common.publish_result(discovery, "growth", metrics, tracker)


def _measure_final_cycle(snapshots: np.ndarray) -> tuple[float, float]:
    """The RMS amplitude of the field's fluctuation over its last whole periods, and the period in samples."""
    tail = snapshots[-int(SETTLED_FRACTION * len(snapshots)) :]
    tail = tail.reshape(len(tail), -1)
    period = Recurrences.from_states(tail[:, :: 1 + tail.shape[1] // 3000]).find_period(0.1)
    if not period > 0:
        return np.nan, np.nan
    sample_count = round(len(tail) // period * period)
    return compute_rms_amplitude(tail[-sample_count:]), period


def _measure_start_radius(z: Floats) -> float:
    """The distance of `z[0]` from the final cycle's centre, as a fraction of that cycle's radius."""
    cycle = z[-int(SETTLED_FRACTION * len(z)) :]
    return float(np.linalg.norm(z[0] - cycle.mean(axis=0)) / np.linalg.norm(cycle.std(axis=0)))


@apply_style()
def _draw_forecast(model: FieldModel, test_run: FieldRun, observed: Floats) -> None:
    forecast = model.coordinates(test_run.snapshots[0], test_run.t)
    figure, ((series, portrait),) = create_figure(1, 2, width_ratios=[2.6, 1])
    for z, label, colour in ((observed, "a run that was not seen", GREY), (forecast, "forecast", BLUE)):
        series.plot(test_run.t, z[:, 0], color=colour, label=label, linewidth=1.1)
        portrait.plot(z[:, 0], z[:, 1 % z.shape[1]], color=colour, linewidth=0.8)
    series.set(xlabel="t", ylabel=model.states[0])
    series.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    portrait.set(xlabel=model.states[0], ylabel=model.states[1 % len(model.states)], aspect="equal")
    save_figure(figure, common.PLOTS / "growth.png")
