"""The cylinder solver against the literature, and its cost.

python -m benchmarks.wake_solver
"""

import time

from verode.flow.case import Case
from verode.flow.solver import simulate_flow

CASES = {
    "Re 300 (literature: St 0.2105)": Case(saved_after=50),
    "Re 300, coarse": Case(spacing=0.04, saved_after=50),
    "Re 100, long domain (literature: St 0.165, drag 1.35)": Case(
        reynolds=100, spacing=0.04, x_range=(-1, 31), y_range=(-4, 4), duration=130, saved_after=90
    ),
}

if __name__ == "__main__":
    simulate_flow(Case(spacing=0.1, duration=0.1))  # compiles the kernels
    for name, case in CASES.items():
        start = time.process_time()
        wake = simulate_flow(case)
        seconds = time.process_time() - start
        print(f"{name}: St {wake.strouhal:.4f}, drag {wake.drag.mean():.3f}, {seconds:.1f} CPU s")
