"""The same shallow autoencoder on POD coefficients and on raw fields. It needs the wake's snapshots.

python -m benchmarks.pod_shortcut [STEPS]
"""

import sys
import time

import numpy as np

import verode.reduce.autoencoder.trainer  # noqa: F401 - so that no timing includes loading Lightning
from benchmarks.measure import REPOSITORY, format_markdown_table
from verode.config import read_settings
from verode.reduce.autoencoder import Autoencoder
from verode.studies.reynolds.data import Projection, read_runs
from verode.studies.reynolds.networks import measure_network_quality


def main() -> None:
    study = read_settings(REPOSITORY / "params.yaml")["reynolds"]
    choice = study["reference"]
    fields = read_runs(study["discovery"])
    rows = []
    options = study["networks"][choice["architecture"]]
    if sys.argv[1:]:
        options["steps"] = int(sys.argv[1])
    for modes in (study["modes"], None):
        start = time.process_time()
        network = Autoencoder.fit(fields, rank=choice["latent"], seed=choice["seed"], modes=modes, **options)
        seconds = time.process_time() - start
        projection = Projection.from_fields(fields, network.basis, network.raw)
        scores = {"truncation_error": projection.truncation_error} | measure_network_quality(
            network, projection
        )
        rounded = {name: np.round(score, 4) for name, score in scores.items()}
        rows.append({"features": projection.features.shape[-1], "CPU s": round(seconds), **rounded})
    print(format_markdown_table(rows))


if __name__ == "__main__":
    main()
