"""The POD coefficients as sparse polynomials of the coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from verode.arrays import Floats, Ints
from verode.reduce.manifold.features import (
    build_feature_library,
    compute_bounds,
    evaluate_features,
    find_steady_pairs,
    select_features,
)
from verode.reduce.manifold.run_groups import RunGroup
from verode.regression.least_squares import factorise_ridge, solve_ridge

NEGLIGIBLE_ERROR = 2e-4
"""A feature that explains less of the RMS fluctuation than this is not selected."""
# The fewest features are kept whose validation error is within this factor of the lowest.
_MAX_ERROR_RATIO = 1.02
_RELATIVE_DAMPING = 1e-4
# One table per parameter value must reduce the error of a shared table to this fraction.
_MAX_SEPARATE_ERROR_RATIO = 0.6
# In median errors: a sample above this is downweighted.
_OUTLIER_THRESHOLD = 2.0
_MAX_REWEIGHTINGS = 2


@dataclass(frozen=True, eq=False)
class Decoder:
    """A map from coordinates to POD coefficients, for each group of runs.

    Attributes:
        exponents: (features, states + 1).
        bounds: (states, 2).
        tables: (groups, features, modes).
        error: the mean relative error on held-out samples.
        sample_weights: (samples,) for each group.
    """

    pair_count: int
    exponents: Ints
    bounds: Floats
    tables: Floats
    error: float
    sample_weights: Sequence[Floats]

    def evaluate_features(self, z: Floats) -> Floats:
        """(samples, states) to (samples, features)."""
        return evaluate_features(z, self.pair_count, self.exponents, self.bounds)


def fit_decoder(groups: Sequence[RunGroup], coordinates: Sequence[Floats], pair_count: int) -> Decoder:
    """Fit one table per group to its training samples. The held-out samples set the number of features.

    Samples that no function of the coordinates explains, such as a start-up transient, are downweighted.
    """
    decoder = _fit_weighted_decoder(groups, coordinates, pair_count, [np.ones(len(z)) for z in coordinates])
    for _ in range(_MAX_REWEIGHTINGS):
        robust_weights = [
            _compute_robust_weights(group, decoder.evaluate_features(z) @ table)
            for group, z, table in zip(groups, coordinates, decoder.tables, strict=True)
        ]
        if np.concatenate(robust_weights).mean() > 0.97:
            break
        trial = _fit_weighted_decoder(groups, coordinates, pair_count, robust_weights)
        if trial.error > decoder.error:
            break
        decoder = trial
    return decoder


def fit_final_decoder(groups: Sequence[RunGroup], coordinates: Sequence[Floats], pair_count: int) -> Decoder:
    """Fit to every sample. The groups share one table unless separate tables are much more accurate."""
    merged_group = replace(groups[0], runs=tuple(run for group in groups for run in group.runs))
    merged_coordinates = np.concatenate(coordinates)
    decoder = shared = fit_decoder([merged_group], [merged_coordinates], pair_count)
    if len(groups) > 1 and shared.error > 5 * NEGLIGIBLE_ERROR:
        separate = fit_decoder(groups, coordinates, pair_count)
        if separate.error < _MAX_SEPARATE_ERROR_RATIO * shared.error:
            decoder = separate

    features = decoder.evaluate_features(merged_coordinates)
    shared_table = fit_table(features, merged_group.x, np.concatenate(decoder.sample_weights))
    if decoder is shared:
        return replace(decoder, tables=np.array([shared_table] * len(groups)))
    tables = [
        fit_table(decoder.evaluate_features(z), group.x, weights, prior=shared_table)
        for group, z, weights in zip(groups, coordinates, decoder.sample_weights, strict=True)
    ]
    return replace(decoder, tables=np.array(tables))


def fit_table(features: Floats, x: Floats, sample_weights: Floats, prior: Floats | float = 0.0) -> Floats:
    """(features, modes): the weighted ridge regression of `x` on `features`, shrunk towards `prior`."""
    columns = features * sample_weights[:, None]
    penalty = _compute_damping(columns) ** 2
    moments = columns.T @ (x * sample_weights[:, None]) + penalty[:, None] * prior
    return solve_ridge(columns.T @ columns, moments, penalty)


def _compute_robust_weights(group: RunGroup, decoded: Floats) -> Floats:
    errors = np.linalg.norm(decoded - group.x, axis=1) / group.error_scales + 10 * NEGLIGIBLE_ERROR
    return np.minimum(1, _OUTLIER_THRESHOLD * np.median(errors) / errors)


def _fit_weighted_decoder(
    groups: Sequence[RunGroup],
    coordinates: Sequence[Floats],
    pair_count: int,
    robust_weights: Sequence[Floats],
) -> Decoder:
    state_count = coordinates[0].shape[1]
    bounds = compute_bounds(np.concatenate(coordinates), pair_count)
    library = build_feature_library(state_count, find_steady_pairs(bounds, pair_count))
    sample_weights, features, targets = [], [], []
    for group, z, weights in zip(groups, coordinates, robust_weights, strict=True):
        weights, rows = weights * group.rms_fluctuation / group.error_scales, group.training_rows
        sample_weights.append(weights)
        features.append(evaluate_features(z[rows], pair_count, library, bounds) * weights[rows, None])
        targets.append(group.x[rows] * weights[rows, None])
    selected = select_features(features, targets, library[:, :-1].sum(axis=1), NEGLIGIBLE_ERROR**2)

    # errors[k] is the validation error with the first k + 1 selected features.
    errors, fits = np.zeros(len(selected)), []
    for group, z, all_columns, target in zip(groups, coordinates, features, targets, strict=True):
        columns, rows = all_columns[:, selected], group.validation_rows
        fit = factorise_ridge(columns, target, _compute_damping(columns))
        validation_features = evaluate_features(z[rows], pair_count, library[selected], bounds)
        orthogonal_features = solve_triangular(fit.triangle, validation_features.T, trans="T")
        distances = _compute_nested_distances(orthogonal_features, fit.projected_target, group.x[rows])
        errors += group.compute_relative_error(distances, rows) / len(groups)
        fits.append(fit)
    errors[:state_count] = np.inf  # The constant and the coordinates themselves are always kept.
    errors = np.hypot(errors, groups[0].noise)
    count = 1 + int(np.argmax(errors <= _MAX_ERROR_RATIO * errors.min() + NEGLIGIBLE_ERROR / 4))
    tables = np.array(
        [solve_triangular(fit.triangle[:count, :count], fit.projected_target[:count]) for fit in fits]
    )
    return Decoder(
        pair_count, library[selected[:count]], bounds, tables, float(errors[count - 1]), sample_weights
    )


def _compute_nested_distances(features: Floats, table: Floats, x: Floats) -> Floats:
    """(features, samples): the distance to x (samples, modes) with the first 1, 2, ... rows of `features`."""
    overlaps = table @ table.T
    changes = features * ((np.tril(overlaps) + np.tril(overlaps, -1)) @ features - 2 * table @ x.T)
    return np.sqrt(np.abs(np.sum(x**2, axis=1) + np.cumsum(changes, axis=0)))


def _compute_damping(columns: Floats) -> Floats:
    return _RELATIVE_DAMPING * np.linalg.norm(columns, axis=0) + 1e-12
