"""Synthetic equations with known terms: simulate random systems, and add measurement errors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.backbone.systems import SystemPrior, SystemSampler, draw_count, draw_log_uniform
from verode.data.estimation import EstimationData
from verode.data.trajectories import Run, Trajectories
from verode.rollout import simulate_runs
from verode.terms.additive import AdditiveModel, Equation, Term
from verode.terms.fitting.integral_problems import build_integral_problems
from verode.terms.fitting.regression import TermRegression
from verode.terms.prior import Prior

# Equations that are redrawn before a system is given up, and equations that one system contributes.
_MAX_ATTEMPT_COUNT, _MAX_EQUATIONS_PER_SYSTEM = 30, 3
# Building a term library takes longer than drawing a system from it.
_SYSTEMS_PER_SAMPLER = 3


@dataclass(frozen=True)
class Recipe:
    """A distribution of data sets. The weights' file records it under these attribute names.

    Attributes:
        runs: the odds of each number of runs.
        samples: the odds of each number of samples in a run.
        noise: the range of the relative noise level, which is log-uniform.
        least_share: the smallest norm of a term, as a fraction of that of its right-hand side.
        clean: the fraction of data sets without noise.
        uneven: the fraction with uneven times.
        settled: the fraction that starts after the transient.
        distorted: the fraction with a smooth error that no equation explains.
    """

    systems: SystemPrior
    runs: Mapping[int, float]
    samples: Mapping[int, float]
    noise: tuple[float, float] = (0.002, 0.06)
    least_share: float = 0.05
    clean: float = 0.25
    uneven: float = 0.0
    settled: float = 0.0
    distorted: float = 0.0


TRAINING = Recipe(
    SystemPrior(
        states={1: 22, 2: 33, 3: 22, 4: 10, 5: 4, 6: 4, 8: 1, 12: 0.5},
        terms={1: 12, 2: 28, 3: 28, 4: 18, 5: 9, 6: 3, 7: 2},
        mechanical=0.35,
        parametric=0.08,
        driven=0.06,
    ),
    runs={1: 55, 2: 32, 3: 8, 5: 5},
    samples={20: 3, 30: 4, 50: 12, 80: 15, 120: 20, 151: 36, 250: 7, 600: 3},
    noise=(0.001, 0.1),
    least_share=0.02,
    uneven=0.12,
    settled=0.12,
    distorted=0.15,
)


class Example(NamedTuple):
    """One equation's regression, its true terms, and the relative noise level of its data."""

    regression: TermRegression
    truth: Equation
    noise: float


class _Simulation(NamedTuple):
    """`state_indices`: the equations in which every term is large enough to be identified."""

    model: AdditiveModel
    runs: list[Run]
    state_indices: list[int]


def get_term_key(term: Term) -> object:
    """What identifies a term in any library, whatever its constants."""
    return term.powers, term.factor and (term.factor.family, term.factor.variables)


def generate_examples(recipe: Recipe, rng: np.random.Generator) -> Iterator[Example]:
    """An endless stream. It skips equations with a term that the library rules out on their data."""
    for model, runs, state_indices in _generate_simulations(recipe, rng):
        noise = 0.0 if rng.random() < recipe.clean else draw_log_uniform(rng, *recipe.noise)
        measured_runs = _add_measurement_errors(runs, noise, recipe, rng)
        data = EstimationData.from_trajectories(Trajectories(measured_runs, model.symbols))
        prior, true_equations = Prior(model.symbols, data.variables), dict(model.free_equations)
        for problem in build_integral_problems(data, state_indices):
            truth = true_equations[problem.state_index]
            missing_keys = set(map(get_term_key, truth.terms))
            for structure in prior.get_term_costs(problem.state_index):
                missing_keys.discard(get_term_key(Term(*structure)))
                if not missing_keys:
                    yield Example(TermRegression(problem, prior), truth, noise)
                    break


def _generate_simulations(recipe: Recipe, rng: np.random.Generator) -> Iterator[_Simulation]:
    while True:
        sampler = SystemSampler(rng, recipe.systems)
        for _ in range(_SYSTEMS_PER_SAMPLER):
            with np.errstate(all="ignore"):
                simulation = _simulate_random_system(sampler, recipe, rng)
            if simulation:
                yield simulation


