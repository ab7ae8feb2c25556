import numpy as np
import pytest


@pytest.fixture(scope="session")
def simulate_measurements(solve_ode):
    """(x, t) from SciPy, with noise as a fraction of each state's spread."""

    def sample_solution(rhs, start, end=20.0, samples=201, noise=0.0, seed=0):
        t = np.linspace(0, end, samples)
        x = solve_ode(rhs, start, t)
        return x + noise * x.std(axis=0) * np.random.default_rng(seed).standard_normal(x.shape), t

    return sample_solution
