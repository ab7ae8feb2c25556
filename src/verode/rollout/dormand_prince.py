"""The formulas of a Dormand-Prince 5(4) step, each for one state over many lanes."""

from collections.abc import Sequence

from verode.rollout.elementary import approximate_power
from verode.rollout.simd import Vector, select_lanes, vectorise_rows, vectorise_tuple

NODES = (0.0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0)
_STAGE_WEIGHTS = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
# These two leave out the second slope, whose weight is 0.
_ERROR_WEIGHTS = (71 / 57600, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_DENSE_OUTPUT_WEIGHTS = (
    -12715105075 / 11282082432,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)
# Aims the next step below the tolerance, so that few are rejected.
_SAFETY_FACTOR = 0.78
# The bounds on the ratio of a step to the one before.
_MIN_STEP_RATIO, _MAX_STEP_RATIO = 0.2, 6


def _sum_weighted_slopes(weights: Sequence[float], slopes: Sequence[Vector]) -> Vector:
    total = slopes[0] * weights[0]
    for weight, slope in zip(weights[1:], slopes[1:], strict=True):
        total = slope.fused_multiply_add(weight, total) if weight else total
    return total


def _select_maximum(a: Vector, b: Vector | float) -> Vector:
    """The larger of the two, and b where a is NaN."""
    return select_lanes(a > b, a, b)


@vectorise_rows
def compute_stage_state(x: Vector, step: Vector, *slopes: Vector) -> tuple[Vector, Vector]:
    """The state at which the next slope is evaluated, and the last of `slopes`, to be stored."""
    weighted_slope = _sum_weighted_slopes(_STAGE_WEIGHTS[len(slopes) - 1], slopes)
    return step.fused_multiply_add(weighted_slope, x), slopes[-1]


@vectorise_rows
def estimate_step_error(
    error: Vector, tolerance: Vector, step: Vector, x: Vector, new_x: Vector, peak: Vector, *slopes: Vector
) -> tuple[Vector, ...]:
    """`error` plus this state's squared scaled error, then the four coefficients of its dense output."""
    scale = peak.fused_multiply_add(0.01, _select_maximum(abs(x), abs(new_x)))
    scaled_error = step * _sum_weighted_slopes(_ERROR_WEIGHTS, slopes) / (tolerance * scale)
    increment = new_x - x
    quadratic = step * slopes[0] - increment
    error = scaled_error.fused_multiply_add(scaled_error, error) + 0 * new_x  # NaN after an overflow
    cubic = increment - step * slopes[-1] - quadratic
    quartic = step * _sum_weighted_slopes(_DENSE_OUTPUT_WEIGHTS, slopes)
    return error, increment, quadratic, cubic, quartic


@vectorise_rows
def adapt_step_size(
    error: Vector, step: Vector, proposed_step: Vector, time: Vector, stop_time: Vector
) -> tuple[Vector, ...]:
    """The next step's size, the last time that this one covers (-1 if it is rejected), and 1 / step."""
    factor = _SAFETY_FACTOR * approximate_power(error, -0.1)  # The error is a square, and of the fifth order.
    ratio = select_lanes(factor > _MAX_STEP_RATIO, _MAX_STEP_RATIO, _select_maximum(factor, _MIN_STEP_RATIO))
    scaled_step = step * ratio
    # A step that was shortened to end at `stop_time` is no reason to shorten the proposed one.
    proposed_step = select_lanes(factor > 1, _select_maximum(scaled_step, proposed_step), scaled_step)
    covered_time = select_lanes(error <= 1, stop_time.fused_multiply_add(1e-14, time + step), -1)
    return proposed_step, covered_time, 1 / step


@vectorise_tuple
def interpolate_dense_output(
    t: Vector, origin: Vector, time: Vector, inverse_step: Vector, x: Vector, *coefficients: Vector
) -> Vector:
    """The state at `t`, within the step that starts from `x` at `origin + time`."""
    s = (t - origin - time) * inverse_step
    increment, quadratic, cubic, quartic = coefficients
    value = quartic.fused_multiply_add(1 - s, cubic)
    value = value.fused_multiply_add(s, quadratic)
    value = value.fused_multiply_add(1 - s, increment)
    return value.fused_multiply_add(s, x)


@vectorise_rows
def advance_time(
    error: Vector, step: Vector, proposed_step: Vector, time: Vector, stop_time: Vector
) -> tuple[Vector, Vector]:
    """The time and the step of the next attempt."""
    time = time + select_lanes(error <= 1, step, 0)
    return time, select_lanes(proposed_step < stop_time - time, proposed_step, stop_time - time)


@vectorise_rows
def update_state(
    error: Vector, x: Vector, new_x: Vector, peak: Vector, first_slope: Vector, last_slope: Vector
) -> tuple[Vector, ...]:
    """The state, its largest magnitude so far and its slope, as the next attempt starts from them."""
    is_accepted = error <= 1
    x = select_lanes(is_accepted, new_x, x)
    # Adding 0 keeps LLVM from making these masked stores, which are slow on AMD's processors.
    return x + 0, _select_maximum(abs(x), peak) + 0, select_lanes(is_accepted, last_slope, first_slope) + 0
