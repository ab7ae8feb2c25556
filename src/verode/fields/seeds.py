"""Initial candidate systems, fitted to the coordinates by regression."""

from collections.abc import Sequence

import numpy as np

from verode.data.trajectories import Trajectories
from verode.equations import System, parse_system
from verode.equations.tree import Node, make_constant, replace_leaves
from verode.reduce.base import Reduction
from verode.reduce.manifold import Manifold
from verode.reduce.manifold.features import find_steady_pairs
from verode.reduce.manifold.normal_forms import NormalForm, build_modal_form, list_candidate_forms
from verode.reduce.manifold.run_groups import RunGroup, group_runs
from verode.regression.parameter_laws import ParametricRegression

MAX_TERMS = 60
# A form with more terms than the manifold's own is still tried up to this size.
_MAX_ALTERNATIVE_TERMS = 12


def fit_seed_systems(data: Trajectories, reduction: Reduction) -> list[System]:
    """One system for each suitable form. Cross-validation selects how it depends on the parameters."""
    groups = group_runs(data.runs)
    if not all(len(group.all_windows.rows) for group in groups):
        return []
    return [_fit_system(form, groups, data) for form in _list_forms(len(data.symbols.states), reduction)]


def parse_trained_systems(data: Trajectories, reduction: Reduction) -> list[System]:
    """The equations that `reduction` was trained with, if any."""
    texts = reduction.propose_equations(data.symbols.states, data.symbols.parameters)
    return [parse_system(text, data.symbols) for text in texts]


def _list_forms(state_count: int, reduction: Reduction) -> list[NormalForm]:
    if not isinstance(reduction, Manifold):
        return [form for form in list_candidate_forms(state_count, 0) if len(form) <= MAX_TERMS]
    pair_count = reduction.pairs
    selected = NormalForm(pair_count, reduction.directions, reduction.powers)
    if pair_count and all(find_steady_pairs(reduction.bounds, pair_count)):
        # Data at one radius say nothing of any other, so no term may depend on it.
        neutral = build_modal_form(state_count, pair_count, is_neutral=True)
        return [neutral, selected] if state_count > 2 * pair_count else [neutral]
    max_terms = max(len(selected), _MAX_ALTERNATIVE_TERMS)
    alternatives = [
        form
        for form in list_candidate_forms(state_count, pair_count)
        if form.pair_count == pair_count and len(form) != len(selected) and len(form) <= max_terms
    ]
    return [selected, *alternatives]


def _fit_system(form: NormalForm, groups: Sequence[RunGroup], data: Trajectories) -> System:
    values = np.array([group.parameters for group in groups])
    regressions = [form.build_polar_regression(group.x, group.all_windows) for group in groups]
    columns, targets = zip(*regressions, strict=True)
    coefficients = ParametricRegression(values, columns, targets).format_coefficients(data.symbols.parameters)
    equations = form.format_equations(coefficients, data.symbols.states)
    return _tie_equal_constants(parse_system(equations, data.symbols))


def _tie_equal_constants(system: System) -> System:
    """Merge constants of equal magnitude, so that refinement preserves the symmetry of a pair's equations."""
    magnitudes: list[float] = []

    def replace_constant(leaf: Node) -> Node:
        if leaf.op != "constant":
            return leaf
        value = system.constants[leaf.slot]
        if abs(value) not in magnitudes:
            magnitudes.append(abs(value))
        constant = make_constant(magnitudes.index(abs(value)))
        return Node("neg", (constant,)) if value < 0 else constant

    rhs = tuple(replace_leaves(side, replace_constant) for side in system.rhs)
    return System(system.symbols, rhs, tuple(magnitudes))
