"""The stage of Tables 2 and S8 and Figures 4 and S7 to S9: the paper's models at the withheld values."""

import json

from verode.data.fields import Fields
from verode.model.model import Model
from verode.model.storage import read_model_file
from verode.report.style import apply_style, save_figure
from verode.studies.reynolds.data import METRICS, OUTPUTS, PLOTS, read_runs, read_study_source
from verode.studies.reynolds.figures import draw_fields, save_forecast_figures
from verode.studies.reynolds.networks import REFERENCE, read_network, scale_reynolds
from verode.studies.reynolds.representation import DISCOVERIES, SUMMARY_FILE
from verode.studies.reynolds.withheld import Forecast, collect_metrics
from verode.studies.stages import Params, write_metrics
from verode.tracking import tracked_run


def evaluate_forecasts(params: Params) -> None:
    """Forecast with the reference network, and with the best one that was trained on no withheld field."""
    study = params["reynolds"]
    summary = json.loads(SUMMARY_FILE.read_bytes())
    fields = read_runs(study["withheld"])
    protocols = [
        ("paper_terms", REFERENCE, PLOTS),
        ("no_withheld_data", summary["chosen"], OUTPUTS / "plots"),
    ]
    metrics = {}
    with tracked_run("Reynolds numbers: the paper's forecasts") as tracker:
        for protocol, encoding, plot_directory in protocols:
            outcome = {key: summary["encodings"][encoding][key] for key in ("verified", "equations")}
            cases = _forecast_withheld_runs(study, fields, encoding, outcome["verified"])
            metrics[protocol] = {"encoding": encoding, **outcome, **collect_metrics(cases)}
            tracker.log_files(*save_forecast_figures(plot_directory / protocol, fields, cases))
            with apply_style():
                figure = draw_fields(fields, [case for case in cases if case.reynolds in study["figure_4"]])
                tracker.log_files(save_figure(figure, OUTPUTS / "plots" / f"{protocol}-figure4.png"))
        tracker.log_metrics(metrics)
        tracker.log_files(
            write_metrics(METRICS / "paper.json", {"source": read_study_source(study), **metrics})
        )


def _forecast_withheld_runs(study: Params, fields: Fields, encoding: str, verified: bool) -> list[Forecast]:
    file_names = {"unrefined": "unrefined.json"} if verified else {}
    file_names["final"] = "best.json"
    systems = {
        label: Model.from_dict(read_model_file(DISCOVERIES / encoding / file_name)).system
        for label, file_name in file_names.items()
    }
    network = read_network(encoding)
    return [
        Forecast.from_run(fields, run, network, systems, scale_reynolds(study, run.parameters[0]), verified)
        for run in fields.runs
    ]
