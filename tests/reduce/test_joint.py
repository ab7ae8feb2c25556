import numpy as np
import pytest

from tests.reduce.test_autoencoder import RecordingLogger, assert_reductions_equal
from verode.data.fields import build_fields
from verode.equations import parse_system
from verode.equations.symbols import Symbols
from verode.errors import InputError
from verode.presets import compose_field_pipeline, create_settings
from verode.reduce.autoencoder import trainer
from verode.reduce.autoencoder.library import MAX_TERMS, build_library, eliminate_groups
from verode.reduce.errors import compute_relative_errors
from verode.reduce.joint import JointAutoencoder
from verode.rollout import evaluate_system

X = np.linspace(0, 2 * np.pi, 32, endpoint=False)
SMALL_NETWORK = {"hidden": (32, 32), "batch": 96}


def make_modulated_pulse(t, speed):
    """Its speed varies within each period, so its leading modes obey no linear equation."""
    angle = speed * t[:, None]
    return np.exp(2 * np.cos(X - angle - 0.6 * np.sin(angle)))


@pytest.fixture(scope="module")
def fields():
    t, speeds = np.r_[0:12:0.1, 20:32:0.1], [1.0, 1.2, 1.4, 1.6]
    return build_fields([make_modulated_pulse(t, speed) for speed in speeds], t, parameters={"c": speeds})


@pytest.fixture(scope="module")
def joint(fields):
    return JointAutoencoder.fit(fields, steps=900, **SMALL_NETWORK)


def parse_joint_system(joint, parameters=("c",)):
    return parse_system(
        joint.propose_equations(["p", "q"], parameters)[0], Symbols(("p", "q"), parameters, ())
    )


def test_the_coordinates_obey_a_linear_oscillator_with_the_true_frequency(joint):
    assert max(np.count_nonzero(terms, axis=1).max() for terms in joint.terms) == 1
    system = parse_joint_system(joint)
    for speed in (1.0, 1.3, 1.6):
        origin, *unit_rates = evaluate_system(system, np.array([[0, 0, speed], [1, 0, speed], [0, 1, speed]]))
        eigenvalues = np.linalg.eigvals(unit_rates - origin)
        np.testing.assert_allclose(sorted(eigenvalues, key=np.imag), [-1j * speed, 1j * speed], atol=0.02)


def test_a_parameter_value_between_the_runs_is_reconstructed(joint):
    unseen, parameters = make_modulated_pulse(np.linspace(0, 5, 40), 1.3), np.array([1.3])
    assert (
        compute_relative_errors(
            unseen, joint.decompress(joint.compress(unseen, parameters), parameters)
        ).mean()
        < 0.03
    )


def test_the_parameters_must_be_given(joint):
    with pytest.raises(InputError, match="needs 1 parameter"):
        joint.compress(make_modulated_pulse(np.zeros(1), 1))


def test_the_equation_accepts_any_names_after_loading(joint, tmp_path):
    joint.save(tmp_path / "joint.safetensors")
    renamed = parse_joint_system(JointAutoencoder.load(tmp_path / "joint.safetensors"), ("z1",))
    points = np.random.default_rng(0).uniform(1, 2, (5, 3))
    np.testing.assert_array_equal(
        evaluate_system(renamed, points), evaluate_system(parse_joint_system(joint), points)
    )


def test_the_equation_is_verified_and_forecasts_a_new_parameter_value(fields, joint):
    found = compose_field_pipeline(create_settings(proposers=[], rounds=0)).discover(fields, joint)
    t = np.linspace(0, 15, 50)
    truth = make_modulated_pulse(t, 1.3)
    assert compute_relative_errors(truth, found.model.forecast(truth[0], t, {"c": 1.3})).mean() < 0.05


def test_joint_training_resumes_to_the_same_equation(fields, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_EPOCHS", 1)
    options = {"steps": 130, **SMALL_NETWORK}
    with pytest.raises(KeyboardInterrupt):
        JointAutoencoder.fit(fields, logger=RecordingLogger(stop_at=130), checkpoints=tmp_path, **options)
    resumed = JointAutoencoder.fit(
        fields, logger=(resumed_logger := RecordingLogger()), checkpoints=tmp_path, **options
    )
    assert resumed_logger.steps == [130]
    assert_reductions_equal(resumed, JointAutoencoder.fit(fields, **options))


def test_runs_too_short_to_roll_out_are_rejected():
    t = np.arange(3.0)
    with pytest.raises(InputError, match="more than 3 snapshots"):
        JointAutoencoder.fit(build_fields([make_modulated_pulse(t + k, 1) for k in range(8)], [t] * 8))


def test_elimination_keeps_groups_that_explain_more_than_their_penalty():
    columns = np.random.default_rng(0).normal(size=(500, 5))
    target = columns @ [2, 0, 0.01, 1, -1]
    groups = np.array([[1, 0, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 1]], bool)
    sparse_coefficients = eliminate_groups(columns, target, groups, np.ones(3))
    np.testing.assert_allclose(
        sparse_coefficients[[0, 3, 4]], np.linalg.lstsq(columns[:, [0, 3, 4]], target)[0], rtol=1e-6
    )
    assert not sparse_coefficients[1:3].any()
    np.testing.assert_allclose(
        eliminate_groups(columns, target, groups, np.full(3, 1e-3)), [2, 0, 0.01, 1, -1], atol=1e-6
    )


def test_the_library_omits_monomials_that_the_parameter_values_do_not_determine():
    assert len(build_library(2, np.array([[-1.0], [1.0]]), 3)[1]) == 2
    assert len(build_library(2, np.empty((1, 0)), 3)[1]) == 1
    state_factors, parameter_factors = build_library(8, np.random.default_rng(0).uniform(-1, 1, (99, 8)), 3)
    assert len(state_factors) * len(parameter_factors) <= MAX_TERMS
