"""The Solver interface, through which fits, scores and search moves integrate a system."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from verode.arrays import Floats
from verode.equations import System
from verode.rollout.integrator import SolverOptions, integrate_segments, integrate_with_sensitivities
from verode.rollout.program import compile_system
from verode.rollout.segments import Segments

# A stiff system's steps lie at the stability limit, where the error of a perturbed copy grows unchecked. A
# tolerance far below the finite-difference step keeps it out of the sensitivities.
_STIFF_RTOL = 1e-9
# A larger sensitivity is an overflow, and counts as unknown.
_MAX_SENSITIVITY = 1e60

SensitivityFunction = Callable[[Floats, Floats, Floats], Floats | None]
"""Takes the constants (constants,), the initial states (segments, states) and a finite-difference step for
each constant and state (constants + states,). Returns (samples, states, 1 + constants + states): the states,
then their derivatives by the constants and by the segment's initial state. None if any segment fails."""


@dataclass(frozen=True, eq=False)
class Solver(ABC):
    """How a system is integrated over independent segments, within a step budget.

    A segment fails once it has taken `max_steps_factor` times `max_steps`, plus as many times
    `max_steps_per_sample` for each sample reached.

    Attributes:
        operation_count: (1,), a counter of the work done, which copies made by `dataclasses.replace` share.
            The search bounds its work by it, so that no result depends on a clock.
    """

    rtol: float = 1e-6
    max_steps: int = 150
    max_steps_per_sample: int = 12
    max_steps_factor: int = 1
    operation_count: Floats = field(default_factory=lambda: np.zeros(1))

    @abstractmethod
    def integrate_system(self, system: System, initial_states: Floats, segments: Segments) -> Floats:
        """(samples, states) from `initial_states`, (segments, states). NaN from where a segment fails."""

    @abstractmethod
    def prepare_sensitivities(self, system: System, segments: Segments) -> SensitivityFunction:
        """Do the work that the iterations of one fit share, and return the function that each one calls."""


class ExplicitSolver(Solver):
    """Dormand-Prince 5(4). Perturbed copies share their steps, so finite differences of them are smooth."""

    def integrate_system(self, system: System, initial_states: Floats, segments: Segments) -> Floats:
        x = np.empty((len(segments.t), initial_states.shape[1], 1))
        constants = np.array([system.constants], dtype=np.float64)
        options = self._build_options(stop_at_failure=False)
        integrate_segments(
            compile_system(system), constants, initial_states[:, :, None].copy(), segments, options, x
        )
        return x[:, :, 0]

    def prepare_sensitivities(self, system: System, segments: Segments) -> SensitivityFunction:
        program, options = compile_system(system), self._build_options(stop_at_failure=True)

        def compute_sensitivities(constants: Floats, initial_states: Floats, steps: Floats) -> Floats | None:
            rollout = np.empty((len(segments.t), initial_states.shape[1], 1 + len(steps)))
            is_complete = integrate_with_sensitivities(
                program, constants, initial_states, steps, segments, options, rollout
            )
            if not is_complete:
                return None
            # Steps follow the rollout alone. Where its fast state is at rest, a perturbed copy is unstable.
            if not np.vdot(rollout, rollout) < _MAX_SENSITIVITY**2:
                sensitivities = rollout[:, :, 1:]
                sensitivities[~(np.abs(sensitivities) < _MAX_SENSITIVITY)] = 0.0
            return rollout

        return compute_sensitivities

    def _build_options(self, stop_at_failure: bool) -> SolverOptions:
        factor = self.max_steps_factor
        return SolverOptions(
            self.rtol if factor == 1 else min(self.rtol, _STIFF_RTOL),
            factor * self.max_steps,
            factor * self.max_steps_per_sample,
            stop_at_failure,
            self.operation_count,
        )
