"""The Model class: equations with their labels and uncertainty."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from verode import limits
from verode.arrays import Floats
from verode.data.noise_model import StateNoise
from verode.equations import System
from verode.equations.printing import format_on_one_line
from verode.equations.tree import Node, get_summands, split_coefficient, walk_tree
from verode.errors import InputError
from verode.model.bands import compute_bands
from verode.model.scenario import Scenario
from verode.model.status import Status
from verode.model.storage import (
    decode_findings,
    decode_model,
    encode_findings,
    encode_model,
    write_model_file,
)
from verode.rollout.ensemble import integrate_ensemble
from verode.rollout.segments import pack_runs

if TYPE_CHECKING:
    import pandas as pd

_RTOL = 1e-10
_BAND_DRAW_COUNT = 200


@dataclass(frozen=True, eq=False)
class Model:
    """Equations that can be simulated, exported and saved.

    Attributes:
        system: the equations and their constants.
        labels: the user's header for each symbol.
        time_label: the header of the time column.
        covariance: of the constants, with shape (constants, constants), or None if they were not fitted.
        fixed_values: the parameters and inputs that had one value in the data, by symbol.
        date_format: the format of the data's times, if they were dates or clock times.
        status: the verdict of the discovery that gave these equations, or None if there was none.
        noise: the measurement noise that it found in each state, by symbol.
    """

    system: System
    labels: Mapping[str, str] = field(default_factory=dict)
    time_label: str = "t"
    covariance: Floats | None = None
    fixed_values: Mapping[str, float] = field(default_factory=dict)
    date_format: str | None = None
    status: Status | None = None
    noise: Mapping[str, StateNoise] = field(default_factory=dict)

    @property
    def states(self) -> tuple[str, ...]:
        """The symbols of the states, in the order of a forecast's columns."""
        return self.system.symbols.states

    @property
    def measured(self) -> tuple[str, ...]:
        """The states, without the velocities that a second-order discovery added."""
        # A measured column may have such a label too, but its symbol is then made from the label: d_x_dt.
        velocities = {
            other
            for state in self.states
            for other in self.states
            if other.startswith(f"{state}_dot")
            and self.labels.get(other) == f"d({self.labels.get(state, state)})/dt"
        }
        return tuple(state for state in self.states if state not in velocities)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The symbols of the variables that are constant within a run."""
        return self.system.symbols.parameters

    @property
    def inputs(self) -> tuple[str, ...]:
        """The symbols of the functions of time that drive the system."""
        return self.system.symbols.inputs

    @property
    def optional_variables(self) -> set[str]:
        """The parameters and inputs that a forecast can omit: fixed in the data, or in no equation."""
        names = self.parameters + self.inputs
        return {name for name in names if name in self.fixed_values or not self.system.depends_on(name)}

    @property
    def unused_variables(self) -> set[str]:
        """The optional variables that have no fixed value either, so that any value is ignored."""
        return self.optional_variables - self.fixed_values.keys()

    @property
    def equations(self) -> dict[str, Any]:
        """Each state's right-hand side as a SymPy expression, by symbol or label."""
        return _LabelledDict(self.system.to_sympy(), self.labels)

    @property
    def constants(self) -> "pd.DataFrame":
        """One row for each free constant: its equation, term, value and standard error."""
        import pandas as pd

        values = self.system.constants
        variances = np.full(len(values), np.nan) if self.covariance is None else self.covariance.diagonal()
        rows = []
        for state, side in zip(self.states, self.system.rhs, strict=True):
            for term in get_summands(side):
                for slot, description in _describe_constants(term, self.system).items():
                    rows.append((state, description, values[slot], variances[slot] ** 0.5))
        return pd.DataFrame(rows, columns=["equation", "term", "value", "standard_error"])

    def simulate(
        self,
        x0: ArrayLike | Mapping[str, float],
        t: ArrayLike,
        parameters: Mapping[str, float] | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> Floats:
        """Integrate the equations.

        Args:
            x0: the state at `t[0]`, in the order of `states` or by name.
            t: strictly increasing or strictly decreasing times, with shape (samples,).
            parameters: the value of each parameter, by symbol or label.
            inputs: each input, by symbol or label, as an array on `t`, a constant or a function of time.

        Returns:
            The states, with shape (samples, states). If the solution blows up or the step budget runs out,
            the rest is NaN and a RuntimeWarning says which.
        """
        scenario = Scenario.from_arguments(self, x0, t, parameters, inputs)
        system, run = scenario.orient_system(self.system), scenario.run
        constants = np.array([system.constants])
        [x], [is_exhausted] = integrate_ensemble(system, constants, run.x, pack_runs([run]), _RTOL)
        _warn_if_incomplete(x[scenario.rows], scenario.t, is_exhausted)
        return x[scenario.rows]

    def bands(
        self,
        x0: ArrayLike | Mapping[str, float],
        t: ArrayLike,
        parameters: Mapping[str, float] | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        level: float = 0.95,
    ) -> tuple[Floats, Floats]:
        """Compute confidence bands of a forecast from the covariance of the constants.

        Args:
            x0: as in `simulate`.
            t: as in `simulate`.
            parameters: as in `simulate`.
            inputs: as in `simulate`.
            level: the probability between the bounds.

        Returns:
            The lower and the upper bound, each with shape (samples, states).
        """
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
        scenario = Scenario.from_arguments(self, x0, t, parameters, inputs)
        limits.enforce_limit(
            len(scenario.t), limits.MAX_BAND_SAMPLES, "times for the bands", "Pass fewer times in t."
        )
        constants = np.array([system.constants for system in self.draw_systems(_BAND_DRAW_COUNT)])
        low, high = compute_bands(scenario.orient_system(self.system), constants, scenario.run, level)
        _warn_if_incomplete(low[scenario.rows], scenario.t, is_exhausted=True)
        return low[scenario.rows], high[scenario.rows]

    def draw_systems(self, count: int) -> list[System]:
        """`count` systems whose constants are drawn from their normal distribution, with a fixed seed."""
        if self.covariance is None:
            raise InputError("This model's constants were not fitted by least squares: it has no bands.")
        standard_errors = np.sqrt(self.covariance.diagonal())
        correlation = self.covariance / np.maximum(np.outer(standard_errors, standard_errors), 1e-300)
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        normal = np.random.default_rng(0).standard_normal(((count + 1) // 2, len(standard_errors)))
        offsets = (normal * np.sqrt(eigenvalues.clip(0))) @ eigenvectors.T * standard_errors
        antithetic_offsets = np.vstack([offsets, -offsets])[:count]
        return [self.system.with_constants(self.system.constants + offset) for offset in antithetic_offsets]

    def latex(self) -> str:
        """The equations as an `aligned` environment (amsmath), with six significant digits."""
        from verode.equations.export import to_latex

        return to_latex(self.system, comments=self._list_comments())

    def python(self) -> str:
        """The source of a standalone function for SciPy's `solve_ivp`."""
        from verode.equations.export import to_python

        return to_python(self.system, comments=self._list_comments())

    def _list_comments(self) -> list[str]:
        """The header of an export. It holds symbols, and none of the user's labels."""
        noise_lines = [
            f"Noise of {state}: {self.noise[state]}." for state in self.states if state in self.noise
        ]
        return [f"Verdict: {self.status}.", *noise_lines] if self.status else noise_lines

    def to_dict(self) -> dict[str, Any]:
        """The contents of model.json."""
        stored = encode_model(
            self.system, self.labels, self.time_label, self.covariance, self.fixed_values, self.date_format
        )
        return stored | encode_findings(stored["equations"], self.status, self.noise)

    @classmethod
    def from_dict(cls, stored: Any) -> "Model":
        """The inverse of `to_dict`. Raises InputError if `stored` is damaged or has a newer format."""
        return cls(*decode_model(stored), *decode_findings(stored))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically, as JSON that `verode.load` opens."""
        write_model_file(self.to_dict(), path)

    def __str__(self) -> str:
        return str(self.system)

    def __repr__(self) -> str:
        return f"Model({format_on_one_line(self)})"

    def _repr_latex_(self) -> str:
        from verode.equations.export import to_latex

        return f"$${to_latex(self.system)}$$"


def _warn_if_incomplete(x: Floats, t: Floats, is_exhausted: bool) -> None:
    if (is_missing := np.isnan(x).any(axis=1)).any():
        time = t[is_missing.argmax()]
        message = (
            f"The solver's step budget ran out before t = {time:g}, which says nothing of the solution; the "
            "rest is NaN. Ask for a shorter span, or for more times, since each one adds to the budget."
            if is_exhausted
            else f"The solution blows up or leaves its domain before t = {time:g}; the rest is NaN."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _describe_constants(term: Node, system: System) -> dict[int, str]:
    """For each free constant of `term`, by slot: the expression that it multiplies or lies inside."""
    coefficient, rest = _split_signed_coefficient(term)
    text = system.format_expression(rest)
    descriptions = {coefficient.slot: text} if coefficient else {}
    return descriptions | {node.slot: f"inside {text}" for node in walk_tree(rest) if node.op == "constant"}


def _split_signed_coefficient(term: Node) -> tuple[Node | None, Node]:
    """A constant that equations share can lead a term with either sign, which then stays with the rest."""
    if term.op == "mul" and term.args[0].op == "neg":
        term = Node("neg", (Node("mul", (*term.args[0].args, *term.args[1:])),))
    if term.op != "neg":
        return split_coefficient(term)
    coefficient, rest = split_coefficient(term.args[0])
    return coefficient, Node("neg", (rest,))


class _LabelledDict(dict[str, Any]):
    """Its keys are symbols, and a symbol's label can be looked up too."""

    def __init__(self, values: Mapping[str, Any], labels: Mapping[str, str]) -> None:
        super().__init__(values)
        self._symbols = {label: symbol for symbol, label in labels.items() if symbol in values}

    def __missing__(self, label: str) -> Any:
        return self[self._symbols[label]]
