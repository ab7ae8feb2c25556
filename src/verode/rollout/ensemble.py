"""Integrate one run for several sets of constants, telling an exhausted step budget from a blow-up."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Flags, Floats, Ints
from verode.equations import System
from verode.equations.tree import Node, make_variable, replace_leaves
from verode.rollout.engine import LONG_ROLLOUT_STEPS, MAX_STEPS_PER_SAMPLE
from verode.rollout.integrator import SolverOptions, integrate_segments
from verode.rollout.program import Program, compile_trees
from verode.rollout.segments import Segments
from verode.rollout.stiff import integrate_stiff

# The last attempt's work, in instructions on one lane: a few seconds for a system of any size.
MAX_OPERATION_COUNT = 3e9
# Local errors accumulate over the million steps of the last attempt.
_LONG_SPAN_RTOL = 1e-8
# A step costs about as much as this many more lanes would.
_OVERHEAD_LANES = 16


class Ensemble(NamedTuple):
    """The rollouts of one run for several sets of constants.

    Attributes:
        x: (members, samples, states), NaN from the first time that a member did not reach.
        is_exhausted: (members,), true where the cause was the step budget and not the solution.
    """

    x: Floats
    is_exhausted: Flags


def integrate_ensemble(
    system: System,
    constants: Floats,
    starts: Floats,
    segment: Segments,
    rtol: float,
    *,
    budget_fraction: float = 1.0,
    implicit_steps_factor: float = 1.0,
    max_failure_count: int = 0,
) -> Ensemble:
    """constants: (members, constants). starts: (members, states). `segment` holds one run's times.

    Members that the explicit solver cannot finish go to the implicit one, until more than
    `max_failure_count` of them have failed there too. Those still short of steps are not stiff but long, and
    share `budget_fraction` of MAX_OPERATION_COUNT in a last explicit attempt.
    """
    program = _compile_with_constants_as_parameters(system)
    x, is_exhausted = _integrate_explicit(program, constants, starts, segment, rtol, LONG_ROLLOUT_STEPS)
    failure_count = 0
    for member in np.flatnonzero(_count_samples(x) < len(segment.t)):
        if failure_count > max_failure_count or not np.isfinite(starts[member]).all():
            continue
        member_system = system.with_constants(constants[member])
        implicit_x, is_implicit_exhausted = integrate_stiff(
            member_system, segment, starts[member], rtol, implicit_steps_factor
        )
        if _count_samples(implicit_x) >= _count_samples(x[member]):
            x[member], is_exhausted[member] = implicit_x, is_implicit_exhausted
        failure_count += int(np.isnan(x[member, -1]).any())
    members = np.flatnonzero(is_exhausted)
    step_cost = (len(members) + _OVERHEAD_LANES) * (len(program.code) + 3 * starts.shape[1])
    max_steps = int(budget_fraction * MAX_OPERATION_COUNT / step_cost)
    if members.size and max_steps > LONG_ROLLOUT_STEPS:
        rtol = min(rtol, _LONG_SPAN_RTOL)
        longer = _integrate_explicit(program, constants[members], starts[members], segment, rtol, max_steps)
        is_further = _count_samples(longer.x) > _count_samples(x[members])
        x[members[is_further]] = longer.x[is_further]
        is_exhausted[members[is_further]] = longer.is_exhausted[is_further]
    return Ensemble(x, is_exhausted)


def _count_samples(x: Floats) -> Ints:
    """The number of times reached, for x: (..., samples, states)."""
    return np.count_nonzero(np.isfinite(x[..., 0]), axis=-1)


def _compile_with_constants_as_parameters(system: System) -> Program:
    """Parameters may differ between the lanes of a vector, which then take their own steps."""
    first_input = len(system.symbols.states) + len(system.symbols.parameters)
    constant_count = len(system.constants)

    def move_leaf(leaf: Node) -> Node:
        if leaf.op == "constant":
            return make_variable(first_input + leaf.slot)
        if leaf.op == "variable" and leaf.slot >= first_input:
            return make_variable(leaf.slot + constant_count)
        return leaf

    trees = tuple(replace_leaves(side, move_leaf) for side in system.rhs)
    return compile_trees(trees, len(system.symbols.variables) + constant_count, 0)


def _integrate_explicit(
    program: Program, constants: Floats, starts: Floats, segment: Segments, rtol: float, max_steps: int
) -> Ensemble:
    member_count, sample_count = len(starts), len(segment.t)
    offsets = sample_count * np.arange(member_count + 1)
    parameters = np.hstack([np.tile(segment.parameters, (member_count, 1)), constants])
    segments = Segments(
        np.tile(segment.t, member_count),
        offsets,
        parameters,
        np.tile(segment.input_spline_coefficients, (member_count, 1, 1)),
    )
    out, is_exhausted = np.empty((offsets[-1], starts.shape[1], 1)), np.zeros(offsets[-1], np.bool_)
    options = SolverOptions(float(rtol), max_steps, MAX_STEPS_PER_SAMPLE, False, np.zeros(1), is_exhausted)
    integrate_segments(program, np.empty((1, 0)), starts[:, :, None].copy(), segments, options, out)
    return Ensemble(out.reshape(member_count, sample_count, -1), is_exhausted[offsets[:-1]])
