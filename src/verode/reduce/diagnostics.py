"""The paper's Eqs. S19 and S20, from a POD spectrum: each mode's fraction of the energy."""

import numpy as np
import pandas as pd

from verode.arrays import Floats


def retained_energy(spectrum: Floats) -> Floats:
    """(modes,): the fraction that the first 1, 2, ... modes retain."""
    return np.cumsum(spectrum)


def mode_pairs(spectrum: Floats) -> pd.DataFrame:
    """The energy, cumulative energy and imbalance of each consecutive pair of modes.

    The two modes of a travelling wave have an imbalance near zero.

    Args:
        spectrum: (modes,), as `Pod.spectrum`.
    """
    first, second = spectrum[: len(spectrum) // 2 * 2].reshape(-1, 2).T
    return pd.DataFrame(
        {
            "energy": first + second,
            "cumulative": retained_energy(first + second),
            "imbalance": np.abs(first - second) / (first + second),
        },
        index=pd.Index([f"{2 * k + 1}-{2 * k + 2}" for k in range(len(first))], name="modes"),
    )
