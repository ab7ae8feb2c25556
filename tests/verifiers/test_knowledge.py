import numpy as np
import pytest

from verode.data.from_arrays import build_trajectories
from verode.errors import InputError

EPIDEMIC = "s' = -0.5*s*i; i' = 0.5*s*i - 0.1*i; r' = 0.1*i"
LORENZ = "x' = 10*y - 10*x; y' = 28*x - y - x*z; z' = x*y - 2.667*z"
PENDULUM = "a' = w; w' = -4*sin(a)"


@pytest.fixture(scope="module")
def check_knowledge(simulate_data, run_verifiers):
    data_by_first_state = {
        "s": simulate_data(EPIDEMIC, [[0.99, 0.01, 0]], np.linspace(0, 60, 150), 0.02),
        "x": simulate_data(LORENZ, [[-8, 8, 27]], np.linspace(0, 5, 300)),
        "a": simulate_data(PENDULUM, [[2, 0]], np.linspace(0, 10, 150)),
    }

    def compute_check(equations, settings=None, **knowledge):
        data = data_by_first_state[equations[0]]
        (check,) = run_verifiers(equations, data, knowledge, enabled=False, **settings or {}).values()
        return check

    return compute_check


@pytest.mark.parametrize(
    ("knowledge", "correct", "wrong"),
    [
        ({"required": {"w": "sin(a)"}}, PENDULUM, "a' = w + sin(a); w' = -4*a"),
        ({"required": {"w": "w*a^2"}}, "a' = w; w' = 2*(1 - a**2)*w - a", "a' = w; w' = 0*a**2*w - a"),
        ({"required": {"w": "1"}}, "a' = w; w' = 3 - a", PENDULUM),
        ({"required": {"i": "i/(1 + i)"}}, "s' = 0; i' = -2*i/(i + 0.3); r' = 0", EPIDEMIC),
        ({"forbidden": ["a*w"]}, PENDULUM, "a' = w; w' = -a*(1 + 2*w)"),
        ({"forbidden": "sin(a)"}, "a' = w; w' = sin(a*w)", "a' = w; w' = -4*sin(1.003*a)"),
        ({"forbidden": "exp"}, PENDULUM, "a' = w; w' = sin(exp(a))"),
        ({"known": {"a": "w"}}, "a' = 0.5*(w + w); w' = -a", "a' = 1.001*w; w' = -a"),
        ({"known": {"a": 0}}, "a' = 0; w' = -a", PENDULUM),
        ({"non_negative": ["s", "i", "r"]}, EPIDEMIC, EPIDEMIC.replace("- 0.1*i", "- 0.1*i - 0.001*r")),
        ({"non_negative": "s"}, "s' = -s*log(s) - sqrt(s); i' = 0; r' = 0", "s' = -0.1; i' = 0; r' = 0"),
        ({"conserved": "s + i + r"}, EPIDEMIC, EPIDEMIC.replace("r' = 0.1", "r' = 0.15")),
        ({"conserved": "w**2/2 - 4*cos(a)"}, PENDULUM, PENDULUM + " - 0.2*w"),
        ({"symmetries": {"x": "-x", "y": "-y"}}, LORENZ, LORENZ + " + 0.5*x"),
        ({"symmetries": {"a": "a + 2*pi"}}, PENDULUM, "a' = w; w' = -4*a + 0.5*a**3"),
        ({"symmetries": {"a": "w", "w": "-a"}}, "a' = a - 2*w; w' = 2*a + w", "a' = w; w' = -2*a"),
    ],
)
def test_each_kind_passes_what_agrees_and_fails_what_does_not(check_knowledge, knowledge, correct, wrong):
    assert check_knowledge(correct, **knowledge).decision == "passed"
    assert check_knowledge(wrong, **knowledge).failed


def test_a_known_equation_must_hold_off_the_observed_orbit(check_knowledge):
    on_the_orbit = f"a' = w*(w**2/2 - 4*cos(a))/{-4 * np.cos(2)}; w' = -4*sin(a)"
    assert check_knowledge(on_the_orbit, known={"a": "w"}).failed


@pytest.mark.parametrize(
    ("knowledge", "setting"),
    [
        ({"known": {"a": "1.01*w"}}, "known_limit"),
        ({"non_negative": "a"}, "non_negative_limit"),
        ({"conserved": "a**2 + w**2"}, "invariance_limit"),
        ({"symmetries": {"a": "a + 1"}}, "invariance_limit"),
    ],
)
def test_each_limit_is_a_setting(check_knowledge, knowledge, setting):
    assert check_knowledge(PENDULUM, **knowledge).failed
    assert check_knowledge(PENDULUM, {setting: 10}, **knowledge).decision == "passed"


def test_knowledge_may_use_labels_and_inputs_on_data_with_missing_values(run_verifiers):
    t = np.linspace(0, 9, 60)
    x = np.where(np.arange(60) % 5, np.sin(t), np.nan)
    data = build_trajectories(x, t, names=["level (m)"], inputs={"u": np.cos(t)})
    knowledge = {"required": {"level (m)": "u"}, "symmetries": {"level (m)": "-level (m)", "u": "-u"}}
    assert not any(
        check.failed for check in run_verifiers("u - level**3", data, knowledge, enabled=False).values()
    )
    assert all(check.failed for check in run_verifiers("u**2", data, knowledge, enabled=False).values())


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"non_negative": "q"}, "knowledge.non_negative names 'q'"),
        ({"required": {"w": "a + w"}}, "not one term"),
        ({"forbidden": "sinh"}, "Cannot read"),
        ({"conserved": "__import__('os')"}, "Cannot read"),
        ({"symmetries": {"q": "-a"}}, "not one of a, w"),
    ],
)
def test_knowledge_that_cannot_be_parsed_is_refused(check_knowledge, knowledge, message):
    with pytest.raises(InputError, match=message):
        check_knowledge(PENDULUM, **knowledge)
