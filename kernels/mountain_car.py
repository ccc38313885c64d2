"""Moore's Mountain Car: an engine too weak to climb the hill without swinging back first."""

import math
from typing import NamedTuple

from .jit import Array, kernel
from .protocol import RUNNING, TERMINATED, TRUNCATED, Exchange, reset, step
from .rng import uniform

LEFT_WALL, RIGHT_WALL, GOAL, TOP_SPEED = -1.2, 0.6, 0.5, 0.07
POSITION, VELOCITY, ELAPSED = range(3)


class MountainCarState(NamedTuple):
    car: Array
    """float64 (3,): POSITION, VELOCITY and the steps ELAPSED."""
    force: float
    gravity: float
    start_low: float
    start_high: float
    arrival_reward: float
    max_steps: int
    forward_euler: bool
    """Move by the velocity from before the push, not after it."""


@reset.register(MountainCarState)
@kernel
def reset_mountain_car(sim: MountainCarState, exchange: Exchange, rng: Array) -> None:
    position = uniform(rng, sim.start_low, sim.start_high)
    sim.car[POSITION] = exchange.observation[0, POSITION] = position
    sim.car[VELOCITY] = exchange.observation[0, VELOCITY] = 0.0
    sim.car[ELAPSED] = 0


@step.register(MountainCarState)
@kernel
def step_mountain_car(sim: MountainCarState, exchange: Exchange, rng: Array) -> int:
    car = sim.car
    push = (exchange.action[0, 0] - 1.0) * sim.force
    velocity = car[VELOCITY] + (push - sim.gravity * math.cos(3 * car[POSITION]))
    velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
    position = car[POSITION] + (car[VELOCITY] if sim.forward_euler else velocity)
    if position <= LEFT_WALL:
        position, velocity = LEFT_WALL, max(velocity, 0.0)
    position = min(position, RIGHT_WALL)

    car[POSITION] = exchange.observation[0, POSITION] = position
    car[VELOCITY] = exchange.observation[0, VELOCITY] = velocity
    car[ELAPSED] += 1
    if position >= GOAL and velocity >= 0:
        exchange.reward[0] = sim.arrival_reward
        return TERMINATED
    exchange.reward[0] = -1.0
    return TRUNCATED if car[ELAPSED] >= sim.max_steps else RUNNING
