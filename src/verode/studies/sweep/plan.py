"""A search space, and the choices that a sampler makes in it."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, ValidationError, model_validator

from verode import limits
from verode.errors import InputError

Choice = dict[str, Any]
MAX_TRIALS = 10_000
STARTUP_TRIAL_COUNT = 8  # TPE draws this many at random before it models the scores


class Range(BaseModel):
    """An interval of integers if `low` and `high` are both integers, and otherwise of reals."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    low: int | FiniteFloat
    high: int | FiniteFloat
    log: bool = False

    def to_distribution(self) -> BaseDistribution:
        if isinstance(self.low, int) and isinstance(self.high, int):
            return IntDistribution(self.low, self.high, self.log)
        return FloatDistribution(self.low, self.high, self.log)


class Plan(BaseModel):
    """A search space and its sampler.

    Attributes:
        space: each setting's values, as a list or, for TPE, as a `Range`.
        sampler: `grid` runs every combination, and `tpe` learns from the scores so far.
        trials: TPE's number of trials.
        batch: the number of trials that TPE samples at a time.
        seed: TPE's random seed.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")
    space: Annotated[dict[str, Annotated[list[JsonValue], Field(min_length=1)] | Range], Field(min_length=1)]
    sampler: Literal["grid", "tpe"] = "grid"
    trials: int = Field(20, ge=1)
    batch: int = Field(4, ge=1)
    seed: int = Field(0, ge=0)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate a plan's `options`, as params.yaml gives them.

        Raises:
            InputError: if an option is invalid, or the plan has more than `MAX_TRIALS` trials.
        """
        try:
            plan = cls.model_validate(options)
        except ValidationError as error:
            last_error = error.errors()[-1]
            location = ".".join(map(str, last_error["loc"][:2])) or "space"
            raise InputError(
                f"The sweep's {location} is wrong: {last_error['msg'].removeprefix('Value error, ')}. "
                "`space` gives each setting a list of values, or {low: ..., high: ...} under `sampler: tpe`."
            ) from error
        limits.enforce_limit(
            plan.trial_count, MAX_TRIALS, "trials", "Shorten the lists, or use `sampler: tpe`."
        )
        return plan

    @model_validator(mode="after")
    def _check_space(self) -> Self:
        for name, values in self.space.items():
            if isinstance(values, Range) and self.sampler == "grid":
                raise ValueError(f"a grid cannot cover the range of {name!r}")
            if isinstance(values, list) and len(set(map(json.dumps, values))) < len(values):
                raise ValueError(f"{name!r} lists a value twice")
        self.build_distributions()  # Optuna rejects an empty range, and a logarithmic one that reaches 0
        return self

    @property
    def trial_count(self) -> int:
        if self.sampler == "tpe":
            return self.trials
        return math.prod(map(len, self._get_categorical_values().values()))

    def split_batches(self) -> list[range]:
        """The trial numbers that can run together."""
        batch_size = self.trial_count if self.sampler == "grid" else self.batch
        starts = range(0, self.trial_count, batch_size)
        return [range(start, min(start + batch_size, self.trial_count)) for start in starts]

    def build_distributions(self) -> dict[str, BaseDistribution]:
        """Optuna stores only scalars as choices, so listed values are held as JSON."""
        return {
            name: values.to_distribution()
            if isinstance(values, Range)
            else CategoricalDistribution([json.dumps(value) for value in values])
            for name, values in self.space.items()
        }

    def decode_choice(self, stored_params: Mapping[str, Any]) -> Choice:
        """The choice that a trial's parameters in Optuna's storage encode."""
        categorical = self._get_categorical_values()
        return {
            name: json.loads(stored_params[name]) if name in categorical else stored_params[name]
            for name in self.space
        }

    def list_boundary_choices(self) -> list[Choice]:
        """Choices that between them hold every listed value and both ends of every range."""
        options = {
            name: [values.low, values.high] if isinstance(values, Range) else values
            for name, values in self.space.items()
        }
        baseline = {name: values[0] for name, values in options.items()}
        return [baseline | {name: value} for name, values in options.items() for value in values]

    def sample_batch(self, batch: range, earlier_trials: Sequence[FrozenTrial]) -> list[dict[str, Any]]:
        """The batch's choices, as stored.

        They depend on the seed and the earlier batches alone, not on workers, finishing order or restarts.
        """
        if self.sampler == "grid":
            lists = [map(json.dumps, values) for values in self._get_categorical_values().values()]
            return [dict(zip(self.space, point, strict=True)) for point in itertools.product(*lists)]
        seed = int(np.random.SeedSequence([self.seed, batch.start]).generate_state(1)[0])
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP_TRIAL_COUNT)
        study = optuna.create_study(sampler=sampler)
        study.add_trials(earlier_trials)
        return [study.ask(self.build_distributions()).params for _ in batch]

    def _get_categorical_values(self) -> dict[str, list[JsonValue]]:
        return {name: values for name, values in self.space.items() if isinstance(values, list)}
