"""POD of 10,000 full-size snapshots (2.4 GB) under a 2 GB cap, against the same in memory. Linux only.

python -m benchmarks.pod_memory
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import h5py
import numpy as np

from verode.data.field_files import read_fields
from verode.reduce.pod import Pod

SAMPLE_COUNT = 10_000
GRID_SHAPE = (300, 200)
RANK = 12
MEMORY_LIMIT_BYTES = 2_000_000_000
THREAD_COUNT = 2


def write_snapshots(path: Path) -> np.ndarray:
    """Forty known modes of falling energy, under noise. Returns the modes, (40, cells)."""
    rng = np.random.default_rng(0)
    modes = np.linalg.qr(rng.standard_normal((np.prod(GRID_SHAPE), 40)))[0].T
    amplitudes = rng.standard_normal((SAMPLE_COUNT, 40))
    amplitudes = np.linalg.qr(amplitudes - amplitudes.mean(axis=0))[0] * 1e4 * 0.8 ** np.arange(40)
    with h5py.File(path, "w") as file:
        file["t"] = 0.1 * np.arange(SAMPLE_COUNT)
        field = file.create_dataset("field", (SAMPLE_COUNT, *GRID_SHAPE), np.float32)
        for rows in (slice(start, start + 100) for start in range(0, SAMPLE_COUNT, 100)):
            noise = 0.01 * rng.random((100, *GRID_SHAPE), np.float32)
            field[rows] = (amplitudes[rows] @ modes).reshape(-1, *GRID_SHAPE).astype(np.float32) + noise
    return modes


def fit_pod(path: Path, capped: bool) -> tuple[Pod, np.ndarray]:
    if capped:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    with dask.config.set(num_workers=THREAD_COUNT):
        fields = read_fields(path, "field", lazy=None if capped else False)
        pod = Pod.fit(fields, rank=RANK)
        coordinates = pod.compress(fields.runs[0].snapshots)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{'capped' if capped else 'in memory'}: peak {peak:.2f} GB, {time.process_time():.1f} CPU s")
    return pod, coordinates


def main() -> None:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as executor,
    ):
        path = Path(directory, "snapshots.h5")
        true_modes = write_snapshots(path)[:RANK]
        (capped, z), (uncapped, uncapped_z) = executor.map(fit_pod, [path, path], [True, False])
    print(f"largest difference: modes {np.abs(capped.modes - uncapped.modes).max():.1e}", end=", ")
    print(f"coordinates {np.abs(z - uncapped_z).max():.1e}")
    overlaps = np.abs(np.vecdot(capped.modes.reshape(RANK, -1), true_modes))
    print(f"minimum overlap with a known mode: {overlaps.min():.6f}")


if __name__ == "__main__":
    main()
