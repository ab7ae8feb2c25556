"""Around a fitted rollout, changing an equation is a linear problem in the likelihood of the fit.

A term added to an equation forces the state at every moment, and the dynamics propagate that forcing. So one
regression predicts what adding, dropping or swapping any term would do, without a rollout for each.
"""

from dataclasses import replace

import numpy as np

from verode.arrays import Floats, Ints
from verode.compiled import compile_kernel
from verode.equations import System
from verode.equations.tree import make_constant, make_sum, walk_tree
from verode.refine.shooting import FitResult
from verode.rollout import evaluate_system
from verode.rollout.engine import FINITE_DIFFERENCE_STEP, MAX_STEPS
from verode.rollout.segments import Segments
from verode.terms.fitting.regression import EvaluationPoints, LinearProblem

_TRANSITION_RTOL = 1e-5
# Of unit columns. A weaker direction is finite-difference error.
_MIN_SINGULAR_VALUE = 1e-7


class Linearisation:
    """The linear problems of one fit. Make one with `linearise_fit`."""

    def __init__(
        self,
        fit: FitResult,
        points: Floats,
        rates: Floats,
        transitions: Floats,
        effective_sample_size: float,
        constant_penalty: float,
    ) -> None:
        self._fit, self._rates, self._transitions = fit, rates, transitions
        self._effective_sample_size, self._constant_penalty = effective_sample_size, constant_penalty
        self._points = EvaluationPoints(points)
        self._offsets = fit.problem.segments.offsets
        self._approximation = fit.problem.approximate_objective(fit.x)
        state_count = fit.x.shape[1]
        jacobian = self._whiten_changes(fit.rollout[:, :, 1:].copy())
        state_blocks = np.split(jacobian[:, -state_count:], self._offsets[1:-1] * state_count)
        self._initial_state_bases = [_compute_orthonormal_basis(block) for block in state_blocks]
        self._constant_jacobian = self._project_out_initial_states(jacobian[:, :-state_count].copy())
        self._residuals = self._project_out_initial_states(self._approximation.residuals.flatten())

    def build_problem(self, state_index: int, zeroed_slot: int | None = None) -> LinearProblem:
        """The regression for one equation's terms.

        The initial states and the other equations' constants are free in it, but constant `zeroed_slot` is 0.
        """
        system, likelihood = self._fit.system, self._fit.problem.likelihood
        other_sides = system.rhs[:state_index] + system.rhs[state_index + 1 :]
        slots = {node.slot for side in other_sides for node in walk_tree(side) if node.op == "constant"}
        basis = _compute_orthonormal_basis(self._constant_jacobian[:, sorted(slots - {zeroed_slot})])

        def compute_columns(values: Floats) -> Floats:
            responses = _propagate_forcing(values, self._transitions, state_index, self._offsets)
            columns = self._project_out_initial_states(self._whiten_changes(responses))
            columns -= basis @ (basis.T @ columns)
            return columns

        residuals = self._residuals
        if zeroed_slot is not None:
            residuals = residuals + self._constant_jacobian[:, zeroed_slot] * system.constants[zeroed_slot]
        own_response = compute_columns(self._rates[:, [state_index]].copy())[:, 0]
        observation_count = int(likelihood.observation_counts.sum())
        if likelihood.has_discrepancy:
            observation_count = min(observation_count, round(self._effective_sample_size))
        return LinearProblem(
            state_index,
            self._points,
            compute_columns,
            residuals - basis @ (basis.T @ residuals) + own_response,
            self._approximation.noise_sum_of_squares,
            observation_count,
            self._effective_sample_size,
            self._constant_penalty,
            float(likelihood.has_discrepancy),
        )

    def _whiten_changes(self, changes: Floats) -> Floats:
        """(samples, states, columns) to (samples x states, columns), in place."""
        self._approximation.whiten(changes)
        return changes.reshape(changes.shape[0] * changes.shape[1], changes.shape[2])

    def _project_out_initial_states(self, columns: Floats) -> Floats:
        rows = self._offsets * self._rates.shape[1]
        for basis, first, last in zip(self._initial_state_bases, rows[:-1], rows[1:], strict=True):
            columns[first:last] -= basis @ (basis.T @ columns[first:last])
        return columns


