"""List the most promising actions on a fitted set of terms, and predict the outcome of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.backbone.projections import (
    COEFFICIENT,
    MIN_SQUARED_NORM,
    RSS_CHANGE,
    SQUARED_NORM,
    estimate_tuning_gains,
    evaluate_single_edits,
)
from verode.backbone.subset_fit import SubsetFit
from verode.regression.subset_selection import select_greedy_paths
from verode.terms.fitting.regression import TermRegression

# The actions of one set; the terms that a lookahead chooses from; and the terms that it adds.
TOKEN_COUNT, POOL_SIZE, LOOKAHEAD_DEPTH = 32, 56, 4
PADDING, STOP, DROP, ADD = range(4)
# An action's outcomes: alone, as a swap, with fitted nonlinear parameters, and after 1 to 3 further terms.
OUTCOME_COUNT = 2 + LOOKAHEAD_DEPTH
# This fraction of the noise's sum of squares is added to residuals before they are compared by ratio.
RSS_FLOOR_FRACTION = 0.3


class Actions(NamedTuple):
    """Arrays of (sets, TOKEN_COUNT, ...). Action 0 stops, the next drop the terms in order, and the rest add.

    Attributes:
        kinds: PADDING, STOP, DROP or ADD.
        grids: the index of the term's grid, the consecutive columns that differ in its nonlinear parameters.
        columns: the regression's column that is added.
        magnitudes: (..., 2), the term's coefficient, and its squared norm once the others are projected out.
        rss: (..., OUTCOME_COUNT), the residual sum of squares.
        penalty_changes: (..., OUTCOME_COUNT), of the sum of the terms' penalties.
        paths: (..., LOOKAHEAD_DEPTH), the actions that the lookahead took. They may exceed TOKEN_COUNT.
    """

    kinds: Ints
    grids: Ints
    columns: Ints
    magnitudes: Floats
    rss: Floats
    penalty_changes: Floats
    paths: Ints

    @classmethod
    def create_empty(cls, set_count: int) -> "Actions":
        shape = (set_count, TOKEN_COUNT)
        kinds, grids, columns = np.zeros((3, *shape), np.int64)
        rss, penalty_changes = np.zeros((2, *shape, OUTCOME_COUNT))
        paths = np.zeros((*shape, LOOKAHEAD_DEPTH), np.int64)
        return cls(kinds, grids, columns, np.zeros((*shape, 2)), rss, penalty_changes, paths)

    def get_view(self, set_index: int, start: int, stop: int) -> "Actions":
        """A writable view of some actions of one set."""
        return Actions._make(array[set_index, start:stop] for array in self)


class ActionEnumerator:
    """Lists actions for the sets of one regression.

    Args:
        regression: gives the columns and their costs.
        joint_coefficients: (columns,), from a fit of many terms together. Large ones are always listed.

    Attributes:
        offsets: (grids + 1,), where each grid's columns start.
    """

    def __init__(self, regression: TermRegression, joint_coefficients: Floats) -> None:
        self._columns, self._problem = regression.columns, regression.problem
        self.offsets = np.flatnonzero(np.diff(regression.groups, prepend=-1, append=-1))
        starts = self.offsets[:-1]
        self._costs, self._penalties = regression.costs[starts], regression.penalties[starts]
        self._grid_by_group = {group: grid for grid, group in enumerate(regression.groups[starts].tolist())}
        joint_costs = self._costs.min() - np.log(np.abs(joint_coefficients[starts]) + 1e-9)
        self._static_ranks = 4 * _compute_ranks(np.minimum(self._costs, joint_costs)) + 1

    def list_actions(self, fits: Sequence[SubsetFit]) -> Actions:
        projections = self._project_columns(fits)
        edits = [
            evaluate_single_edits(
                fit.vectors @ fit.basis.T, fit.term_indices, fit.target_coordinates, projection, self.offsets
            )
            for fit, projection in zip(fits, projections, strict=True)
        ]
        pools = self._select_pools(fits, np.array([additions for _, additions, _ in edits]))
        actions = Actions.create_empty(len(fits))
        for index, (fit, (best_columns, additions, removals)) in enumerate(zip(fits, edits, strict=True)):
            actions.kinds[index, 0] = STOP
            actions.rss[index] = fit.rss
            first_addition = 1 + len(fit.terms)
            self._write_removals(actions.get_view(index, 1, first_addition), fit, removals)
            if count := min(len(pools[index]), max(TOKEN_COUNT - first_addition, 0)):
                view = actions.get_view(index, first_addition, first_addition + count)
                self._write_additions(view, fit, pools[index], projections[index], best_columns, additions)
        return actions

    def _project_columns(self, fits: Sequence[SubsetFit]) -> list[Floats]:
        """For each set, (vectors + 1, columns): the columns' products with its basis and its residual."""
        stacked = np.concatenate([part for fit in fits for part in (fit.basis, fit.residual[None])])
        return np.split(stacked @ self._columns.T, np.cumsum([len(fit.basis) + 1 for fit in fits])[:-1])

    def _select_pools(self, fits: Sequence[SubsetFit], additions: Floats) -> list[Ints]:
        """For each set, grids from four interleaved rankings. The factors on the ranks set their ratios."""
        rss = np.array([[fit.rss] for fit in fits])
        deviances = self._problem.compute_deviance(np.maximum(rss + additions[:, RSS_CHANGE], 0))
        prior_ranks = 1.5 * _compute_ranks(0.25 * deviances + self._costs)
        score_ranks = 4 * _compute_ranks(deviances + self._penalties)
        # Among many states every product has a high penalty, which must not hide the terms that fit best.
        fit_ranks = 8 * _compute_ranks(deviances) + 4
        ranks = np.minimum(np.minimum(prior_ranks, score_ranks), np.minimum(fit_ranks, self._static_ranks))
        ranks = np.where(additions[:, SQUARED_NORM] > 0, ranks, np.inf)
        for row, fit in zip(ranks, fits, strict=True):
            row[self._get_grids(fit)] = np.inf
        tie_breakers = np.linspace(0, 0.1, ranks.shape[1])
        orders = np.argsort(ranks + tie_breakers)[:, :POOL_SIZE]
        return [order[np.isfinite(row[order])] for row, order in zip(ranks, orders, strict=True)]

    def _get_grids(self, fit: SubsetFit) -> list[int]:
        return [self._grid_by_group[group] for group in fit.terms]

    def _write_removals(self, view: Actions, fit: SubsetFit, removals: Floats) -> None:
        count = len(view.kinds)
        view.kinds[:] = DROP
        view.grids[:] = self._get_grids(fit)[:count]
        view.rss[:, :2] += removals[:COEFFICIENT, :count].T
        view.magnitudes[:] = removals[COEFFICIENT:, :count].T
        view.penalty_changes[:, 0] = -self._penalties[view.grids]

    def _write_additions(
        self,
        view: Actions,
        fit: SubsetFit,
        pool: Ints,
        projections: Floats,
        best_columns: Ints,
        additions: Floats,
    ) -> None:
        listed, penalties = pool[: len(view.kinds)], self._penalties[pool]
        pool_columns, pool_projections = self._columns[best_columns[pool]], projections[:, best_columns[pool]]
        path_rss, paths = select_greedy_paths(
            pool_columns @ pool_columns.T - pool_projections[:-1].T @ pool_projections[:-1],
            pool_projections[-1].copy(),
            np.exp(penalties / 8),
            fit.rss,
            RSS_FLOOR_FRACTION * self._problem.noise_rss,
            (len(listed), LOOKAHEAD_DEPTH),
            MIN_SQUARED_NORM,
        )
        tuning_gains = estimate_tuning_gains(
            self._columns, projections, best_columns[listed], self.offsets[listed], self.offsets[listed + 1]
        )
        view.kinds[:] = ADD
        view.grids[:] = listed
        view.columns[:] = best_columns[listed]
        view.rss[:, :2] += additions[:COEFFICIENT, listed].T
        view.rss[:, 2] = path_rss[:, 0] - tuning_gains
        view.rss[:, 3:] = path_rss[:, 1:]
        view.magnitudes[:] = additions[COEFFICIENT:, listed].T
        view.paths[:] = paths + 1 + len(fit.terms)
        view.penalty_changes[:] = penalties[paths].cumsum(axis=1)[:, [0, 0, *range(LOOKAHEAD_DEPTH)]]


def _compute_ranks(values: Floats) -> Floats:
    """Along the last axis, from 0."""
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, np.argsort(values), np.arange(values.shape[-1]), axis=-1)
    return ranks
