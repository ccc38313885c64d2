"""Sixteen float32 values as one Numba value, so that kernels are SIMD by construction.

`Vector` is an LLVM vector, which LLVM maps to whatever the CPU has: one AVX-512 register, two of
AVX2, four of NEON. Arithmetic works between vectors and with scalars. Compiled code only.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from .jit import Array, helper, intrinsic

LANES = 16
"""The columns of a vector, and so the rules or hidden units in a block."""
Vector: TypeAlias = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BYTES = 4 * LANES


class _VectorType(types.Type):
    """Numba's name for `_VECTOR`."""


_vector = _VectorType("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Return zeros that start on a cache line, so that no load of vectors straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _BYTES, np.uint8)
    start = -memory.ctypes.data % _BYTES
    return np.ndarray(shape, dtype, memory, start)


@helper
def blocks_for(count: int) -> int:
    """Return how many blocks of `LANES` hold `count` items."""
    return (count + LANES - 1) // LANES


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(builder, *vectors)` into a Numba lowering that broadcasts scalar operands."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        def vector(value: Any, kind: Any) -> Any:
            if kind == _vector:
                return value
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTEGERS(None))

        return emit(builder, *map(vector, operands, signature.args))

    return lower


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: _vector if _vector in (left, right) else None

    # "contract" allows fused multiply-add and nothing else: NaN stays detectable.
    lower = _lowering(
        lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"])
    )
    for operands in (_vector, _vector), (_vector, types.Number), (types.Number, _vector):
        lower_builtin(operation, *operands)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _holds_vectors(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [operands[1]])


@intrinsic
def load(typing: Any, array: Any, block: Any) -> Any:
    """Return the `block`th group of `LANES` values in a C-contiguous float32 array."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_address(context, builder, signature, operands), align=4, typ=_VECTOR)

    return (_vector(array, types.intp), lower) if _holds_vectors(array) else None


@intrinsic
def store(typing: Any, array: Any, block: Any, values: Any) -> Any:
    """Overwrite the `block`th group of `LANES` values in a C-contiguous float32 array."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        builder.store(operands[2], _address(context, builder, signature, operands), align=4)

    return (types.void(array, types.intp, _vector), lower) if _holds_vectors(array) else None


@intrinsic
def stack_zeros(typing: Any, like: Any) -> Any:
    """Return zeros shaped like a record's array field, on the stack or, if small, in registers."""
    result = types.Array(like.dtype, like.ndim, "C")

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        memory = cgutils.alloca_once(
            builder, ir.ArrayType(_VECTOR, like.nitems // LANES), zfill=True
        )
        array = context.make_array(result)(context, builder)
        array.data = builder.bitcast(memory, array.data.type)
        array.nitems, array.itemsize = cgutils.intp_t(like.nitems), cgutils.intp_t(4)
        array.shape, array.strides = (
            cgutils.pack_array(builder, [cgutils.intp_t(size) for size in sizes])
            for sizes in (like.shape, like.strides)
        )
        return array._getvalue()

    return result(like), lower


@intrinsic
def broadcast(typing: Any, scalar: Any) -> Any:
    """Return `scalar` in every column."""
    return _vector(scalar), _lowering(lambda builder, vector: vector)


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if left < right else otherwise`, column by column."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _vector(left, right, then, otherwise), _lowering(emit)


@intrinsic
def if_zero(typing: Any, values: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if values == 0 else otherwise`, column by column."""

    def emit(builder: Any, values: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", values, _VECTOR(None)), then, otherwise)

    return _vector(values, then, otherwise), _lowering(emit)


@intrinsic
def bits_less(typing: Any, left: Any, right: Any) -> Any:
    """Return an integer whose bit n is set if `left < right` in column n."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), _lowering(emit)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def lesser(typing: Any, left: Any, right: Any) -> Any:
    """Return the lesser in each column, or `right` if either is NaN."""
    return _vector(left, right), _lowering(_lesser)


@helper
def greater(left: Vector, right: Vector) -> Vector:
    """Return the greater in each column, or `right` if either is NaN."""
    return if_less(right, left, left, right)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Fold halves together, in an order that is the same on every CPU."""

    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            indices = ir.VectorType(ir.IntType(32), half)
            low, high = (
                builder.shuffle_vector(vector, vector, indices(list(range(start, start + half))))
                for start in (0, half)
            )
            vector = combine(builder, low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _lowering(emit)


@intrinsic
def total(typing: Any, values: Any) -> Any:
    """Return the sum of the columns."""
    return types.float32(_vector), _reduction(lambda builder, low, high: builder.fadd(low, high))


@intrinsic
def lowest(typing: Any, values: Any) -> Any:
    """Return the least column."""
    return types.float32(_vector), _reduction(_lesser)


@intrinsic
def _times_power_of_two(typing: Any, values: Any, exponents: Any) -> Any:
    """Add the low bits of `exponents` to the floating-point exponents of `values`."""

    def emit(builder: Any, values: Any, exponents: Any) -> Any:
        shifted = builder.shl(builder.bitcast(exponents, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(values, _INTEGERS), shifted), _VECTOR)

    return _vector(_vector, _vector), _lowering(emit)


# Adding this to a small float32 rounds it to an integer, which lands in the low bits.
_ROUNDER = 1.5 * 2**23


@helper
def exp2(power: Vector) -> Vector:
    """Return 2 ** power to a relative 4e-6, for powers within ±125. `np.exp2` has no SIMD form."""
    rounded = power + _ROUNDER
    rest = power - (rounded - _ROUNDER)
    square = rest * rest
    # A minimax fit on [-1/2, 1/2], grouped to keep the chain of dependent operations short.
    high = 0.2402424 + 0.05590643 * rest + 0.009582853 * square
    return _times_power_of_two(1.0 + 0.6931242 * rest + high * square, rounded)


@intrinsic
def _rough_inverse_sqrt(typing: Any, values: Any) -> Any:
    """Halve and negate the exponent in the bits, which is right to 4% (Lomont, 2003)."""

    def emit(builder: Any, values: Any) -> Any:
        halved = builder.lshr(builder.bitcast(values, _INTEGERS), _INTEGERS([1] * LANES))
        return builder.bitcast(builder.sub(_INTEGERS([0x5F375A86] * LANES), halved), _VECTOR)

    return _vector(_vector), _lowering(emit)


@helper
def inverse_sqrt(values: Vector) -> Vector:
    """Return 1 / √values to a relative 2e-3, several times quicker than a root and a division."""
    guess = _rough_inverse_sqrt(values)
    return guess * (1.5 - 0.5 * values * guess * guess)
