"""The contract of every Reduction: the built-in kinds, and one that is defined outside the package."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import verode
from tests.reduce.external_reduction import Sensors
from verode.data.fields import build_fields
from verode.errors import InputError
from verode.reduce.base import Reduction
from verode.reduce.errors import compute_relative_errors
from verode.reduce.pod import Pod
from verode.reduce.registry import BUILT_IN_MODULES, get_reduction_class

FAST_OPTIONS = {kind: {"steps": 300, "hidden": (48,)} for kind in ("autoencoder", "joint")}
T = 0.1 * np.arange(100)
SINE_WAVE = np.sin(np.linspace(0, 5, 16) - 2 * T[:, None])


def fit_reduction(kind, fields):
    return get_reduction_class(kind).fit(fields, **FAST_OPTIONS.get(kind, {}))


def make_wave(t, speed):
    phase = np.linspace(0, 5, 12)[:, None] - (1 + 0.1 * speed) * t[:, None, None]
    snapshots = (2 + np.cos(phase) + 0.2 * np.sin(2 * phase)) * np.linspace(1, 2, 5)
    snapshots[:, 3, 1] = np.nan
    return snapshots


@pytest.fixture(scope="module")
def fields():
    t, speeds = 0.2 * np.arange(120), [1.0, 2.0, 3.0]
    return build_fields([make_wave(t, speed) for speed in speeds], t, parameters={"speed": speeds})


@pytest.fixture(scope="module", params=[*BUILT_IN_MODULES, Sensors.kind])
def reduction(request, fields):
    return fit_reduction(request.param, fields)


def reconstruct_snapshots(reduction, snapshots):
    return reduction.decompress(reduction.compress(snapshots, np.array([2.0])), np.array([2.0]))


def test_unseen_snapshots_are_reconstructed_with_their_mask(reduction):
    unseen = make_wave(30.07 + 0.3 * np.arange(25), 2.0)
    reconstructed = reconstruct_snapshots(reduction, unseen)
    assert np.array_equal(np.isnan(reconstructed), np.isnan(unseen))
    mean = unseen.mean(axis=0)
    assert compute_relative_errors(unseen - mean, reconstructed - mean).mean() < 0.15


def test_compress_accepts_a_single_snapshot(reduction, fields):
    run = fields.runs[1]
    expected = reduction.compress(run.snapshots, run.parameters)[7:8]
    np.testing.assert_allclose(reduction.compress(run.snapshots[7:8], run.parameters), expected, atol=1e-4)


def test_trajectories_keep_times_and_parameters(reduction, fields):
    data = reduction.to_trajectories(fields)
    assert data.symbols.parameters == ("speed",)
    assert [list(run.parameters) for run in data.runs] == [[1], [2], [3]]
    assert np.array_equal(data.runs[2].t, fields.runs[2].t) and np.isfinite(data.x).all()


def test_a_loaded_reduction_gives_identical_results(reduction, fields, tmp_path):
    reduction.save(tmp_path / "reduction.safetensors")
    loaded = Reduction.load(tmp_path / "reduction.safetensors")
    assert type(loaded) is type(reduction)
    snapshots = fields.runs[1].snapshots
    expected = reconstruct_snapshots(reduction, snapshots)
    np.testing.assert_array_equal(reconstruct_snapshots(loaded, snapshots), expected)


def test_fit_is_deterministic(reduction, fields):
    expected_description, expected_arrays = reduction.to_arrays()
    description, arrays = fit_reduction(reduction.kind, fields).to_arrays()
    assert json.dumps(description) == json.dumps(expected_description)
    np.testing.assert_equal(arrays, expected_arrays)


def test_another_grid_is_rejected(reduction):
    with pytest.raises(InputError, match="shape"):
        reduction.compress(np.ones((3, 5, 12)), np.array([2.0]))


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"format": 1, "kind": "..errors", "attributes": {}}, "no reduction"),
        ({"format": 1, "kind": ["pod"], "attributes": {}}, "incomplete"),
        ({"format": 1, "kind": "pod", "attributes": {}}, "incomplete"),
        ({"format": 1, "kind": "pod", "attributes": "mean"}, "incomplete"),
        ({"format": 1, "array": "x"}, "incomplete"),
    ],
)
def test_an_invalid_description_is_rejected(description, message):
    with pytest.raises(InputError, match=message):
        Reduction.from_arrays(description, {})


def test_an_invalid_file_is_rejected(tmp_path):
    (tmp_path / "x").write_text("not a reduction")
    with pytest.raises(InputError, match="not a saved reduction"):
        Reduction.load(tmp_path / "x")


def discover_sine_wave(**options):
    return verode.discover_field(SINE_WAVE, T, proposers=["search"], rounds=0, **options)


def run_python(code, directory):
    """The output of `code` in a new process that can import from the repository and from `directory`."""
    paths = [str(Path(__file__).parents[2]), str(directory), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize(
    "options",
    [
        {"reduction": Sensors, "rank": 2},
        {"reduction": "sensors", "rank": 2},
        {"reduction": Sensors.fit(build_fields(SINE_WAVE, T), rank=2)},
    ],
    ids=["class", "kind", "fitted"],
)
def test_an_external_reduction_is_used_in_a_discovery(options):
    model = discover_sine_wave(**options).model
    assert isinstance(model.reduction, Sensors)
    np.testing.assert_allclose(model.forecast(SINE_WAVE[0], T), SINE_WAVE, atol=1e-3)


def test_an_external_model_loads_in_a_new_process_only_after_its_class_is_imported(tmp_path):
    model = discover_sine_wave(reduction=Sensors, rank=2).model
    model.save(tmp_path / "model.json")
    code = f"""
