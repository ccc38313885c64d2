"""Mountain Car with a throttle: arriving earns 100, and fuel costs the square of the throttle."""

import math
from typing import NamedTuple

from ..compiler.jit import Array, f32, kernel
from ..core.protocol import RUNNING, TERMINATED, TRUNCATED, Exchange, Sizes, reset, step
from ..core.rng import uniform
from .mountain_car import (
    ELAPSED,
    LEFT_WALL,
    POSITION,
    RIGHT_WALL,
    TOP_SPEED,
    VELOCITY,
)

GOAL = 0.45

_ARRIVAL_REWARD, _FUEL_COST = 100.0, 0.1


class ContinuousCarState(NamedTuple):
    """A simulator's state, from `MountainCarContinuous.build`."""

    car: Array
    """float32 (3,), as in Gymnasium: POSITION, VELOCITY and the steps ELAPSED."""
    force: float
    gravity: float
    max_steps: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(inputs=2)


@reset.register(ContinuousCarState)
@kernel
def reset_continuous_car(sim: ContinuousCarState, exchange: Exchange, rng: Array) -> None:
    sim.car[POSITION] = exchange.observation[0, POSITION] = uniform(rng, -0.6, -0.4)
    sim.car[VELOCITY] = exchange.observation[0, VELOCITY] = sim.car[ELAPSED] = 0


@step.register(ContinuousCarState)
@kernel
def step_continuous_car(sim: ContinuousCarState, exchange: Exchange, rng: Array) -> int:
    car, throttle = sim.car, exchange.action[0, 0]
    push = min(max(throttle, f32(-1)), f32(1)) * f32(sim.force)
    # Beside the float64 gravity, the cosine must be taken in float64 too.
    pull = f32(sim.gravity * math.cos(1.0 * (f32(3) * car[POSITION])))
    velocity = min(max(car[VELOCITY] + (push - pull), f32(-TOP_SPEED)), f32(TOP_SPEED))
    position = min(car[POSITION] + velocity, f32(RIGHT_WALL))
    if position <= f32(LEFT_WALL):
        position, velocity = f32(LEFT_WALL), max(velocity, f32(0))

    car[POSITION] = exchange.observation[0, POSITION] = position
    car[VELOCITY] = exchange.observation[0, VELOCITY] = velocity
    car[ELAPSED] += 1
    exchange.reward[0] = -(1.0 * throttle * throttle) * _FUEL_COST
    if position >= f32(GOAL) and velocity >= 0:
        exchange.reward[0] += _ARRIVAL_REWARD
        return TERMINATED
    return TRUNCATED if car[ELAPSED] >= sim.max_steps else RUNNING
