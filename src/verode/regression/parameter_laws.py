"""How each coefficient of an equation varies with the parameters, selected by leave-one-out validation.

`known_values` is always (values, parameters): the distinct parameter values at which there are data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial.polynomial import polypow
from scipy.linalg import solve_triangular

from verode.arrays import Floats, Ints
from verode.data.windows import select_evenly_spaced_indices
from verode.regression.least_squares import factorise_ridge
from verode.regression.monomials import enumerate_exponents, evaluate_monomials

POWERS = (1.0, 0.0, -0.5, -1.0, 0.5)
"""A parameter p enters as p**power, and 0 stands for log p. Only a positive parameter has the choice."""
MAX_DEGREE = 6
# Penalties are in units of log(error).
COEFFICIENT_PENALTY = 0.02
POWER_PENALTY = 0.05
ERROR_FLOOR = 1e-4
"""Relative errors below this count as equal."""
MAX_TERMS_WITH_OWN_POWER = 8
MAX_FOLDS = 9
_ROUNDING_TOLERANCE = 1e-6
# Of unit columns. It is far below ERROR_FLOOR, and keeps collinear parameters from amplifying rounding error.
_DAMPING = 1e-7


@dataclass(frozen=True)
class ParameterLaw:
    """A polynomial in powers of the parameters.

    Attributes:
        powers: for each parameter, one of POWERS.
        degrees: the highest degree in each parameter.
        total_degree: the highest total degree, or -1 for the zero polynomial.
    """

    powers: tuple[float, ...]
    degrees: tuple[int, ...]
    total_degree: int

    @cached_property
    def exponents(self) -> Ints:
        """(coefficients, parameters), in lexicographic order."""
        degrees = np.array(self.degrees, np.int64)
        used_indices = np.flatnonzero(degrees)
        rows = sorted(enumerate_exponents(len(used_indices), self.total_degree))
        exponents = np.zeros((len(rows), len(degrees)), np.int64)
        exponents[:, used_indices] = np.reshape(rows, (len(rows), len(used_indices)))
        return exponents[(exponents <= degrees).all(axis=1)]

    def evaluate_basis(self, values: Floats, known_values: Floats) -> Floats:
        """(points, parameters) to (points, coefficients)."""
        return evaluate_monomials(self.exponents, rescale_parameters(values, self.powers, known_values))

    def format_expression(self, coefficients: Floats, names: Sequence[str], known_values: Floats) -> str:
        """The polynomial in the user's own units, expanded so that its constants are independent.

        A term that is only the rounding error of the expansion is omitted.
        """
        centres, half_ranges = _compute_ranges(known_values, self.powers)
        expanded = np.zeros([degree + 1 for degree in self.degrees])
        for exponents, coefficient in zip(self.exponents, coefficients, strict=True):
            term = np.array(coefficient)
            for exponent, centre, half_range in zip(exponents, centres, half_ranges, strict=True):
                term = np.multiply.outer(term, polypow([-centre / half_range, 1 / half_range], exponent))
            expanded[tuple(map(slice, term.shape))] += term
        max_monomials = evaluate_monomials(self.exponents, (np.abs(centres) + half_ranges)[None])[0]
        magnitudes = np.abs(expanded[*self.exponents.T] * max_monomials)
        terms = []
        for exponents in self.exponents[magnitudes >= _ROUNDING_TOLERANCE * np.abs(coefficients).max()]:
            factors = map(_format_factor, names, self.powers, exponents)
            terms.append(repr(float(expanded[tuple(exponents)])) + "".join(factors))
        return f"({' + '.join(terms)})"


class ParametricRegression:
    """targets = columns @ coefficients at several parameter values, where each coefficient follows a law.

    Args:
        known_values: (values, parameters), all different.
        columns: (rows, terms) at each value.
        targets: (rows,) at each value.
    """

    def __init__(self, known_values: Floats, columns: Sequence[Floats], targets: Sequence[Floats]) -> None:
        self.known_values, self.term_count = known_values, columns[0].shape[1]
        self._distinct_counts = _count_distinct_values(known_values)
        # A QR factor replaces the rows at each value, scaled so that residuals are relative.
        factors = np.zeros((len(known_values), self.term_count + 1, self.term_count + 1))
        for factor, matrix, target in zip(factors, columns, targets, strict=True):
            triangle = np.asarray(np.linalg.qr(np.column_stack([matrix, target]), mode="r"))
            factor[: len(triangle)] = triangle / (np.linalg.norm(target) or 1.0)
        self._columns, self._targets = factors[:, :-1, :-1], factors[:, :-1, -1]
        # A residual that no law explains affects their comparison only as far as it moves the coefficients.
        leverages = np.minimum(1.0, 10 * self.term_count / np.array([len(target) for target in targets]))
        self._squared_error_floors = factors[:, -1, -1] ** 2 * leverages + ERROR_FLOOR**2

    def fit_coefficients(self, laws: Sequence[ParameterLaw]) -> list[Floats]:
        """For each term, the coefficients of its law."""
        solution = _solve_stacked_design(self._build_design(laws), self._targets)
        return np.split(solution, np.cumsum([len(law.exponents) for law in laws])[:-1])

    def compute_validation_errors(self, laws: Sequence[ParameterLaw]) -> Floats:
        """(folds,): the relative error at a value of a fit to the others, beyond that of its own fit."""
        design, exponents = self._build_design(laws), np.concatenate([law.exponents for law in laws])
        errors = []
        for index in select_fold_indices(self.known_values):
            is_training = np.arange(len(self.known_values)) != index
            # A law that interpolates all values is scored at the highest degree that the others determine.
            is_determined = (exponents < _count_distinct_values(self.known_values[is_training])).all(axis=1)
            solution = _solve_stacked_design(
                design[is_training][:, :, is_determined], self._targets[is_training]
            )
            errors.append(np.linalg.norm(design[index][:, is_determined] @ solution - self._targets[index]))
        return np.array(errors)

    def select_laws(self) -> list[ParameterLaw]:
        """Select one law for all terms, then a law of its own, or none, for each term that gains by it."""
        parameter_count = self.known_values.shape[1]
        shared = ParameterLaw((1.0,) * parameter_count, (0,) * parameter_count, 0)
        for _ in range(parameter_count):
            for parameter_index in range(parameter_count):
                options = list(dict.fromkeys(self._enumerate_variants(shared, parameter_index)))
                shared = options[self._select_option([[law] * self.term_count for law in options])]
        options = [replace(shared, total_degree=degree) for degree in range(-1, shared.total_degree + 1)]
        if parameter_count == 1 and self.term_count <= MAX_TERMS_WITH_OWN_POWER:
            options = list(dict.fromkeys([*options, *self._enumerate_variants(shared, 0)]))
        laws = [shared] * self.term_count
        for term in reversed(range(self.term_count)):
            trials = [[*laws[:term], law, *laws[term + 1 :]] for law in options]
            laws = trials[self._select_option(trials)]
        return laws

    def format_coefficients(self, names: Sequence[str]) -> list[str]:
        """Select and fit the laws. Each is an expression in `names`, or empty for a term that is dropped."""
        laws = self.select_laws()
        return [
            law.format_expression(coefficients, names, self.known_values) if len(coefficients) else ""
            for law, coefficients in zip(laws, self.fit_coefficients(laws), strict=True)
        ]

    def _select_option(self, options: Sequence[Sequence[ParameterLaw]]) -> int:
        """The index of the option that agrees best with all of them, each weighted by its validation error.

        Among many laws and few values, the lowest error is often due to chance.
        """
        costs = np.array([self._compute_cost(laws) for laws in options])
        if len(self.known_values) < 3:
            return int(costs.argmin())
        probe_values = _build_probe_values(self.known_values)
        coefficients = np.array([self._predict_coefficients(laws, probe_values) for laws in options])
        probe_columns = np.concatenate([self._columns, self._columns[-1:]])
        predictions = np.einsum("vrt,otv->ovr", probe_columns, coefficients)
        distances = np.array([np.linalg.norm(predictions - own, axis=2).mean(axis=1) for own in predictions])
        central_index = (distances @ np.exp(costs.min() - costs)).argmin()
        is_equivalent = distances[central_index] <= np.sqrt(self._squared_error_floors).mean()
        return int(np.where(is_equivalent, costs, np.inf).argmin())

    def _predict_coefficients(self, laws: Sequence[ParameterLaw], values: Floats) -> list[Floats]:
        """(points,) for each term."""
        fits = zip(laws, self.fit_coefficients(laws), strict=True)
        return [law.evaluate_basis(values, self.known_values) @ coefficients for law, coefficients in fits]

    def _enumerate_variants(self, law: ParameterLaw, index: int) -> Iterator[ParameterLaw]:
        """`law`, and those with another power or degree of the parameter `index` that the data determine."""
        yield law
        degree_count = min(MAX_DEGREE + 1, self._distinct_counts[index])
        for power, degree in product(list_allowed_powers(self.known_values, index), range(degree_count)):
            powers = (*law.powers[:index], power, *law.powers[index + 1 :])
            degrees = (*law.degrees[:index], degree, *law.degrees[index + 1 :])
            for total_degree in range(max(degrees), min(sum(degrees), max(degrees) + 1) + 1):
                variant = ParameterLaw(powers, degrees, total_degree)
                if len(variant.exponents) <= len(self.known_values):
                    yield variant

    def _compute_cost(self, laws: Sequence[ParameterLaw]) -> float:
        design = self._build_design(laws)
        errors = np.linalg.norm(design @ _solve_stacked_design(design, self._targets) - self._targets, axis=1)
        if len(self.known_values) < 3:
            cost = compute_log_error(errors**2 + self._squared_error_floors)
        else:
            folds = select_fold_indices(self.known_values)
            validation = self.compute_validation_errors(laws) ** 2 + self._squared_error_floors[folds]
            # The training error only breaks ties, as between an interpolating law and the one below it.
            training = errors[folds] ** 2 + 0.01 * validation
            cost = 0.9 * compute_log_error(validation) + 0.1 * compute_log_error(training)
        nonlinear_powers = {law.powers for law in laws if law.total_degree > 0 and set(law.powers) != {1.0}}
        # Among few terms, a chance improvement in one moves the error more.
        coefficient_penalty = COEFFICIENT_PENALTY * (1 + 3 / self.term_count)
        return cost + coefficient_penalty * design.shape[2] + POWER_PENALTY * len(nonlinear_powers)

    def _build_design(self, laws: Sequence[ParameterLaw]) -> Floats:
        """(values, terms, coefficients)."""
        bases = {law: law.evaluate_basis(self.known_values, self.known_values) for law in set(laws)}
        blocks = [self._columns[:, :, [term]] * bases[law][:, None, :] for term, law in enumerate(laws)]
        return np.concatenate(blocks, axis=2)


def rescale_parameters(values: Floats, powers: Sequence[float], known_values: Floats) -> Floats:
    """(points, parameters) raised to `powers`, then mapped so that `known_values` span [-1, 1]."""
    centres, half_ranges = _compute_ranges(known_values, powers)
    return (_apply_powers(values, powers) - centres) / half_ranges


def select_fold_indices(known_values: Floats) -> Ints:
    """The values to leave out in turn. They include both ends, which test extrapolation."""
    return select_evenly_spaced_indices(len(known_values), MAX_FOLDS)


def compute_log_error(squared_errors: Floats) -> float:
    """The logarithm of a typical error. In a mean of square roots, the end values do not dominate."""
    return 2 * float(np.log(np.mean(squared_errors**0.25)))


def list_allowed_powers(known_values: Floats, parameter_index: int) -> tuple[float, ...]:
    """All of POWERS for a positive parameter with three values or more. Two cannot distinguish them."""
    column = known_values[:, parameter_index]
    return POWERS if column.min() > 0 and len(np.unique(column)) > 2 else POWERS[:1]


def _apply_powers(values: Floats, powers: Sequence[float]) -> Floats:
    result = np.array(values, dtype=float)
    for column, power in enumerate(powers):
        result[:, column] = result[:, column] ** power if power else np.log(result[:, column])
    return result


def _compute_ranges(known_values: Floats, powers: Sequence[float]) -> tuple[Floats, Floats]:
    """The centre and the half range of each parameter's power. That of a constant is 1."""
    transformed = _apply_powers(known_values, powers)
    half_ranges = np.ptp(transformed, axis=0) / 2
    return transformed.min(axis=0) + half_ranges, np.where(half_ranges > 0, half_ranges, 1.0)