import sys, numpy, verode
try:
    verode.load("model.json")
except verode.InputError as error:
    print(error)
assert {Sensors.__module__!r} not in sys.modules
import {Sensors.__module__}
numpy.save("forecast.npy", verode.load("model.json").forecast({SINE_WAVE[0].tolist()}, {T.tolist()}))
assert "verode.reduce.autoencoder" not in sys.modules
"""
    assert "Import or define the class 'tests.reduce.external_reduction.Sensors'" in run_python(
        code, tmp_path
    )
    np.testing.assert_array_equal(np.load(tmp_path / "forecast.npy"), model.forecast(SINE_WAVE[0], T))


def install_entry_points(directory, declarations):
    metadata_directory = directory / "example-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(f"[verode.reductions]\n{declarations}\n")


def test_an_entry_point_replaces_the_import(fields, tmp_path):
    Sensors.fit(fields).save(tmp_path / "sensors.safetensors")
    install_entry_points(tmp_path, f"sensors = {Sensors.__module__}:Sensors")
    code = "import verode; print(type(verode.Reduction.load('sensors.safetensors')).__name__)"
    assert run_python(code, tmp_path) == "Sensors\n"


@pytest.mark.parametrize(
    ("target", "message"),
    [("json:Missing", "cannot be loaded"), ("json:JSONDecoder", "defines no Reduction")],
)
def test_an_invalid_entry_point_is_reported(target, message, tmp_path, monkeypatch):
    install_entry_points(tmp_path, f"invalid = {target}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        get_reduction_class("invalid")


def define_container_class():
    @dataclass(frozen=True, eq=False)
    class Container(Sensors):
        kind = "container"
        value: Any = None

    return Container


def make_container(value):
    return define_container_class()(np.zeros(2), np.arange(1), np.ones((1, 2)), value)


def test_a_redefined_class_loads_instances_of_its_earlier_definition(tmp_path):
    earlier = make_container((1.5, np.inf, None, {"names": ["u"], "count": np.int64(2)}))
    redefined_class = define_container_class()
    earlier.save(tmp_path / "container.safetensors")
    loaded = Reduction.load(tmp_path / "container.safetensors")
    assert type(loaded) is redefined_class and loaded.value == earlier.value


@pytest.mark.parametrize(
    ("kind", "message"), [("pod", "built in"), ("sensors", "belongs to"), (3, "non-empty string")]
)
def test_an_unavailable_kind_is_rejected_at_definition(kind, message):
    with pytest.raises(InputError, match=message):
        type("Other", (Reduction,), {"kind": kind, "__module__": __name__})
    assert (get_reduction_class("pod"), get_reduction_class("sensors")) == (Pod, Sensors)


@pytest.mark.parametrize(
    "value",
    [np.sin, 1j, {1: 2}, {"a": np.ones(2)}, (np.ones(2, complex),), np.array(["u"]), np.ma.zeros(2), {1}],
)
def test_an_unsupported_attribute_is_rejected_before_writing(value, tmp_path):
    with pytest.raises(InputError, match=r"Cannot store the attribute container\.value"):
        make_container(value).save(tmp_path / "output" / "container.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_subclass_that_inherits_its_kind_is_not_stored_as_its_parent(fields):
    class Subclass(Sensors):
        pass

    with pytest.raises(InputError, match="no kind of its own"):
        Subclass.fit(fields).to_arrays()


class Faulty(Sensors):
    kind = "faulty"

    @classmethod
    def fit(cls, fields):
        return super().fit(fields)

    def compress(self, snapshots, parameters=None):
        return super().compress(snapshots).T


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduction": Faulty}, r"must return \(samples, coordinates\)"),
        ({"reduction": Faulty, "rank": 2}, "no parameter rank"),
        ({"reduction": Reduction}, "does not define compress, decompress, fit, kind"),
        ({"reduction": dict}, "reduction must be"),
        ({"reduction": "unknown"}, "Choose from .*sensors"),
    ],
)
def test_an_invalid_reduction_argument_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        discover_sine_wave(**options)
