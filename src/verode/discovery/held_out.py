"""Run a discovery, and then evaluate its equations on runs that it never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from verode.data.matching import count_shared_runs, match_trajectories, select_states
from verode.data.screening import Measurements
from verode.data.suspect_cells import discount_suspect_cells
from verode.data.trajectories import Trajectories
from verode.discovery.evaluation.free_run import compute_free_run
from verode.discovery.evaluation.holdout import HoldoutResult, HoldoutVerifier
from verode.discovery.measurements import build_noise_model, prepare_measurements
from verode.discovery.noise_selection import SUSPECT_CAVEAT
from verode.discovery.pipeline import Pipeline
from verode.discovery.ranking.base import Progress
from verode.discovery.result import Discovery
from verode.equations import System
from verode.threads import limit_blas_threads


def discover_and_test(
    pipeline: Pipeline,
    data: Trajectories,
    test_data: Trajectories | None,
    systems: Sequence[System] = (),
    progress: Progress | None = None,
) -> Discovery:
    """`Pipeline.discover`, followed by the evaluation on `test_data`, which is validated before it."""
    if test_data is None:
        return pipeline.discover(data, systems, progress)
    test_data = match_trajectories(test_data, data, "test data")
    if shared_count := count_shared_runs(test_data, data):
        test_data = test_data.with_notes(
            f"{shared_count} of the {len(test_data.runs)} test run(s) are in the training data too, "
            "so they are no independent evidence."
        )
    found = pipeline.discover(data, systems, progress)
    if progress:
        progress("Forecasting the test data")
    system, settings = found.best.system, found.settings
    verifier = HoldoutVerifier(found.best, found.data, settings.evaluation, settings.verifiers.tolerance)
    with limit_blas_threads(), np.errstate(all="ignore"):
        measurements = prepare_held_out(pipeline, found, test_data)
        check = verifier.verify_forecasts(measurements.data)
        if check.failed and settings.noise.enabled:
            trimmed = discount_suspect_cells(measurements, settings.noise)
            if (
                trimmed is not measurements
                and not (retried := verifier.verify_forecasts(trimmed.data)).failed
            ):
                measurements, check = trimmed, replace(retried, caveat=retried.caveat or SUSPECT_CAVEAT)
        free_run = compute_free_run(system, measurements.data, settings.evaluation)
    cells = build_noise_model(measurements, None).discounted_cells
    return replace(found, test=HoldoutResult(free_run, check, cells))


def prepare_held_out(pipeline: Pipeline, found: Discovery, data: Trajectories) -> Measurements:
    """The modelled states of test or validation `data`, treated as `pipeline` treated the training data."""
    states = select_states(data, found.best.measured)
    # The system makes every state required, so that none is dropped as noise in these runs.
    return prepare_measurements(states, pipeline.preprocess, found.settings, [found.best.system])
