"""One system across Reynolds numbers, scored at withheld values."""

from dataclasses import replace

import numpy as np

from verode.reduce.manifold import Manifold
from verode.reduce.manifold.extend import extend_manifold
from verode.studies.field_discovery import common
from verode.studies.stages import Params
from verode.studies.wake.storage import get_snapshot_path, read_wake, read_wake_source
from verode.tracking import tracked_run


def evaluate_withheld(params: Params) -> None:
    """A value above the discovery range is scored twice: unseen, and with its fields in the decoder."""
    options = params["reynolds"]
    fields = read_wake([get_snapshot_path(value) for value in options["discovery"]], parameters=["Re"])
    with tracked_run("across", experiment=common.EXPERIMENT) as tracker:
        discovery = common.run_discovery(fields, params)
        withheld_errors, plots = {}, []
        for reynolds in options["withheld"]:
            (run,) = read_wake([get_snapshot_path(reynolds)], parameters=["Re"]).runs
            models = {f"re{reynolds}": (f"Re {reynolds}, unseen", discovery.best)}
            if reynolds > max(options["discovery"]) and isinstance(discovery.reduction, Manifold):
                # Shuffled, so that their order carries no information on their times.
                shuffled = run.snapshots[np.random.default_rng(0).permutation(len(run))]
                reduction = extend_manifold(discovery.reduction, shuffled, run.parameters)
                extended = replace(discovery.best, reduction=reduction)
                models[f"re{reynolds}_fields_in_decoder"] = (
                    f"Re {reynolds}, fields in the decoder",
                    extended,
                )
            for name, (title, model) in models.items():
                errors, forecast = common.score_forecast(model, run)
                withheld_errors[name] = errors.compute_means()
                # Copies, so that the whole runs can be freed.
                last_snapshots = run.snapshots[-1].copy(), forecast[-1].copy()
                plots.append(common.ForecastPlot(title, *last_snapshots, run.t, errors.end_to_end))
        common.draw_forecasts(plots, "across")
        source = read_wake_source(get_snapshot_path(options["discovery"][0]))
        metrics = common.summarise_discovery(discovery) | {"withheld": withheld_errors, "source": source}
        common.publish_result(discovery, "across", metrics, tracker)
