"""A choice of coordinates, scored by its forecasts of held-out snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.trajectories import Run
from verode.equations import Symbols, System, parse_system
from verode.reduce.manifold.decoder import Decoder, fit_decoder, fit_table
from verode.reduce.manifold.normal_forms import NormalForm
from verode.reduce.manifold.run_groups import MAX_RELATIVE_ERROR, MAX_ROWS, RunGroup, apply_affine_map
from verode.reduce.manifold.sampling import sample_quasi_random_indices
from verode.regression.least_squares import solve_normal_equations
from verode.rollout import simulate_runs

ERROR_FLOOR = 0.004
"""Errors well below this count as equal."""
# Penalties are in units of log(error), so one more coordinate must reduce the error by about a quarter.
COORDINATE_PENALTY = 0.25
TERM_PENALTY = 0.15
DECODER_ERROR_PENALTY = 0.12
EXCESS_FEATURE_PENALTY = 0.6
EXTRAPOLATION_WEIGHT = 0.3
HORIZON_LAGS = 12
_DECODER_ERROR_FLOOR = 1e-6
# The extrapolation test fits the decoder to this fraction of each run.
_EARLY_FRACTION = 0.7
_MAX_SEGMENTS = 60
_MAX_STABILITY_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Chart:
    """Coordinates, with the form and the decoder that were fitted in them.

    Attributes:
        encoder: (modes + 1, states), the affine map from POD coefficients.
        field_error: the relative error of short held-out forecasts of the field.
        coordinate_error: the same for the coordinates.
    """

    encoder: Floats
    form: NormalForm
    decoder: Decoder
    field_error: float
    coordinate_error: float

    @property
    def cost(self) -> float:
        """Lower is better. More features than modes suggest that they substitute for a missing coordinate."""
        feature_count, mode_count = self.decoder.tables.shape[1:]
        feature_penalty = EXCESS_FEATURE_PENALTY * float(np.log(max(1.0, feature_count / (mode_count + 1))))
        cost = compute_cost(self.field_error, self.form.state_count, len(self.form))
        return cost + compute_decoder_penalty(self.decoder.error) + feature_penalty


def compute_cost(error: float, state_count: int = 0, term_count: int = 1) -> float:
    """The logarithm of the error, plus the complexity penalties."""
    log_error = float(np.log(error + ERROR_FLOOR))
    return log_error + COORDINATE_PENALTY * state_count + TERM_PENALTY * float(np.log(term_count))


def compute_decoder_penalty(decoder_error: float) -> float:
    """One coordinate roughly parametrises any single decaying run, so an exact decoder is preferred."""
    return DECODER_ERROR_PENALTY * float(np.log1p(decoder_error / _DECODER_ERROR_FLOOR))


def evaluate_chart(group: RunGroup, encoder: Floats, form: NormalForm) -> Chart:
    """Fit the form and a decoder to the training samples, then forecast the held-out ones."""
    z = apply_affine_map(group.x, encoder)
    decoder = fit_decoder([group], [z], form.pair_count)
    system = _fit_system(form, z, group)
    runs = [
        replace(run, x=z[offset : offset + len(run)], parameters=np.empty(0))
        for run, offset in zip(group.runs, group.run_offsets, strict=True)
    ]
    segments, first_rows, target_rows = _select_held_out_segments(group, runs)
    starts = z[first_rows] + _sample_perturbations(group, encoder, decoder.error, first_rows)
    rollouts = simulate_runs(system, segments, starts=starts, rtol=1e-5)
    forecast = np.concatenate(
        [x[rows - first] for x, first, rows in zip(rollouts, first_rows, target_rows, strict=True)]
    )
    rows = np.concatenate(target_rows)
    decoded = decoder.evaluate_features(np.clip(forecast, -1e3, 1e3)) @ decoder.tables[0]
    field_error = float(group.compute_relative_error(np.linalg.norm(decoded - group.x[rows], axis=1), rows))
    field_error += EXTRAPOLATION_WEIGHT * _compute_extrapolation_error(group, z, decoder)
    coordinate_errors = np.linalg.norm(forecast - z[rows], axis=1) / np.sqrt(z.var(axis=0).sum())
    coordinate_error = float(np.fmin(coordinate_errors, MAX_RELATIVE_ERROR).mean())
    divergence = _compute_divergent_fraction(system, runs, float(np.abs(z).max()))
    return Chart(encoder, form, decoder, field_error + divergence, coordinate_error + divergence)


def _fit_system(form: NormalForm, z: Floats, group: RunGroup) -> System:
    symbols = Symbols(tuple(f"z{index}" for index in range(form.state_count)))
    coefficients = solve_normal_equations(*form.build_polar_regression(z, group.training_windows))
    texts = [f"({value!r})" for value in coefficients.tolist()]
    return parse_system(form.format_equations(texts, symbols.states), symbols)


def _select_held_out_segments(group: RunGroup, runs: Sequence[Run]) -> tuple[list[Run], Ints, list[Ints]]:
    """Segments that end in held-out samples, with the group's rows of their starts and of those samples."""
    horizon = HORIZON_LAGS * group.lag
    candidates = []
    for run, offset in zip(runs, group.run_offsets, strict=True):
        held_out_rows = np.flatnonzero(group.is_held_out[offset : offset + len(run)])
        block_starts = np.flatnonzero(np.diff(held_out_rows // (horizon // 4))) + 1
        for rows in np.split(held_out_rows, block_starts):
            first = max(0, rows[-1] - horizon)
            candidates.append((run[first : rows[-1] + 1], offset + first, offset + rows))
    selected = [candidates[index] for index in sample_quasi_random_indices(len(candidates), _MAX_SEGMENTS)]
    segments, first_rows, target_rows = zip(*selected, strict=True)
    return list(segments), np.array(first_rows), list(target_rows)


def _sample_perturbations(group: RunGroup, encoder: Floats, decoder_error: float, rows: Ints) -> Floats:
    """(rows, states). The decoder's residual may differ in a new run, so it also perturbs the starts."""
    amplitudes = decoder_error * group.error_scales[rows]
    directions = group.input_map[:-1, :-1].T * group.rms_fluctuation
    noise = np.random.default_rng(0).standard_normal((len(rows), len(directions))) @ directions
    return amplitudes[:, None] * noise @ encoder[:-1] / np.sqrt(len(directions))


def _compute_extrapolation_error(group: RunGroup, z: Floats, decoder: Decoder) -> float:
    """The error late in the runs of a decoder fitted early in them, since forecasts go past their ends."""
    rows = sample_quasi_random_indices(len(z), MAX_ROWS)
    is_early = group.run_fractions[rows] <= _EARLY_FRACTION
    early, late = rows[is_early], rows[~is_early]
    table = fit_table(decoder.evaluate_features(z[early]), group.x[early], decoder.sample_weights[0][early])
    distances = np.linalg.norm(decoder.evaluate_features(z[late]) @ table - group.x[late], axis=1)
    return float(group.compute_relative_error(distances, late))


def _compute_divergent_fraction(system: System, runs: Sequence[Run], max_magnitude: float) -> float:
    """The fraction of long rollouts, started 10 % off the data, that leave the region of the data."""
    segments = [
        run[first:][:_MAX_STABILITY_SAMPLES]
        for run in runs[:4]
        for first in (0, len(run) // 8, len(run) // 3)
    ]
    starts = np.array([factor * segment.x[0] for factor in (0.9, 1.1) for segment in segments])
    rollouts = simulate_runs(system, segments * 2, starts=starts, rtol=1e-3)
    return float(np.mean([not np.abs(x).max() < 3 * max_magnitude for x in rollouts]))
