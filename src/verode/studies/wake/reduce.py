"""The stage that fits POD on the development interval, and writes every interval's coordinates."""

import pandas as pd

from verode.files import write_atomically
from verode.reduce.diagnostics import mode_pairs
from verode.reduce.pod import Pod
from verode.studies.stages import Params, write_metrics
from verode.studies.wake.figures import draw_spectrum
from verode.studies.wake.intervals import POD_FILE, get_latent_path, read_intervals
from verode.studies.wake.storage import METRICS, PLOTS
from verode.tracking import tracked_run


def fit_pod(params: Params) -> None:
    with tracked_run("Wake POD") as tracker:
        intervals = read_intervals(params)
        pod = Pod.fit(intervals.development, rank=params["wake"]["modes"])
        pod.save(POD_FILE)
        for name, fields in intervals._asdict().items():
            data = pod.to_trajectories(fields)
            table = pd.DataFrame(data.x, pd.Index(data.runs[0].t, name="t"), data.symbols.states)
            with write_atomically(get_latent_path(name)) as temporary_path:
                table.to_csv(temporary_path)
        pairs = mode_pairs(pod.spectrum[: pod.rank]).to_dict("index")
        tracker.log_params({key: params["wake"][key] for key in ("reynolds", "split", "modes")})
        tracker.log_metrics(pairs)
        figure = draw_spectrum(pod.spectrum, PLOTS / "spectrum.png")
        tracker.log_files(write_metrics(METRICS / "pod.json", pairs), figure)
