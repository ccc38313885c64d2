"""Each kernel of HL-ADP, called 10,000 times from compiled code."""

from typing import ClassVar, NamedTuple

import numpy as np

from fastcritic import kernels as k

from .repeat import repeated

INPUTS, ACTIONS = 13, 2


class Scene(NamedTuple):
    """A critic under one goal network, after a pass forward and back."""

    chain: np.ndarray
    x: np.ndarray
    u: np.ndarray
    work: k.ChainPass


def scene(units: int) -> Scene:
    random, chain = np.random.default_rng(0), k.new_mlp(units, INPUTS + ACTIONS + 1, 1, 2)
    for field in "input", "output":
        chain[field] = random.uniform(-0.5, 0.5, chain[field].shape)
    x, u = np.split(random.uniform(-1, 1, INPUTS + ACTIONS).astype(np.float32), [INPUTS])
    work = k.new_pass(chain)
    k.chain_forward(chain, x, u, work)
    k.chain_backward(chain, work)
    return Scene(chain, x, u, work)


KERNELS = {
    "forward": lambda n, c, x, u, w: k.forward(c[0], w.inputs[0], w.hidden[0], w.errors[0]),
    "backward": lambda n, c, x, u, w: k.backward(c[0], w.hidden[0], w.errors[0], w.delta[0]),
    "input_gradient": lambda n, c, x, u, w: k.input_gradient(c[0], w.delta[0], n % INPUTS),
    "sgd_step": lambda n, c, x, u, w: k.sgd_step(
        c[0], w.inputs[0], w.hidden[0], w.errors[0], w.delta[0], 1e-9
    ),
    "rmsprop_step": lambda n, c, x, u, w: k.rmsprop_step(
        c[0], w.inputs[0], w.hidden[0], w.errors[0], w.delta[0], 1e-9, 0.99
    ),
    "limit_weights": lambda n, c, x, u, w: k.limit_weights(c[0], 1.5),
    "chain_forward": lambda n, c, x, u, w: k.chain_forward(c, x, u, w),
    "chain_backward": lambda n, c, x, u, w: k.chain_backward(c, w),
    "chain_input_gradient": lambda n, c, x, u, w: k.chain_input_gradient(c, w, n % INPUTS),
}


class Networks:
    params: ClassVar = [list(KERNELS), [16, 256]]
    param_names: ClassVar = ["kernel", "units"]

    def setup(self, kernel: str, units: int) -> None:
        self.calls = repeated(KERNELS[kernel], *scene(units))

    def time_calls(self, kernel: str, units: int) -> None:
        self.calls()
