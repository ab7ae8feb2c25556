"""Every setting of a discovery."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from verode.data.settings import NoiseSettings
from verode.discovery.evaluation.settings import EvaluationSettings
from verode.errors import InputError
from verode.refine.settings import FitSettings
from verode.search.alternatives import Margins
from verode.search.settings import ScoreSettings, SearchSettings
from verode.settings_group import SettingsGroup
from verode.terms.families import TermFamily, parse_term_families
from verode.terms.knowledge import Knowledge, Texts
from verode.terms.settings import LibrarySettings
from verode.verifiers.settings import ALWAYS_RECORDED, VerifierSettings

_TERM_PROPOSERS = ("transformer", "search")
_PROPOSER_NAMES = (*_TERM_PROPOSERS, "odeformer")
# A run records these fields of the groups, and any other only where it differs from its default.
_ALWAYS_RECORDED = {"verifiers": ALWAYS_RECORDED, "knowledge": tuple(Knowledge.model_fields)}


class SelectionSettings(SettingsGroup):
    """Choosing among verified candidates, their rivals, and the model's order: the group `selection`."""

    max_extra_shortlists: NonNegativeInt = 2
    """How many more shortlists may be verified in place of rejected candidates."""
    rival_margin: NonNegativeFloat = 8.0
    """Nats within which a candidate fits as well. It is wide, since the prior behind a score is uncertain."""
    longer_rival_margin: NonNegativeFloat = 6.0
    """The same for one with more constants, since any law with a small extra term comes close."""
    alias_margin: NonNegativeFloat = 2.0
    """Nats of data fit within which one with no more constants fits as well, however unlikely its terms."""
    rival_loss_ratio: PositiveFloat = 2.0
    """The same where candidates are ranked by their rollout loss: the ratio of two losses."""
    probe_margin: NonNegativeFloat = 1.0
    """How far beyond the data rivals are compared, as a fraction of each variable's range."""
    disagreement_threshold: PositiveFloat = 0.05
    """Two probe rollouts disagree if their mean squared difference exceeds this fraction of the variance."""
    disagreeing_probe_fraction: NonNegativeFloat = 0.1
    """Two systems disagree if more than this fraction of their probes do."""
    draw_count: int = Field(default=12, ge=1, le=10_000)
    """Variants of the model's constants that are compared with it: two for each axis of their uncertainty."""
    constant_deviation: PositiveFloat = 1.5
    """Standard errors by which those variants differ from the model."""
    max_rival_verification_count: PositiveInt = 8
    """Systems that are verified when rivals are sought, before it is concluded that none passes."""
    rival_rounds: NonNegativeInt = 2
    """Rounds of the stepwise search, in the full library, that seek the rivals of a narrowed search."""
    requires_rival_search: bool = True
    """Where no rival can be sought, as in `verify`, false takes the candidates as the only possible laws."""
    max_rival_count: PositiveInt = 5
    """Rivals that a result keeps."""
    max_position_count: NonNegativeInt = 3
    """Order 2 is tried unasked for at most this many columns, since it doubles the states."""
    min_reversal_fraction: NonNegativeFloat = 0.01
    """It is tried only if each column reverses by this fraction of its range, beyond the noise."""
    decisive_reversal_fraction: NonNegativeFloat = 0.2
    """One column that reverses this far skips order 1. Autocorrelated noise can imitate less."""
    first_order_exact_fraction: PositiveFloat = 1e-4
    """One driven state stays at order 1 if that leaves at most this fraction of its variance unexplained."""
    second_order_max_residual_fraction: PositiveFloat = 0.03
    """Fitted velocities give much freedom, so order 2 must leave at most this fraction, noise included..."""
    second_order_min_gain: PositiveFloat = 4.0
    """...and have a mean squared residual this many times smaller than a verified model of order 1."""

    @property
    def margins(self) -> Margins:
        return Margins(self.rival_margin, self.alias_margin, self.longer_rival_margin)


def _parse_proposers(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",") if name.strip()]
    entries = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    for entry in entries:
        if isinstance(entry, type):
            raise ValueError(f"{entry.__name__} is a class: pass an instance, {entry.__name__}()")
        if not (entry in _PROPOSER_NAMES if isinstance(entry, str) else hasattr(entry, "propose")):
            raise ValueError(
                f"each must be one of {', '.join(_PROPOSER_NAMES)}, or have a method propose(problem, rng)"
            )
    return entries


def _format_proposers(entries: tuple[Any, ...]) -> list[str]:
    return [entry if isinstance(entry, str) else type(entry).__name__ for entry in entries]


Proposers = Annotated[
    tuple[Any, ...], BeforeValidator(_parse_proposers), PlainSerializer(_format_proposers, when_used="json")
]


def _format_terms(families: tuple[TermFamily, ...]) -> list[str]:
    return [family.formula for family in families]


Terms = Annotated[
    tuple[Any, ...], BeforeValidator(parse_term_families), PlainSerializer(_format_terms, when_used="json")
]


