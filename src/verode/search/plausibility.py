"""Penalties for what physical laws seldom do. They are small, so they decide only where the data cannot."""

import numpy as np

from verode.equations import System
from verode.equations.tree import get_summands, split_coefficient
from verode.refine.shooting import FitResult
from verode.rollout import evaluate_system
from verode.search.context import ScoringContext

# A probe has blown up past this multiple of a state's magnitude, and changed sign below this one.
_BLOW_UP_RATIO, _NEGATIVE_RATIO = 100, -0.05
# A term starts to count as cancelling at this multiple of its equation's largest rate.
_CANCELLATION_RATIO = 4
_MAX_POINT_COUNT = 300


def compute_implausibility(system: System, fit: FitResult, context: ScoringContext) -> float:
    """Nats for blowing up near the data, turning positive states negative, and large terms that cancel."""
    probes, settings = context.probes, context.settings
    x = probes.simulate_system(system)
    has_blown_up = ~(np.abs(x[:, -1]) < _BLOW_UP_RATIO * probes.magnitudes).all(axis=1)
    is_negative = x < _NEGATIVE_RATIO * probes.magnitudes
    has_changed_sign = is_negative[:, :, probes.domain.is_positive].any(axis=(1, 2))
    return float(
        settings.blow_up_penalty * np.sqrt(has_blown_up.mean())
        + settings.sign_change_penalty * np.sqrt(has_changed_sign.mean())
        + settings.cancellation_weight * _measure_cancellation(system, fit)
    )


def _measure_cancellation(system: System, fit: FitResult) -> float:
    equations = [get_summands(side) for side in system.rhs]
    points = np.hstack([fit.x, fit.problem.data.conditions])[:: 1 + len(fit.x) // _MAX_POINT_COUNT]
    all_values = evaluate_system(System(system.symbols, sum(equations, ()), system.constants), points)
    blocks = np.split(all_values, np.cumsum([len(terms) for terms in equations])[:-1], axis=1)
    total = 0.0
    for terms, values in zip(equations, blocks, strict=True):
        max_rate = np.abs(values.sum(axis=1)).max()
        # A constant term absorbs a linear term's offset, which depends only on where a scale has its zero.
        if (is_constant := np.ptp(values, axis=0) == 0).any():
            is_linear = np.array([split_coefficient(term)[1].op == "variable" for term in terms])
            values = values - values.mean(axis=0) * (is_constant | is_linear)
        if max_rate:
            total += np.log1p((np.abs(values).max(axis=0) / (_CANCELLATION_RATIO * max_rate)) ** 2).sum() / 2
    return total
