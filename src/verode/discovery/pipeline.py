"""A discovery as a composition of objects: propose, rank, verify, select, refine, and verify again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from verode.data.noise import NoiseStructure
from verode.data.screening import Measurements
from verode.data.trajectories import Trajectories
from verode.discovery.measurements import build_noise_model, prepare_measurements
from verode.discovery.noise_selection import select_noise_model
from verode.discovery.order import select_model_order
from verode.discovery.pool import collect_proposals
from verode.discovery.ranking.base import Progress, RankingMethod
from verode.discovery.result import Discovery
from verode.discovery.rivals import Ambiguity, find_rivals
from verode.discovery.selection import ModelSelector
from verode.discovery.settings import Settings
from verode.discovery.verification import VerifierSuite
from verode.equations import System, parse_systems
from verode.errors import InputError
from verode.propose.base import Proposer
from verode.propose.problem import DiscoveryProblem
from verode.threads import limit_blas_threads
from verode.verifiers.base import Verifier
from verode.verifiers.known.suite import build_knowledge_verifiers


@dataclass(frozen=True)
class Pipeline:
    """The steps of a discovery. `verode.presets` composes them.

    Attributes:
        verifiers: the tests against the data. `verifiers.enabled: false` skips them and the ranking's own.
        user_verifiers: run last, and always.
        preprocess: applied to the measurements first.
        denoise: see DiscoveryProblem.
        backbone: names the pretrained models among the proposers.
        advice: what the report adds if nothing is verified.
    """

    settings: Settings
    proposers: Sequence[Proposer]
    ranking_method: RankingMethod
    selector: ModelSelector
    verifiers: Sequence[Verifier]
    user_verifiers: Sequence[Verifier] = ()
    preprocess: Callable[[Trajectories], Trajectories] = lambda data: data
    denoise: bool = True
    backbone: str = "none"
    advice: tuple[str, ...] = ()

    def discover(
        self, data: Trajectories, systems: Sequence[System] = (), progress: Progress | None = None
    ) -> Discovery:
        """`systems` and the `equations` setting join the pool. `progress` is called with each step's name."""
        if not (systems or self.settings.equations or self.settings.proposers):
            raise InputError("There are no candidates: name a proposer, or give equations.")
        with limit_blas_threads(), np.errstate(all="ignore"):
            measurements = prepare_measurements(data, self.preprocess, self.settings, systems)
            discover_from = partial(self._discover_at_best_order, systems, progress or (lambda _: None))
            return select_noise_model(discover_from, measurements, self.settings.noise)

    def build_problem(
        self, measurements: Trajectories, order: int, noise_structure: NoiseStructure | None = None
    ) -> DiscoveryProblem:
        settings = self.settings
        return DiscoveryProblem(
            measurements,
            order,
            self.denoise,
            settings.knowledge,
            settings.max_degree,
            settings.windows,
            settings.window_samples,
            settings.fitting,
            settings.terms,
            settings.library,
            noise_structure,
        )

    def _discover_at_best_order(
        self, systems: Sequence[System], progress: Progress, measurements: Measurements
    ) -> Discovery:
        discover_at_order = partial(self._discover_at_order, measurements, systems, progress)
        has_given = bool(systems or self.settings.equations)
        return select_model_order(discover_at_order, measurements, self.settings, has_given)

    def _discover_at_order(
        self, measurements: Measurements, systems: Sequence[System], progress: Progress, order: int
    ) -> Discovery:
        settings = self.settings
        problem = self.build_problem(measurements.bounded_data, order, measurements.structure)
        data = problem.data
        parsed = [s for text in settings.equations for s in parse_systems(text, data.symbols, data.labels)]
        given = [*systems, *parsed]
        verifiers = self.build_verifiers(problem, has_given=bool(given))
        if settings.proposers:
            progress("Proposing equations")
        proposals = collect_proposals(problem, given, self.proposers, settings.seed)
        ranking = self.ranking_method.rank_proposals(problem, proposals, verifiers, progress)

        shortlist = self.selector.build_shortlist(ranking.pool)
        ranking_verifiers = ranking.build_verifiers(shortlist) if settings.verifiers.enabled else []
        suite = VerifierSuite([*ranking_verifiers, *verifiers], data)
        progress(f"Verifying a shortlist of {len(shortlist)}")
        self.selector.verify_shortlist(shortlist, ranking, suite)
        selected = self.selector.select_candidate(problem, ranking, suite)

        # At order 2 `data` may be a subsample, in which a variable could seem fixed.
        best = replace(
            (selected or ranking.pool[0]).to_model(data), fixed_values=measurements.data.find_fixed_values()
        )
        ambiguity = (
            find_rivals(best, selected, ranking, suite, settings.selection) if selected else Ambiguity()
        )
        if settings.has_term_proposer:
            data = data.with_notes(*problem.prior.describe_omissions(problem.estimation_data.data.samples))
        fit = (selected or ranking.pool[0]).fit
        noise_model = build_noise_model(measurements, fit.problem.data if fit else problem.estimation_data)
        return Discovery(
            best,
            ranking.pool,
            data,
            problem.windows,
            settings,
            self.backbone,
            ambiguity,
            self.advice,
            noise_model,
        )

    def build_verifiers(self, problem: DiscoveryProblem, has_given: bool) -> list[Verifier]:
        """All but the ranking's own: the tests against the data, those of the knowledge, and the user's."""
        settings = self.settings
        # Proposals hold the kinematic equations of order 2 by construction, and given systems may not.
        knowledge = problem.knowledge if has_given else problem.user_knowledge
        return [
            *(self.verifiers if settings.verifiers.enabled else ()),
            *build_knowledge_verifiers(problem.data, knowledge, settings.verifiers),
            *self.user_verifiers,
        ]
