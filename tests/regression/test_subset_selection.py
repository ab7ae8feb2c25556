"""Each incremental step against a least-squares fit from scratch."""

import numpy as np
import pytest

from verode.regression.subset_selection import (
    BackwardElimination,
    ForwardSelection,
    SubsetProjector,
    select_greedy_paths,
)

COLUMN_COUNT = 6


@pytest.fixture(params=range(4))
def problem(request):
    rng = np.random.default_rng(request.param)
    columns = rng.normal(size=(25, COLUMN_COUNT)) + rng.normal(size=(25, 1))
    return columns / np.linalg.norm(columns, axis=0), rng.normal(size=25)


def compute_rss(problem, indices):
    columns, target = problem[0][:, sorted(indices)], problem[1]
    return np.sum((target - columns @ np.linalg.lstsq(columns, target)[0]) ** 2)


def test_backward_elimination_predicts_each_refit(problem):
    fit, kept = BackwardElimination(*problem, damping=0.0), {0, 2, 3, 5}
    fit.drop_column(4)
    fit.drop_column(1)
    assert fit.rss == pytest.approx(compute_rss(problem, kept))
    expected = [compute_rss(problem, kept - {index}) for index in range(COLUMN_COUNT)]
    assert fit.rss + fit.compute_increases() == pytest.approx(expected)
    assert fit.rss + fit.compute_group_increase(np.array([0, 3])) == pytest.approx(
        compute_rss(problem, {2, 5})
    )
    assert np.sum((problem[0] @ fit.coefficients - problem[1]) ** 2) == pytest.approx(fit.rss)
    assert set(np.flatnonzero(fit.coefficients)) == kept


def test_forward_selection_predicts_each_refit(problem):
    columns, target = problem
    fit = ForwardSelection(columns.T @ columns, (target @ columns)[None], max_size=2)
    fit.add_column(3)
    fit.add_column(0)
    expected = [compute_rss(problem, {0, 3}) - compute_rss(problem, {0, 3, index}) for index in (1, 2, 4, 5)]
    assert fit.compute_decreases()[[1, 2, 4, 5]] == pytest.approx(expected)
    with pytest.raises(ValueError, match="max_size=2"):
        fit.add_column(1)


def test_the_projector_predicts_each_refit(problem):
    subsets = np.array([[0, 1], [4, 2]])
    sums, products, norms = SubsetProjector(problem[0].T.copy(), problem[1]).project_subsets(subsets)
    assert sums == pytest.approx([compute_rss(problem, subset) for subset in subsets])
    expected = [compute_rss(problem, [*subset, 5]) for subset in subsets]
    assert sums - products[:, 5] ** 2 / norms[:, 5] == pytest.approx(expected)


def test_a_greedy_path_adds_the_best_column_at_each_step(problem):
    columns, target = problem
    sums, paths = select_greedy_paths(
        columns.T @ columns, target @ columns, np.ones(COLUMN_COUNT), target @ target, 0.0, (2, 3), 1e-11
    )
    for first in range(2):
        path = [first]
        for _ in range(2):
            others = set(range(COLUMN_COUNT)) - set(path)
            path.append(min((compute_rss(problem, [*path, index]), index) for index in others)[1])
        assert paths[first].tolist() == path
        assert sums[first, -1] == pytest.approx(compute_rss(problem, path))
