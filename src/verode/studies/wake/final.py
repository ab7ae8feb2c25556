"""The stage that evaluates the chosen settings once on the test interval: Table 1 and the figures."""

import json

from verode.fields.result import FieldDiscovery
from verode.presets import create_settings
from verode.reduce.pod import Pod
from verode.results import write_result
from verode.studies.stages import Params, write_metrics
from verode.studies.wake import figures
from verode.studies.wake.intervals import POD_FILE, read_intervals, read_latent
from verode.studies.wake.scoring import Forecast, estimate_model_frequencies
from verode.studies.wake.selection import CHOICE_FILE, discover_choice
from verode.studies.wake.storage import METRICS, OUTPUTS, PLOTS, get_snapshot_path, read_wake_source
from verode.tracking import tracked_run


def evaluate_choice(params: Params, result_name: str) -> None:
    """Write the result to outputs/wake/<result_name>."""
    wake = params["wake"]
    choice = json.loads(CHOICE_FILE.read_bytes())
    preset = create_settings(**wake["settings"]).preset
    source = read_wake_source(get_snapshot_path(wake["reynolds"]))
    with tracked_run(f"Wake, {preset} preset", tags={"snapshots": source}) as tracker:
        intervals = read_intervals(params)
        pod = Pod.load(POD_FILE).truncate(choice["rank"])
        discovery = FieldDiscovery(intervals.development, pod, discover_choice(wake["settings"], choice))
        tracker.log_discovery(discovery, write_result(discovery, OUTPUTS / result_name))

        system = discovery.latent.best.system
        latent = read_latent("test", pod.rank)
        forecast = Forecast(system, pod, intervals.test, latent)
        (test,) = latent.runs
        frequencies = estimate_model_frequencies(system, test.x[0], test.duration / (len(test) - 1))
        ratios = frequencies / frequencies[0]
        scores = {
            "test": forecast.compute_scores(wake["settings"]["window_samples"]),
            "angular_frequency": frequencies[0],
            "frequency_ratio": {f"peak{number}": ratio for number, ratio in enumerate(ratios, 1)},
        }
        summary = {"snapshots": source, "verified": discovery.model is not None, **choice, **scores}
        tracker.log_metrics(scores)
        tracker.log_files(
            write_metrics(METRICS / "test.json", summary | {"equations": system.format_equations(6)}),
            figures.draw_wake_average(intervals.test, forecast.snapshots, PLOTS / "wake_average.png"),
            figures.draw_coordinates(test, forecast.coordinates, PLOTS / "coordinates.png"),
            figures.draw_portraits(test, forecast.coordinates, forecast.errors, PLOTS / "portraits.png"),
            figures.draw_fields(intervals.test, forecast.snapshots, PLOTS / "fields.png"),
        )