def linearise_fit(
    fit: FitResult, effective_sample_size: float, constant_penalty: float
) -> Linearisation | None:
    """None where the equations or their sensitivities are not finite along the rollout.

    `effective_sample_size` is that of all measured states together.
    """
    points = np.hstack([fit.x, fit.problem.data.conditions])
    rates, transitions = evaluate_system(fit.system, points), _compute_transitions(fit)
    if transitions is None or not (np.isfinite(transitions).all() and np.isfinite(rates).all()):
        return None
    return Linearisation(fit, points, rates, transitions, effective_sample_size, constant_penalty)


def _compute_orthonormal_basis(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    vectors, singular_values, _ = np.linalg.svd(columns[:, norms > 0] / norms[norms > 0], full_matrices=False)
    return np.ascontiguousarray(vectors[:, singular_values > _MIN_SINGULAR_VALUE])


def _compute_transitions(fit: FitResult) -> Floats | None:
    """(samples, states, 2 x states): each sample's sensitivity to a constant forcing of each state since the
    previous sample, then to each state at that sample.
    """
    system, segments, (sample_count, state_count) = fit.system, fit.problem.segments, fit.x.shape
    end_rows = np.setdiff1d(np.arange(sample_count), segments.offsets)
    rows = np.column_stack([end_rows - 1, end_rows]).ravel()
    intervals = Segments(
        segments.t[rows],
        np.arange(0, len(rows) + 1, 2),
        segments.parameters[np.searchsorted(segments.offsets, end_rows) - 1],
        segments.input_spline_coefficients[rows],
    )
    sides = system.freeze_constants().rhs
    forced_sides = tuple(make_sum(side, make_constant(index)) for index, side in enumerate(sides))
    forced_system = System(system.symbols, forced_sides, (0.0,) * state_count)
    solver = replace(
        fit.problem.solver,
        rtol=_TRANSITION_RTOL,
        max_steps=MAX_STEPS,
        max_steps_per_sample=0,
        max_steps_factor=1,
        operation_count=np.zeros(1),
    )
    scales, time_step = (
        fit.problem.data.state_scales,
        np.median(segments.t[end_rows] - segments.t[end_rows - 1]),
    )
    difference_steps = FINITE_DIFFERENCE_STEP * np.concatenate([scales / time_step, scales])
    rollout = solver.prepare_sensitivities(forced_system, intervals)(
        np.zeros(state_count), fit.x[end_rows - 1].copy(), difference_steps
    )
    if rollout is None:
        return None
    transitions = np.zeros((sample_count, state_count, 2 * state_count))
    transitions[end_rows] = rollout[1::2, :, 1:]
    return transitions


@compile_kernel
def _propagate_forcing(values: Floats, transitions: Floats, forced_state: int, offsets: Ints) -> Floats:
    """values: (samples, terms). Returns the rollout's response to each term, (samples, states, terms)."""
    state_count, term_count = transitions.shape[1], values.shape[1]
    responses = np.zeros((len(transitions), state_count, term_count))
    for segment in range(len(offsets) - 1):
        for row in range(offsets[segment] + 1, offsets[segment + 1]):
            left, right = values[row - 1], values[row]
            for state in range(state_count):
                response, gain = responses[row, state], transitions[row, state, forced_state] / 2
                for term in range(term_count):
                    response[term] = gain * (left[term] + right[term])
                for source in range(state_count if row > offsets[segment] + 1 else 0):
                    factor, previous = (
                        transitions[row, state, state_count + source],
                        responses[row - 1, source],
                    )
                    for term in range(term_count):
                        response[term] += factor * previous[term]
    return responses
