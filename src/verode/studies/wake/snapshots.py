"""The stage that writes one Reynolds number's snapshots, from the solver or from ViscousFlow.jl's files."""

from pathlib import Path

from verode.flow.case import Case
from verode.flow.solver import simulate_flow
from verode.studies.stages import Params, write_metrics
from verode.studies.wake.storage import METRICS, get_snapshot_path, write_wake
from verode.studies.wake.viscousflow import import_wake
from verode.tracking import tracked_run

# `wake.source` is a directory, so that DVC can depend on it whichever source it names.
SOLVER_DIRECTORY = Path("src/verode/flow")


def make_snapshots(params: Params, reynolds: str) -> None:
    case = Case(reynolds=float(reynolds), **params["wake"]["case"])
    directory = Path(params["wake"]["source"])
    path = get_snapshot_path(reynolds)
    source = "verode solver" if directory == SOLVER_DIRECTORY else "ViscousFlow.jl"
    with tracked_run(f"Wake snapshots, Re = {reynolds}", tags={"snapshots": source}) as tracker:
        metrics = {}
        if directory == SOLVER_DIRECTORY:
            wake = simulate_flow(case)
            write_wake(path, case, wake.vorticity, source, drag=wake.drag, lift=wake.lift)
            metrics = {"strouhal": wake.strouhal, "mean_drag": wake.drag.mean()}
        else:
            write_wake(path, case, import_wake(directory, case), source)
        tracker.log_params(case.model_dump())
        tracker.log_metrics(metrics)
        write_metrics(METRICS / f"{path.stem}.json", {"snapshots": source, **metrics})
