"""HL-ADP's goal networks and critic, as one differentiable chain (Lin and Li, 2017, eqs. 6-10).

`chain` is `new_mlp(units, inputs + actions + 1, 1, L + 1)`. Network 0 is the critic, and network m
is goal m. Each takes the state x, the action u and the signal of the network above it, which is 0
for the top one. The critic's output J is linear, and each goal's s_m is squashed.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ..compiler.arguments import index, numbers, records, such_that
from ..compiler.jit import Array, Record, f32, helper, kernel
from ..compiler.short_loops import each
from ..compiler.vectors import LANES, aligned_zeros, broadcast, load, stack_zeros, store, total
from .mlp import add_rows, backward, forward, input_gradient, squash, squash_vector


class ChainPass(NamedTuple):
    """One pass through a chain. Each array is float32, with the network on its first axis."""

    inputs: Array
    hidden: Array
    signals: Array
    """J, then s_1 to s_L, then the 0 that the top network takes."""
    errors: Array
    """(networks, 1): the gradient at each network's linear output."""
    delta: Array


def _is_its_pass(chain: Array, work: ChainPass) -> bool:
    networks, blocks, inputs = chain["input"].shape[:3]
    return (work.inputs.shape, work.hidden.shape[1]) == ((networks, inputs), blocks * LANES)


def _fill_the_inputs(chain: Array, x: Array, u: Array) -> bool:
    return len(x) + len(u) + 1 == chain["input"].shape[2]


Chain = Annotated[Array, records("new_mlp", "output_power", ndim=2)]
Work = Annotated[ChainPass, such_that(_is_its_pass, "is not from `new_pass` for this chain")]


def new_pass(chain: Array) -> ChainPass:
    """Allocate `work` for a `chain` from `new_mlp(units, inputs + actions + 1, 1, L + 1)`."""
    networks, blocks, inputs = chain["input"].shape[:3]
    return ChainPass(
        inputs=np.zeros((networks, inputs), np.float32),
        hidden=aligned_zeros((networks, blocks * LANES)),
        signals=np.zeros(networks + 1, np.float32),
        errors=np.zeros((networks, 1), np.float32),
        delta=aligned_zeros((networks, blocks * LANES)),
    )


@kernel
def chain_forward(
    chain: Chain,
    x: Annotated[Array, numbers()],
    u: Annotated[
        Array,
        numbers(),
        such_that(
            _fill_the_inputs, "and x need one entry fewer, together, than the chain has inputs"
        ),
    ],
    work: Work,
) -> float:
    """Fill `work` from the top goal down to the critic, and return J."""
    for m in range(len(chain) - 1, -1, -1):
        inputs, output = work.inputs[m], work.errors[m]
        for i in range(len(x)):
            inputs[i] = x[i]
        for k in range(len(u)):
            inputs[len(x) + k] = u[k]
        inputs[len(x) + len(u)] = work.signals[m + 1]
        forward(chain[m], inputs, work.hidden[m], output)
        work.signals[m] = squash(output[0]) if m > 0 else output[0]
    return work.signals[0]


def new_choices(choices: int) -> Array:
    """Allocate the scratch record of `forward_choices`: each choice's last inputs, and its sum."""
    fields = [("tail", np.float32, (choices, choices + 1)), ("sums", np.float32, (choices, LANES))]
    scratch = np.zeros(1, np.dtype(fields, align=True))
    scratch["tail"] = np.eye(choices, choices + 1)
    return scratch


@helper
def forward_choices(chain: Array, x: Array, scratch: Record, signals: Array) -> None:
    """Fill a column of `signals` for each one-hot action, as `chain_forward` fills those of a pass.

    The choices share the product of x with the weights, and the CPU overlaps their waits.
    """
    choices = len(scratch.sums)
    for m in range(len(chain) - 1, -1, -1):
        sums = stack_zeros(scratch.sums)
        for k in range(choices):
            scratch.tail[k, choices] = signals[m + 1, k]
        for block in each(chain[m], 0, chain.shape[1]):
            shared = add_rows(block, 0, x, len(x), (broadcast(0), broadcast(0)))
            for k in range(choices):
                even, odd = add_rows(block, len(x), scratch.tail[k], choices + 1, shared)
                store(sums, k, load(sums, k) + squash_vector(even + odd) * load(block.output, 0))
        for k in range(choices):
            signals[m, k] = total(load(sums, k))
        for k in range(choices if m > 0 else 0):
            signals[m, k] = squash(signals[m, k])


@helper
def signal_slope(work: ChainPass, m: int) -> float:
    """Return how fast network m's signal changes with its linear output."""
    return f32(0.5) - f32(0.5) * work.signals[m] * work.signals[m] if m > 0 else f32(1)


@kernel
def chain_backward(chain: Chain, work: Work) -> None:
    """After `chain_forward`, fill the `errors` and `delta` of every network with gradients of J."""
    above = f32(1)
    for m in range(len(chain)):
        work.errors[m, 0] = above * signal_slope(work, m)
        backward(chain[m], work.hidden[m], work.errors[m], work.delta[m])
        above = input_gradient(chain[m], work.delta[m], work.inputs.shape[1] - 1)


@kernel
def chain_input_gradient(
    chain: Chain, work: Work, i: Annotated[int, index(lambda work: work.inputs.shape[1])]
) -> float:
    """After `chain_backward`, return ∂J/∂x_i by every path. Past the end of x, i counts into u."""
    gradient = f32(0)
    for m in range(len(chain)):
        gradient += input_gradient(chain[m], work.delta[m], i)
    return gradient


@helper
def printed_error(above: float, gamma: float, value: float, next_value: float) -> float:
    """Return e_m = αJ(t) - [J(t-1) - s_m+1(t)] (eqs. 2-5). The critic's is that with s_1."""
    return gamma * next_value + above - value


@helper
def critic_target(signal: float, gamma: float, next_value: float) -> float:
    """Return s_1(t) + αJ(t), which J(t-1) should have been."""
    return signal + gamma * next_value


@helper
def goal_target(above: float, memory: float, next_signal: float) -> float:
    """Return (1 - β)·s_m+1(t) + β·s_m(t), which s_m(t-1) should have been. β is the `memory`."""
    return (f32(1) - memory) * above + memory * next_signal
