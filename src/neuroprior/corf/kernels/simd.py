"""A vector of floats for Numba, with the few operations that the CPU kernel needs.

Numba's auto-vectoriser neither keeps sums in registers across an inner loop nor has a vector logarithm.
These intrinsics emit LLVM vector instructions, which LLVM splits to fit AVX-512, AVX2 or NEON.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

# Two registers make a vector. Wider, the kernel's sums would not fit the 16 registers of AVX2.
LANES = 32 if "+avx512f" in codegen.get_host_cpu_features() else 16
HALF = LANES // 2


class Vector(types.Type):
    """Numba's type for `LANES` floats of one width."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    suffix = f"v{LANES}f{32 if isinstance(kind.element, ir.FloatType) else 64}"
    signature = ir.FunctionType(kind, [kind] * len(args))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args
    )


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    )


def _shifted(shift: int) -> list[int]:
    """The lanes, `shift` places along, of two vectors that were loaded `HALF` apart."""
    return [lane if lane < LANES else lane + HALF for lane in range(shift, shift + LANES)]


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _llvm(builder, "fmuladd", total, x, _constant(x.type, coefficient))
    return total


def _widened(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    """`value` as a vector: a scalar is repeated in every lane."""
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, vector.dtype), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, empty, _constant(_INTEGERS, 0))


def _lanewise(emit: Callable[..., Any], *given: Any) -> tuple[Any, Any]:
    """Signature and code of an operation whose operands are vectors, or scalars that stand for them."""
    vector = next(kind for kind in given if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, given, strict=True)
        return emit(builder, *(_widened(context, builder, arg, kind, vector) for arg, kind in operands))

    return vector(*given), generate


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(data, [index]), context.get_value_type(Vector(array.dtype)).as_pointer()
    )


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector at a flat index of a contiguous array. Bounds are the caller's to keep."""
    return Vector(array.dtype)(array, index), lambda c, b, s, a: b.load(_address(c, b, s, a), align=4)


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """The number at a flat index of a contiguous array, without Numba's test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, index, vector), generate


@intrinsic
def full(typing: Any, array: Any, value: Any) -> Any:
    """A vector of the array's float type with `value` in every lane."""
    vector = Vector(array.dtype)
    return vector(array, value), lambda c, b, s, a: _widened(c, b, a[1], value, vector)


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x y + z."""
    return _lanewise(lambda b, *operands: _llvm(b, "fmuladd", *operands), x, y, z)


@intrinsic
def if_greater(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where x > y, `otherwise` in the rest."""
    return _lanewise(lambda b, p, q, r, s: b.select(b.fcmp_ordered(">", p, q), r, s), x, y, then, otherwise)


