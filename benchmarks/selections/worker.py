"""Run discoveries for `python -m benchmarks.selections`: one JSON request a line in, one result a line out.

It uses only the public interface, so that it runs against any revision of verode.
"""

import json
import sys
import time
from typing import Any

import numpy as np

import verode


def run_discovery(x: list[list[float]], t: list[float]) -> dict[str, Any]:
    start_time = time.process_time()
    found = verode.discover(np.array(x), np.array(t), threads=1)
    cpu_seconds = time.process_time() - start_time
    candidates = found.candidates
    selected = candidates[candidates.fate == "selected"]
    return {
        "equations": [str(expression) for expression in found.best.equations.values()],
        "score": float((selected if len(selected) else candidates).score.iloc[0]),
        "verified": found.model is not None,
        "identified": bool(found.identified),
        "cpu_s": cpu_seconds,
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run_discovery(**json.loads(line))), flush=True)
