"""Find the fewest coordinates that forecast a group of runs, by adding modes along three greedy paths.

Two paths add the modes of a linear fit: the strongest first, which suits waves and tones, or the least damped
first, since those persist. The third adds POD modes, which suit strongly nonlinear motion.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from verode.arrays import Floats
from verode.reduce.manifold.charts import (
    ERROR_FLOOR,
    Chart,
    compute_cost,
    compute_decoder_penalty,
    evaluate_chart,
)
from verode.reduce.manifold.coordinate_fit import fit_normal_form_coordinates, normalise_weights
from verode.reduce.manifold.decoder import Decoder, fit_decoder
from verode.reduce.manifold.normal_forms import build_modal_form, list_candidate_forms
from verode.reduce.manifold.run_groups import RunGroup

TRIALS_PER_STEP = 3
MAX_STALLED_STEPS = 2
MIN_EXPLORED_STATES = 3
"""Chaos needs three coordinates before any forecast improves."""
# A step that reduces the decoder's error to this fraction has not stalled.
_PROGRESS_RATIO = 0.6
# Per rank among the trials, so that the strongest of equally good modes is selected.
_TRIAL_ORDER_PENALTY = 0.1

Mode = Floats
"""(inputs + 1, 1 or 2): the weights of a single coordinate or of a pair."""


def find_chart(group: RunGroup, max_state_count: int) -> Chart:
    """The chart of lowest cost on the three paths."""
    charts: list[Chart] = []
    linear_modes = _compute_linear_modes(group)
    for modes, keep_order in ((linear_modes, False), (linear_modes, True), (_list_pod_modes(group), False)):
        stalled_count, reference_error = 0, np.inf
        for weights, decoder, residual in _add_modes(group, modes, max_state_count, keep_order):
            state_count = weights.shape[1]
            best_cost = min((chart.cost for chart in charts), default=np.inf)
            stalled_count += 1
            has_stalled = stalled_count > MAX_STALLED_STEPS and state_count > MIN_EXPLORED_STATES
            if has_stalled or compute_cost(0.0, state_count) >= best_cost:
                break
            # No forecast is better than its decoder, which fitting the coordinates changes little.
            min_cost = compute_cost(decoder.error, state_count, state_count)
            if min_cost + compute_decoder_penalty(decoder.error) < best_cost:
                charts.append(_select_form(group, weights, decoder.pair_count, residual))
            if charts[-1].cost < best_cost or decoder.error < _PROGRESS_RATIO * reference_error:
                stalled_count, reference_error = 0, decoder.error
    return min(charts, key=lambda chart: chart.cost)


def _select_form(group: RunGroup, weights: Floats, pair_count: int, decoder_residual: float) -> Chart:
    state_count = weights.shape[1]
    # Fitting the coordinates can merge two modes of similar rates, so they are also evaluated unchanged.
    charts = [evaluate_chart(group, group.input_map @ weights, build_modal_form(state_count, pair_count))]
    for form in list_candidate_forms(state_count, pair_count):
        fitted_weights = fit_normal_form_coordinates(group, weights, form, decoder_residual)
        charts.append(evaluate_chart(group, group.input_map @ fitted_weights, form))
        if charts[-1].coordinate_error < ERROR_FLOOR / 2 + group.noise:
            break
    # Where the decoder's error dominates the field's, the coordinates' error still separates the forms.
    return min(
        charts, key=lambda chart: chart.cost + compute_cost(chart.coordinate_error, 0, len(chart.form))
    )


def _add_modes(
    group: RunGroup, modes: Sequence[Mode], max_state_count: int, keep_order: bool
) -> Iterator[tuple[Floats, Decoder, float]]:
    """Yield growing sets of coordinates: their weights, their decoder, and its relative RMS residual.

    Unless `keep_order`, each step tries the modes that overlap most with the residual.
    """
    inputs, x = group.inputs[group.training_rows], group.x[group.training_rows]
    residuals = x - x.mean(axis=0)
    bases = [np.linalg.qr(z - z.mean(axis=0))[0] for z in (inputs @ mode for mode in modes)]
    selected: list[int] = []
    while True:
        free_count = max_state_count - sum(modes[index].shape[1] for index in selected)
        remaining = [i for i, mode in enumerate(modes) if i not in selected and mode.shape[1] <= free_count]
        if not remaining:
            return
        if not keep_order:
            remaining.sort(key=lambda index: -np.sum((bases[index].T @ residuals) ** 2))
        trials = [
            _fit_mode_decoder(group, [modes[i] for i in (*selected, index)])
            for index in remaining[: 1 if keep_order else TRIALS_PER_STEP]
        ]
        costs = [compute_cost(decoder.error) for _, decoder in trials]
        best = int(np.argmin(costs + _TRIAL_ORDER_PENALTY * np.arange(len(costs))))
        selected.append(remaining[best])
        weights, decoder = trials[best]
        residuals = x - decoder.evaluate_features(inputs @ weights) @ decoder.tables[0]
        yield weights, decoder, float(np.sqrt(np.mean(np.sum(residuals**2, axis=1)))) / group.rms_fluctuation


def _fit_mode_decoder(group: RunGroup, modes: Sequence[Mode]) -> tuple[Floats, Decoder]:
    """The weights of `modes`, pairs first, and the decoder for those coordinates."""
    pair_count = sum(mode.shape[1] == 2 for mode in modes)
    weights = np.hstack(sorted(modes, key=lambda mode: -mode.shape[1]))
    weights = normalise_weights(group, weights, pair_count)
    return weights, fit_decoder([group], [group.inputs @ weights], pair_count)


def _list_pod_modes(group: RunGroup) -> list[Mode]:
    return list(np.eye(group.inputs.shape[1])[:-1, :, None])


def _compute_linear_modes(group: RunGroup) -> list[Mode]:
    """The best affine equation's left eigenvectors, least damped first, offset to evolve as exponentials."""
    windows = group.training_windows
    inputs = group.inputs[windows.rows]
    operator = np.linalg.lstsq(windows.integral @ inputs, windows.change @ inputs[:, :-1], rcond=1e-5)[0]
    rates, vectors = np.linalg.eig(operator[:-1])
    max_duration = max(run.duration for run in group.runs)
    modes = []
    for rate, vector in sorted(zip(rates, vectors.T, strict=True), key=lambda pair: -pair[0].real):
        offset = operator[-1] @ vector / rate if abs(rate) * max_duration > 0.1 else 0.0
        weights = np.append(vector, offset)
        if rate.imag >= 0:
            modes.append(np.column_stack([weights.real, weights.imag] if rate.imag else [weights.real]))
    return modes
