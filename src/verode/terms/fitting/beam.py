"""Beam search over subsets of a regression's columns, by fit and prior together."""

from collections.abc import Iterable

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel
from verode.regression.subset_selection import SubsetProjector
from verode.terms.fitting.regression import TermRegression

# Column indices, sorted.
Subset = tuple[int, ...]

# Below this squared norm, what a unit column adds to a subset is rounding error.
_MIN_SQUARED_NORM = 1e-10


def search_subsets(
    regression: TermRegression, width: int, seeds: Iterable[Subset] = (), *, starts_from_required: bool = True
) -> list[dict[Subset, float]]:
    """For each size, the subsets that were visited and their scores.

    Args:
        regression: gives the columns, their penalties and the settings.
        width: how many subsets of each size are kept by their score.
        seeds: subsets that join the beam at their size.
        starts_from_required: whether the required terms alone are a seed too.
    """
    problem, penalties, tempering = (
        regression.problem,
        regression.penalties,
        regression.settings.beam_tempering,
    )
    projector = SubsetProjector(regression.columns, problem.target)
    stopping_rule = _StoppingRule(regression)
    seeds, groups = list(seeds), regression.groups.tolist()
    # Consecutive columns of one structure and penalty compete, and only the best of them extends a subset.
    starts_group = np.diff(regression.groups, prepend=-1, append=-1) != 0
    offsets = np.flatnonzero(starts_group | (np.diff(penalties, prepend=0, append=0) != 0))
    subsets = [regression.required] if starts_from_required else []
    levels = []
    min_size = len(regression.required)
    for size in range(min_size, max(regression.max_term_count, min_size) + 1):
        subsets = list(dict.fromkeys(subsets + [seed for seed in seeds if len(seed) == size]))
        if not subsets:
            continue
        members = np.array(subsets, dtype=np.int64).reshape(len(subsets), size)
        rss, products, squared_norms = projector.project_subsets(members)
        subset_penalties = penalties[members].sum(axis=1)
        scores = (
            problem.compute_deviance(rss) + subset_penalties + regression.prior.compute_length_penalty(size)
        )
        levels.append(dict(zip(subsets, scores.tolist(), strict=True)))
        stopping_rule.record_level(scores.min(), rss.min(), subset_penalties.min())
        if stopping_rule.is_met or not groups:
            subsets = []
            continue

        decreases, columns = _find_best_columns(products, squared_norms, offsets)
        extended_rss = np.maximum(rss[:, None] - decreases, 0)
        deviances = np.where(columns < 0, np.inf, problem.compute_deviance(extended_rss))
        costs = subset_penalties[:, None] + penalties[offsets[:-1]]
        spare_counts = regression.constant_limit - regression.constant_counts[members].sum(axis=1)
        costs[regression.constant_counts[offsets[:-1]] > spare_counts[:, None]] = np.inf
        # Part of the true subset may fit poorly or be unlikely, so some of the beam discounts either.
        subsets = [
            *_extend_subsets(subsets, deviances + costs, columns, groups, width),
            *_extend_subsets(subsets, tempering * deviances + costs, columns, groups, width // 2),
            *_extend_subsets(subsets, deviances + tempering * costs, columns, groups, width // 4),
        ]
    return levels


class _StoppingRule:
    """Decides, after each size, whether larger subsets are worth a try."""

    def __init__(self, regression: TermRegression) -> None:
        self._problem, self._settings = regression.problem, regression.settings
        self._best_score, self._previous_rss, self._stall_count = np.inf, np.inf, 0
        self.is_met = False

    def record_level(self, score: float, rss: float, penalty: float) -> None:
        """Each argument is the minimum over the subsets of the latest size."""
        problem, settings = self._problem, self._settings
        min_rss = settings.progress_noise_ratio * problem.noise_rss
        is_progressing = min_rss < rss < settings.progress_residual_ratio * self._previous_rss
        self._stall_count = 0 if score < self._best_score or is_progressing else self._stall_count + 1
        self._best_score, self._previous_rss = min(self._best_score, score), rss
        max_score = self._best_score + settings.stop_margin
        is_overfitting = self._stall_count > 0 and score > max_score and rss < 2 * problem.noise_rss
        next_score_bound = problem.compute_deviance(0.0) + penalty + problem.constant_penalty
        self.is_met = bool(self._stall_count > 1 or is_overfitting or next_score_bound > max_score)


@compile_kernel
def _find_best_columns(products: Floats, squared_norms: Floats, offsets: Ints) -> tuple[Floats, Ints]:
    """Two (subsets, blocks) arrays: the residual's largest decrease in each block, and its column or -1."""
    shape = len(squared_norms), len(offsets) - 1
    decreases, best_columns = np.zeros(shape), np.full(shape, -1)
    for subset in range(shape[0]):
        for block in range(shape[1]):
            for column in range(offsets[block], offsets[block + 1]):
                squared_norm, product = squared_norms[subset, column], products[subset, column]
                if (
                    squared_norm > _MIN_SQUARED_NORM
                    and product * product > decreases[subset, block] * squared_norm
                ):
                    decreases[subset, block] = product * product / squared_norm
                    best_columns[subset, block] = column
    return decreases, best_columns


def _extend_subsets(
    subsets: list[Subset], scores: Floats, columns: Ints, groups: list[int], width: int
) -> list[Subset]:
    """The best `width` subsets with one more column, one for each structure. Arrays: (subsets, blocks)."""
    flat_scores = scores.ravel()
    # Several parents lead to the same structure, so more than `width` extensions are looked at.
    candidate_count = 4 * width
    best = np.argpartition(flat_scores, min(candidate_count, flat_scores.size - 1))[:candidate_count]
    best = best[np.argsort(flat_scores[best], kind="stable")]
    best = best[np.isfinite(flat_scores[best])]
    parents = best // scores.shape[1]
    children: dict[Subset, Subset] = {}
    for parent, column in zip(parents.tolist(), columns.ravel()[best].tolist(), strict=True):
        child = tuple(sorted((*subsets[parent], column)))
        children.setdefault(tuple(sorted([groups[member] for member in child])), child)
        if len(children) == width:
            break
    return list(children.values())
