"""Turn a formula into a loop of SIMD instructions inside a kernel.

LLVM's own vectoriser suits long loops. On a few dozen lanes, its checks cost more than the work.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 4
_FLOAT_VECTOR, _INTEGER_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
# numba's annotations would have callers pass the first argument, which only numba does.
_intrinsic: Callable[..., Any] = intrinsic


def _build_operator(
    instruction: str, *leading_arguments: str, reflected: bool = False
) -> Callable[[Any, Any], "Vector"]:
    def emit_code(self: "Vector", other: "Vector | float") -> "Vector":
        operands = [self.value, self.as_vector(other).value]
        if reflected:
            operands.reverse()
        return Vector(self.builder, getattr(self.builder, instruction)(*leading_arguments, *operands))

    return emit_code


class Vector:
    """A SIMD value of WIDTH floats during compilation. An operation on it emits an LLVM instruction."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    __add__ = __radd__ = _build_operator("fadd")
    __mul__ = __rmul__ = _build_operator("fmul")
    __sub__, __rsub__ = _build_operator("fsub"), _build_operator("fsub", reflected=True)
    __truediv__, __rtruediv__ = _build_operator("fdiv"), _build_operator("fdiv", reflected=True)
    __lt__, __le__ = _build_operator("fcmp_ordered", "<"), _build_operator("fcmp_ordered", "<=")
    __gt__, __or__ = _build_operator("fcmp_ordered", ">"), _build_operator("or_")

    def __neg__(self) -> "Vector":
        return self * -1.0

    def __invert__(self) -> "Vector":
        return Vector(self.builder, self.builder.not_(self.value))

    def __abs__(self) -> "Vector":
        return self.call_intrinsic("fabs")

    def as_vector(self, other: "Vector | float") -> "Vector":
        """`other`, broadcast to every lane if it is a number."""
        return (
            other
            if isinstance(other, Vector)
            else Vector(self.builder, _FLOAT_VECTOR([float(other)] * WIDTH))
        )

    def call_intrinsic(self, name: str, *others: "Vector | float") -> "Vector":
        """The LLVM intrinsic of that name. Those without an instruction call the C library for each lane."""
        operands = [self.value, *(self.as_vector(other).value for other in others)]
        function_type = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR] * len(operands))
        function = cgutils.get_or_insert_function(
            self.builder.module, function_type, f"llvm.{name}.v{WIDTH}f64"
        )
        return Vector(self.builder, self.builder.call(function, operands))

    def fused_multiply_add(self, factor: "Vector | float", term: "Vector | float") -> "Vector":
        """self * factor + term, rounded only once where the processor can."""
        return self.call_intrinsic("fmuladd", factor, term)

    def apply_to_bits(self, instruction: str, other: "Vector | int") -> "Vector":
        """An integer instruction on the numbers' bits."""
        builder = self.builder
        right = (
            _INTEGER_VECTOR([other] * WIDTH)
            if isinstance(other, int)
            else builder.bitcast(other.value, _INTEGER_VECTOR)
        )
        bits = getattr(builder, instruction)(builder.bitcast(self.value, _INTEGER_VECTOR), right)
        return Vector(builder, builder.bitcast(bits, _FLOAT_VECTOR))


def select_lanes(condition: Vector, if_true: Vector | float, if_false: Vector | float) -> Vector:
    """For each lane, `if_true` where `condition` holds and `if_false` elsewhere."""
    builder = condition.builder
    return Vector(
        builder,
        builder.select(
            condition.value, condition.as_vector(if_true).value, condition.as_vector(if_false).value
        ),
    )


def select_lanes_lazily(condition: Vector, compute_if_true: Callable[[], Vector], if_false: Vector) -> Vector:
    """Like `select_lanes`, but `compute_if_true` runs only if some lane needs it."""
    builder = condition.builder
    result = cgutils.alloca_once_value(builder, if_false.value)
    flags = builder.bitcast(condition.value, ir.IntType(WIDTH))
    with builder.if_then(cgutils.is_not_null(builder, flags), likely=False):
        builder.store(select_lanes(condition, compute_if_true(), if_false).value, result)
    return Vector(builder, builder.load(result))


