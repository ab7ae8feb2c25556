"""The stage of joint learning: train, discover and verify, then forecast the withheld runs."""

from typing import Any

from verode.fields.result import FieldDiscovery
from verode.presets import compose_field_pipeline, create_settings
from verode.reduce.autoencoder.options import JointTrainingOptions
from verode.reduce.joint import JointAutoencoder
from verode.results import write_result
from verode.studies.reynolds.data import (
    METRICS,
    OUTPUTS,
    PLOTS,
    Projection,
    load_basis,
    read_runs,
    read_study_source,
)
from verode.studies.reynolds.figures import save_forecast_figures
from verode.studies.reynolds.networks import CHECKPOINTS, measure_network_quality, write_network
from verode.studies.reynolds.withheld import Forecast, collect_metrics
from verode.studies.stages import Params, write_metrics
from verode.tracking import create_lightning_logger, tracked_run

RESULTS = OUTPUTS / "joint"


def train_and_evaluate(params: Params) -> None:
    study = params["reynolds"]
    joint = study["joint"]
    basis, projection = load_basis(), Projection.load()
    fields, withheld = read_runs(study["discovery"]), read_runs(study["withheld"])
    # A control is the same network without the surrogate losses, which shows their effect.
    variants = {f"seed{seed}": {"seed": seed} for seed in joint["seeds"]}
    variants |= {f"control{seed}": {"seed": seed, "closure": 0} for seed in joint["controls"]}
    metrics: dict[str, Any] = {}
    with tracked_run("Reynolds numbers: joint learning") as parent:
        for name, variant in variants.items():
            options = JointTrainingOptions.from_options(modes=study["modes"], **joint["network"] | variant)
            with tracked_run(f"joint {name}", parent=parent.id) as tracker:
                logger = create_lightning_logger(tracker)
                network = JointAutoencoder.train(
                    basis, projection.runs, options, logger=logger, checkpoints=CHECKPOINTS
                )
                settings = create_settings(**joint["settings"], seed=options.seed)
                discovery = compose_field_pipeline(settings).discover(fields, network)
                tracker.log_discovery(discovery, write_result(discovery, RESULTS / name))
            write_network(RESULTS / name, network, projection, Re=projection.reynolds)
            systems = {"final": discovery.latent.best.system}
            verified = discovery.model is not None
            cases = [
                Forecast.from_run(withheld, run, network, systems, run.parameters[0], verified)
                for run in withheld.runs
            ]
            if not metrics:  # only the first variant is plotted
                parent.log_files(*save_forecast_figures(PLOTS / "joint", withheld, cases))
            metrics[name] = (
                measure_network_quality(network, projection)
                | _summarise_discovery(discovery)
                | collect_metrics(cases)
            )
        parent.log_metrics(metrics)
        parent.log_files(
            write_metrics(METRICS / "joint.json", {"source": read_study_source(study), **metrics})
        )


def _summarise_discovery(discovery: FieldDiscovery) -> dict[str, Any]:
    return {
        "verified": discovery.model is not None,
        "loss": discovery.latent.metrics["loss"],
        "constants": discovery.latent.metrics["constants"],
        "equations": discovery.latent.best.system.format_equations(9),
    }
