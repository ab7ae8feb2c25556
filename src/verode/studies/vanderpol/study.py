"""The stage of the paper's section 5.1, under one of the study's sets of settings."""

from verode.data.windows import cut_windows
from verode.presets import compose_pipeline, create_settings
from verode.report.style import apply_style, save_figure
from verode.results import write_result
from verode.studies.stages import Params, merge_params, write_metrics
from verode.studies.vanderpol.comparison import Comparison
from verode.studies.vanderpol.data import METRICS, OUTPUTS, PLOTS, format_case_name, read_set
from verode.studies.vanderpol.figures import draw_errors, draw_rollouts
from verode.tracking import tracked_run

# The baseline decodes, ranks and refines on one window, and verifies nothing.
BASELINE_OVERRIDES = {"windows": 1, "window_samples": None, "decoded": 1, "verifiers": {"enabled": False}}


def compare_methods(params: Params, settings_name: str) -> None:
    """Compare the baseline with the workflow under `vanderpol.settings.<settings_name>`."""
    study = params["vanderpol"]
    with tracked_run(f"Van der Pol study, {settings_name}") as tracker:
        tracker.log_params({"settings": study["settings"][settings_name], "windows": study["windows"]})
        cases = [
            _run_comparison(study, settings_name, mu, construction, tracker.id)
            for construction in study["construction"]
            for mu in study["data"]["mu"]
        ]
        metrics = {format_case_name(case.mu, case.construction): case.compute_metrics() for case in cases}
        tracker.log_metrics(metrics)
        with apply_style():
            tracker.log_files(
                write_metrics(METRICS / f"{settings_name}.json", metrics),
                save_figure(draw_errors(cases), PLOTS / f"{settings_name}-errors.png"),
                save_figure(draw_rollouts(cases), PLOTS / f"{settings_name}-rollouts.png"),
            )


def build_study_options(study: Params, settings_name: str) -> Params:
    """The named settings, with the study's windows."""
    windows = study["windows"]
    return {
        "windows": windows["count"],
        "window_samples": windows["samples"],
        **study["settings"][settings_name],
    }


def _run_comparison(
    study: Params, settings_name: str, mu: float, construction: str, parent: str | None
) -> Comparison:
    case = format_case_name(mu, construction)
    data = read_set(mu, construction)
    options = build_study_options(study, settings_name)
    with tracked_run(f"workflow, {case}", parent=parent) as tracker:
        workflow = compose_pipeline(create_settings(**options)).discover(data)
        tracker.log_discovery(workflow, write_result(workflow, OUTPUTS / settings_name / case))

    windows = cut_windows(data, options["windows"], options["window_samples"])
    baseline_settings = create_settings(**merge_params(options, BASELINE_OVERRIDES))
    baselines = []
    for index in study["windows"]["baseline"]:
        with tracked_run(f"baseline on window {index}, {case}", parent=parent) as tracker:
            baseline = compose_pipeline(baseline_settings).discover(data.with_runs([windows[index]]))
            tracker.log_discovery(baseline)
        baselines.append(baseline)

    clean_windows = cut_windows(read_set(mu, "clean"), options["windows"], options["window_samples"])
    return Comparison(mu, construction, workflow, tuple(baselines), clean_windows, read_set(mu, "test").runs)