def _count_distinct_values(values: Floats) -> Ints:
    return np.array([len(np.unique(column)) for column in values.T], dtype=np.int64)


def _format_factor(name: str, power: float, exponent: int) -> str:
    """With positive integer exponents only, as any other would be parsed as a constant to refine."""
    base, total = (name, power * exponent) if power else (f"log({name})", exponent)
    if not total:
        return ""
    base, count = (f"sqrt({name})", 2 * abs(total)) if total % 1 else (base, abs(total))
    factor = base if count == 1 else f"{base}**{count:g}"
    return f"*{factor}" if total > 0 else f"/{factor}"


def _build_probe_values(known_values: Floats) -> Floats:
    """(values + 1, parameters): the midpoints, and a step past each end. Positive values stay positive."""
    ends, neighbours = known_values[[0, -1]], known_values[[1, -2]]
    is_positive = known_values.min(axis=0) > 0
    first, last = np.divide(ends**2, neighbours, out=2.0 * ends - neighbours, where=is_positive)
    return np.vstack([first, (known_values[1:] + known_values[:-1]) / 2, last])


def _solve_stacked_design(design: Floats, targets: Floats) -> Floats:
    """design: (values, terms, coefficients). targets: (values, terms). Returns (coefficients,)."""
    columns = design.reshape(targets.size, design.shape[2])
    norms = np.linalg.norm(columns, axis=0) + 1e-300
    triangle, projected_target, _ = factorise_ridge(columns / norms, targets.ravel(), _DAMPING)
    return solve_triangular(triangle, projected_target, check_finite=False) / norms
