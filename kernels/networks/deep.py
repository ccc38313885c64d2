"""Perceptrons of any depth, trained on minibatches.

Hidden layers are tanh and equally wide, and the outputs are linear. So all weights fit in one
matrix, with a column for each unit:

    for each hidden layer    a row for each of its inputs, then a row of biases
    the head                 a row for each output
    the outputs' biases      laid end to end, in as many rows as they need
    free parameters          the same, for a loss that has one for each output

Spare columns keep zero weights, and so never learn.
"""

import math
from typing import Annotated, NamedTuple

from ..compiler.arguments import buffer, numbers, such_that, vectors
from ..compiler.jit import Array, f32, helper, kernel
from ..compiler.vectors import (
    LANES,
    Vector,
    aligned_zeros,
    broadcast,
    greater,
    inverse_sqrt,
    lesser,
    load,
    store,
    total,
)
from .matrices import PAIR, add_rows, multiply, multiply_row, transpose

MOMENTUM, POWER = range(2)

_MOMENTUM_MEMORY, _POWER_MEMORY = 0.9, 0.999
# These keep Adam's means clear of 0 and of slow denormal numbers.
_LEAST_POWER, _LEAST_MOMENTUM = 1e-14, 1e-20


class DeepNet(NamedTuple):
    """A tanh network, with its gradient and its optimiser's memory, from `new_deep_net`."""

    weights: Array
    gradient: Array
    means: Array
    """Adam's MOMENTUM and POWER, each shaped as the weights are."""
    inputs: int
    layers: int
    outputs: int


class DeepPass(NamedTuple):
    """One minibatch's way through a network, and back."""

    hidden: Array
    """(layers, samples, width): the activities, which the way back replaces with gradients."""
    outputs: Array
    """(outputs, samples), so that a loss can take a vector of samples at a time."""
    transposed: Array


def _is_its_pass(net: DeepNet, samples: Array, work: DeepPass) -> bool:
    layers, count, width = work.hidden.shape
    is_deep_enough = layers >= net.layers and len(work.outputs) >= net.outputs
    return is_deep_enough and (count, width) == (len(samples), net.weights.shape[1])


Samples = Annotated[Array, numbers(lambda net: (LANES, net.inputs), ndim=2)]
Work = Annotated[
    DeepPass, such_that(_is_its_pass, "is not from `new_deep_pass` for this net and these samples")
]


def new_deep_net(inputs: int, layers: int, units: int, outputs: int) -> DeepNet:
    """Allocate a network of zero weights with `layers` hidden layers. Units round up to 32."""
    width = math.ceil(units / PAIR) * PAIR
    rows = inputs + 1 + (layers - 1) * (width + 1) + outputs + 2 * math.ceil(outputs / width)
    arrays = (aligned_zeros((*axes, rows, width)) for axes in ((), (), (2,)))
    return DeepNet(next(arrays), next(arrays), next(arrays), inputs, layers, outputs)


def new_deep_pass(net: DeepNet, samples: int) -> DeepPass:
    """Allocate a pass for a multiple of `LANES` samples. It also serves nets with fewer outputs."""
    width = net.weights.shape[1]
    shapes = (net.layers, samples, width), (net.outputs, samples), (width, width)
    return DeepPass(*map(aligned_zeros, shapes))


@helper
def first_row(net: DeepNet, layer: int) -> int:
    """Return where a layer's weights start. The one after the last hidden layer is the head."""
    return net.inputs + 1 + (layer - 1) * (net.weights.shape[1] + 1) if layer > 0 else 0


@helper
def bias_row(net: DeepNet) -> int:
    return first_row(net, net.layers) + net.outputs


@helper
def free_row(net: DeepNet) -> int:
    return (bias_row(net) + len(net.weights)) >> 1


@helper
def tanh(z: Vector) -> Vector:
    """Return tanh z to within 2e-6, as a minimax ratio of polynomials. NaN stays NaN."""
    z = greater(-7, lesser(7, z))
    square = z * z
    above = ((3.9298983e-6 * square + 2.2769648e-3) * square + 0.12302156) * square + 0.99999569
    below = ((1.4234822e-4 * square + 2.1072067e-2) * square + 0.45634004) * square + 1
    return z * above / below


