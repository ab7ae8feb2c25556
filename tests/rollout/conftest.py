import numpy as np
import pytest

from verode.data.trajectories import Run


@pytest.fixture(scope="session")
def make_run():
    def build_run(t, x, parameters=(), inputs=None):
        t = np.asarray(t, dtype=float)
        input_columns = np.empty((len(t), 0)) if inputs is None else np.asarray(inputs, dtype=float)[:, None]
        states = np.atleast_2d(np.asarray(x, dtype=float))
        return Run(t, states, np.array(parameters, dtype=float), input_columns, "")

    return build_run
