"""Any mix of settings gives a result, with bounded work."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import verode

T = np.linspace(0, 10, 100)
X = np.exp(-0.1 * T)[:, None] * np.column_stack([np.cos(2 * T), np.sin(2 * T)])
MIXES = st.fixed_dictionaries(
    {
        "preset": st.sampled_from(["auto", "paper"]),
        "proposers": st.sampled_from([["transformer"], ["search"], ["transformer", "search"]]),
        "refine": st.sampled_from(["none", "nelder-mead", "least-squares"]),
        "rounds": st.sampled_from([0, 2]),
        "verifiers": st.fixed_dictionaries({"enabled": st.booleans()}),
        "max_degree": st.sampled_from([None, 2]),
    }
)


@settings(max_examples=20)
@given(MIXES)
@example({"refine": "none"})
def test_the_best_equations_follow_the_data(mix):
    best = verode.discover(X, T, beam=5, decoded=2, refine_iterations=20, **mix).best
    assert best.simulate(X[0], T) == pytest.approx(X, abs=0.02)


def test_rounds_end_when_every_best_candidate_is_rejected():
    asked = []

    def reject_model(model):
        asked.append(model)
        return False

    noisy = X + 0.05 * np.random.default_rng(0).standard_normal(X.shape)
    assert verode.discover(noisy, T, verifier=reject_model, rounds=50, order=1).model is None
    assert 32 <= len(asked) <= 80
