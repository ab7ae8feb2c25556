"""The decoder's features: monomials of the coordinates, and the selection of those that the modes need.

Those of a pair are powers of w = z1 + i z2 and its conjugate, so on a cycle they are its harmonics.
A row of exponents holds the powers of w and conj(w) for each pair, those of the single coordinates, and last
0 for the real part or 1 for the imaginary part.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np

from verode.arrays import Floats, Ints
from verode.regression.monomials import enumerate_exponents
from verode.regression.subset_selection import ForwardSelection

LIBRARY_SIZE = 360
MAX_DEGREE = 60
MAX_FEATURES = 120
MAX_UNCLIPPED_DEGREE = 2
MIN_INDEPENDENT_FRACTION = 0.02
"""Of a feature's norm, orthogonal to those already selected. Less would need cancelling coefficients."""
BOUNDS_MARGIN = 1.05
MAX_STEADY_VARIATION = 0.015
"""The relative standard deviation below which a radius counts as constant."""


def compute_bounds(z: Floats, pair_count: int) -> Floats:
    """(states, 2): the range of each radius, in both rows of its pair, and of each single coordinate.

    The range of a constant radius is one value.
    """
    bounds = BOUNDS_MARGIN * np.column_stack([z.min(axis=0, initial=0.0), z.max(axis=0, initial=0.0)])
    for pair in range(pair_count):
        radius = np.hypot(z[:, 2 * pair], z[:, 2 * pair + 1])
        block_means = [block.mean() for block in np.array_split(radius, max(1, len(radius) // 10))]
        is_steady = np.std(block_means) < MAX_STEADY_VARIATION * radius.mean()
        bounds[2 * pair : 2 * pair + 2] = radius.mean() if is_steady else (0.0, BOUNDS_MARGIN * radius.max())
    return bounds


def find_steady_pairs(bounds: Floats, pair_count: int) -> tuple[bool, ...]:
    """Whether each pair's radius is constant."""
    return tuple(bool(low == high) for low, high in bounds[: 2 * pair_count : 2])


def evaluate_features(z: Floats, pair_count: int, exponents: Ints, bounds: Floats) -> Floats:
    """(samples, states) to (samples, features). Above MAX_UNCLIPPED_DEGREE, z is clipped to `bounds`."""
    paired_count = 2 * pair_count
    variables = z.astype(complex)
    variables[:, :paired_count:2] += 1j * z[:, 1:paired_count:2]
    variables[:, 1:paired_count:2] = variables[:, :paired_count:2].conj()
    amplitudes = variables[:, :paired_count]
    clipped = np.clip(z, *bounds.T).astype(complex)
    clipped_radii = np.clip(np.abs(amplitudes), *bounds[:paired_count].T)
    clipped[:, :paired_count] = clipped_radii * np.exp(1j * np.angle(amplitudes))
    scales = np.abs(bounds).max(axis=1) + 1e-300
    is_clipped = exponents[:, :-1].sum(axis=1) > MAX_UNCLIPPED_DEGREE
    values = np.ones((len(z), len(exponents)), complex)
    for state, powers in enumerate(exponents[:, :-1].T):
        table = np.vander(variables[:, state] / scales[state], MAX_UNCLIPPED_DEGREE + 1, increasing=True)
        clipped_table = np.vander(clipped[:, state] / scales[state], powers.max() + 1, increasing=True)
        values *= np.hstack([table, clipped_table])[:, powers + is_clipped * table.shape[1]]
    return np.where(exponents[:, -1] == 1, values.imag, values.real)


@cache
def build_feature_library(state_count: int, is_steady: tuple[bool, ...]) -> Ints:
    """(features, states + 1): the exponents of lowest degree, starting with 1 and the coordinates."""
    return np.array(list(islice(_enumerate_features(state_count, is_steady), LIBRARY_SIZE)))


def select_features(
    features: Sequence[Floats], targets: Sequence[Floats], degrees: Ints, min_fraction: float
) -> Ints:
    """Forward selection for several regressions at once. Features of degree 0 and 1 are always selected.

    Args:
        features: (samples, features) for each regression.
        targets: (samples, modes) for each regression.
        degrees: (features,), in increasing order.
        min_fraction: the fraction of the variance that a feature must explain.

    Returns:
        The indices of the features, in the order of selection.
    """
    linear_count = int((degrees <= 1).sum())
    max_count = min(MAX_FEATURES, len(degrees), max(min(map(len, features)) * 2 // 3, linear_count))
    min_decrease = min_fraction * sum(target.var(axis=0).sum() for target in targets)
    fits = [
        ForwardSelection(columns.T @ columns / len(columns), target.T @ columns / len(columns), max_count)
        for columns, target in zip(features, targets, strict=True)
    ]
    min_squared_norms = MIN_INDEPENDENT_FRACTION**2 * np.array([fit.squared_norms for fit in fits])
    selected: list[int] = []
    while len(selected) < max_count:
        is_independent = np.array([fit.squared_norms for fit in fits]) > min_squared_norms
        index = len(selected)
        if index >= linear_count:
            decreases = np.where(is_independent, [fit.compute_decreases() for fit in fits], 0.0).sum(axis=0)
            is_eligible = (decreases > min_decrease) & (2 * is_independent.sum(axis=0) > len(fits))
            if not is_eligible.any():
                break
            # A low degree is preferred, also over its alias where a period is a whole number of samples.
            index = int(np.argmax(is_eligible * decreases / np.maximum(degrees, 1) ** 2))
        for fit_index in np.flatnonzero(is_independent[:, index]):
            fits[fit_index].add_column(index)
        selected.append(index)
    return np.array(selected)


def _enumerate_features(state_count: int, is_steady: tuple[bool, ...]) -> Iterator[tuple[int, ...]]:
    pairs = range(len(is_steady))
    for powers in enumerate_exponents(state_count, MAX_DEGREE):
        if any(is_steady[pair] and powers[2 * pair] and powers[2 * pair + 1] for pair in pairs):
            continue  # w * conj(w) is constant.
        harmonics = tuple(powers[2 * pair] - powers[2 * pair + 1] for pair in pairs)
        if harmonics < (0,) * len(pairs):
            continue  # Its conjugate gives the same features.
        yield (*powers, 0)
        if any(harmonics):
            yield (*powers, 1)
