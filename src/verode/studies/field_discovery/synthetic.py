"""Small fields with known dynamics. Each gives snapshots (samples, 24, 10) at the times t."""

import numpy as np

from verode.arrays import Floats

X, Y = np.meshgrid(np.linspace(0, 2 * np.pi, 24, endpoint=False), np.linspace(-1, 1, 10), indexing="ij")


def embed_series(*series: Floats) -> Floats:
    """Each series (samples,) times a smooth pattern of its own. The patterns are not orthogonal."""
    rng = np.random.default_rng(0)
    waves = np.array([np.cos(k * X + m * Y + rng.uniform(0, 6)) for k in range(5) for m in range(4)])
    patterns = np.tensordot(rng.normal(size=(len(series), len(waves))), waves, 1) / 3
    return np.tensordot(np.column_stack(series), patterns, 1)


def generate_two_tones(t: Floats) -> Floats:
    """Two unrelated frequencies, with a harmonic and their sum and difference."""
    a, b = 1.3 * t, 1.3 * np.sqrt(5.3) * t + 1
    tones = [np.cos(a), np.sin(a), 0.6 * np.cos(b), 0.6 * np.sin(b)]
    return embed_series(
        np.ones_like(t), *tones, 0.4 * np.cos(2 * a), 0.2 * np.sin(a + b), 0.2 * np.cos(a - b)
    )


def generate_decay(t: Floats, amplitudes: tuple[float, float] = (1.0, 0.8)) -> Floats:
    """A damped oscillation with its harmonic, and a slower decay."""
    w = amplitudes[0] * np.exp((-0.12 + 1.7j) * t)
    return embed_series(w.real, w.imag, amplitudes[1] * np.exp(-0.05 * t), 0.3 * (w**2).real)


def add_field_noise(snapshots: np.ndarray, noise_fraction: float, seed: int = 0) -> np.ndarray:
    """Independent Gaussian noise in every cell, `noise_fraction` of the field's root mean square."""
    noise = np.random.default_rng(seed).standard_normal(snapshots.shape, snapshots.dtype.type)
    noise *= noise_fraction * np.sqrt(np.nanmean(snapshots**2))
    return np.add(noise, snapshots, out=noise)
