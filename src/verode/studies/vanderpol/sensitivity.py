"""The stage of the paper's appendix S1: a sweep of the settings, scored on the validation states."""

from itertools import product

from verode.studies.stages import Params, write_metrics
from verode.studies.sweep import Plan
from verode.studies.sweep.discovery import DiscoveryObjective, sweep_discovery
from verode.studies.vanderpol.data import METRICS, OUTPUTS, format_case_name, read_set
from verode.studies.vanderpol.study import build_study_options
from verode.tracking import tracked_run

COLUMNS = ["outcome", "pool_size", "admissible", "selected_validation_nmse", "validation_nmse"]


def sweep_settings(params: Params, settings_name: str) -> None:
    """Sweep `vanderpol.sweep` around `vanderpol.settings.<settings_name>`, at each mu and on each set."""
    study = params["vanderpol"]
    plan = Plan.of(study["sweep"])
    options = build_study_options(study, settings_name)
    tables = {}
    with tracked_run("Van der Pol sweeps") as tracker:
        for mu, construction in product(study["data"]["mu"], study["construction"]):
            data, validation = read_set(mu, construction), read_set(mu, "validation")
            objective = DiscoveryObjective(data, validation, options, denoise=False)
            case = format_case_name(mu, construction)
            result = sweep_discovery(case, plan, objective, root=OUTPUTS / "sweeps", parent=tracker.id)
            result.raise_for_failures()
            table = {}
            for trial in result.trials.to_dict("records"):
                label = "_".join(f"{setting}{trial[setting]}" for setting in plan.space)
                table[label] = {column: trial[column] for column in COLUMNS}
            tables[case] = table
        tracker.log_files(write_metrics(METRICS / "sweeps.json", tables))
