"""Loops that run only a few times.

LLVM unrolls any loop whose length it can work out beforehand. For two or three turns, setting that
up costs more than the turns do.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .jit import Array, Record, helper


@intrinsic
def _opaque(typing: Any, index: Any) -> Any:
    """Return `index` through an empty piece of assembly, which LLVM cannot see into."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        kind = operands[0].type
        return builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", operands, side_effect=False)

    return index(index), lower


@helper
def each(records: Array, first: int, end: int) -> Iterator[Record]:
    """Yield `records[first:end]`, one at a time."""
    index = np.uint64(first)
    while index < np.uint64(end):
        yield records[index]
        index = _opaque(index + np.uint64(1))
