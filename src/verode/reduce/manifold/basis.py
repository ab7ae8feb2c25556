"""The POD modes that hold signal, with the noise filtered out of their shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from verode.arrays import Floats
from verode.data.fields import Fields
from verode.data.windows import select_evenly_spaced_indices
from verode.reduce.manifold.sampling import sample_quasi_random_indices
from verode.reduce.pod import Pod

BASE_MODE_COUNT, MODES_PER_PARAMETER_VALUE, MAX_MODES = 32, 32, 256
MAX_FITTED_VALUES, MAX_FITTED_SNAPSHOTS = 72_000_000, 1200
"""Where the data exceed both, the modes are fitted to a subsample of the snapshots."""
TRUNCATION_ERROR = 1e-4
_AUTOREGRESSION_ORDER = 6
# A mode is signal if its autoregression leaves at most this fraction of its energy.
_MAX_UNPREDICTED_FRACTION = 0.6
_NOISE_SAMPLE_COUNT = 8
_FILTER_CELL_COUNT = 25
# Modes with less relative noise than this are not filtered.
_MIN_FILTERED_NOISE = 0.002


def fit_signal_basis(fields: Fields) -> tuple[Pod, list[Floats], float]:
    """The POD, each run's coefficients, and the noise in them as a fraction of their RMS fluctuation."""
    value_count = len({tuple(run.parameters) for run in fields.runs})
    max_rank = min(BASE_MODE_COUNT + MODES_PER_PARAMETER_VALUE * value_count, MAX_MODES)
    subsample = _subsample_snapshots(fields)
    pod = Pod.fit(subsample, rank=max_rank, standardise=False)
    energies = pod.scales**2
    pod = pod.truncate(int(np.sum(np.cumsum(energies[::-1]) > TRUNCATION_ERROR**2 * energies.sum())))
    coefficients = [pod.compress(run.snapshots) for run in fields.runs]
    rank = _estimate_signal_rank(coefficients)
    if rank == pod.rank:
        return pod, coefficients, 0.0
    noise = float(np.sqrt(rank * energies[rank] / energies[:rank].sum()))
    pod = pod.truncate(rank)
    mode_noise = np.sqrt(max(0.0, 1 - pod.spectrum[:rank].sum()) * rank / subsample.samples)
    if mode_noise < _MIN_FILTERED_NOISE:
        return pod, [x[:, :rank] for x in coefficients], noise
    pod = _denoise_modes(pod, subsample)
    return pod, [pod.compress(run.snapshots) for run in fields.runs], noise


def _subsample_snapshots(fields: Fields) -> Fields:
    fraction = max(MAX_FITTED_SNAPSHOTS, MAX_FITTED_VALUES // fields.valid.size) / fields.samples
    if fraction >= 1:
        return fields
    return fields.with_runs(
        run[sample_quasi_random_indices(len(run), int(fraction * len(run)) + 1)] for run in fields.runs
    )


def _estimate_signal_rank(coefficients: Sequence[Floats]) -> int:
    """The number of modes up to the last one that its own past predicts, which white noise does not."""
    mode_count, order = coefficients[0].shape[1], _AUTOREGRESSION_ORDER
    residual_energies, energies = np.zeros((2, mode_count))
    for x in coefficients:
        if len(x) < 3 * order:
            continue
        windows = sliding_window_view(x[:2000], order + 1, axis=0).transpose(1, 0, 2)
        rss = np.asarray(np.linalg.qr(windows, mode="r"))[:, -1, -1] ** 2
        residual_energies += rss * windows.shape[1] / (windows.shape[1] - order)
        energies += np.sum(windows[:, :, -1] ** 2, axis=1)
    signal_indices = np.flatnonzero(residual_energies <= _MAX_UNPREDICTED_FRACTION * energies)
    return int(signal_indices[-1]) + 1 if signal_indices.size else min(2, mode_count)


def _denoise_modes(pod: Pod, fields: Fields) -> Pod:
    """A mode is a sum of snapshots, so its noise is a known fraction of their reconstruction residual."""
    axes = [axis for axis in range(len(fields.grid)) if axis != fields.component_axis]
    if not axes:
        return pod
    longest_run = max(fields.runs, key=len)
    rows = select_evenly_spaced_indices(len(longest_run), _NOISE_SAMPLE_COUNT)
    snapshots = np.asarray(longest_run.snapshots[rows])
    noise = np.nan_to_num(snapshots - pod.decompress(pod.compress(snapshots))) / np.sqrt(fields.samples)
    modes = [
        _apply_wiener_filters(mode, noise / scale, axes)
        for mode, scale in zip(pod.modes, pod.scales, strict=True)
    ]
    weighted = (np.array(modes) * pod.metric).reshape(pod.rank, -1)
    # A small fraction of the unfiltered modes keeps one that was all noise from vanishing.
    weighted += 1e-3 * (pod.modes * pod.metric).reshape(pod.rank, -1)
    orthonormal = np.linalg.solve(np.linalg.cholesky(weighted @ weighted.T), weighted)
    filtered_modes = orthonormal.reshape(pod.modes.shape) / np.where(fields.valid, pod.metric, np.inf)
    offset = np.nanmean(pod.mean, axis=tuple(axes), keepdims=True)
    mean = offset + _apply_wiener_filters(np.nan_to_num(pod.mean - offset), noise, axes)
    mean = np.where(fields.valid, mean, np.nan)
    return replace(pod, mean=mean.astype(pod.mean.dtype), modes=filtered_modes.astype(pod.modes.dtype))


def _apply_wiener_filters(mode: np.ndarray, noise: np.ndarray, axes: Sequence[int]) -> Floats:
    """Filter by wavenumber, then in space. noise: (samples, *grid), distributed like that in `mode`."""
    stack = np.concatenate([mode[None], noise]).astype(np.float64)
    stack_axes = [axis + 1 for axis in axes]
    width = int(_FILTER_CELL_COUNT ** (1 / len(axes))) // 2 * 2 + 1

    def compute_gain(values: Floats) -> Floats:
        powers = np.array([values[0] ** 2, np.mean(values[1:] ** 2, axis=0)])
        total_power, noise_power = np.abs(ndimage.uniform_filter(powers, width, axes=stack_axes))
        return np.clip(1 - noise_power / (total_power + 1e-300), 0, 1)

    spectra = fft.dctn(stack, axes=stack_axes, norm="ortho")
    stack = fft.idctn(spectra * compute_gain(spectra), axes=stack_axes, norm="ortho")
    return stack[0] * compute_gain(stack)
