"""Each update formula in the kernels against a plain least-squares fit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verode.backbone.projections import estimate_tuning_gains, evaluate_single_edits, orthonormalise_rows

OFFSETS = np.array([0, 1, 4, 5, 9, 10, 11, 12])
with_few_examples = settings(max_examples=15, deadline=None, derandomize=True)
with_random_sets = given(st.integers(0, 10_000), st.sampled_from([(), (0,), (0, 1, 2), (0, 1, 0, 1, 1)]))


class RandomProblem:
    def __init__(self, seed, term_indices):
        rng = np.random.default_rng(seed)
        vectors = rng.normal(size=(12 + len(term_indices), 40)) + 2 * rng.normal(size=40)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        self.columns, self.vectors, self.term_indices = (
            vectors[:12],
            vectors[12:],
            np.array(term_indices, np.int64),
        )
        self.target, self.basis = rng.normal(size=40), orthonormalise_rows(self.vectors)
        self.target_coordinates = self.basis @ self.target
        self.projections = (
            np.vstack([self.basis, self.target - self.target_coordinates @ self.basis]) @ self.columns.T
        )

    def refit_terms(self, added=(), dropped=-1):
        matrix = np.vstack([self.vectors[self.term_indices != dropped], self.columns[list(added)]]).T
        coefficients = np.linalg.lstsq(matrix, self.target)[0]
        return np.sum((self.target - matrix @ coefficients) ** 2), coefficients

    def compute_rss(self, added=(), dropped=-1):
        return self.refit_terms(added, dropped)[0]


@with_few_examples
@with_random_sets
def test_single_edits_match_refitting(seed, term_indices):
    problem = RandomProblem(seed, term_indices)
    best_columns, additions, removals = evaluate_single_edits(
        problem.vectors @ problem.basis.T,
        problem.term_indices,
        problem.target_coordinates,
        problem.projections,
        OFFSETS,
    )
    for grid, column in enumerate(best_columns):
        members = range(OFFSETS[grid], OFFSETS[grid + 1])
        assert column == min(members, key=lambda member: problem.compute_rss([member]))
        swapped = min(
            (problem.compute_rss([member], term) for member in members for term in term_indices),
            default=np.inf,
        )
        expected = [
            problem.compute_rss([column]) - problem.compute_rss(),
            swapped - problem.compute_rss(),
            problem.refit_terms([column])[1][-1],
        ]
        assert additions[:3, grid] == pytest.approx(expected, abs=1e-8)
    for term in set(term_indices):
        replaced = min(problem.compute_rss([column], term) for column in range(12))
        expected = [
            problem.compute_rss(dropped=term) - problem.compute_rss(),
            replaced - problem.compute_rss(),
        ]
        assert removals[:2, term] == pytest.approx(expected, abs=1e-8)
        if term_indices.count(term) == 1:
            assert removals[2, term] == pytest.approx(problem.refit_terms()[1][term])


@with_few_examples
@with_random_sets
def test_a_second_grid_point_gains_what_refitting_gains(seed, term_indices):
    problem = RandomProblem(seed, term_indices)
    gains = estimate_tuning_gains(
        problem.columns, problem.projections, np.array([0, 6]), OFFSETS[[0, 3]], OFFSETS[[1, 4]]
    )
    assert gains == pytest.approx(
        [0, problem.compute_rss([6]) - min(problem.compute_rss([6, other]) for other in (5, 7, 8))]
    )


def test_a_dependent_vector_adds_nothing_to_the_basis():
    first, second = np.random.default_rng(0).normal(size=(2, 9))
    basis = orthonormalise_rows(np.array([first, 3 * first, second, np.zeros(9)]))
    assert basis @ basis.T == pytest.approx(np.diag([1.0, 0, 1, 0]), abs=1e-12)
