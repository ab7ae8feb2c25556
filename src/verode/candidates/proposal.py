"""A system that is offered for ranking."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from verode.arrays import Floats
from verode.equations import System
from verode.terms.additive import AdditiveModel

# The `source` of equations that the user gave.
GIVEN_SOURCE = "given"


@dataclass(frozen=True)
class Proposal:
    """A system whose constants are first guesses.

    Attributes:
        system: the equations, in the symbols of the data.
        source: who proposed it, as the `source` column of `Discovery.candidates` shows.
        has_varying_parameters: the proposer also wrote an equation for a parameter, and it was not 0.
        additive_model: the same system as terms of the library. Only such a system can be revised.
    """

    system: System
    source: str
    has_varying_parameters: bool = False
    additive_model: AdditiveModel | None = None

    @classmethod
    def from_additive_model(cls, model: AdditiveModel, source: str) -> "Proposal":
        return cls(model.system, source, additive_model=model)

    def with_constants(self, values: Sequence[float]) -> "Proposal":
        model = self.additive_model and self.additive_model.with_constants(values)
        # Factors whose parameters have become equal share their constants.
        is_merged = model and len(model.system.constants) != len(values)
        system = model.system if model and is_merged else self.system.with_constants(values)
        return replace(self, system=system, additive_model=model)

    def compute_bounds(self) -> Floats | None:
        """(2, constants): the lowest and highest value of each constant, or None if all are unbounded."""
        model = self.additive_model
        return model.compute_bounds() if model and model.nonlinear_factors else None
