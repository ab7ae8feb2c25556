"""Verifiers of the vector field's properties, evaluated at points in and around the data."""

from dataclasses import dataclass

import numpy as np

from verode.arrays import Floats
from verode.data.noise import compute_state_scales, estimate_noise_levels
from verode.data.trajectories import Trajectories
from verode.data.variables import stack_variables
from verode.data.windows import select_evenly_spaced_indices
from verode.equations import System
from verode.rollout import evaluate_system
from verode.verifiers.base import Check
from verode.verifiers.settings import VerifierSettings

# Stands for zero, as a fraction of a state's scale, so that x*log(x) is defined.
_NEAR_ZERO = 1e-20
# The step of a central difference, relative to a state's value plus this fraction of its scale.
_RELATIVE_STEP, _MIN_STEP_SCALE = 1e-6, 1e-2


@dataclass(frozen=True, eq=False)
class VectorFieldChecker:
    """Each `check_` method takes the knowledge, the name of its Check, and the system.

    Attributes:
        points: (points, variables), observed values and as many perturbed ones.
        scales: (states,), the size of each state's variation.
        relative_noise: the mean of the states' noise levels over `scales`.
    """

    points: Floats
    scales: Floats
    relative_noise: float
    settings: VerifierSettings

    @classmethod
    def from_data(cls, data: Trajectories, settings: VerifierSettings) -> "VectorFieldChecker":
        scales = compute_state_scales(data.x)
        relative_noise = float(np.mean(estimate_noise_levels(data) / scales))
        return cls(_sample_points(data, settings), scales, relative_noise, settings)

    @property
    def _invariance_limit(self) -> float:
        """Constants are fitted separately, so a property that ties them holds only within the noise."""
        return self.settings.invariance_limit + min(self.relative_noise, self.settings.max_invariance_noise)

    def check_known_equations(self, equations: dict[int, System], name: str, system: System) -> Check:
        rates, errors = evaluate_system(system, self.points), {}
        for state, equation in equations.items():
            expected = evaluate_system(equation, self.points)[:, 0]
            errors[system.symbols.states[state]] = _compute_relative_error(
                rates[:, state] - expected, expected
            )
        template = "{}' differs from the known equation by {:.3g} of its size."
        return self._check_largest_error(name, errors, self.settings.known_limit, template)

    def check_non_negativity(self, states: list[int], name: str, system: System) -> Check:
        """A state cannot cross zero if its rate there is not negative."""
        interior_points = self.points.copy()
        interior_points[:, states] = np.abs(interior_points[:, states])
        typical_rates, errors = np.abs(evaluate_system(system, interior_points)), {}
        for state in states:
            boundary_points = interior_points.copy()
            boundary_points[:, state] = _NEAR_ZERO * self.scales[state]
            outflow = np.fmax(-evaluate_system(system, boundary_points)[:, state], 0)
            errors[system.symbols.states[state]] = _compute_relative_error(outflow, typical_rates[:, state])
        template = "At zero, {} falls at {:.3g} of its usual rate."
        return self._check_largest_error(name, errors, self.settings.non_negative_limit, template)

    def check_conservation(self, quantities: dict[str, System], name: str, system: System) -> Check:
        rates, errors = evaluate_system(system, self.points), {}
        for text, quantity in quantities.items():
            summands = self._compute_gradient(quantity) * rates
            errors[text] = _compute_relative_error(summands.sum(axis=1), np.abs(summands).sum(axis=1))
        template = "The rate of {} is {:.3g} of the rates that should cancel in it."
        return self._check_largest_error(name, errors, self._invariance_limit, template)

    def check_symmetries(self, maps: dict[str, dict[int, System]], name: str, system: System) -> Check:
        """A map g takes solutions to solutions if Dg(x) f(x) = f(g(x))."""
        rates, errors = evaluate_system(system, self.points), {}
        for text, images in maps.items():
            mapped_points, mapped_rates = self.points.copy(), rates.copy()
            for variable, image in images.items():
                mapped_points[:, variable] = evaluate_system(image, self.points)[:, 0]
                if variable < len(self.scales):
                    mapped_rates[:, variable] = (self._compute_gradient(image) * rates).sum(axis=1)
            differences = mapped_rates - evaluate_system(system, mapped_points)
            errors[text] = max(map(_compute_relative_error, differences.T, mapped_rates.T))
        template = "Under {}, the rates change by {:.3g} of their size."
        return self._check_largest_error(name, errors, self._invariance_limit, template)

    def _compute_gradient(self, expression: System) -> Floats:
        """(points, states), by central differences."""
        gradient = np.empty((len(self.points), len(self.scales)))
        for state, scale in enumerate(self.scales):
            steps = np.zeros_like(self.points)
            steps[:, state] = _RELATIVE_STEP * (np.abs(self.points[:, state]) + _MIN_STEP_SCALE * scale)
            above = evaluate_system(expression, self.points + steps)[:, 0]
            below = evaluate_system(expression, self.points - steps)[:, 0]
            gradient[:, state] = (above - below) / (2 * steps[:, state])
        return gradient

    def _check_largest_error(self, name: str, errors: dict[str, float], limit: float, template: str) -> Check:
        subject, error = max(errors.items(), key=lambda item: item[1])
        return Check.at_most(name, error, limit * self.settings.tolerance, template.format(subject, error))


def _sample_points(data: Trajectories, settings: VerifierSettings) -> Floats:
    """Observed points, then each of them moved towards a Latin hypercube sample of the observed values."""
    from scipy.stats import qmc

    observed = np.concatenate([stack_variables(run) for run in data.runs])
    observed = observed[select_evenly_spaced_indices(len(observed), settings.knowledge_point_count)]
    states = observed[:, : len(data.symbols.states)]
    np.copyto(states, np.nanmean(data.x, axis=0), where=np.isnan(states))
    design = qmc.LatinHypercube(observed.shape[1], scramble=False, seed=0).random(len(observed))
    targets = np.take_along_axis(observed, (design * len(observed)).astype(np.int64), axis=0)
    return np.concatenate([observed, observed + settings.knowledge_perturbation * (targets - observed)])


def _compute_relative_error(error: Floats, reference: Floats) -> float:
    """The mean magnitude of `error` over that of `reference`, where that is finite. Infinite if undefined."""
    is_defined = np.isfinite(reference)
    total_error = np.abs(error[is_defined]).sum()
    if not is_defined.any() or not np.isfinite(total_error):
        return np.inf
    return 0.0 if total_error == 0 else float(total_error / np.abs(reference[is_defined]).sum())