@helper
def _output(net: DeepNet, head: int, k: int, hidden: Array) -> float:
    weights, sums = net.weights[head + k], broadcast(0)
    for block in range(0, len(weights) // LANES, 2):
        sums += load(weights, block) * load(hidden, block)
        sums += load(weights, block + 1) * load(hidden, block + 1)
    return total(sums) + net.weights.flat[(head + net.outputs) * len(weights) + k]


@kernel
def deep_predict(
    net: DeepNet,
    x: Annotated[Array, numbers(lambda net: net.inputs)],
    hidden: Annotated[Array, vectors(lambda net: (net.layers, net.weights.shape[1]))],
    outputs: Annotated[Array, buffer(lambda net: net.outputs)],
) -> None:
    """Fill `hidden` (layers, width) and `outputs` for one sample, whose inputs start `x`."""
    for layer in range(net.layers):
        biases = first_row(net, layer + 1) - 1
        weights, bias = net.weights[first_row(net, layer) : biases], net.weights[biases]
        for block in range(0, len(bias) // LANES, 2):
            first, second = multiply_row(x, weights, block)
            store(hidden[layer], block, tanh(first + load(bias, block)))
            store(hidden[layer], block + 1, tanh(second + load(bias, block + 1)))
        x = hidden[layer]
    for k in range(net.outputs):
        outputs[k] = _output(net, first_row(net, net.layers), k, x)


@kernel
def deep_forward(net: DeepNet, samples: Samples, work: Work) -> None:
    """Fill `work` for a minibatch. Each row of `samples` starts with one sample's inputs."""
    below, blocks = samples, net.weights.shape[1] // LANES
    for layer in range(net.layers):
        biases, hidden = first_row(net, layer + 1) - 1, work.hidden[layer]
        multiply(below, net.weights[first_row(net, layer) : biases], hidden, False)
        for block in range(blocks):
            bias = load(net.weights, biases * blocks + block)
            for sample in range(len(hidden)):
                place = sample * blocks + block
                store(hidden, place, tanh(load(hidden, place) + bias))
        below = hidden
    head = first_row(net, net.layers)
    for k in range(net.outputs):
        for sample in range(len(below)):
            work.outputs[k, sample] = _output(net, head, k, below[sample])


@kernel
def deep_backward(net: DeepNet, samples: Samples, work: Work) -> None:
    """Given ∂E/∂outputs in `work.outputs`, fill the gradient of all but the free parameters."""
    head, delta = first_row(net, net.layers), work.hidden[net.layers - 1]
    for k in range(net.outputs):
        sums = broadcast(0)
        for block in range(len(samples) // LANES):
            sums += load(work.outputs[k], block)
        net.gradient[bias_row(net) :].flat[k] = total(sums)
    multiply(work.outputs, delta, net.gradient[head : head + net.outputs], False)
    multiply(work.outputs.T, net.weights[head : head + net.outputs], delta, True)
    for layer in range(net.layers - 1, -1, -1):
        first, biases = first_row(net, layer), first_row(net, layer + 1) - 1
        below = work.hidden[layer - 1] if layer > 0 else samples
        multiply(below.T, delta, net.gradient[first:biases], False)
        add_rows(delta, net.gradient[biases])
        if layer > 0:
            transpose(net.weights[first:biases], work.transposed)
            multiply(delta, work.transposed, below, True)
        delta = below


@helper
def change_unit(net: DeepNet, i: int, ratio: float, shift: float) -> None:
    """Keep the outputs as they are, given that input i was `ratio` · x + `shift` and is now x."""
    weights, biases = net.weights[i], net.weights[net.inputs]
    for block in range(len(biases) // LANES):
        store(biases, block, load(biases, block) + shift * load(weights, block))
        store(weights, block, ratio * load(weights, block))


@helper
def change_output(net: DeepNet, ratio: float, shift: float) -> None:
    """Make the first output `ratio` times what it was, plus `shift`."""
    weights, biases = net.weights[first_row(net, net.layers)], net.weights[bias_row(net)]
    for block in range(len(weights) // LANES):
        store(weights, block, ratio * load(weights, block))
    biases[0] = ratio * biases[0] + shift


@kernel
def adam_step(net: DeepNet, rate: float, count: int, longest: float) -> None:
    """Take step number `count`, from 1, of Kingma and Ba's Adam (2015).

    A gradient whose norm is above `longest` is first scaled down to that.
    """
    blocks, squares = net.weights.size // LANES, broadcast(_LEAST_POWER)
    for block in range(blocks):
        squares += load(net.gradient, block) * load(net.gradient, block)
    shrink = f32(min(longest / math.sqrt(total(squares)), 1))
    age = float(count)
    rate = f32(rate * math.sqrt(1 - _POWER_MEMORY**age) / (1 - _MOMENTUM_MEMORY**age))
    momenta, powers = net.means[MOMENTUM], net.means[POWER]
    for block in range(blocks):
        gradient = shrink * load(net.gradient, block)
        square = gradient * gradient + _LEAST_POWER
        momentum = gradient + _MOMENTUM_MEMORY * (load(momenta, block) - gradient)
        power = square + _POWER_MEMORY * (load(powers, block) - square)
        store(momenta, block, momentum + _LEAST_MOMENTUM - _LEAST_MOMENTUM)
        store(powers, block, power)
        store(net.weights, block, load(net.weights, block) - rate * momentum * inverse_sqrt(power))
