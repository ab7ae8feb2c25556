"""The settings of the `chance` verifier."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from verode.settings_group import SettingsGroup


class ChanceSettings(SettingsGroup):
    """A part of VerifierSettings."""

    chance_limit: PositiveFloat = 1.0
    """The limit of `chance`: the largest odds of a process without dynamics against the equations."""
    chance_decisive_limit: PositiveFloat = 0.01
    """Odds above this leave equations that pass verified, but not identified."""
    chance_penalty: NonNegativeFloat = 1.0
    """Nats for the sign and the order of magnitude of each fitted constant. Its precision costs more."""
    chance_process_penalty: NonNegativeFloat = 2.0
    """Times log(samples): nats for the order, the time scale and the variance of one state's process."""
    chance_process_orders: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(
        default=(1, 3, 8), min_length=1
    )
    """The Matérn orders that are tried. 1 is as rough as a random walk, and 8 is nearly analytic."""
    chance_trend_degree: int = Field(default=2, ge=0, le=5)
    """The degree of the polynomial in time that the process may add, if the equations need a discrepancy."""
    chance_stride_factor: int = Field(default=3, ge=2)
    """The comparison is repeated on every k-th sample, for k among the powers of this factor..."""
    chance_min_strided_count: PositiveInt = 12
    """...that leave at least this many samples."""
    chance_max_discrepancy_count: NonNegativeInt = 200
    """A discrepancy is fitted only at strides that leave at most this many samples, which bounds the time."""
    chance_noise_floor: float = Field(default=1e-5, ge=1e-6)
    """The least noise, as a fraction of a state's standard deviation. A closer fit is no more evidence."""
    chance_max_sample_count: NonNegativeInt | None = None
    """Samples up to which `chance` applies. None is any number."""
