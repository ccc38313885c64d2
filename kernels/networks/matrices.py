"""Products of small float32 matrices, a tile of registers at a time. Kernels do not check shapes.

The right factor and the result are C-contiguous, and their rows hold whole pairs of vectors.
"""

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features

from ..compiler.jit import Array, helper, subroutine
from ..compiler.vectors import LANES, Vector, broadcast, load, stack_zeros, store

PAIR = 2 * LANES
"""The columns of a tile."""

# Eight registers of sums keep two multipliers busy. Without AVX-512, a vector takes two or more.
# The height of a tile has no effect on the results.
_FEATURES = numba.config.CPU_FEATURES
_HEIGHT = (
    4
    if "+avx512f" in (get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)
    else 2
)
_TILE = np.zeros(1, [("sums", np.float32, (_HEIGHT, PAIR))])


@helper
def _put(out: Array, block: int, values: Vector, through_tanh: bool) -> None:
    if through_tanh:
        values *= 1 - load(out, block) * load(out, block)
    store(out, block, values)


@subroutine
def multiply(left: Array, right: Array, out: Array, through_tanh: bool) -> None:
    """Set `out` to left·right. `left` may be transposed, and may have rows and columns to spare.

    With `through_tanh`, `out` holds the results of tanh, and the product is scaled by their slopes.
    """
    blocks, last = out.shape[1] // LANES, len(out) - 1
    for top in range(0, len(out), _HEIGHT):
        for block in range(0, blocks, 2):
            sums = stack_zeros(_TILE[0].sums)
            for k in range(len(right)):
                first, second = load(right, k * blocks + block), load(right, k * blocks + block + 1)
                for row in range(_HEIGHT):
                    factor = left[np.uint64(min(top + row, last)), np.uint64(k)]
                    store(sums, 2 * row, load(sums, 2 * row) + factor * first)
                    store(sums, 2 * row + 1, load(sums, 2 * row + 1) + factor * second)
            for row in range(_HEIGHT):
                if top + row <= last:
                    place = (top + row) * blocks + block
                    _put(out, place, load(sums, 2 * row), through_tanh)
                    _put(out, place + 1, load(sums, 2 * row + 1), through_tanh)


@helper
def multiply_row(x: Array, right: Array, block: int) -> tuple[Vector, Vector]:
    """Return two vectors of x·right, from this block of columns on."""
    blocks = right.shape[1] // LANES
    # Two sums for each vector halve the chains of dependent additions.
    first, second, first_odd, second_odd = broadcast(0), broadcast(0), broadcast(0), broadcast(0)
    for k in range(len(right)):
        first, first_odd = first_odd, first + x[k] * load(right, k * blocks + block)
        second, second_odd = second_odd, second + x[k] * load(right, k * blocks + block + 1)
    return first + first_odd, second + second_odd


@helper
def add_rows(matrix: Array, out: Array) -> None:
    """Set `out` to the sum of the rows."""
    blocks = len(out) // LANES
    for block in range(0, blocks, 2):
        first, second = broadcast(0), broadcast(0)
        for row in range(len(matrix)):
            first += load(matrix, row * blocks + block)
            second += load(matrix, row * blocks + block + 1)
        store(out, block, first)
        store(out, block + 1, second)


@helper
def transpose(matrix: Array, out: Array) -> None:
    """Fill `out` with the top left of the matrix, transposed."""
    for row in range(len(out)):
        for first in range(0, out.shape[1], LANES):
            for column in range(LANES):
                place = np.uint64(first + column)
                out[row, place] = matrix[place, row]
