"""Keep fitted candidates in order of their scores."""

from collections.abc import Callable, Iterable, Sequence

from verode.arrays import Floats
from verode.candidates.candidate import Fate, ScoredCandidate
from verode.candidates.score import UNRANKED
from verode.refine.initial_states import fit_initial_states
from verode.refine.shooting import FitResult, select_closest_fit
from verode.search.adaptation import adapt_to_fit, add_model_discrepancy
from verode.search.context import ScoringContext
from verode.search.plausibility import compute_implausibility
from verode.search.score import score_candidate
from verode.search.settings import SearchSettings


class CandidateRanker:
    """The state of a search: the current ScoringContext, and the candidates that were scored in it.

    Args:
        is_rejected: whether a verifier fails a candidate. It is asked of each new best candidate.
        fits_constants: if false, only the initial states are fitted.
        adapts_context: if false, `context` never changes, so scores compare with others from it.

    Attributes:
        candidates: every candidate that was added.
        active_candidates: those whose scores compare in `context`, best first, one for each structure.
    """

    def __init__(
        self,
        context: ScoringContext,
        settings: SearchSettings,
        is_rejected: Callable[[ScoredCandidate], bool] = lambda _: False,
        fits_constants: bool = True,
        adapts_context: bool = True,
    ) -> None:
        self.context, self.settings = context, settings
        self.candidates: list[ScoredCandidate] = []
        self.active_candidates: list[ScoredCandidate] = []
        self._is_rejected, self._fits_constants = is_rejected, fits_constants
        self._adapts_context = adapts_context
        # Both need rollouts, so each is computed once for a fit.
        self._rejections: dict[FitResult | None, bool] = {}
        self._implausibilities: dict[FitResult, float] = {}

    @property
    def best_candidate(self) -> ScoredCandidate | None:
        return self.active_candidates[0] if self.active_candidates else None

    @property
    def rejection_limit_reached(self) -> bool:
        return sum(self._rejections.values()) >= self.settings.max_rejection_count

    def add_candidates(
        self, candidates: Sequence[ScoredCandidate], initial_state_guess: Floats | None = None
    ) -> None:
        """Fit and rank `candidates`, of which the most promising come first."""
        self.candidates += candidates
        self._fit_candidates(candidates, initial_state_guess)

    def adapt_context(self) -> bool:
        """Adapt the noise and the segments to the best candidate. True if only the best few stay active."""
        if not self._adapts_context or not (best := self.best_candidate) or not best.fit:
            return False
        self.context, fit, invalidates_scores = adapt_to_fit(
            self.context, best.fit, self._compute_bounds(best), self.settings
        )
        if fit is None:
            return False
        self._record_fit(best, fit)
        if invalidates_scores:
            self._restart_ranking(self.active_candidates[: self.settings.refit_count], fit.x)
        else:
            self._rank_candidates(self.active_candidates)
        return invalidates_scores

    def enable_model_discrepancy(self) -> bool:
        """If no candidate reaches the noise, rank the best and the simplest again under a discrepancy."""
        if not self._adapts_context or not (best := self.best_candidate) or not (fit := best.fit):
            return False
        if not (context := add_model_discrepancy(self.context, fit)):
            return False
        self.context, count = context, self.settings.refit_count // 2
        fitted = [c for c in self.candidates if c.fit and c.fate != Fate.DUPLICATE]
        simplest = sorted(fitted, key=self._compute_complexity_penalty)[:count]
        self._restart_ranking(dict.fromkeys([*self.active_candidates[:count], *simplest]), fit.x)
        self.adapt_context()
        return True

    def _restart_ranking(self, candidates: Iterable[ScoredCandidate], initial_state_guess: Floats) -> None:
        for candidate in self.active_candidates:
            candidate.score = UNRANKED
        self.active_candidates = []
        self._fit_candidates(candidates, initial_state_guess)

    def _fit_candidates(self, candidates: Iterable[ScoredCandidate], guess: Floats | None) -> None:
        fitted = []
        for index, candidate in enumerate(candidates):
            may_retry = index < self.settings.continuation_count or not candidate.additive_model
            if fit := self._fit_candidate(candidate, guess, may_retry):
                self._record_fit(candidate, fit)
                fitted.append(candidate)
            elif not candidate.fit:
                candidate.fate = Fate.DIVERGED
        self.active_candidates += fitted
        self._rank_candidates(fitted)

    def _fit_candidate(
        self, candidate: ScoredCandidate, guess: Floats | None, may_retry: bool
    ) -> FitResult | None:
        problem, bounds = self.context.problem, self._compute_bounds(candidate)
        system = candidate.system if self._fits_constants else candidate.system.freeze_constants()
        fit = problem.fit(system, guess, bounds)
        if guess is None and not candidate.additive_model and (not fit or fit.reduced_chi_square.max() > 1):
            fit = select_closest_fit(fit, problem.fit(system, fit_initial_states(problem, system), bounds))
        if not may_retry or problem.segment_length <= problem.settings.min_segment_length:
            return fit
        if fit and fit.unexplained_fractions.max() <= self.settings.poor_fit_fraction:
            return fit
        return select_closest_fit(fit, problem.fit_by_continuation(system, bounds))

    def _record_fit(self, candidate: ScoredCandidate, fit: FitResult) -> None:
        candidate.fit = fit
        if self._fits_constants:
            candidate.proposal = candidate.proposal.with_constants(fit.system.constants)

    def _compute_bounds(self, candidate: ScoredCandidate) -> Floats | None:
        return candidate.proposal.compute_bounds() if self._fits_constants else None

    def _compute_complexity_penalty(self, candidate: ScoredCandidate) -> float:
        assert candidate.fit
        score = score_candidate(candidate.proposal, candidate.fit, self.context)
        return score.structure + score.constants

    def _rank_candidates(self, changed: Sequence[ScoredCandidate]) -> None:
        for candidate in changed:
            assert candidate.fit
            candidate.score = score_candidate(candidate.proposal, candidate.fit, self.context)
            self._apply_rejection(candidate)
        self._penalise_contenders(changed)
        self._sort_candidates()
        self._screen_best_candidates()

    def _penalise_contenders(self, changed: Sequence[ScoredCandidate]) -> None:
        settings = self.context.settings
        margin = settings.contender_margin + settings.rejection_penalty * any(self._rejections.values())
        best_total = min((candidate.score.total for candidate in self.active_candidates), default=0.0)
        for candidate in changed:
            if (fit := candidate.fit) and candidate.score.total < best_total + margin:
                if fit not in self._implausibilities:
                    self._implausibilities[fit] = compute_implausibility(candidate.system, fit, self.context)
                candidate.score = candidate.score._replace(implausibility=self._implausibilities[fit])

    def _screen_best_candidates(self) -> None:
        for _ in range(self.settings.max_screened_count):
            if not (best := self.best_candidate) or best.fit in self._rejections:
                return
            self._rejections[best.fit] = self._is_rejected(best)
            self._apply_rejection(best)
            self._sort_candidates()

    def _apply_rejection(self, candidate: ScoredCandidate) -> None:
        if self._rejections.get(candidate.fit):
            candidate.score = candidate.score._replace(rejection=self.context.settings.rejection_penalty)

    def _sort_candidates(self) -> None:
        """Of the candidates that share a structure, only the best stays active."""
        best_by_structure: dict[object, ScoredCandidate] = {}
        for candidate in sorted(self.active_candidates, key=lambda candidate: candidate.score.total):
            is_first = (
                best_by_structure.setdefault(self._compute_structure_key(candidate), candidate) is candidate
            )
            candidate.fate = Fate.OUTRANKED if is_first else Fate.DUPLICATE
        self.active_candidates = list(best_by_structure.values())

    def _compute_structure_key(self, candidate: ScoredCandidate) -> object:
        """Fitted copies of one expression converge, and would displace its rivals from the shortlist."""
        if candidate.additive_model:
            return candidate.additive_model.structure
        if self._fits_constants:
            return candidate.system.compute_structure_key(), len(candidate.system.constants)
        return candidate
