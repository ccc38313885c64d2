"""Networks that are ready to learn, and their weights as plain matrices."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.jit import Array
from ..compiler.vectors import LANES, aligned_zeros, blocks_for
from .mlp import new_mlp


class Weights(NamedTuple):
    """outputs = output @ squash(hidden @ x + hidden_bias) + output_bias."""

    hidden: Array
    """(units, inputs)."""
    hidden_bias: Array
    """(units,)."""
    output: Array
    """(outputs, units)."""
    output_bias: Array
    """(outputs,)."""


def new_network(units: int, inputs: int, outputs: int, seed: int = 0) -> Array:
    """Return an `mlp` with biases and random first weights, which suit inputs of about ±1."""
    if min(units, inputs, outputs) < 1:
        raise ValueError("a network needs at least one unit, one input and one output")
    uniform = np.random.default_rng(seed).uniform
    # Each unit's sum then has a deviation near 2 for inputs of ±1, where `squash` starts to bend.
    hidden = uniform(-1, 1, (units, inputs)) * 2 * math.sqrt(3 / inputs)
    output = uniform(-1, 1, (outputs, units)) / math.sqrt(units)
    return network_from(hidden, uniform(-1, 1, units), output, np.zeros(outputs))


def network_from(
    hidden: ArrayLike, hidden_bias: ArrayLike, output: ArrayLike, output_bias: ArrayLike
) -> Array:
    """Return an `mlp` with these `Weights`."""
    given = Weights(
        *(np.asarray(a, np.float32) for a in (hidden, hidden_bias, output, output_bias))
    )
    units, outputs = given.hidden_bias.size, given.output_bias.size
    inputs = given.hidden.size // max(units, 1)
    shapes = [array.shape for array in given]
    if shapes != [(units, inputs), (units,), (outputs, units), (outputs,)] or not inputs * outputs:
        wanted = "(units, inputs), (units,), (outputs, units) and (outputs,)"
        raise ValueError(f"the weights have shapes {shapes}, not {wanted}")
    fields = new_mlp(1, inputs, outputs).dtype.descr
    fields += [(name, "f4", (1 + outputs, LANES)) for name in ("bias", "bias_power")]
    fields += [("in_use", "i4", (LANES,))]
    mlp = aligned_zeros((blocks_for(units),), np.dtype(fields, align=True))
    block, column = np.divmod(np.arange(units), LANES)
    mlp["input"][block, :, column], mlp["output"][block, :, column] = given.hidden, given.output.T
    mlp["bias"][block, 0, column], mlp["bias"][:, 1:] = (
        given.hidden_bias,
        given.output_bias[:, None],
    )
    mlp["in_use"][block, column] = True
    return mlp


def network_weights(mlp: Array) -> Weights:
    """Return a copy of a network's weights. One from `new_mlp` shows its spare units too."""
    if mlp.ndim != 1 or "output_power" not in (mlp.dtype.names or ()):
        raise ValueError("this is not one network from `new_network` or `new_mlp`")
    has_biases, outputs = "bias" in (mlp.dtype.names or ()), mlp["output"].shape[1]
    biases = mlp["bias"] if has_biases else np.zeros((len(mlp), 1 + outputs, LANES), np.float32)
    block, column = np.nonzero(mlp["in_use"] if has_biases else np.ones((len(mlp), LANES)))
    hidden, output = mlp["input"][block, :, column], mlp["output"][block, :, column].T.copy()
    return Weights(hidden, biases[block, 0, column], output, biases[0, 1:, 0].copy())


def new_hidden(mlp: Array) -> Array:
    """Allocate a `hidden` or a `delta`: float32, with the units rounded up to whole blocks."""
    return aligned_zeros((mlp.shape[-1] * LANES,))
