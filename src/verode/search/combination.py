"""Combine improvements that were found for different equations of one parent."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from verode.terms.additive import AdditiveModel, Equation


class Improvement(NamedTuple):
    """`equations` replace the parent's, by state index. `score` is that of the parent with them."""

    score: float
    equations: Mapping[int, Equation]


def combine_improvements(model: AdditiveModel, improvements: Sequence[Improvement]) -> list[AdditiveModel]:
    """Apply the improvements cumulatively, best first. Return the combinations, largest first."""
    combinations = []
    for improvement in sorted(improvements, key=attrgetter("score")):
        for state_index, equation in improvement.equations.items():
            model = model.replace_equation(state_index, equation)
        combinations.append(model)
    return list(reversed(combinations[1:]))
