"""Polynomial right-hand sides that one regression fits, to score coordinates and to seed the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verode.arrays import Floats, Ints
from verode.reduce.manifold.run_groups import IntegrationWindows
from verode.regression.monomials import enumerate_exponents

MAX_TERMS = 150


@dataclass(frozen=True, eq=False)
class NormalForm:
    """A sum of terms, each a monomial of the invariants that acts in one direction.

    The invariants are each pair's squared radius and each single coordinate. With no pairs, this is a general
    polynomial.

    Attributes:
        directions: (terms,). 2j is the growth of pair j and 2j + 1 its rotation. A later index is the rate of
            that single coordinate.
        exponents: (terms, invariants).
    """

    pair_count: int
    directions: Ints
    exponents: Ints

    def __len__(self) -> int:
        return len(self.directions)

    @cached_property
    def state_count(self) -> int:
        return self.exponents.shape[1] + self.pair_count

    @property
    def is_general(self) -> bool:
        """Whether every affine change of the coordinates preserves the form."""
        return not self.pair_count and not self.exponents[0].any()

    def evaluate_terms(self, z: Floats) -> Floats:
        """(samples, states) to (samples, states, terms)."""
        vectors = np.tile(np.eye(self.state_count), (len(z), 1, 1))
        for pair in range(self.pair_count):
            block = slice(2 * pair, 2 * pair + 2)
            x, y = z[:, block].T
            vectors[:, block, block] = np.transpose([[x, -y], [y, x]], (2, 0, 1))
        return vectors[:, :, self.directions] * self._evaluate_monomials(z)[:, None, :]

    def build_regression(self, z: Floats, windows: IntegrationWindows) -> tuple[Floats, Floats]:
        """Columns (windows * states, terms) and targets (windows * states,), from z (samples, states)."""
        z = z[windows.rows]
        integrals = windows.integral @ self.evaluate_terms(z).reshape(len(z), self.state_count * len(self))
        return integrals.reshape(-1, len(self)), (windows.change @ z).ravel()

    def build_polar_regression(self, z: Floats, windows: IntegrationWindows) -> tuple[Floats, Floats]:
        """The same for each pair's log radius and angle, whose rates vary slowly at any sampling rate."""
        z, paired_count = z[windows.rows], 2 * self.pair_count
        amplitudes = z[:, :paired_count:2] + 1j * z[:, 1:paired_count:2]
        polar = z.copy()
        polar[:, :paired_count:2] = np.log(np.abs(amplitudes) + 1e-100)
        polar[:, 1:paired_count:2] = np.unwrap(np.angle(amplitudes), axis=0)
        # Weighting by the radius restores the units of the coordinates.
        mean_radii = np.exp(abs(windows.change) @ polar[:, :paired_count:2] / 2)
        weights = np.ones((windows.integral.shape[0], self.state_count))
        weights[:, :paired_count] = np.repeat(mean_radii, 2, axis=1)
        integrals = windows.integral @ self._evaluate_monomials(z)
        columns = integrals[:, None, :] * np.eye(self.state_count)[:, self.directions] * weights[:, :, None]
        targets = windows.change @ polar * weights
        return columns.reshape(-1, len(self)), targets.ravel()

    def format_equations(self, coefficients: Sequence[str], names: Sequence[str]) -> dict[str, str]:
        """The right-hand side of each of `names`. A term whose coefficient is empty is omitted."""
        pair_names = [(names[2 * pair], names[2 * pair + 1]) for pair in range(self.pair_count)]
        invariants = [*(f"({x}**2 + {y}**2)" for x, y in pair_names), *names[2 * self.pair_count :]]
        sums: list[list[str]] = [[] for _ in names]
        for coefficient, direction, powers in zip(coefficients, self.directions, self.exponents, strict=True):
            factors = [u if p == 1 else f"{u}**{p}" for u, p in zip(invariants, powers, strict=True) if p]
            if coefficient:
                sums[direction].append("*".join([coefficient, *factors]))
        for pair, (x, y) in enumerate(pair_names):
            growth, rotation = sums[2 * pair : 2 * pair + 2]
            sums[2 * pair] = [f"{term}*{x}" for term in growth] + [f"-{term}*{y}" for term in rotation]
            sums[2 * pair + 1] = [f"{term}*{x}" for term in rotation] + [f"{term}*{y}" for term in growth]
        return {name: " + ".join(terms) or "0" for name, terms in zip(names, sums, strict=True)}

    def _evaluate_monomials(self, z: Floats) -> Floats:
        """(samples, states) to (samples, terms). Tables of powers are faster than `**` in this inner loop."""
        paired_count = 2 * self.pair_count
        squared_radii = z[:, :paired_count:2] ** 2 + z[:, 1:paired_count:2] ** 2
        values = np.ones((len(z), len(self)))
        for invariant, powers in zip(
            [*squared_radii.T, *z[:, paired_count:].T], self.exponents.T, strict=True
        ):
            values *= np.vander(invariant, powers.max() + 1, increasing=True)[:, powers]
        return values


def build_modal_form(state_count: int, pair_count: int, *, is_neutral: bool = False) -> NormalForm:
    """The linear form in which every mode has a constant rate. If `is_neutral`, pairs only rotate."""
    exponents = np.zeros((state_count, state_count - pair_count), np.int64)
    exponents[2 * pair_count :, pair_count:] = np.eye(state_count - 2 * pair_count)
    omitted_directions = range(0, 2 * pair_count, 2) if is_neutral else ()
    directions = [direction for direction in range(state_count) if direction not in omitted_directions]
    return NormalForm(pair_count, np.array(directions), exponents[directions])


def build_polynomial_form(state_count: int, pair_count: int, degree: int) -> NormalForm:
    """Every term up to `degree` in the coordinates that commutes with the rotation of each pair."""
    max_single_degree = 2 if pair_count else 3
    directions, exponents = [], []
    for powers in enumerate_exponents(state_count - pair_count, degree):
        radial_degree, single_degree = 2 * sum(powers[:pair_count]), sum(powers[pair_count:])
        for direction in range(state_count):
            term_degree = radial_degree + single_degree + (direction < 2 * pair_count)
            if term_degree <= degree and single_degree <= max_single_degree:
                directions.append(direction)
                exponents.append(powers)
    return NormalForm(pair_count, np.array(directions), np.array(exponents))


def list_candidate_forms(state_count: int, pair_count: int) -> list[NormalForm]:
    """The forms to fit to these coordinates, smallest first."""
    forms = [build_modal_form(state_count, pair_count)]
    if pair_count:
        forms += [build_polynomial_form(state_count, pair_count, degree) for degree in (3, 5, 7)]
    forms += [build_polynomial_form(state_count, 0, degree) for degree in (1, 2, 3)]
    return sorted((form for form in forms if len(form) <= MAX_TERMS), key=len)
