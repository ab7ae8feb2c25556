"""Noise and imperfections. Each condition maps a clean (samples, states) run to a measured one."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from verode.arrays import Floats

PLAIN_NOISE = 0.02
LOW_NOISE = 0.01
PROPORTIONAL_NOISE = 0.05
SPIKE_FRACTION = 0.02
SPIKE_SIZE_RANGE = (3.0, 10.0)
SENTINEL_COUNT = 3
SENTINEL_VALUE = -999.0
AUTOCORRELATION = 0.9
CLIPPING_PERCENTILE = 85
SHORT_SAMPLE_COUNT = 15

Generator = np.random.Generator


def add_white_noise(x: Floats, rng: Generator, level: float = PLAIN_NOISE) -> Floats:
    """`level` is a fraction of each state's standard deviation."""
    return x + level * x.std(axis=0) * rng.standard_normal(x.shape)


def add_proportional_noise(x: Floats, rng: Generator) -> Floats:
    return x * (1 + PROPORTIONAL_NOISE * rng.standard_normal(x.shape))


def add_autocorrelated_noise(x: Floats, rng: Generator) -> Floats:
    """Stationary AR(1) noise with the variance of the plain noise."""
    innovations = rng.standard_normal(x.shape)
    innovations[1:] *= np.sqrt(1 - AUTOCORRELATION**2)
    return x + PLAIN_NOISE * x.std(axis=0) * lfilter([1.0], [1.0, -AUTOCORRELATION], innovations, axis=0)


def add_spikes(x: Floats, rng: Generator) -> Floats:
    """Plain noise, and spikes of either sign whose size is in standard deviations of the state."""
    measured = add_white_noise(x, rng)
    rows, columns = _draw_cells(x, round(SPIKE_FRACTION * x.size), rng)
    sizes = rng.choice([-1, 1], len(rows)) * rng.uniform(*SPIKE_SIZE_RANGE, len(rows))
    measured[rows, columns] += sizes * x.std(axis=0)[columns]
    return measured


def add_sentinels(x: Floats, rng: Generator) -> Floats:
    measured = add_white_noise(x, rng)
    measured[_draw_cells(x, SENTINEL_COUNT, rng)] = SENTINEL_VALUE
    return measured


def clip_first_state(x: Floats, rng: Generator) -> Floats:
    measured = add_white_noise(x, rng)
    measured[:, 0] = measured[:, 0].clip(max=np.percentile(measured[:, 0], CLIPPING_PERCENTILE))
    return measured


def append_noise_column(x: Floats, rng: Generator) -> Floats:
    """Plain noise, and a last column of standard normal values."""
    return np.column_stack([add_white_noise(x, rng), rng.standard_normal(len(x))])


def _draw_cells(x: Floats, count: int, rng: Generator) -> tuple[np.ndarray, ...]:
    return np.unravel_index(rng.choice(x.size, count, replace=False), x.shape)


# Each imperfection draws the plain noise first, so that a seed gives paired trials.
CONDITIONS: dict[str, Callable[[Floats, Generator], Floats]] = {
    "clean": lambda x, rng: x.copy(),
    "low_noise": lambda x, rng: add_white_noise(x, rng, LOW_NOISE),
    "plain": add_white_noise,
    "proportional": add_proportional_noise,
    "spikes": add_spikes,
    "sentinels": add_sentinels,
    "autocorrelated": add_autocorrelated_noise,
    "clipping": clip_first_state,
    "noise_column": append_noise_column,
    "short": add_white_noise,
}