def _simulate_random_system(
    sampler: SystemSampler, recipe: Recipe, rng: np.random.Generator
) -> _Simulation | None:
    """Redraw one equation at a time until the system stays bounded, keeps moving and can be identified."""
    state_count, sample_count = len(sampler.symbols.states), draw_count(rng, recipe.samples)
    run_count = max(draw_count(rng, recipe.runs), 3 * len(sampler.symbols.parameters))
    duration = draw_log_uniform(rng, 2.5, min(4 + sample_count / 8, 40)) * (0.6 if state_count == 1 else 1)
    burn_in_count = sample_count if state_count > 1 and rng.random() < recipe.settled else 0
    t = np.arange(burn_in_count + sample_count) * duration / sample_count
    conditions = [_draw_run_conditions(sampler, t, rng) for _ in range(run_count)]
    model = sampler.draw_model()
    for _ in range(_MAX_ATTEMPT_COUNT):
        x = np.array(simulate_runs(model.system, conditions, rtol=1e-9))
        redrawn_index = _find_invalid_state(x, burn_in_count, sampler.points[:, :state_count], rng)
        if redrawn_index is None:
            runs = [replace(run, x=path)[burn_in_count:] for run, path in zip(conditions, x, strict=True)]
            if state_indices := _list_identifiable_states(model, runs, recipe.least_share):
                selected = rng.permutation(state_indices)[:_MAX_EQUATIONS_PER_SYSTEM]
                return _Simulation(model, runs, sorted(selected.tolist()))
            redrawn_index = int(rng.integers(state_count))
        model = model.replace_equation(redrawn_index, sampler.draw_equation(redrawn_index))
    return None


def _find_invalid_state(
    x: Floats, burn_in_count: int, region: Floats, rng: np.random.Generator
) -> int | None:
    """A state that diverges, barely moves or is undersampled. x: (runs, samples, states)."""
    scales, is_positive = np.abs(region).max(axis=0), region.min(axis=0) > 0
    is_outside = ~(np.abs(x) < 4 * scales) | (is_positive & (x < -0.5 * scales))
    if is_outside.any():
        # The first state to leave is the likeliest cause. After a blow-up all are NaN, so take the largest.
        row = is_outside.any(axis=(0, 2)).argmax()
        magnitudes = np.nan_to_num(np.abs(x[:, max(row - 1, 0) : row + 1]) / scales).max(axis=(0, 1))
        return int(np.argmax(is_outside[:, row].any(axis=0) * (1 + magnitudes)))
    std = x[:, burn_in_count:].std(axis=1).max(axis=0)
    largest_steps = np.abs(np.diff(x[:, burn_in_count:], axis=1)).max(axis=(0, 1))
    is_uninformative = (std < 0.03 * scales) | (largest_steps > 1.5 * std)
    return int(rng.choice(np.flatnonzero(is_uninformative))) if is_uninformative.any() else None


def _list_identifiable_states(model: AdditiveModel, runs: list[Run], min_fraction: float) -> list[int]:
    """Those whose every term has at least `min_fraction` of the norm of the right-hand side."""
    points = np.vstack(
        [np.hstack([run.x, np.tile(run.parameters, (len(run), 1)), run.inputs]) for run in runs]
    )
    state_indices = []
    for state_index, equation in model.free_equations:
        summands = np.array([value * term.evaluate(points) for term, value in zip(*equation, strict=True)])
        if np.linalg.norm(summands, axis=1).min() / np.linalg.norm(summands.sum(axis=0)) >= min_fraction:
            state_indices.append(state_index)
    return state_indices


def _draw_run_conditions(sampler: SystemSampler, t: Floats, rng: np.random.Generator) -> Run:
    """A run that has only its initial state, its parameters and its inputs."""
    state_count = len(sampler.symbols.states)
    first_input = state_count + len(sampler.symbols.parameters)
    point, input_values = rng.choice(sampler.points), sampler.points[:, first_input:]
    signals = _draw_smooth_signals(t, input_values.shape[1], rng)
    inputs = input_values.mean(axis=0) + input_values.std(axis=0) * signals
    return Run(t, point[None, :state_count], point[state_count:first_input], inputs, "")


def _draw_smooth_signals(t: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(samples, count): sums of three sinusoids, of order one."""
    frequencies = rng.uniform(3, 25, (3, 1, count)) / np.ptp(t)
    phases = rng.uniform(0, 2 * np.pi, (3, 1, count))
    return np.sin(frequencies * t[:, None] + phases).sum(axis=0) / 2


def _add_measurement_errors(
    runs: Sequence[Run], noise: float, recipe: Recipe, rng: np.random.Generator
) -> tuple[Run, ...]:
    """The noise is proportional either to each value or to the state's standard deviation."""
    std = np.concatenate([run.x for run in runs]).std(axis=0)
    is_proportional = rng.random() < 0.5
    is_uneven = rng.random() < recipe.uneven and len(runs[0]) >= 50
    distortion = draw_log_uniform(rng, 1e-4, 0.02) if rng.random() < recipe.distorted else 0.0
    measured_runs = []
    for run in runs:
        x = run.x + distortion * std * _draw_smooth_signals(run.t, len(std), rng)
        x += noise * (run.x if is_proportional else std) * rng.standard_normal(x.shape)
        kept_rows = np.flatnonzero(rng.random(len(run)) < (0.5 if is_uneven else 1.0))
        measured_runs.append(replace(run, x=x)[kept_rows])
    return tuple(measured_runs)
