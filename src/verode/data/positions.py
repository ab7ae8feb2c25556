"""Data of positions only: unwrap its angles, and add the velocities that make it a first-order system."""

import math
from dataclasses import replace

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.gaps import compute_median_step
from verode.data.noise import Noise, NoiseStructure, estimate_noise_levels
from verode.data.smoothing import interpolate_spline, smooth_trajectories
from verode.data.trajectories import Run, Trajectories
from verode.equations.reading import find_velocity_symbols

_ANGLE_PERIODS = {"2 pi": 2 * math.pi, "360": 360.0}


def unwrap_angles(data: Trajectories) -> Trajectories:
    """Unwrap each state that is an angle modulo 2 pi or 360, and add a note that says so."""
    for state_index, symbol in enumerate(data.symbols.states):
        span = np.nanmax(data.x[:, state_index]) - np.nanmin(data.x[:, state_index])
        for period_name, period in _ANGLE_PERIODS.items():
            if 0.75 * period < span < 1.15 * period and _has_wrapping_steps(data, state_index, period):
                center = _compute_circular_mean(data.x[:, state_index], period)
                data = data.with_runs(_unwrap_run(run, state_index, period, center) for run in data.runs)
                label = data.labels.get(symbol, symbol)
                data = data.with_notes(f"{label} is an angle that wraps at {period_name}: it was unwrapped.")
    return data


def _has_wrapping_steps(data: Trajectories, state_index: int, period: float) -> bool:
    """Whether the state has large steps, all of which are nearly one `period`."""
    columns = (run.x[np.isfinite(run.x[:, state_index]), state_index] for run in data.runs)
    steps = np.abs(np.concatenate([np.diff(column) for column in columns])) / period
    is_wrap = steps > 0.7
    if not is_wrap.any() or is_wrap.all() or ((steps > 0.3) & ~is_wrap).any():
        return False
    # Unwrapping would leave a spike or a fast transient as a step far above the others.
    return bool(np.median(np.abs(1 - steps[is_wrap])) <= 3 * np.quantile(steps[~is_wrap], 0.99))


def _compute_circular_mean(angles: Floats, period: float) -> float:
    """The circular mean, shifted by whole periods to be nearest to the arithmetic mean."""
    mean_phasor = np.nanmean(np.exp(2j * math.pi * angles / period))
    mean = np.angle(mean_phasor) / (2 * math.pi) * period
    return mean + period * round((np.nanmean(angles) - mean) / period)


def _unwrap_run(run: Run, state_index: int, period: float, center: float) -> Run:
    x = run.x.copy()
    is_known = np.isfinite(x[:, state_index])
    if is_known.any():
        angles = np.unwrap(x[is_known, state_index], period=period)
        # An oscillation is shifted to the `center` that all runs share. A rotation keeps its first value.
        if np.ptp(angles) < period:
            angles -= period * round((angles.mean() - center) / period)
        x[is_known, state_index] = angles
    return replace(run, x=x)


def measure_reversals(data: Trajectories, correlation_times: Floats | float = 0.0) -> Floats:
    """(states,): how far each state reverses direction beyond its noise, as a fraction of its range."""
    noise_std = estimate_noise_levels(data, correlation_times)
    smoothed = smooth_trajectories(data.with_runs(map(_remove_spikes, data.runs)))
    reversal_sizes = np.zeros(len(noise_std))
    for run in smoothed.runs:
        max_decrease = (np.maximum.accumulate(run.x) - run.x).max(axis=0)
        max_increase = (run.x - np.minimum.accumulate(run.x)).max(axis=0)
        reversal_sizes = np.maximum(reversal_sizes, np.minimum(max_decrease, max_increase))
    return (reversal_sizes - 4 * noise_std) / np.maximum(np.ptp(smoothed.x, axis=0), 1e-300)


def _remove_spikes(run: Run) -> Run:
    """Apply a median filter of three samples, so that a single outlier does not count as a reversal."""
    previous, current, following = run.x[:-2], run.x[1:-1], run.x[2:]
    median = np.fmax(np.fmin(previous, current), np.fmin(np.fmax(previous, current), following))
    return replace(run[1:-1], x=np.where(np.isnan(current), np.nan, median)) if len(run) > 5 else run


def add_velocities(data: Trajectories, structure: NoiseStructure | None = None) -> EstimationData:
    """Append the estimated velocity of each state, as a hidden state named like `x_dot`."""
    positions = EstimationData.from_trajectories(data, structure)
    data = positions.data
    velocity_symbols = find_velocity_symbols(data.symbols)
    velocity_labels = {
        velocity: f"d({data.labels.get(state, state)})/dt"
        for velocity, state in zip(velocity_symbols, data.symbols.states, strict=True)
    }
    symbols = replace(data.symbols, states=data.symbols.states + velocity_symbols)
    template = replace(data, symbols=symbols, labels={**data.labels, **velocity_labels})
    velocities = [_estimate_velocities(run) for run in positions.smoothed.runs]

    def append_velocities(source: Trajectories) -> Trajectories:
        return template.with_runs(
            replace(run, x=np.hstack([run.x, v])) for run, v in zip(source.runs, velocities, strict=True)
        )

    median_step = compute_median_step(data.runs)
    difference_std = np.sqrt(np.mean(positions.sigma**2, axis=0)) / median_step
    noise = Noise(
        additive=np.append(positions.noise.additive, 0.3 * difference_std),
        relative=np.append(positions.noise.relative, 0 * difference_std),
        dispersion=np.append(positions.noise.dispersion, 0 * difference_std),
    )
    return EstimationData(
        append_velocities(data),
        append_velocities(positions.smoothed),
        noise,
        positions.structure.append_plain_states(len(velocity_symbols)),
        np.hstack([positions.censoring, 0 * positions.censoring]),
        hidden_count=len(velocity_symbols),
    )


def _estimate_velocities(run: Run) -> Floats:
    return interpolate_spline(run.t, run.x, run.t, derivative=1) if len(run) > 1 else np.zeros_like(run.x)
