"""Runs in which a state is exactly zero throughout, and the terms that would move it away from zero there."""

from functools import cache

import numpy as np

from verode.arrays import Floats
from verode.data.estimation import EstimationData
from verode.data.runs import flag_zero_runs
from verode.data.windows import select_evenly_spaced_indices
from verode.terms.additive import NonlinearFactor, TermStructure, evaluate_monomial

# Points of the zero runs, and of all runs, at which a term is evaluated.
_POINT_COUNT = 64
# A term below this fraction of its largest magnitude is zero but for rounding, as sin(3.141593) is.
_RELATIVE_TOLERANCE = 1e-6


class ZeroRuns:
    """The runs in which one state stays at zero, so that its rate is zero at each of their samples.

    The samples include the parameters and inputs: a term in an input that is zero in those runs vanishes.
    """

    def __init__(self, zero_points: Floats, all_points: Floats) -> None:
        zero_points, all_points = (
            points[select_evenly_spaced_indices(len(points), _POINT_COUNT)]
            for points in (zero_points, all_points)
        )
        self._zero_count, self._points = len(zero_points), np.vstack([zero_points, all_points])
        self._get_factor_values = cache(self._evaluate_factor)
        self.is_vanishing = cache(self._is_vanishing)

    def _is_vanishing(self, structure: TermStructure) -> bool:
        """Whether the term is zero on the runs, for some starting value of its nonlinear parameters."""
        powers, factor = structure
        with np.errstate(all="ignore"):
            values = np.abs(evaluate_monomial(powers, self._points) * self._get_factor_values(factor))
        scales = np.where(np.isfinite(values), values, 0.0).max(axis=1)
        return bool((values[:, : self._zero_count].max(axis=1) <= _RELATIVE_TOLERANCE * scales).any())

    def _evaluate_factor(self, factor: NonlinearFactor | None) -> Floats:
        """(starts, points)."""
        return factor.evaluate(self._points, factor.grid) if factor else np.ones((1, len(self._points)))


def find_zero_runs(data: EstimationData) -> dict[int, ZeroRuns]:
    """By state index, for each state that is zero throughout some of the runs but not all of them.

    A hidden velocity is zero wherever its position is.
    """
    is_zero_sample = flag_zero_runs(data.data.runs)[:, np.arange(data.data.x.shape[1]) % data.measured_count]
    points = data.variables.copy()
    # A smoother leaves rounding errors in the zeros.
    points[:, : is_zero_sample.shape[1]][is_zero_sample] = 0.0
    return {
        state_index: ZeroRuns(points[is_zero], points)
        for state_index, is_zero in enumerate(is_zero_sample.T)
        if is_zero.any()
    }
