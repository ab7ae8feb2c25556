"""The chronological split of the fixed-Re snapshots, and their POD coordinates on disk."""

from pathlib import Path
from typing import NamedTuple

from verode.data.fields import Fields
from verode.data.tables import read_trajectories
from verode.data.trajectories import Trajectories
from verode.errors import InputError
from verode.studies.stages import Params
from verode.studies.wake.storage import OUTPUTS, get_snapshot_path, read_wake

POD_FILE = OUTPUTS / "pod" / "pod.safetensors"


class Intervals(NamedTuple):
    development: Fields
    validation: Fields
    test: Fields


def read_intervals(params: Params) -> Intervals:
    """The last snapshots at `wake.reynolds`, split by the counts in `wake.split`."""
    fields = read_wake([get_snapshot_path(params["wake"]["reynolds"])])
    split = params["wake"]["split"]
    total_count = sum(split[name] for name in Intervals._fields)
    if total_count > fields.samples:
        raise InputError(
            f"wake.split needs {total_count} snapshots, and there are {fields.samples}. Reduce its counts."
        )
    test_start = -split["test"]
    validation_start = test_start - split["validation"]
    return Intervals(
        fields[-total_count:validation_start], fields[validation_start:test_start], fields[test_start:]
    )


def get_latent_path(interval: str) -> Path:
    return POD_FILE.with_name(f"{interval}.csv")


def read_latent(interval: str, rank: int) -> Trajectories:
    return read_trajectories([get_latent_path(interval)], time="t", states=[f"z{i + 1}" for i in range(rank)])
