"""Describe each action to the network, in numbers of order one that do not depend on the data's units.

The weights are trained on exactly these numbers: any change here needs a new training.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verode.arrays import Flags, Floats, Ints
from verode.backbone.actions import (
    ADD,
    DROP,
    LOOKAHEAD_DEPTH,
    OUTCOME_COUNT,
    PADDING,
    POOL_SIZE,
    RSS_FLOOR_FRACTION,
    STOP,
    TOKEN_COUNT,
    ActionEnumerator,
    Actions,
)
from verode.backbone.subset_fit import SubsetFit
from verode.backbone.term_features import (
    STRUCTURE_FEATURE_COUNT,
    compute_joint_coefficients,
    compute_structure_features,
)
from verode.terms.fitting.regression import TermRegression

# The kind of action, its outcomes, its term, and the set that it starts from.
FEATURE_COUNT = 3 + (4 * OUTCOME_COUNT + 1) + (8 + STRUCTURE_FEATURE_COUNT) + 11
# How many terms each outcome of an addition adds to the set.
_ADDED_TERM_COUNTS = (1, 0, *range(1, LOOKAHEAD_DEPTH + 1))


class Tokens(NamedTuple):
    """One token for each action.

    Attributes:
        features: (sets, TOKEN_COUNT, FEATURE_COUNT).
        allowed: (sets, TOKEN_COUNT), whether the action may be taken.
        groups: (sets, TOKEN_COUNT), the regression's group of the term that is dropped or added.
        columns: (sets, TOKEN_COUNT), the regression's column that is added.
    """

    features: NDArray[np.float32]
    allowed: Flags
    groups: Ints
    columns: Ints


class Tokeniser:
    """Turns fitted sets of one regression's terms into the network's input."""

    def __init__(self, regression: TermRegression) -> None:
        problem, symbols = regression.problem, regression.prior.symbols
        self._regression, self._problem = regression, problem
        self._joint_coefficients = compute_joint_coefficients(regression)
        self._enumerator = ActionEnumerator(regression, self._joint_coefficients[1])
        self._total_squares = problem.target @ problem.target + problem.noise_rss
        self._get_structure_features = cache(self._compute_structure_features)
        problem_features = [
            np.log(problem.noise_rss / self._total_squares) / 8 + 1,
            np.log(len(symbols.variables)) - 1,
            np.log(problem.observation_count) - 5,
            problem.constant_penalty / 3 - 1,
            problem.points.variables[:, problem.state_index].min() > 0,
        ]
        self._problem_features = np.array(problem_features, float)

    def build_tokens(self, fits: Sequence[SubsetFit]) -> Tokens:
        actions = self._enumerator.list_actions(fits)
        kinds = actions.kinds
        rss = np.array([fit.rss for fit in fits])
        term_counts = np.array([len(fit.terms) for fit in fits])
        parts = [
            kinds[..., None] == [STOP, DROP, ADD],
            self._compute_outcome_features(actions, rss[:, None, None], term_counts),
            self._compute_term_features(actions) * (kinds >= DROP)[..., None],
            self._compute_set_features(fits, rss, term_counts)[:, None].repeat(TOKEN_COUNT, axis=1),
        ]
        features = np.concatenate(parts, axis=2, dtype=np.float32)
        features[~np.isfinite(features) | (kinds == PADDING)[..., None]] = 0
        # The required terms come first in every set.
        is_optional = np.arange(TOKEN_COUNT) > len(self._regression.required)
        can_grow = term_counts[:, None] < self._regression.max_term_count
        allowed = (kinds == STOP) | ((kinds == DROP) & is_optional) | ((kinds == ADD) & can_grow)
        groups = self._regression.groups[self._enumerator.offsets[actions.grids]]
        return Tokens(features, allowed, groups, actions.columns)

    def _compute_outcome_features(self, actions: Actions, rss: Floats, term_counts: Ints) -> Floats:
        """Each outcome relative to the current residual, the noise, the current score and the best score."""
        problem, compute_length_penalty = self._problem, self._regression.prior.compute_length_penalty
        floor = RSS_FLOOR_FRACTION * problem.noise_rss
        outcome_rss = np.clip(actions.rss, 0, self._total_squares)
        length_changes = np.array(
            [
                [
                    compute_length_penalty(count + added) - compute_length_penalty(count)
                    for added in _ADDED_TERM_COUNTS
                ]
                for count in term_counts.tolist()
            ]
        )
        scores = (
            problem.compute_deviance(outcome_rss) - problem.compute_deviance(rss) + actions.penalty_changes
        )
        scores += length_changes[:, None] * (actions.penalty_changes > 0)
        # A term also gets the best score of any lookahead path that passes through it.
        best_from_step = np.minimum.accumulate(scores[..., :1:-1], axis=2)[..., ::-1]
        path_scores = np.zeros((len(rss), TOKEN_COUNT + POOL_SIZE))
        np.minimum.at(path_scores, (np.arange(len(rss))[:, None, None], actions.paths), best_from_step)
        all_scores = np.concatenate([scores, path_scores[:, :TOKEN_COUNT, None]], axis=2)
        features = [
            4 * np.log((outcome_rss + floor) / (rss + floor)),
            np.log((outcome_rss + floor) / (problem.noise_rss + floor)),
            scores / 2,
            (all_scores - all_scores.min(axis=1, keepdims=True)) / 2,
        ]
        return np.arcsinh(np.concatenate(features, axis=2)) / 2

    def _compute_term_features(self, actions: Actions) -> Floats:
        first_columns = self._enumerator.offsets[actions.grids]
        last_columns = self._enumerator.offsets[actions.grids + 1] - 1
        is_grid_end = (actions.columns == first_columns) | (actions.columns == last_columns)
        coefficients = actions.magnitudes[..., 0] / np.sqrt(self._total_squares)
        joint_coefficients = np.arcsinh(30 * self._joint_coefficients[:, first_columns]) / 2
        features = [
            self._regression.costs[first_columns] / 2 - 2,
            np.sign(coefficients),
            np.log(np.abs(coefficients).clip(1e-3, 1e3)) / 2 + 0.5,
            np.log(actions.magnitudes[..., 1] + 1e-10) / 5 + 1,
            *joint_coefficients,
            np.abs(joint_coefficients[1]),
            (last_columns > first_columns) & is_grid_end,
        ]
        unique_columns, inverse = np.unique(first_columns, return_inverse=True)
        structures = np.array([self._get_structure_features(column) for column in unique_columns.tolist()])
        return np.concatenate(
            [np.stack(features, axis=2), structures[inverse.reshape(first_columns.shape)]], axis=2
        )

    def _compute_structure_features(self, column: int) -> Floats:
        term, symbols = self._regression.get_term(column), self._regression.prior.symbols
        return np.array(compute_structure_features(term, self._problem.state_index, symbols))

    def _compute_set_features(self, fits: Sequence[SubsetFit], rss: Floats, term_counts: Ints) -> Floats:
        problem = self._problem
        residuals = np.array([fit.residual for fit in fits])
        fixed_rss = np.array([fit.fixed_rss for fit in fits])
        autocorrelations = [
            np.einsum("sr,sr->s", residuals[:, lag:], residuals[:, :-lag]) / (rss + 1e-300)
            for lag in (1, max(residuals.shape[1] // 30, 2))
        ]
        features = [
            np.log((rss + problem.noise_rss) / self._total_squares) / 8 + 1,
            np.arcsinh(2 * np.log(fixed_rss / problem.noise_rss + 0.03)) / 2,
            np.arcsinh(problem.compute_deviance(fixed_rss) - problem.compute_deviance(rss)) / 2,
            *autocorrelations,
            term_counts / 2 - 1,
        ]
        return np.hstack([np.column_stack(features), np.tile(self._problem_features, (len(fits), 1))])