@intrinsic
def if_equal(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where x = y, `otherwise` in the rest."""
    return _lanewise(lambda b, p, q, r, s: b.select(b.fcmp_ordered("==", p, q), r, s), x, y, then, otherwise)


@intrinsic
def any_equal(typing: Any, x: Any, y: Any) -> Any:
    """Whether x = y in any lane."""
    mask = ir.IntType(LANES)
    _, generate = _lanewise(
        lambda b, p, q: b.icmp_unsigned("!=", b.bitcast(b.fcmp_ordered("==", p, q), mask), mask(0)), x, y
    )
    return types.boolean(x, y), generate


def _reversing(array: Any, add: bool) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        half = ir.VectorType(context.get_value_type(array.dtype), HALF).as_pointer()
        start, end = (
            builder.bitcast(_address(context, builder, signature, (args[0], i)), half) for i in args[1:]
        )
        values = builder.load(start, align=4)
        values = _shuffle(builder, values, values, range(HALF)[::-1])
        builder.store(builder.fadd(builder.load(end, align=4), values) if add else values, end, align=4)

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def copy_reversed(typing: Any, array: Any, source: Any, target: Any) -> Any:
    """Copy `HALF` floats from one flat index to another, in the opposite order."""
    return _reversing(array, add=False)


@intrinsic
def add_reversed(typing: Any, array: Any, source: Any, target: Any) -> Any:
    """Add `HALF` floats from one flat index to those at another, in the opposite order."""
    return _reversing(array, add=True)


@intrinsic
def add_neighbours(typing: Any, total: Any, array: Any, index: Any, taps: Any, done: Any, radius: Any) -> Any:
    """Up to `HALF` more steps of a symmetric filter along a row, whose centre tap is `taps[radius]`.

    Adds the neighbours at distances past `done` to `total`. It shifts aligned vectors in registers, because a
    load that straddles two cache lines costs double.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, row, centre, weights, done, radius = args
        weights = context.make_array(taps)(context, builder, weights).data
        whole = done.type
        ahead, behind = builder.add(centre, done), builder.sub(centre, done)
        starts = ahead, builder.add(ahead, whole(HALF)), builder.sub(behind, whole(HALF)), behind
        row = context.make_array(array)(context, builder, row).data
        vectors = [
            builder.load(builder.bitcast(builder.gep(row, [i]), total.type.as_pointer()), align=4)
            for i in starts
        ]
        finish = builder.append_basic_block()
        exits = []
        for step in range(1, HALF + 1):
            distance = builder.add(done, whole(step))
            right = _shuffle(builder, vectors[0], vectors[1], _shifted(step))
            left = _shuffle(builder, vectors[2], vectors[3], _shifted(HALF - step))
            tap = builder.load(builder.gep(weights, [builder.add(radius, distance)]))
            tap = _widened(context, builder, tap, taps.dtype, signature.return_type)
            total = _llvm(builder, "fmuladd", builder.fadd(left, right), tap, total)
            exits.append((total, builder.block))
            further = builder.append_basic_block()
            builder.cbranch(builder.icmp_signed("<", distance, radius), further, finish)
            builder.position_at_end(further)
        exits.append((total, builder.block))
        builder.branch(finish)
        builder.position_at_end(finish)
        result = builder.phi(total.type)
        for value, block in exits:
            result.add_incoming(value, block)
        return result

    return total(total, array, types.intp, taps, types.intp, types.intp), generate


def _log32(builder: Any, x: Any) -> Any:
    # x = 2^e m with m in [√½, √2), and ln m = 2 artanh((m - 1) / (m + 1)), whose series is short there.
    bits = builder.bitcast(x, _INTEGERS)
    shift = _constant(_INTEGERS, 23)
    one = _constant(x.type, 1.0)
    exponent = builder.ashr(builder.sub(bits, _constant(_INTEGERS, 0x3F3504F3)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), x.type)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    log_m = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2, 2 / 3, 2 / 5, 2 / 7]))
    return _llvm(builder, "fmuladd", builder.sitofp(exponent, x.type), _constant(x.type, math.log(2)), log_m)


def _exp32(builder: Any, x: Any) -> Any:
    # x = n ln 2 + r. Adding 1.5 × 2²³ rounds to a whole n and leaves it in the low bits.
    rounder = _constant(x.type, 1.5 * 2**23)
    shifted = _llvm(builder, "fmuladd", x, _constant(x.type, 1 / math.log(2)), rounder)
    r = _llvm(builder, "fmuladd", builder.fsub(shifted, rounder), _constant(x.type, -math.log(2)), x)
    exp_r = _polynomial(builder, r, [1 / math.factorial(i) for i in range(7)])
    scale = builder.shl(builder.bitcast(shifted, _INTEGERS), _constant(_INTEGERS, 23))
    result = builder.bitcast(builder.add(builder.bitcast(exp_r, _INTEGERS), scale), x.type)
    return builder.select(
        builder.fcmp_ordered(">", x, _constant(x.type, -80.0)), result, _constant(x.type, 0.0)
    )


@intrinsic
def log(typing: Any, x: Any) -> Any:
    """Natural logarithm of positive, normal numbers."""
    return _lanewise(_log32 if x.dtype == types.float32 else lambda b, v: _llvm(b, "log", v), x)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """Exponential of numbers below 88. In float32 it is 0 below -80."""
    return _lanewise(_exp32 if x.dtype == types.float32 else lambda b, v: _llvm(b, "exp", v), x)


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, x: Any, y: Any) -> Any:
        return _lanewise(lambda b, p, q: getattr(b, instruction)(p, q), x, y)

    @overload(python_operator, strict=False)
    def _(x: Any, y: Any) -> Any:
        return (lambda x, y: apply(x, y)) if isinstance(x, Vector) or isinstance(y, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
