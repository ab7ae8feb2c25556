"""Find rivals: systems that fit as well as the selected model, and disagree with it away from the data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice

import numpy as np

from verode.arrays import Floats
from verode.candidates.candidate import Fate, ScoredCandidate
from verode.data.trajectories import Trajectories
from verode.discovery.ranking.base import Alternative, Ranking
from verode.discovery.settings import SelectionSettings
from verode.discovery.verification import VerifierSuite
from verode.equations import System
from verode.equations.printing import format_on_one_line
from verode.model.model import Model
from verode.search.probes import Probes, compute_disagreement

_NO_SEARCH_CAVEAT = (
    "No rival was sought beyond the equations that were given or proposed: only `discover` does that, "
    "under the preset auto, with fitted constants and the transformer or the search as a proposer."
)


@dataclass(frozen=True)
class Ambiguity:
    """What keeps a verified model from being identified.

    Attributes:
        telling_start: (states,), the initial state from which one more run would best tell rivals apart.
        caveats: sentences on any cause that is not a rival model.
    """

    rivals: tuple[Model, ...] = ()
    telling_start: Floats | None = None
    caveats: tuple[str, ...] = ()


class ProbeComparison:
    """Compares systems with the selected one, by their rollouts from the probes."""

    def __init__(self, system: System, probes: Probes, settings: SelectionSettings) -> None:
        self.probes, self._settings = probes, settings
        self._reference = probes.simulate_system(system)
        self._compare_system = cache(
            lambda other: compute_disagreement(self._reference, probes.simulate_system(other))
        )

    def measure_disagreement(self, system: System) -> float:
        """The fraction of probes that disagree, less the fraction that may. It is positive for a rival."""
        is_disagreeing = self._compare_system(system) > self._settings.disagreement_threshold
        return float(is_disagreeing.mean()) - self._settings.disagreeing_probe_fraction

    def is_rival(self, system: System) -> bool:
        return self.measure_disagreement(system) > 0

    def select_telling_probe(self, rivals: Sequence[System]) -> int:
        """The index of the probe that separates the most rivals from the model by the widest margin."""
        probes, threshold = self.probes, self._settings.disagreement_threshold
        disagreements = np.array([self._compare_system(system) for system in rivals])
        # Noise hides a difference that is large only beside a probe's own small variance.
        pooled = [
            compute_disagreement(self._reference, probes.simulate_system(s), is_pooled=True) for s in rivals
        ]
        separations = np.log1p(np.clip(pooled, None, 1) / threshold).sum(axis=0)
        # An experiment in which the model itself blows up is less useful.
        separations[np.isnan(self._reference[:, -1, 0])] /= 2
        # A state that stays within [0, 1] may be a fraction, and a switch may have no other level.
        exceeds_one = probes.initial_states > 1
        is_infeasible = exceeds_one[:, probes.domain.reaches_one].any(axis=1)
        is_agreeing = ~(disagreements > threshold).any(axis=0)
        may_be_infeasible = exceeds_one[:, probes.domain.is_in_unit_interval].any(axis=1)
        # The last key sorts first.
        keys = (
            -separations,
            np.array([bool(changes) for changes in probes.changes]),
            may_be_infeasible,
            is_agreeing,
            is_infeasible,
        )
        return int(np.lexsort(keys)[0])


def find_rivals(
    model: Model,
    selected: ScoredCandidate,
    ranking: Ranking,
    suite: VerifierSuite,
    settings: SelectionSettings,
) -> Ambiguity:
    """Rivals are admissible candidates that score as well, or `model` itself with other likely constants.

    If there are none, and no verifier has a caveat, one is sought in the rest of the pool and around `model`.
    """
    comparison = ProbeComparison(model.system, ranking.probes, settings)
    contenders = [
        candidate
        for candidate in ranking.pool
        if candidate.parent is None
        and candidate is not (selected.parent or selected)
        and ranking.is_equally_good(candidate, selected)
    ]
    rivals = [c.system for c in contenders if _is_viable(c) and comparison.is_rival(c.system)]
    variant = max(_vary_constants(model, settings), key=comparison.measure_disagreement, default=None)
    if variant and comparison.is_rival(variant):
        rivals.append(variant)
    caveats = list(_describe_interpolated_parameters(selected.parent or selected, suite.data))
    if not rivals and not any(check.caveat for check in selected.checks):
        unverified = (
            Alternative(c) for c in contenders if c.fate == Fate.OUTRANKED and not c.score.rejection
        )
        sought = ranking.seek_alternatives(selected, comparison.measure_disagreement)
        if found := _verify_alternatives(chain(unverified, sought or ()), comparison, suite, settings):
            system = found.candidate.system
            rivals = [system] if comparison.is_rival(system) else []
            caveats += [_describe_better_system(system)] if found.is_better else []
        elif sought is None and settings.requires_rival_search:
            caveats.append(_NO_SEARCH_CAVEAT)
    if not rivals:
        return Ambiguity(caveats=tuple(caveats))
    probes, probe_index = comparison.probes, comparison.select_telling_probe(rivals)
    if changes := probes.changes[probe_index]:
        caveats.append(f"A run that tells the rivals apart needs {', and '.join(changes)}.")
    models = (replace(model, system=system, covariance=None) for system in rivals[: settings.max_rival_count])
    max_start = np.where(probes.domain.reaches_one, 1.0, np.inf)
    return Ambiguity(tuple(models), np.minimum(probes.initial_states[probe_index], max_start), tuple(caveats))


def _is_viable(candidate: ScoredCandidate) -> bool:
    """`chance` tests whether the data hold any law. The selected model passed it, so a rival need not."""
    return candidate.is_admissible or {check.name for check in candidate.checks if check.failed} == {"chance"}


def _verify_alternatives(
    alternatives: Iterable[Alternative],
    comparison: ProbeComparison,
    suite: VerifierSuite,
    settings: SelectionSettings,
) -> Alternative | None:
    """The first that is better or disagrees, and passes the verifiers. The search stops there."""
    relevant = (a for a in alternatives if a.is_better or comparison.is_rival(a.candidate.system))
    for alternative in islice(relevant, settings.max_rival_verification_count):
        # A copy, since the pool's fates record the selection.
        candidate = replace(alternative.candidate)
        suite.run_verifiers(candidate)
        if _is_viable(candidate):
            return alternative
    return None


def _vary_constants(model: Model, settings: SelectionSettings) -> Iterator[System]:
    """`model` with its constants moved both ways along the axes of their largest relative uncertainty."""
    if model.covariance is None:
        return
    constants = np.array(model.system.constants)
    scales = np.hypot(constants, np.sqrt(model.covariance.diagonal())).clip(1e-150)
    variances, axes = np.linalg.eigh(model.covariance / np.outer(scales, scales))
    offsets = settings.constant_deviation * (axes * np.sqrt(variances.clip(0))).T * scales
    for offset in offsets[::-1][: (settings.draw_count + 1) // 2]:
        yield model.system.with_constants(constants + offset)
        yield model.system.with_constants(constants - offset)


def _describe_interpolated_parameters(candidate: ScoredCandidate, data: Trajectories) -> Iterator[str]:
    """A polynomial with as many coefficients as a parameter has values fits any law, even an unlisted one."""
    model, symbols = candidate.additive_model, data.symbols
    for column, name in enumerate(symbols.parameters if model else ()):
        assert model
        variable_index = len(symbols.states) + column
        level_count = len({run.parameters[column] for run in data.runs})
        coefficient_counts = Counter(
            (state_index, tuple(power for power in term.powers if power[0] != variable_index), term.factor)
            for state_index, equation in model.free_equations
            for term in equation.terms
        )
        if 1 < level_count <= max(coefficient_counts.values(), default=0):
            yield f"The equations only interpolate the {level_count} values of {name}: measure at another."


def _describe_better_system(system: System) -> str:
    equations = format_on_one_line(system)
    return f"Equations that the search did not reach fit the data clearly better: {equations}."
