"""Stepwise search: apply moves to the best candidates until none improves, or a budget is spent."""

from collections.abc import Callable, Iterable, Sequence

from verode.candidates.candidate import ScoredCandidate
from verode.candidates.proposal import Proposal
from verode.search.combination import Improvement, combine_improvements
from verode.search.moves.base import REVISION_SOURCE, MoveContext
from verode.search.ranker import CandidateRanker
from verode.search.schedules import Schedule, Step
from verode.terms.additive import AdditiveModel, ModelStructure


class StepwiseSearch:
    """Adds the candidates that it finds to `ranker`. A round is the main step on the best candidate."""

    def __init__(
        self,
        ranker: CandidateRanker,
        schedule: Schedule,
        max_rounds: int,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._ranker, self._schedule, self._max_rounds, self._progress = (
            ranker,
            schedule,
            max_rounds,
            progress,
        )
        self._round_count = 0
        # Structures that were a parent, and that were fitted, since the scoring context last changed.
        self._revised: set[ModelStructure] = set()
        self._tried: set[ModelStructure] = set()

    def run(self) -> None:
        """Search for an exact model and, if there is none, again under a model discrepancy."""
        self._search_until_converged()
        if self._max_rounds and self._ranker.enable_model_discrepancy():
            self._search_until_converged()

    def _search_until_converged(self) -> None:
        ranker, schedule = self._ranker, self._schedule
        operation_count = ranker.context.problem.solver.operation_count
        operation_limit = operation_count[0] + ranker.settings.max_operation_count
        last_round, runner_up_budget = self._round_count + self._max_rounds, self._count_runners_up()
        escaped: set[ModelStructure] = set()
        self._reset_history()
        while self._round_count < last_round and operation_count[0] < operation_limit:
            if ranker.rejection_limit_reached or not (models := self._get_revisable_models()):
                return
            previous_best, (parent, model) = ranker.best_candidate, next(iter(models.items()))
            if model.structure not in self._revised:
                self._round_count += 1
                self._progress(f"Revising the best system, round {self._round_count}")
                self._apply_steps(parent, [schedule.main_step])
            elif model.structure not in escaped:
                escaped.add(model.structure)
                self._apply_steps(parent, schedule.escape_steps)
            elif runner_up_budget and (runner_up := self._select_runner_up(models)):
                runner_up_budget -= 1
                self._apply_steps(runner_up, [schedule.main_step])
            else:
                return
            if ranker.best_candidate is not previous_best and ranker.adapt_context():
                self._reset_history()

    def _apply_steps(self, parent: ScoredCandidate, steps: Sequence[Step]) -> None:
        assert parent.fit and parent.additive_model
        model, settings = parent.additive_model, self._ranker.settings
        self._revised.add(model.structure)
        context = MoveContext(
            self._ranker.context, settings, parent.fit, lambda: list(self._get_revisable_models().values())
        )
        for step in steps:
            improvements = []
            for move in step.moves:
                children = self._fit_neighbors(
                    parent, move.propose_neighbors(parent, context), move.max_fit_count
                )
                best = min(children, key=lambda child: child.score.total, default=None)
                if best and (best.score.total < parent.score.total or not step.requires_improvement):
                    improvements.append(_extract_improvement(model, children[best], best))
            combinations = combine_improvements(model, improvements)
            proposals = (Proposal.from_additive_model(combined, REVISION_SOURCE) for combined in combinations)
            self._fit_neighbors(parent, proposals, settings.max_combination_count)

    def _fit_neighbors(
        self, parent: ScoredCandidate, neighbors: Iterable[Proposal], max_count: int
    ) -> dict[ScoredCandidate, AdditiveModel]:
        """Rank the first `max_count` untried neighbours. Returns each with its model before the fit."""
        assert parent.fit
        if self._ranker.rejection_limit_reached:
            return {}
        children: dict[ScoredCandidate, AdditiveModel] = {}
        for neighbor in neighbors:
            if len(children) == max_count:
                break
            if (model := neighbor.additive_model) and model.structure not in self._tried:
                self._tried.add(model.structure)
                if not self._ranker.context.prior.exceeds_constant_limit(model):
                    children[ScoredCandidate(neighbor)] = model
        self._ranker.add_candidates(list(children), parent.fit.x)
        return children

    def _get_revisable_models(self) -> dict[ScoredCandidate, AdditiveModel]:
        """The active candidates that are made of terms, best first."""
        return {c: c.additive_model for c in self._ranker.active_candidates if c.additive_model}

    def _reset_history(self) -> None:
        self._revised = set()
        self._tried = {model.structure for model in self._get_revisable_models().values()}

    def _count_runners_up(self) -> int:
        context, settings = self._ranker.context, self._ranker.settings
        size = context.problem.likelihood.observation_counts.sum() * max(len(context.prior.unknown_states), 1)
        return min(settings.max_runner_up_count, int(settings.runner_up_budget // size))

    def _select_runner_up(self, models: dict[ScoredCandidate, AdditiveModel]) -> ScoredCandidate | None:
        """Of the unrevised candidates that score nearly best, the one furthest from all revised ones."""
        max_score = next(iter(models)).score.total + self._ranker.settings.runner_up_margin
        distances = {
            candidate: min(_count_differing_terms(model.structure, other) for other in self._revised)
            for candidate, model in models.items()
            if candidate.score.total < max_score and model.structure not in self._revised
        }
        return max(distances, key=distances.__getitem__, default=None)


def _extract_improvement(
    parent: AdditiveModel, proposed: AdditiveModel, child: ScoredCandidate
) -> Improvement:
    """The equations in which `proposed` replaced those of `parent`, as they were then fitted in `child`."""
    assert child.additive_model
    equations = {
        index: equation
        for index, equation in child.additive_model.free_equations
        if proposed.equations[index] is not parent.equations[index]
    }
    return Improvement(child.score.total, equations)


def _count_differing_terms(first: ModelStructure, second: ModelStructure) -> int:
    return sum(len(terms ^ other_terms) for terms, other_terms in zip(first[0], second[0], strict=True))
