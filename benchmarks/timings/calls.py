"""Time one Python call on the input in the working directory, and print its seconds."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import verode


def prepare_call(name: str) -> Callable[[], object]:
    """The call with its arguments in memory, so that reading them is not timed."""
    if name in ("discover_field", "forecast"):
        field = np.load("field.npz")
        snapshots, t = field["u"], field["t"]
        discover = partial(verode.discover_field, snapshots, t)
        if name == "discover_field":
            return discover
        return partial(discover().best.forecast, snapshots[0], t)
    frame = pd.read_csv("data.csv")
    roles = {"time": "t", "run": "run"}
    verify = partial(verode.verify, Path("equations.txt").read_text(), **roles)
    if name == "bands":
        # Bands need fitted constants.
        model = verify(frame[:1000], refine="least-squares").best
    else:
        model = verode.load("model.json")
    start = frame[list(model.states)].iloc[0].to_numpy()
    t = frame.t.unique()
    return {
        "discover": partial(verode.discover, frame, **roles),
        "verify": partial(verify, frame),
        "simulate": partial(model.simulate, start, t),
        "bands": partial(model.bands, start, t),
        "save": partial(model.save, "copy.json"),
        "load": partial(verode.load, "model.json"),
    }[name]


if __name__ == "__main__":
    call = prepare_call(sys.argv[1])
    start_time = time.perf_counter()
    call()
    print(time.perf_counter() - start_time)
