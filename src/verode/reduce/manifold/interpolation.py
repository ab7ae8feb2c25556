"""Interpolate tables between parameter values, by the spline with the lowest leave-one-out error."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator

from verode.arrays import Floats
from verode.regression.monomials import enumerate_exponents, evaluate_monomials
from verode.regression.parameter_laws import (
    POWER_PENALTY,
    POWERS,
    compute_log_error,
    list_allowed_powers,
    rescale_parameters,
    select_fold_indices,
)

_KERNELS_AND_DEGREES = (("cubic", 1), ("cubic", 2), ("quintic", 2), ("linear", 0))
# Of monomials in the rescaled parameters.
_RANK_TOLERANCE = 1e-9


class Spline(NamedTuple):
    """Radial basis functions, plus a polynomial, in powers of the parameters."""

    powers: tuple[float, ...]
    kernel: str
    degree: int

    def compute_weights(self, known_values: Floats, value: Floats) -> Floats:
        """(values,): the weight at `value` of the table at each of `known_values` (values, parameters)."""
        is_varied = np.ptp(known_values, axis=0) > 0
        if not is_varied.any():
            return np.ones(1)
        nodes = rescale_parameters(known_values, self.powers, known_values)[:, is_varied]
        point = rescale_parameters(value[None], self.powers, known_values)[:, is_varied]
        return RBFInterpolator(nodes, np.eye(len(nodes)), kernel=self.kernel, degree=self.degree)(point)[0]

    def is_determined(self, known_values: Floats) -> bool:
        """Whether `known_values` fix the polynomial. If not, only rounding makes SciPy raise an error."""
        is_varied = np.ptp(known_values, axis=0) > 0
        nodes = rescale_parameters(known_values, self.powers, known_values)[:, is_varied]
        exponents = np.array(list(enumerate_exponents(nodes.shape[1], self.degree)), dtype=np.int64)
        rank = np.linalg.matrix_rank(evaluate_monomials(exponents, nodes), tol=_RANK_TOLERANCE)
        return bool(rank == len(exponents))


def select_spline(known_values: Floats, tables: Floats, features: Sequence[Floats]) -> Spline:
    """The spline that best predicts the decoded samples at left-out values.

    Args:
        known_values: (values, parameters).
        tables: (values, features, modes).
        features: (samples, features) at each value.
    """
    parameter_count = known_values.shape[1]
    if len(known_values) < 3:
        varied_count = np.count_nonzero(np.ptp(known_values, axis=0))
        return Spline((1.0,) * parameter_count, "linear", int(varied_count == 1))
    gram_factors = [np.linalg.qr(columns, mode="r") / np.sqrt(len(columns)) for columns in features]
    error_floor = 1e-8 * np.sum((gram_factors[0] @ tables[0]) ** 2) + 1e-300

    def compute_cost(spline: Spline) -> float:
        squared_errors = []
        for index in select_fold_indices(known_values):
            other_values = np.delete(known_values, index, axis=0)
            if not spline.is_determined(other_values):
                return np.inf
            try:
                weights = spline.compute_weights(other_values, known_values[index])
            except (ValueError, np.linalg.LinAlgError):
                return np.inf  # Two values coincide.
            table_error = np.tensordot(np.insert(weights, index, -1.0), tables, 1)
            squared_errors.append(np.sum((gram_factors[index] @ table_error) ** 2))
        penalty = POWER_PENALTY * (set(spline.powers) != {1.0})
        return compute_log_error(np.array(squared_errors) + error_floor) + penalty

    allowed_powers = [list_allowed_powers(known_values, index) for index in range(parameter_count)]
    scalings = [tuple(power if power in allowed else 1.0 for allowed in allowed_powers) for power in POWERS]
    splines = [Spline(powers, *kernel) for powers, kernel in product(scalings, _KERNELS_AND_DEGREES)]
    return min(splines, key=compute_cost)