class Settings(SettingsGroup):
    """The keywords of `discover` and `verify`, and the keys of a settings file."""

    preset: str
    """The composition of the pipeline, which also changes some of the defaults below."""
    proposers: Proposers = _TERM_PROPOSERS
    """Any of transformer, search and odeformer, and Proposer objects."""
    equations: Texts = ()
    """Systems, as text, that join the pool."""
    seed: NonNegativeInt = 0
    """The random seed for the proposers' sampling."""
    threads: PositiveInt | None = None
    """Threads for the rollout losses. All cores by default. It never changes the result."""
    beam: int = Field(default=20, ge=1, le=1000)
    """Sequences that a transformer decodes at a time, and systems that each built-in proposer offers."""
    temperature: NonNegativeFloat = 0.0
    """A transformer's sampling temperature. 0 keeps the most probable sequences."""
    odeformer_checkpoint: str | None = None
    """The path of ODEFormer's weights. By default, those that `verode backbone fetch` stored."""
    windows: int = Field(default=24, ge=1, le=10_000)
    """How many windows the rollout loss is computed on."""
    window_samples: int | None = Field(default=None, ge=3)
    """Samples in each window. By default it follows the length of the runs."""
    decoded: PositiveInt | Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = 8
    """Where each window is decoded alone: how many windows, or their indices."""
    shortlist: int = Field(default=10, ge=1, le=1000)
    """How many of the best-ranked candidates are verified."""
    refine: Literal["least-squares", "nelder-mead", "none"] = "least-squares"
    """How the selected model's constants are refined. none keeps all systems as proposed."""
    refine_iterations: int = Field(default=300, ge=1, le=100_000)
    """The most iterations of that refinement."""
    rounds: int = Field(default=6, ge=0, le=100)
    """The most rounds of the stepwise search, which add, drop and swap terms."""
    max_degree: int | None = Field(default=None, ge=1, le=5)
    """Offer only polynomials, up to this degree, and `terms`."""
    terms: Terms = ()
    """Terms that join the library: formulas such as `x*exp(a*y)`, or TermFamily objects."""
    order: Literal["auto", 1, 2] = "auto"
    """2 takes the columns as positions, whose velocities are fitted. By default the data decide."""
    verifiers: VerifierSettings = VerifierSettings()
    knowledge: Knowledge = Knowledge()
    noise: NoiseSettings = NoiseSettings()
    fitting: FitSettings = FitSettings()
    library: LibrarySettings = LibrarySettings()
    scoring: ScoreSettings = ScoreSettings()
    search: SearchSettings = SearchSettings()
    selection: SelectionSettings = SelectionSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @classmethod
    def from_options(cls, defaults: Mapping[str, Any], options: Mapping[str, Any]) -> "Settings":
        """`options` may be nested, as {"verifiers": {"bound": 2}}, or dotted, as {"verifiers.bound": 2}."""
        merged = dict(defaults)
        for key, value in sorted(options.items()):
            group, dot, name = key.partition(".")
            if dot and isinstance(present := merged.get(group, {}), Mapping | BaseModel):
                merged[group] = {**dict(present), name: value}
            elif value is not None:
                merged[key] = int(value) if key == "order" and value in ("1", "2") else value
        try:
            return cls.model_validate(merged)
        except ValidationError as error:
            raise InputError(_describe_error(error.errors()[0])) from None

    @property
    def fits_constants(self) -> bool:
        return self.refine != "none"

    @property
    def user_proposers(self) -> tuple[Any, ...]:
        return tuple(entry for entry in self.proposers if not isinstance(entry, str))

    @property
    def has_term_proposer(self) -> bool:
        return any(entry in _TERM_PROPOSERS for entry in self.proposers)

    @property
    def rival_probe_settings(self) -> ScoreSettings:
        """Those of the probes on which rivals are compared, which reach further than a score's."""
        margins = dict.fromkeys(["probe_margin", "probe_condition_margin"], self.selection.probe_margin)
        return self.scoring.model_copy(update=margins)

    @property
    def is_search_narrowed(self) -> bool:
        """Whether the stepwise search cannot add every term of the library. `knowledge` does not count."""
        return bool(self.max_degree) or "search" not in self.proposers or not self.rounds

    def restrict_to_given(self, system_count: int) -> "Settings":
        """The settings that propose nothing, and verify every one of `system_count` given systems."""
        return self.model_copy(update={"proposers": (), "shortlist": max(self.shortlist, system_count)})

    def to_flat_dict(self) -> dict[str, Any]:
        """JSON values by dotted name, as a run records them."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        flat: dict[str, Any] = {}
        for key, value in self.model_dump(mode="json").items():
            if not isinstance(value, dict):
                flat[key] = value
                continue
            recorded = {*_ALWAYS_RECORDED.get(key, ()), *changed.get(key, ())}
            flat |= {f"{key}.{name}": entry for name, entry in value.items() if name in recorded}
        return flat


def _describe_error(error: Mapping[str, Any]) -> str:
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return str(cause)
    location = error["loc"]
    field = Settings.model_fields.get(location[0]) if location[1:] else None
    group = type(field.default) if field and isinstance(field.default, BaseModel) else None
    name = ".".join(map(str, location[: 2 if group else 1]))
    if error["type"] == "extra_forbidden":
        return (
            f"There is no setting {name!r}. The settings are {', '.join((group or Settings).model_fields)}."
        )
    return f"The setting {name!r} cannot be {error['input']!r}. {error['msg']}."
