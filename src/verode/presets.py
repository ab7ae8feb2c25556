"""The two compositions of a discovery. No other module knows a preset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from verode.data.positions import unwrap_angles
from verode.data.trajectories import Trajectories
from verode.discovery.pipeline import Pipeline
from verode.discovery.ranking.evidence import RankByEvidence
from verode.discovery.ranking.loss import RankByLoss
from verode.discovery.refinement import LeastSquaresRefiner, NelderMeadRefiner, Refiner
from verode.discovery.selection import ModelSelector
from verode.discovery.settings import Settings
from verode.errors import InputError
from verode.propose.registry import ProposerSet, build_proposers
from verode.propose.windows import PerWindowProposer
from verode.refine.likelihood import GaussianLikelihood
from verode.refine.shooting import Estimator
from verode.rollout.solver import ExplicitSolver
from verode.search.schedules import build_full_schedule, build_pruning_schedule
from verode.verifiers.behaviour.suite import build_behaviour_verifiers
from verode.verifiers.limit_cycle.long_term import build_long_term_verifiers
from verode.verifiers.parameter import ParameterVerifier
from verode.verifiers.user import UserVerifiers, guard_user_verifiers

if TYPE_CHECKING:
    from verode.fields.pipeline import FieldPipeline

DEFAULT_PRESET = "auto"


@dataclass(frozen=True)
class Preset:
    """A named composition.

    Attributes:
        compose: builds the pipeline from the settings, the proposers that they name, and the estimator.
        defaults: the settings that differ from those of `Settings`.
        preprocess: what is done to measurements first, and so to validation data too.
        reduction: the kind of reduction for a field.
        seeds_fields: whether a field's pool starts with systems regressed on its coordinates.
    """

    compose: Callable[[Settings, ProposerSet, Estimator], Pipeline]
    reduction: str
    seeds_fields: bool
    defaults: Mapping[str, Any] = field(default_factory=dict)
    preprocess: Callable[[Trajectories], Trajectories] = lambda data: data


def _compose_auto(settings: Settings, proposers: ProposerSet, estimator: Estimator) -> Pipeline:
    """Propose from all runs together, rank by evidence, revise the terms, and verify what the data show."""
    build_schedule = build_full_schedule if "search" in settings.proposers else build_pruning_schedule
    return Pipeline(
        settings,
        proposers.proposers,
        RankByEvidence(settings, estimator, build_schedule, restarts_from_zero=proposers.has_terms),
        ModelSelector(settings, _build_refiner(settings, estimator), replaces_rejected=True),
        [*build_behaviour_verifiers(settings.verifiers), ParameterVerifier(requires_dependence=False)],
    )


def _compose_paper(settings: Settings, proposers: ProposerSet, estimator: Estimator) -> Pipeline:
    """Decode each window alone, rank by rollout loss, and verify a limit cycle (arXiv 2608.02662)."""
    return Pipeline(
        settings,
        [PerWindowProposer(proposers.proposers, settings.decoded)],
        RankByLoss(settings, estimator.solver),
        ModelSelector(settings, _build_refiner(settings, estimator), refines_all_parametric=True),
        [*build_long_term_verifiers(settings.verifiers), ParameterVerifier(requires_dependence=True)],
        denoise=False,
        advice=("The paper preset presumes one limit cycle. The default, auto, suits other behaviour too.",),
    )


PRESETS = {
    "auto": Preset(_compose_auto, reduction="manifold", seeds_fields=True, preprocess=unwrap_angles),
    "paper": Preset(
        _compose_paper,
        reduction="pod",
        seeds_fields=False,
        defaults={
            "proposers": ("transformer",),
            "temperature": 0.1,
            "refine": "nelder-mead",
            "rounds": 0,
            "order": 1,
            "noise": {"enabled": False},
        },
    ),
}


def get_preset(name: Any) -> Preset:
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"The setting 'preset' cannot be {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]


def create_settings(**options: Any) -> Settings:
    """Validate `options` over the defaults of the preset that they name."""
    name = DEFAULT_PRESET if options.get("preset") is None else options["preset"]
    return Settings.from_options({"preset": name, **get_preset(name).defaults}, options)


def compose_pipeline(settings: Settings, verifiers: UserVerifiers = None) -> Pipeline:
    """The pipeline for trajectories. `verifiers` are the user's own."""
    preset, user_verifiers = get_preset(settings.preset), guard_user_verifiers(verifiers)
    proposers = build_proposers(
        settings.proposers, settings.beam, settings.temperature, settings.odeformer_checkpoint
    )
    fitting = settings.fitting
    solver = ExplicitSolver(max_steps=fitting.max_steps, max_steps_per_sample=fitting.max_steps_per_sample)
    pipeline = preset.compose(settings, proposers, Estimator(GaussianLikelihood, solver, fitting))
    return replace(
        pipeline, user_verifiers=user_verifiers, preprocess=preset.preprocess, backbone=proposers.backbone
    )


def compose_field_pipeline(settings: Settings, verifiers: UserVerifiers = None) -> "FieldPipeline":
    """The pipeline for snapshots, which reduces them and discovers equations for the coordinates."""
    from verode.fields.pipeline import FieldPipeline

    preset = get_preset(settings.preset)
    compose_latent = partial(compose_pipeline, verifiers=guard_user_verifiers(verifiers))
    return FieldPipeline(settings, compose_latent, preset.reduction, preset.seeds_fields)


def _build_refiner(settings: Settings, estimator: Estimator) -> Refiner | None:
    if settings.refine == "least-squares":
        return LeastSquaresRefiner(estimator, settings.refine_iterations)
    return NelderMeadRefiner(settings.refine_iterations) if settings.refine == "nelder-mead" else None