def _build_vector(builder: ir.IRBuilder, numbers: list[ir.Value]) -> Vector:
    vector = _FLOAT_VECTOR(ir.Undefined)
    for index, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, cgutils.int32_t(index))
    return Vector(builder, vector)


def _get_vector_pointer(builder: ir.IRBuilder, work: Any, block: ir.Value, row: ir.Value) -> ir.Value:
    start = builder.mul(block, builder.extract_value(work.shape, 1))
    return builder.gep(builder.gep(builder.bitcast(work.data, _FLOAT_VECTOR.as_pointer()), [start]), [row])


def vectorise_rows(formula: Callable[..., Any]) -> Any:
    """In a kernel, `formula(work, blocks, targets, sources)` then fills the rows `targets` of `work`.

    work: (blocks, rows, WIDTH), of which the first `blocks` are computed.
    Of the sources, which are the formula's arguments, an integer is a row and a float is broadcast.
    """

    def emit_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        work = context.make_array(signature.args[0])(context, builder, arguments[0])
        targets, sources = (cgutils.unpack_tuple(builder, packed) for packed in arguments[2:])
        builder.assume(builder.icmp_signed(">", arguments[1], arguments[1].type(0)))
        with cgutils.for_range(builder, arguments[1]) as loop:
            values = [
                _build_vector(builder, [source] * WIDTH)
                if source.type == _FLOAT_VECTOR.element
                else Vector(
                    builder, builder.load(_get_vector_pointer(builder, work, loop.index, source), align=8)
                )
                for source in sources
            ]
            results = formula(*values) if len(targets) > 1 else [formula(*values)]
            for row, result in zip(targets, results, strict=True):
                builder.store(result.value, _get_vector_pointer(builder, work, loop.index, row), align=8)

    def resolve_signature(_: Any, work: Any, blocks: Any, targets: Any, sources: Any) -> Any:
        return types.void(work, types.intp, targets, sources), emit_code

    return _intrinsic(resolve_signature)


def vectorise_tuple(formula: Callable[..., Vector]) -> Any:
    """In a kernel, `formula(numbers, shared)` then maps a tuple of WIDTH numbers to another.

    `shared` holds the formula's other arguments, which are floats.
    """

    def emit_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        numbers, shared = (cgutils.unpack_tuple(builder, packed) for packed in arguments)
        result = formula(
            _build_vector(builder, numbers),
            *(_build_vector(builder, [argument] * WIDTH) for argument in shared),
        )
        return cgutils.pack_array(
            builder, [builder.extract_element(result.value, cgutils.int32_t(i)) for i in range(WIDTH)]
        )

    def resolve_signature(_: Any, numbers: Any, shared: Any) -> Any:
        return numbers(numbers, shared), emit_code

    return _intrinsic(resolve_signature)


def _get_element_pointer(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    work = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, lane = arguments[1:3]
    vector = _get_vector_pointer(builder, work, builder.udiv(lane, lane.type(WIDTH)), row)
    return builder.gep(builder.bitcast(vector, work.data.type), [builder.urem(lane, lane.type(WIDTH))])


@_intrinsic
def load_lane(_: Any, work: Any, row: Any, lane: Any) -> Any:
    """One number of `work`: (blocks, rows, WIDTH). Lanes are numbered across the blocks."""

    def emit_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_get_element_pointer(context, builder, signature, arguments))

    return types.float64(work, types.intp, types.intp), emit_code


@_intrinsic
def store_lane(_: Any, work: Any, row: Any, lane: Any, value: Any) -> Any:
    """The counterpart of `load_lane`."""

    def emit_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _get_element_pointer(context, builder, signature, arguments))

    return types.void(work, types.intp, types.intp, types.float64), emit_code


@_intrinsic
def disable_loop_unrolling(_: Any) -> Any:
    """Keep LLVM from unrolling and vectorising the loops of the kernel that calls this."""
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("optsize")
