"""The prior over model structures: the library's terms that the knowledge allows, and their costs."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.equations import Symbols
from verode.terms.additive import AdditiveModel, Equation, TermStructure, compute_degree, count_constants
from verode.terms.constraints import TermConstraints
from verode.terms.families import TermFamily
from verode.terms.knowledge import Knowledge
from verode.terms.library import TermLibrary
from verode.terms.settings import LibrarySettings
from verode.terms.zero_runs import find_zero_runs


def collect_reuse_keys(structures: Iterable[TermStructure]) -> set[object]:
    """What makes other terms of a system cheaper: these terms themselves, and their families or degrees."""
    return {key for structure in structures for key in (structure, _get_kind(structure))}


def _get_kind(structure: TermStructure) -> str | int:
    powers, factor = structure
    return factor.family if factor else compute_degree(powers)


def _count_columns(structure: TermStructure) -> int:
    return len(structure[1].grid) if structure[1] else 1


def _is_kinematic(state_index: int, equation: Equation) -> bool:
    """Whether the equation says only that this state's rate is proportional to another variable."""
    match [term.structure for term in equation.terms]:
        case [(((variable_index, 1),), None)]:
            return variable_index != state_index
    return False


def _compute_constant_limits(data: EstimationData) -> list[int]:
    """For each state, the most constants that leave its values outnumbering them and the initial values.

    A hidden velocity and its position are fitted to the same values, with two initial values in each run.
    """
    counts_by_run = np.array([np.isfinite(run.x).sum(axis=0) for run in data.data.runs])
    order = counts_by_run.shape[1] // data.measured_count
    spare_counts = (counts_by_run[:, : data.measured_count] - order).clip(0).sum(axis=0)
    return (spare_counts - 1).clip(0).tolist() * order


