"""An autoencoder's architecture and training options."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from verode import limits
from verode.errors import InputError


class TrainingOptions(BaseModel):
    """The options of `Autoencoder.fit`. The defaults are the paper's shallow network."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rank: int = Field(3, ge=1, le=limits.MAX_STATES, description="Number of coordinates.")
    hidden: tuple[PositiveInt, ...] = Field((256,), description="Encoder widths. The decoder mirrors them.")
    activation: Literal["relu", "silu"] = "relu"
    conditioned: bool = Field(False, description="Whether encoder and decoder receive the parameters.")
    modes: PositiveInt | None = Field(128, description="POD coefficients to train on. None: every cell.")
    steps: PositiveInt = 3000
    batch: PositiveInt = Field(128, description="Snapshots per step.")
    learning_rate: PositiveFloat = Field(0.01, description="Adam's peak rate, in a layer of few inputs.")
    seed: int = Field(0, ge=0, lt=2**63)
    device: Literal["auto", "cpu"] = Field("auto", description="auto selects a CUDA GPU if there is one.")

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            details = error.errors()[0]
            name, value = details["loc"][0], details["input"]
            raise InputError(
                f"The autoencoder option {name} cannot be {value!r}: {details['msg']}. "
                f"The options are {', '.join(cls.model_fields)}."
            ) from error


class JointTrainingOptions(TrainingOptions):
    """The options of `JointAutoencoder.fit`.

    A smooth activation gives smooth trajectories, and conditioning aligns them across parameter values.
    """

    rank: int = Field(2, ge=1, le=8, description="Number of coordinates. A limit cycle needs two.")
    hidden: tuple[PositiveInt, ...] = (128, 128)
    activation: Literal["relu", "silu"] = "silu"
    conditioned: bool = True
    steps: PositiveInt = 2000
    degree: int = Field(3, ge=1, le=5, description="Highest degree in the states, and in the parameters.")
    closure: NonNegativeFloat = Field(1.0, description="Weight of the surrogate verifier losses.")
    price: PositiveFloat = Field(1e-4, description="Fraction of the change that a term must explain.")
