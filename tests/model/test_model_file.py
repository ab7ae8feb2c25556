import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verode
from tests.expressions import XY, extreme_expressions, token_sequences
from verode import InputError, Model
from verode.equations import Symbols, System, parse_system
from verode.equations.tree import Node, make_constant, make_product, make_variable
from verode.model.storage import FORMAT
from verode.rollout import evaluate_system

# Users hold files like this one. Never edit it: a new format gets a file of its own.
FORMAT_1 = Path(__file__).with_name("format-1.json")
STORED = json.loads(FORMAT_1.read_bytes())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("model") / "model.json"


def test_a_format_1_file_still_opens_and_forecasts():
    model, t = verode.load(FORMAT_1), np.linspace(0, 5, 11)
    x = model.simulate({"S": 1.0}, t, parameters={"k": 2.0}, inputs={"u": lambda _: 1.2})
    np.testing.assert_allclose(x[:, 0], 5 - 4 * np.exp(-0.6 * t), rtol=1e-8)
    assert model.time_label == "time (days)"
    assert model.constants.standard_error.tolist() == pytest.approx([0.01, 0.04])


def test_saving_again_changes_nothing(path):
    verode.load(FORMAT_1).save(path)
    assert json.loads(path.read_bytes()) == STORED


@given(extreme_expressions, st.floats(allow_nan=False, allow_infinity=False))
def test_a_saved_model_has_the_same_rates(path, text, coefficient):
    system, points = parse_system({"x": f"{coefficient!r}*y", "y": text}, XY), [[0.7, 1.3]]
    Model(system, covariance=np.eye(len(system.constants))).save(path)
    rates = evaluate_system(verode.load(path).system, points)
    np.testing.assert_allclose(rates, evaluate_system(system, points), rtol=1e-12)
    assert rates[0, 0] == coefficient * 1.3


def test_a_constant_that_equations_share_stays_shared():
    flow = make_product(make_constant(0), make_variable(0))
    saved = Model(System(XY, (Node("neg", (flow,)), flow), (0.4,)), covariance=np.array([[0.01]]))
    loaded = Model.from_dict(saved.to_dict())
    assert saved.constants.term.tolist() == loaded.constants.term.tolist() == ["-x", "x"]
    for system in loaded.draw_systems(4):
        loss, gain = evaluate_system(system, [[1.0, 0.0]])[0]
        assert gain == -loss != 0.4


def test_edited_equations_define_the_model_and_lose_their_uncertainty():
    model = Model.from_dict(STORED | {"equations": {"S_": "-0.4*k*S_ + 2.5*u"}})
    assert str(model) == "S_' = -0.4*k*S_ + 2.5*u"
    assert model.covariance is None


def test_only_the_format_the_states_and_the_equations_are_needed():
    model = Model.from_dict({"format": 1, "states": ["x"], "equations": {"x": "-x"}, "note": "mine"})
    assert model.system == parse_system("-x", Symbols(("x",)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": FORMAT + 1}, "Upgrade verode"),
        ({"format": "1"}, "no format number"),
        ({"states": []}, "damaged at states"),
        ({"states": ["S; x"]}, "damaged at states.0"),
        ({"inputs": ["u", "lambda"]}, "'lambda'"),
        ({"inputs": ["k"]}, "a name is repeated"),
        ({"equations": {}}, "no equation for S_"),
        ({"equations": {"S_": "-k*"}}, "ends too early"),
        ({"uncertainty": {"constants": [2.5], "covariance": [[1, 0]]}}, "covariance does not fit"),
        ({"uncertainty": {"constants": [2.5], "covariance": [[-1]]}}, "covariance does not fit"),
        ({"uncertainty": {"constants": [2.5], "covariance": [[np.nan]]}}, "damaged at uncertainty"),
        ({"reduction": {}}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_rejected_with_the_cause(path, change, cause):
    path.write_text(json.dumps(STORED | change))
    with pytest.raises(InputError, match=cause):
        verode.load(path)


@pytest.mark.parametrize("content", [b"", b"t,x\n0,1\n", b"\x80\x04", b"[" * 100_000, b"[]"], ids=len)
def test_another_kind_of_file_is_rejected(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"not a (verode )?model"):
        verode.load(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        verode.load(tmp_path / "absent.json")


def check_loads_or_raises_input_error(path, content):
    """A file that loads can be printed, exported and saved."""
    path.write_bytes(content)
    try:
        model = verode.load(path)
    except InputError:
        return
    compile(model.python(), "model.py", "exec")
    assert model.latex()
    assert len(model.constants) >= len(model.system.constants)
    assert (
        Model.from_dict(model.to_dict()).system.compute_canonical_key()
        == model.system.compute_canonical_key()
    )


def iterate_key_paths(value, key_path=()):
    if not isinstance(value, dict | list):
        return
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in items:
        yield (*key_path, key)
        yield from iterate_key_paths(child, (*key_path, key))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.sampled_from([*iterate_key_paths(STORED), ("reduction",)]), json_values)
def test_any_changed_value_loads_or_is_rejected(path, key_path, value):
    stored = container = json.loads(FORMAT_1.read_bytes())
    for key in key_path[:-1]:
        container = container[key]
    container[key_path[-1]] = value
    check_loads_or_raises_input_error(path, json.dumps(stored).encode())


@settings(max_examples=200)
@given(token_sequences)
def test_any_equation_loads_or_is_rejected(path, text):
    stored = {"format": 1, "states": ["x", "y"], "equations": {"x": "y", "y": text}}
    check_loads_or_raises_input_error(path, json.dumps(stored).encode())


@settings(max_examples=200)
@given(st.integers(0, FORMAT_1.stat().st_size), st.integers(0, 3), st.binary(max_size=2))
def test_any_changed_bytes_load_or_are_rejected(path, start, deleted_count, inserted):
    content = FORMAT_1.read_bytes()
    check_loads_or_raises_input_error(path, content[:start] + inserted + content[start + deleted_count :])
