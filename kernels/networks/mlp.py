"""Perceptrons with one hidden layer, vectorised over its units.

A network is an array of records, each a block of `LANES` hidden units. Its outputs are linear. One
from `new_network` has biases. One from `new_mlp` has none, and takes a constant input instead.
`hidden` and `delta` have an entry for each unit of each block, as `new_hidden` gives.
"""

import math
from typing import Annotated, Any

import numpy as np
from numba.extending import overload

from ..compiler.arguments import buffer, index, numbers, records, vectors
from ..compiler.jit import HELPER_OPTIONS, Array, Record, f32, helper, kernel
from ..compiler.vectors import (
    LANES,
    Vector,
    aligned_zeros,
    blocks_for,
    broadcast,
    exp2,
    if_less,
    inverse_sqrt,
    lesser,
    load,
    lowest,
    stack_zeros,
    store,
    total,
)

MLP_FIELDS = "input", "output", "input_power", "output_power"

# Added to each square gradient, which keeps its mean clear of 0 and of slow denormal numbers.
_LEAST_POWER = 1e-16


def _inputs(mlp: Array) -> int:
    return mlp.dtype["input"].shape[0]


def _outputs(mlp: Array) -> int:
    return mlp.dtype["output"].shape[0]


Mlp = Annotated[Array, records("new_network", "output_power")]
Inputs = Annotated[Array, numbers(_inputs)]
Outputs = Annotated[Array, buffer(_outputs)]
Errors = Annotated[Array, numbers(_outputs)]
Units = Annotated[Array, vectors(lambda mlp: len(mlp) * LANES)]


def new_mlp(units: int, inputs: int, outputs: int, *shape: int) -> Array:
    """Allocate networks with zero weights and no biases, with any leading axes.

    A block has the weights `input` (inputs, LANES) and `output` (outputs, LANES), and RMSProp's
    mean square gradient of each. Spare units keep zero weights, and so never learn.
    """
    rows = inputs, outputs, inputs, outputs
    fields = [(name, np.float32, (n, LANES)) for name, n in zip(MLP_FIELDS, rows, strict=True)]
    return aligned_zeros((*shape, blocks_for(units)), np.dtype(fields, align=True))


def _biases(block: Record) -> Any:
    """Return a block's biases and their mean square gradients, or no rows if it has none.

    Row 0 is its units'. In the first block, row 1 + k has output k's in every column.
    """


@overload(_biases, jit_options=HELPER_OPTIONS, strict=False)
def _biases_by_type(block: Any) -> Any:
    if "bias" in block.fields:
        return lambda block: (block.bias, block.bias_power)
    return lambda block: (block.input[:0], block.input[:0])


@kernel
def squash(z: float) -> float:
    """Return (1 - e^-z) / (1 + e^-z), or tanh(z/2). Its slope at the result y is (1 - y²) / 2."""
    return f32(2) / (f32(1) + math.exp(-f32(z))) - f32(1)


@helper
def squash_vector(z: Vector) -> Vector:
    power = lesser(30, z * (-1 / math.log(2)))
    return 2 / (1 + exp2(if_less(power, -30, -30, power))) - 1


@helper
def add_rows(block: Record, first: int, x: Array, count: int, sums: tuple[Vector, Vector]) -> Any:
    """Add `count` rows from `first` on, each times its x, to two sums, which halve the waiting."""
    even, odd = sums
    for i in range(count):
        even, odd = odd, even + x[i] * load(block.input, first + i)
    return even, odd


@kernel
def forward(mlp: Mlp, x: Inputs, hidden: Units, outputs: Outputs) -> None:
    """Fill `hidden` with squash(W₁x + b₁), and `outputs` with W₂·hidden + b₂."""
    sums = stack_zeros(mlp[0].output)
    for b in range(len(mlp)):
        block, (biases, _) = mlp[b], _biases(mlp[b])
        start = load(biases, 0) if len(biases) else broadcast(0)
        even, odd = add_rows(block, 0, x, len(block.input), (start, broadcast(0)))
        activity = squash_vector(even + odd)
        store(hidden, b, activity)
        for k in range(len(sums)):
            store(sums, k, load(sums, k) + activity * load(block.output, k))
    biases, _ = _biases(mlp[0])
    for k in range(len(sums)):
        output = total(load(sums, k))
        outputs[k] = output + biases[1 + k, 0] if len(biases) else output


