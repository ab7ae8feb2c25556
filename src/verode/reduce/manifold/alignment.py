"""Continue coordinates from one parameter value to the others, so that they mean the same at each."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from verode.arrays import Floats, Ints
from verode.data.windows import select_evenly_spaced_indices
from verode.reduce.manifold.charts import Chart, compute_cost, evaluate_chart
from verode.reduce.manifold.coordinate_fit import fit_normal_form_coordinates
from verode.reduce.manifold.features import compute_bounds, find_steady_pairs
from verode.reduce.manifold.normal_forms import NormalForm
from verode.reduce.manifold.run_groups import RunGroup, apply_affine_map
from verode.reduce.manifold.search import find_chart
from verode.regression.parameter_laws import rescale_parameters

_MAX_SCORED_GROUPS = 5
# These three are in units of log(error).
_CONTINUATION_PENALTY = 0.3
# Harmonics are powers of a pair, so they interpolate best where its radius is the same at every value.
_STEADY_PAIR_BONUS = 0.6
_MAX_COST_INCREASE = 1.0


class _Alignment(NamedTuple):
    """encoders: (groups, modes + 1, states). errors: (scored groups,)."""

    cost: float
    encoders: Floats
    form: NormalForm
    errors: Floats


def fit_aligned_encoders(groups: Sequence[RunGroup], max_state_count: int) -> tuple[Floats, NormalForm]:
    """The encoders (groups, modes + 1, states) and their form.

    The search runs at the most central parameter value. Where its result is much worse at another, as across
    a bifurcation, it runs there too.
    """
    if len(groups) == 1:
        chart = find_chart(groups[0], max_state_count)
        return chart.encoder[None], chart.form
    values = np.array([group.parameters for group in groups])
    scaled_values = rescale_parameters(values, [1.0] * values.shape[1], values)
    distances = cdist(scaled_values, scaled_values)
    scored_indices = select_evenly_spaced_indices(len(groups), _MAX_SCORED_GROUPS)

    def align_chart(chart: Chart, reference_index: int) -> _Alignment:
        """The better of one shared encoder, and encoders continued from `groups[reference_index]`."""
        shared = np.array([chart.encoder] * len(groups))
        continued = _continue_encoders(groups, distances, reference_index, chart)
        return min(
            _score_alignment(groups, scored_indices, shared, chart.form, penalty=0.0),
            _score_alignment(groups, scored_indices, continued, chart.form, _CONTINUATION_PENALTY),
            key=attrgetter("cost"),
        )

    central_index = int(distances.sum(axis=1).argmin())
    chart = find_chart(groups[central_index], max_state_count)
    best = align_chart(chart, central_index)
    if compute_cost(best.errors.max()) > compute_cost(chart.field_error) + _MAX_COST_INCREASE:
        worst_index = int(scored_indices[best.errors.argmax()])
        alternative = align_chart(find_chart(groups[worst_index], max_state_count), worst_index)
        best = min(best, alternative, key=attrgetter("cost"))
    return best.encoders, best.form


def _score_alignment(
    groups: Sequence[RunGroup], scored_indices: Ints, encoders: Floats, form: NormalForm, penalty: float
) -> _Alignment:
    errors = np.array([evaluate_chart(groups[i], encoders[i], form).field_error for i in scored_indices])
    z = np.concatenate([apply_affine_map(groups[i].x, encoders[i]) for i in scored_indices])
    cost = compute_cost(errors.mean(), form.state_count, len(form)) + penalty
    cost -= _STEADY_PAIR_BONUS * sum(_detect_steady_pairs(z, form.pair_count))
    return _Alignment(cost, encoders, form, errors)


def _continue_encoders(
    groups: Sequence[RunGroup], distances: Floats, reference_index: int, chart: Chart
) -> Floats:
    """Each group's encoder starts from that of its nearest finished neighbour."""
    encoders = {reference_index: chart.encoder}
    while len(encoders) < len(groups):
        pending = [index for index in range(len(groups)) if index not in encoders]
        edges = [(source, target) for source in encoders for target in pending]
        source, target = min(edges, key=lambda edge: distances[edge])
        encoders[target] = _continue_encoder(groups[source], encoders[source], groups[target], chart)
    return np.array([encoders[index] for index in range(len(groups))])


def _continue_encoder(source: RunGroup, source_encoder: Floats, target: RunGroup, chart: Chart) -> Floats:
    form = chart.form
    source_z, guess = apply_affine_map(source.x, source_encoder), apply_affine_map(target.x, source_encoder)
    guess[:, : 2 * form.pair_count] += (source_z.mean(axis=0) - guess.mean(axis=0))[: 2 * form.pair_count]
    initial_weights = np.linalg.lstsq(target.inputs, guess)[0].astype(float)
    weights = fit_normal_form_coordinates(target, initial_weights, form, chart.decoder.error)
    target_z = target.inputs @ weights
    source_patterns, target_patterns = _fit_patterns(source_z, source.x), _fit_patterns(target_z, target.x)
    transform = _match_patterns(source_patterns, target_patterns, form)
    # A unit of a coordinate is the same amount of field at every value, unless it only measures phase.
    energies = np.sum(np.array([source_patterns, transform @ target_patterns]) ** 2, axis=2) + 1e-300
    is_steady = np.logical_and(
        _detect_steady_pairs(source_z, form.pair_count), _detect_steady_pairs(target_z, form.pair_count)
    )
    for pair in range(form.pair_count):
        block = slice(2 * pair, 2 * pair + 2)
        energies[:, block] = 1.0 if is_steady[pair] else energies[:, block].sum(axis=1, keepdims=True)
    scales = np.sqrt(energies[0] / energies[1])
    return target.input_map @ weights @ np.linalg.pinv(scales[:, None] * transform)


def _match_patterns(source: Floats, target: Floats, form: NormalForm) -> Floats:
    """(states, states): the symmetry of the form that takes the patterns `target` closest to `source`."""
    if form.is_general:
        return source @ np.linalg.pinv(target)
    transform = np.diag(np.where(np.sum(source * target, axis=1) < 0, -1.0, 1.0))
    for pair in range(form.pair_count):
        block = slice(2 * pair, 2 * pair + 2)
        overlap = source[block] @ target[block].T
        angle = np.arctan2(overlap[0, 1] - overlap[1, 0], np.trace(overlap))
        transform[block, block] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return transform


def _fit_patterns(z: Floats, x: Floats) -> Floats:
    """(states, modes): the field per unit of each coordinate."""
    return np.linalg.lstsq(z - z.mean(axis=0), x - x.mean(axis=0))[0]


def _detect_steady_pairs(z: Floats, pair_count: int) -> tuple[bool, ...]:
    return find_steady_pairs(compute_bounds(z, pair_count), pair_count)
