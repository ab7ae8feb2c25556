"""What a result says of its measurements: each state's noise, and the cells and columns that it left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from verode.arrays import Floats

DiscountReason = Literal["outlier", "dropout", "clipped"]
NoiseKind = Literal["additive", "proportional", "log-normal", "count"]


class DiscountedCell(NamedTuple):
    """A measurement that no fit takes at its value. `run` is a run's name, and `state` a symbol."""

    run: str
    time: float
    state: str
    value: float
    reason: DiscountReason


class StateNoise(NamedTuple):
    """Noise of the variance `additive**2 + dispersion * abs(value) + (relative * value)**2`.

    Attributes:
        kind: the largest of those parts. Log-normal noise is proportional, and Gaussian in the logarithm.
        correlation_time: the lag at which the autocorrelation is 1/e. 0 for white noise.
    """

    kind: NoiseKind
    additive: float
    dispersion: float = 0.0
    relative: float = 0.0
    correlation_time: float = 0.0

    def compute_variance(self, values: Floats) -> Floats:
        """The variance of the noise at each of `values`."""
        return self.additive**2 + self.dispersion * abs(values) + (self.relative * values) ** 2

    def __str__(self) -> str:
        if self.kind == "additive":
            size = f"standard deviation {self.additive:.2g}"
        elif self.kind == "count":
            size = f"variance {self.dispersion:.2g} times the value"
        else:
            size = f"{100 * self.relative:.2g} % of the value"
        correlation = f", autocorrelated over a time of {self.correlation_time:.2g}"
        return f"{self.kind}, {size}{correlation if self.correlation_time else ''}"


@dataclass(frozen=True)
class NoiseModel:
    """How the measurements differ from the states, as a discovery inferred it.

    Attributes:
        states: the noise of each measured state, by symbol. Without a fit, it is estimated from the data.
        discounted_cells: outliers and dropouts, which were left out, and clipped values, which count only as
            bounds.
        noise_columns: the headers of the columns that hold only noise. They are not states of the model.
    """

    states: Mapping[str, StateNoise] = field(default_factory=dict)
    discounted_cells: tuple[DiscountedCell, ...] = ()
    noise_columns: tuple[str, ...] = ()
