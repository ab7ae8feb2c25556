"""An autoencoder trained together with an equation, so that its coordinates obey a short one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import Template
from typing import Any, ClassVar, Self

import numpy as np

from verode.arrays import Ints
from verode.data.trajectories import Run
from verode.reduce.autoencoder.library import evaluate_factor_table
from verode.reduce.autoencoder.options import JointTrainingOptions, TrainingOptions
from verode.reduce.autoencoder.reduction import Autoencoder
from verode.reduce.manifold.run_groups import RunGroup, group_runs
from verode.reduce.pod import Pod
from verode.regression.parameter_laws import ParametricRegression


@dataclass(frozen=True, eq=False)
class JointAutoencoder(Autoencoder):
    """An Autoencoder with the equation that it was trained with.

    Attributes:
        terms: for each state, the monomials (terms, degree) in its right-hand side. A row lists the factors,
            with 0 for 1 and i + 1 for state i.
        rates: each right-hand side, with $z0, $z1, ... for the states and $p0, ... for the parameters.
    """

    kind: ClassVar[str] = "joint"
    options: ClassVar[type[TrainingOptions]] = JointTrainingOptions
    terms: tuple[Ints, ...]
    rates: tuple[str, ...] = ()

    @classmethod
    def train(cls, basis: Pod, runs: Sequence[Run], training: TrainingOptions, **logging: Any) -> Self:
        fitted = super().train(basis, runs, training, **logging)
        latent_runs = [replace(run, x=fitted.encode(run.x, run.parameters)) for run in runs if len(run) > 1]
        groups = [group for group in group_runs(latent_runs) if len(group.all_windows.rows)]
        rates = tuple(_fit_rate_template(groups, index, terms) for index, terms in enumerate(fitted.terms))
        return replace(fitted, rates=rates)

    def propose_equations(self, states: Sequence[str], parameters: Sequence[str]) -> list[str]:
        """The system that it was trained with, in the user's own units."""
        names = {f"z{index}": name for index, name in enumerate(states)}
        names |= {f"p{index}": name for index, name in enumerate(parameters)}
        rates = [Template(rate).safe_substitute(names) for rate in self.rates]
        return ["\n".join(f"{state}' = {rate}" for state, rate in zip(states, rates, strict=True))]


def _fit_rate_template(groups: Sequence[RunGroup], state_index: int, terms: Ints) -> str:
    """Training selected the terms. Cross-validation selects how each depends on the parameters."""
    if not len(terms):
        return "0"
    integrals, changes = [], []
    for group in groups:
        windows = group.all_windows
        integrals.append(windows.integral @ evaluate_factor_table(terms, group.x[windows.rows]))
        changes.append(windows.change @ group.x[windows.rows, state_index])
    values = np.array([group.parameters for group in groups])
    names = [f"$p{index}" for index in range(values.shape[1])]
    coefficients = ParametricRegression(values, integrals, changes).format_coefficients(names)
    products = [
        "*".join([coefficient, *(f"$z{factor - 1}" for factor in factors if factor)])
        for coefficient, factors in zip(coefficients, terms, strict=True)
        if coefficient
    ]
    return " + ".join(products) or "0"
