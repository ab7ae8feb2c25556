"""Elementary functions on SIMD vectors, where the C library takes one number at a time.

Each reduces its argument and sums a Taylor series, to a few units in the last place. Extreme arguments go to
the C library.
"""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction

from verode.rollout.simd import Vector, select_lanes, select_lanes_lazily

_PI = Fraction("3.1415926535897932384626433832795028841971693993751")
_LOG_2 = Fraction("0.69314718055994530941723212145817656807550013436026")
# Adding this rounds a number to an integer, which the sum's lowest bits then hold.
_ROUNDING_BIAS = 1.5 * 2**52
_MAX_ANGLE, _MAX_EXPONENT, _UNDERFLOW_EXPONENT = 1e6, 700.0, -750.0


def compute_sin(x: Vector) -> Vector:
    value = _compute_shifted_sin(x, 0.0)
    return select_lanes_lazily(abs(x) > _MAX_ANGLE, lambda: x.call_intrinsic("sin"), value)


def compute_cos(x: Vector) -> Vector:
    value = select_lanes(abs(x) < 1e-8, 1.0, _compute_shifted_sin(x, 0.5))
    return select_lanes_lazily(abs(x) > _MAX_ANGLE, lambda: x.call_intrinsic("cos"), value)


def compute_tan(x: Vector) -> Vector:
    return compute_sin(x) / compute_cos(x)


def compute_exp(x: Vector) -> Vector:
    underflows = x < _UNDERFLOW_EXPONENT
    is_extreme = select_lanes(underflows, 0, abs(x)) > _MAX_EXPONENT
    value = select_lanes(underflows, 0, _compute_exp_in_range(x))
    return select_lanes_lazily(is_extreme, lambda: x.call_intrinsic("exp"), value)


def compute_tanh(x: Vector) -> Vector:
    scale, excess = _split_exp(2 * select_lanes(x > 20, 20, select_lanes(x < -20, -20, x)))
    expm1 = scale.fused_multiply_add(excess, scale - 1)
    return expm1 / (expm1 + 2)


def compute_log(x: Vector) -> Vector:
    value = _compute_log_in_range(x)
    return select_lanes_lazily(_is_outside_normal_range(x), lambda: x.call_intrinsic("log"), value)


def compute_power(x: Vector, y: Vector) -> Vector:
    """Its relative error grows with y log x, to 2e-13 at the ends of the range."""
    exponent = y * _compute_log_in_range(x)
    is_extreme = _is_outside_normal_range(x) | ~(abs(exponent) <= _MAX_EXPONENT)
    value = _compute_exp_in_range(exponent)
    return select_lanes_lazily(is_extreme, lambda: x.call_intrinsic("pow", y), value)


def approximate_power(x: Vector, y: float) -> Vector:
    """Within 7 % for a small y, since a float's bits are nearly its logarithm. NaN counts as a huge x."""
    bias = x.as_vector(2**52)
    logarithm = abs(x).apply_to_bits("lshr", 12).apply_to_bits("or_", bias) - (2**52 + 1023 * 2**40)
    return logarithm.fused_multiply_add(y, 2**52 + 1023 * 2**40).apply_to_bits("shl", 12)


def _evaluate_polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Estrin's scheme, whose dependency chain is shorter than Horner's."""
    terms = [x.as_vector(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [x.fused_multiply_add(odd, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _subtract_multiple(x: Vector, multiple: Vector, unit: Fraction) -> Vector:
    """x - multiple * unit. The unit comes in parts short enough for their products to be exact."""
    for bits in (30, 60, 120):
        part = Fraction(round(unit * 2**bits), 2**bits)
        x, unit = multiple.fused_multiply_add(-float(part), x), unit - part
    return x


def _compute_shifted_sin(x: Vector, shift: float) -> Vector:
    """sin(x + shift * pi)."""
    half_turns = x.fused_multiply_add(1 / math.pi, shift) + _ROUNDING_BIAS
    remainder = _subtract_multiple(x, half_turns - _ROUNDING_BIAS - shift, _PI)
    square = remainder * remainder
    series = _evaluate_polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 11)])
    sine = series.fused_multiply_add(square * remainder, remainder)
    clipped_sine = select_lanes(sine > 1, 1, select_lanes(sine < -1, -1, sine))
    sign_bit = half_turns.apply_to_bits("shl", 63)
    return clipped_sine.apply_to_bits("xor", sign_bit)


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """A power of two and an excess, such that exp(x) is the power times 1 + excess."""
    binary_exponent = x.fused_multiply_add(1 / math.log(2), _ROUNDING_BIAS)
    remainder = _subtract_multiple(x, binary_exponent - _ROUNDING_BIAS, _LOG_2)
    series = _evaluate_polynomial(remainder, [1 / math.factorial(n) for n in range(2, 14)])
    power_of_two = binary_exponent.apply_to_bits("shl", 52).apply_to_bits("add", x.as_vector(1))
    return power_of_two, series.fused_multiply_add(remainder * remainder, remainder)


def _compute_exp_in_range(x: Vector) -> Vector:
    scale, excess = _split_exp(x)
    return scale.fused_multiply_add(excess, scale)


def _is_outside_normal_range(x: Vector) -> Vector:
    return (x < sys.float_info.min) | (x > sys.float_info.max)


def _compute_log_in_range(x: Vector) -> Vector:
    """Split x into a power of two and a number near 1, whose logarithm is a short series. NaN stays NaN."""
    binary_exponent = x.apply_to_bits("sub", x.as_vector(math.sqrt(0.5))).apply_to_bits("ashr", 52)
    mantissa = x.apply_to_bits("sub", binary_exponent.apply_to_bits("shl", 52)) + 0 * x
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = _evaluate_polynomial(square, [2 / (2 * n + 1) for n in range(1, 11)])
    log_mantissa = series.fused_multiply_add(square * ratio, 2 * ratio)
    float_exponent = binary_exponent.apply_to_bits("add", x.as_vector(_ROUNDING_BIAS)) - _ROUNDING_BIAS
    return float_exponent.fused_multiply_add(math.log(2), log_mantissa)