class Prior:
    """The costs of terms and of whole models, as negative log odds in nats.

    Args:
        symbols: the variables' names.
        points: (points, variables), the denoised states with their parameters and inputs.
        knowledge: what the user requires or rules out.
        labels: the user's header for each symbol, which `knowledge` may use.
        max_degree: if given, there are only monomials up to this degree, and `user_families`.
        user_families: offered besides the built-in ones.
        settings: of the library, the costs, and the regressions that use this prior.
        data: if given, it limits each equation's constants, and its runs at zero make some terms unlikely.

    Attributes:
        known: the given right-hand sides, by state index.
        required: the terms that an equation must hold, by state index.
        get_term_costs: maps a state index to the costs of the terms on offer for it, cheapest first.
        select_structures: `_select_structures`, cached.
    """

    def __init__(
        self,
        symbols: Symbols,
        points: Floats,
        knowledge: Knowledge | None = None,
        labels: Mapping[str, str] | None = None,
        max_degree: int | None = None,
        user_families: Sequence[TermFamily] = (),
        settings: LibrarySettings | None = None,
        data: EstimationData | None = None,
    ) -> None:
        self.library = TermLibrary(symbols, points, max_degree, user_families, settings)
        self.symbols, self.settings = symbols, self.library.settings
        self._constraints = TermConstraints(knowledge or Knowledge(), symbols, labels or {}, points)
        self.known, self.required = self._constraints.known, self._constraints.required
        self._kind_weights: dict[object, float] = {f.name: f.weight for f in self.library.families}
        self._kind_weights.update(enumerate(self.settings.degree_weights))
        self.get_term_costs = cache(self._compute_term_costs)
        self.select_structures = cache(self._select_structures)
        self._constant_limits = _compute_constant_limits(data) if data else None
        self._zero_runs = find_zero_runs(data) if data else {}

    @property
    def unknown_states(self) -> list[int]:
        return [index for index in range(len(self.symbols.states)) if index not in self.known]

    def get_constant_limit(self, state_index: int) -> float:
        """The most constants of one equation. With more, a candidate could interpolate the state's values."""
        return self._constant_limits[state_index] if self._constant_limits else math.inf

    def exceeds_constant_limit(self, model: AdditiveModel) -> bool:
        return any(
            count_constants(equation.terms) > self.get_constant_limit(index)
            for index, equation in model.free_equations
        )

    def _select_structures(
        self, state_index: int, row_count: int, *, is_polynomial: bool = False
    ) -> list[TermStructure]:
        """The likeliest terms that a regression of `row_count` rows has room for, and all of the user's."""
        structures: Iterable[TermStructure] = self.get_term_costs(state_index)
        if is_polynomial:
            monomials = [s for s in structures if s[1] is None and compute_degree(s[0]) <= 3]
            structures = monomials[: self.settings.max_polynomial_term_count]
        free_column_count, selected = self._compute_column_limit(row_count), []
        for structure in structures:
            if self.library.get_user_family(structure):
                selected.append(structure)
            elif free_column_count > 0:
                selected.append(structure)
                free_column_count -= _count_columns(structure)
            elif not self.library.user_families:
                break
        return selected

    def describe_omissions(self, row_count: int) -> list[str]:
        """Notes for the user on what regressions of `row_count` rows cannot offer."""
        offered = [structure for index in self.unknown_states for structure in self.get_term_costs(index)]
        selected_count = sum(len(self.select_structures(index, row_count)) for index in self.unknown_states)
        omissions = self.library.describe_omissions()
        if selected_count < len(offered):
            is_memory_bound = self._compute_column_limit(row_count) < self.settings.max_column_count
            setting = "max_matrix_entry_count" if is_memory_bound else "max_column_count"
            cut_count = len(offered) - selected_count
            cut_terms = f"the {cut_count} least likely of {len(offered)} terms over all equations"
            omissions.insert(0, f"{cut_terms} (library.{setting})")
        notes = [f"The term library was cut. It omits {'; '.join(omissions)}."] if omissions else []
        if constant_limits := [
            f"{limit} for {self.symbols.states[index]}"
            for index in self.unknown_states
            if (limit := self.get_constant_limit(index)) < self.settings.max_term_count
        ]:
            notes.append(
                "The values must outnumber the unknowns, so an equation's constants were limited to "
                f"{', '.join(constant_limits)}."
            )
        offered_families = set(map(self.library.get_user_family, offered))
        return notes + [
            f"The term {family.formula!r} was not offered: there are no variables on which it is finite, "
            "within its domain and allowed by the knowledge."
            for family in self.library.user_families
            if family not in offered_families
        ]

    def compute_cost(self, model: AdditiveModel) -> float:
        """The cost of a model's structure. Its constants have a penalty of their own."""
        equations = model.free_equations
        total = sum(self.compute_length_penalty(len(equation.terms)) for _, equation in equations)
        uses = [(index, term.structure) for index, equation in equations for term in equation.terms]
        reuse_keys: set[object] = set()
        # The likeliest use of a term or a kind gets no discount, so the order of the equations is irrelevant.
        for state_index, structure in sorted(uses, key=lambda use: self.compute_term_cost(*use)):
            total += self.compute_term_cost(state_index, structure, reuse_keys)
            reuse_keys |= collect_reuse_keys([structure])
        kinematic_count = sum(_is_kinematic(index, equation) for index, equation in equations)
        return total - self.settings.kinematic_discount * min(kinematic_count, len(model.equations) // 2)

    def compute_term_cost(
        self, state_index: int, structure: TermStructure, reuse_keys: Collection[object] = ()
    ) -> float:
        """`reuse_keys` are those that `collect_reuse_keys` gives for the system's other terms."""
        cost = self.get_term_costs(state_index).get(structure, self.settings.unlisted_term_cost)
        if reuse_keys:
            cost = self._discount_reuse(cost, structure, reuse_keys)
        if (zero_runs := self._zero_runs.get(state_index)) and not zero_runs.is_vanishing(structure):
            cost += self.settings.zero_run_cost
        return cost

    def compute_length_penalty(self, term_count: int) -> float:
        return self.settings.length_penalty * term_count * (term_count - 1) / 2

    def _discount_reuse(self, cost: float, structure: TermStructure, reuse_keys: Collection[object]) -> float:
        if (kind := _get_kind(structure)) in reuse_keys:
            cost -= max(0.0, math.log(self.settings.reused_kind_weight / self._kind_weights.get(kind, 1.0)))
        return min(cost, self.settings.reuse_cost) if structure in reuse_keys else cost

    def _compute_column_limit(self, row_count: int) -> int:
        return min(self.settings.max_column_count, self.settings.max_matrix_entry_count // row_count)

    def _compute_term_costs(self, state_index: int) -> dict[TermStructure, float]:
        costs = {term.structure: 0.0 for term in self.required.get(state_index, [])}
        for structure, odds in sorted(self.library.get_odds(state_index).items(), key=lambda item: -item[1]):
            if self._constraints.is_allowed(structure, state_index):
                costs[structure] = -math.log(odds)
        return costs