@kernel
def backward(mlp: Mlp, hidden: Units, errors: Errors, delta: Units) -> None:
    """Given ∂E/∂outputs in `errors`, fill `delta` with ∂E/∂(W₁x).

    The gradients of the weights are then ∂E/∂W₁ = delta·xᵀ and ∂E/∂W₂ = errors·hiddenᵀ.
    """
    for b in range(len(mlp)):
        block, pull, activity = mlp[b], broadcast(0), load(hidden, b)
        for k in range(len(block.output)):
            pull += errors[k] * load(block.output, k)
        store(delta, b, pull * (0.5 - 0.5 * activity * activity))


@kernel
def input_gradient(mlp: Mlp, delta: Units, i: Annotated[int, index(_inputs)]) -> float:
    """Return ∂E/∂x_i, given `delta` from `backward`."""
    pull = broadcast(0)
    for b in range(len(mlp)):
        pull += load(delta, b) * load(mlp[b].input, i)
    return total(pull)


@helper
def _bias_gradient(row: int, b: int, errors: Array, delta: Array) -> Vector:
    return broadcast(errors[row - 1]) if row else load(delta, b)


@kernel
def sgd_step(mlp: Mlp, x: Inputs, hidden: Units, errors: Errors, delta: Units, rate: float) -> None:
    """Move every weight and bias by `rate` times its gradient, downhill."""
    for b in range(len(mlp)):
        block, change, activity = mlp[b], rate * load(delta, b), rate * load(hidden, b)
        for i in range(len(block.input)):
            store(block.input, i, load(block.input, i) - x[i] * change)
        for k in range(len(block.output)):
            store(block.output, k, load(block.output, k) - errors[k] * activity)
        biases, _ = _biases(block)
        for row in range(len(biases)):
            store(biases, row, load(biases, row) - rate * _bias_gradient(row, b, errors, delta))


@helper
def _rmsprop_row(
    weights: Array, powers: Array, row: int, gradient: Vector, rate: float, memory: float
) -> None:
    square = gradient * gradient + _LEAST_POWER
    power = square + memory * (load(powers, row) - square)
    store(powers, row, power)
    store(weights, row, load(weights, row) - rate * gradient * inverse_sqrt(power))


@kernel
def rmsprop_step(
    mlp: Mlp, x: Inputs, hidden: Units, errors: Errors, delta: Units, rate: float, memory: float
) -> None:
    """Move every weight downhill by `rate` times its gradient over the gradient's running RMS.

    Each step keeps the share `memory` of the mean square.
    """
    for b in range(len(mlp)):
        block, pull, activity = mlp[b], load(delta, b), load(hidden, b)
        for i in range(len(block.input)):
            _rmsprop_row(block.input, block.input_power, i, x[i] * pull, rate, memory)
        for k in range(len(block.output)):
            _rmsprop_row(block.output, block.output_power, k, errors[k] * activity, rate, memory)
        biases, powers = _biases(block)
        for row in range(len(biases)):
            _rmsprop_row(biases, powers, row, _bias_gradient(row, b, errors, delta), rate, memory)


@helper
def _largest(weights: Array, so_far: Vector) -> Vector:
    for row in range(len(weights)):
        square = load(weights, row) * load(weights, row)
        so_far = if_less(so_far, square, square, so_far)
    return so_far


@helper
def _rescale(weights: Array, scale: float) -> None:
    for row in range(len(weights)):
        store(weights, row, load(weights, row) * scale)


@kernel
def limit_weights(mlp: Mlp, limit: float) -> None:
    """Divide a layer's weights by the largest if that exceeds `limit` (Si and Wang, 2001)."""
    inputs, outputs = broadcast(0), broadcast(0)
    for block in mlp:
        inputs, outputs = _largest(block.input, inputs), _largest(block.output, outputs)
    largest_input, largest_output = math.sqrt(-lowest(0 - inputs)), math.sqrt(-lowest(0 - outputs))
    for block in mlp:
        _rescale(block.input, 1 / largest_input if largest_input > limit else 1)
        _rescale(block.output, 1 / largest_output if largest_output > limit else 1)
