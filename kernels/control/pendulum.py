"""A pendulum to swing up and hold, with a motor too weak to lift it. Upright is an angle of 0."""

import math
from typing import NamedTuple

from ..compiler.jit import Array, f32, helper, kernel
from ..core.protocol import RUNNING, TRUNCATED, Exchange, Sizes, reset, step
from ..core.rng import uniform

TOP_SPIN, TOP_TORQUE = 8.0, 2.0
ANGLE, SPIN, ELAPSED = range(3)

_SECONDS = 0.05


class PendulumState(NamedTuple):
    """A simulator's state, from `Pendulum.build`."""

    rod: Array
    """float64 (3,): ANGLE, SPIN and the steps ELAPSED."""
    gravity: float
    max_steps: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(inputs=3)


@helper
def _observe(rod: Array, observation: Array) -> None:
    observation[0], observation[1] = math.cos(rod[ANGLE]), math.sin(rod[ANGLE])
    observation[2] = rod[SPIN]


@reset.register(PendulumState)
@kernel
def reset_pendulum(sim: PendulumState, exchange: Exchange, rng: Array) -> None:
    sim.rod[ANGLE], sim.rod[SPIN] = uniform(rng, -math.pi, math.pi), uniform(rng, -1.0, 1.0)
    sim.rod[ELAPSED] = 0
    _observe(sim.rod, exchange.observation[0])


@step.register(PendulumState)
@kernel
def step_pendulum(sim: PendulumState, exchange: Exchange, rng: Array) -> int:
    """The terms in the torque are float32, as they are in Gymnasium."""
    rod, torque = sim.rod, min(max(exchange.action[0, 0], f32(-TOP_TORQUE)), f32(TOP_TORQUE))
    tilt = (rod[ANGLE] + math.pi) % (2 * math.pi) - math.pi
    exchange.reward[0] = -(tilt**2 + 0.1 * rod[SPIN] ** 2 + f32(0.001) * (torque * torque))

    spin = rod[SPIN] + (1.5 * sim.gravity * math.sin(rod[ANGLE]) + f32(3) * torque) * _SECONDS
    rod[SPIN] = min(max(spin, -TOP_SPIN), TOP_SPIN)
    rod[ANGLE] += rod[SPIN] * _SECONDS
    rod[ELAPSED] += 1
    _observe(rod, exchange.observation[0])
    return TRUNCATED if rod[ELAPSED] >= sim.max_steps else RUNNING
