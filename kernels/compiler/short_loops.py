"""Loops that run only a few times.

LLVM unrolls any loop whose length it can work out beforehand. For two or three turns, setting that
up costs more than the turns do. A generator would hide the length too, but leaves its state in the
assembly, and is slow to compile.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

from .jit import intrinsic

_ADDRESS = ir.IntType(8).as_pointer()


class _Walk(types.SimpleIteratorType):
    """A place in a `_Span`."""

    def __init__(self, array: Any) -> None:
        self.array = array
        super().__init__(f"Walk({array})", array.dtype)


class _Span(types.SimpleIterableType):
    """A stretch of an array, by its addresses."""

    def __init__(self, array: Any) -> None:
        super().__init__(f"Span({array})", _Walk(array))


@register_model(_Span)
@register_model(_Walk)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        place = types.EphemeralPointer(types.voidptr) if isinstance(kind, _Walk) else types.voidptr
        members = [("place", place), ("end", types.voidptr), ("stride", types.intp)]
        super().__init__(manager, kind, members)


@intrinsic
def each(typing: Any, records: Any, first: Any, end: Any) -> Any:
    """Return `records[first:end]` of a contiguous 1-D array, for a `for` loop. Nothing wraps."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        data = context.make_array(records)(context, builder, operands[0]).data
        span = context.make_helper(builder, signature.return_type)
        span.stride = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(records.dtype)))
        span.place, span.end = (
            builder.gep(builder.bitcast(data, _ADDRESS), [builder.mul(index, span.stride)])
            for index in operands[1:]
        )
        return span._getvalue()

    is_flat = isinstance(records, types.Array) and (records.ndim, records.layout) == (1, "C")
    return (_Span(records)(records, types.intp, types.intp), lower) if is_flat else None


@lower_builtin("getiter", _Span)
def _start(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    span = context.make_helper(builder, signature.args[0], operands[0])
    walk = context.make_helper(builder, signature.return_type)
    walk.place = cgutils.alloca_once_value(builder, span.place)
    walk.end, walk.stride = span.end, span.stride
    return walk._getvalue()


@lower_builtin("iternext", _Walk)
def _advance(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    array, walk = signature.args[0].array, context.make_helper(builder, *signature.args, *operands)
    place = builder.load(walk.place)
    is_inside = builder.icmp_unsigned("<", place, walk.end)
    result = context.make_helper(builder, signature.return_type)
    result.second = is_inside
    with builder.if_then(is_inside):
        item = builder.bitcast(place, context.get_data_type(array.dtype).as_pointer())
        result.first = context.unpack_value(
            builder, array.dtype, item, None if array.aligned else 1
        )
        # LLVM cannot see into this empty piece of assembly.
        after = builder.gep(place, [walk.stride])
        opaque = builder.asm(ir.FunctionType(_ADDRESS, [_ADDRESS]), "", "=r,0", [after], False)
        builder.store(opaque, walk.place)
    return result._getvalue()
