"""Metrics of latent trajectories: Eqs. S24 to S26. Each run is (samples, coordinates), evenly sampled."""

from collections.abc import Sequence

import numpy as np

from verode.arrays import Floats

_EPSILON = 1e-12
_PEAK_COUNT = 3


def compute_roughness(runs: Sequence[Floats]) -> float:
    """Mean square of second differences over that of first ones: (2 sin(w dt / 2))**2 for one frequency."""
    ratios = [
        np.mean(np.diff(z, 2, axis=0) ** 2) / (np.mean(np.diff(z, axis=0) ** 2) + _EPSILON)
        for z in _standardise_runs(runs)
    ]
    return float(np.mean(ratios))


def compute_spectral_concentration(runs: Sequence[Floats]) -> float:
    """The fraction of each coordinate's oscillating power that lies in its three strongest bins."""
    powers = [np.abs(np.fft.rfft(z, axis=0)[1:]) ** 2 for z in _standardise_runs(runs)]
    peak_fractions = [
        np.sort(p, axis=0)[-_PEAK_COUNT:].sum(axis=0) / (p.sum(axis=0) + _EPSILON) for p in powers
    ]
    return float(np.mean(peak_fractions))


def compute_participation_ratio(runs: Sequence[Floats]) -> float:
    """The effective number of dimensions of the variance. `runs` must not be standardised."""
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(np.concatenate(runs), rowvar=False)))
    return float(variances.sum() ** 2 / (np.sum(variances**2) + _EPSILON))


def _standardise_runs(runs: Sequence[Floats]) -> list[Floats]:
    pooled = np.concatenate(runs)
    return [(z - pooled.mean(axis=0)) / (pooled.std(axis=0) + _EPSILON) for z in runs]
