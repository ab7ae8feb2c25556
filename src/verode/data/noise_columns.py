"""Recognise a column that holds only white noise about a constant."""

import math

import numpy as np

from verode.arrays import Flags, Floats

# Fewer samples cannot show that a signal is absent.
_MIN_SAMPLE_COUNT = 30
# A narrow peak has a flat spectrum too, but a kurtosis of about the sample count.
_MAX_KURTOSIS = 10.0
_MAX_SAMPLE_COUNT = 100_000


def find_noise_columns(t: Floats, x: Floats, inputs: Floats, significance: float) -> Flags:
    """(states,): the columns of `x` in which no test finds a signal at the level `significance`.

    `t`, `x` and `inputs` hold all runs, so a level that differs between the runs counts as a signal.
    """
    rows = slice(None, None, 1 + len(x) // _MAX_SAMPLE_COUNT)
    variables = np.hstack([x[rows], inputs[rows]])
    return np.array([_is_white(t[rows], variables, state, significance) for state in range(x.shape[1])])


def _is_white(t: Floats, variables: Floats, state: int, significance: float) -> bool:
    from scipy.special import chdtrc

    is_known = np.isfinite(variables[:, state])
    variables, steps = variables[is_known], np.diff(t[is_known])
    count, y = len(variables), variables[:, state]
    if count < _MIN_SAMPLE_COUNT or not y.std():
        return False
    z = (y - y.mean()) / y.std()
    if np.mean(z**4) > _MAX_KURTOSIS:
        return False
    # Under white noise, the squared coefficients of the cosine transform are chi-square.
    powers = np.abs(np.fft.rfft(np.concatenate([z, z[::-1]]))[1:count]) ** 2 / (2 * count)
    band_sizes = 2 ** np.arange(int(math.log2(count)))
    band_p_value = chdtrc(band_sizes, np.cumsum(powers)[band_sizes - 1]).min() * len(band_sizes)
    peak_p_value = chdtrc(1, powers.max()) * count
    others = np.delete(variables, state, axis=1)
    others = np.nan_to_num(others - np.nanmean(others, axis=0))
    # A state too coarsely sampled to look smooth still varies with the others, or with their squares.
    others = np.hstack([others, others**2 - np.mean(others**2, axis=0)])
    squared_scores = (z @ others) ** 2 / np.maximum(np.sum(others**2, axis=0), 1e-300)
    correlation_p_value = chdtrc(1, squared_scores.max(initial=0)) * max(len(squared_scores), 1)
    # On uneven times, only the closest samples of a fast signal are correlated.
    is_close = steps <= 1.01 * np.quantile(steps[steps > 0], 1 / 3)
    neighbor_p_value = chdtrc(1, np.sum((z[1:] * z[:-1])[is_close]) ** 2 / is_close.sum())
    p_values = (band_p_value, peak_p_value, correlation_p_value, neighbor_p_value)
    return bool(len(p_values) * min(p_values) > significance)
