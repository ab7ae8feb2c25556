"""The domain of the states, and the probes that stay within it."""

import numpy as np
import pytest

from verode.data.estimation import EstimationData
from verode.data.from_arrays import build_trajectories
from verode.rollout.solver import ExplicitSolver
from verode.search.probes import Probes
from verode.search.settings import ScoreSettings

T = np.linspace(0, 10, 60)


def sample_initial_states(*columns, noise_std=0.0, seed=0):
    x = np.column_stack(columns)
    x = x + noise_std * np.random.default_rng(seed).standard_normal(x.shape)
    data = EstimationData.from_trajectories(build_trajectories(x, T))
    return Probes(data, len(T), ExplicitSolver(), ScoreSettings(probe_margin=1)).initial_states


@pytest.mark.parametrize("seed", range(5))
def test_noise_around_zero_gives_no_negative_start(seed):
    starts = sample_initial_states(4 * np.exp(-2 * T), 4 * np.cos(T), noise_std=0.2, seed=seed)
    assert starts[:, 0].min() > 0 > starts[:, 1].min()


@pytest.mark.parametrize(
    ("columns", "is_bounded"),
    [
        ((0.8 - 0.5 * np.exp(-T), 0.2 + 0.5 * np.exp(-T)), True),
        ((0.8 - 0.5 * np.exp(-T),), False),
    ],
    ids=["sums to 1", "under 1 by its units"],
)
def test_only_fractions_start_at_no_more_than_one(columns, is_bounded):
    assert (sample_initial_states(*columns, noise_std=0.005).max() <= 1) == is_bounded
