import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scipy.integrate import solve_ivp

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    directory = os.environ.get("VERODE_REFERENCE_DATA")
    if not directory:
        pytest.skip("VERODE_REFERENCE_DATA is not set")
    return Path(directory)


@pytest.fixture(scope="session")
def solve_ode():
    """SciPy's reference solution: solve_ode(lambda t, x: ..., x0, t) is (samples, states)."""

    def integrate_ode(rhs, x0, t):
        initial_state = np.asarray(x0, dtype=float)
        return solve_ivp(rhs, (t[0], t[-1]), initial_state, "DOP853", t, rtol=1e-12, atol=1e-12).y.T

    return integrate_ode
