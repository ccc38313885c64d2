"""Moore's Mountain Car: an engine too weak to climb the hill without swinging back first."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, kernel, rarely
from ..core.batch import IDLE, step_each
from ..core.protocol import RUNNING, TERMINATED, TRUNCATED, Exchange, Sizes, reset, step
from ..core.rng import uniform

LEFT_WALL, RIGHT_WALL, GOAL, TOP_SPEED = -1.2, 0.6, 0.5, 0.07
POSITION, VELOCITY, ELAPSED = range(3)


class MountainCarState(NamedTuple):
    """A simulator's state, from `MountainCar.build`."""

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

    @property
    def sizes(self) -> Sizes:
        return Sizes(inputs=2)


@reset.register(MountainCarState)
@kernel
def reset_mountain_car(sim: MountainCarState, exchange: Exchange, rng: Array) -> None:
    position = uniform(rng, sim.start_low, sim.start_high)
    sim.car[POSITION] = exchange.observation[0, POSITION] = position
    sim.car[VELOCITY] = exchange.observation[0, VELOCITY] = 0.0
    sim.car[ELAPSED] = 0


@helper
def _drive(
    sim: MountainCarState, position: float, velocity: float, choice: float, slope: float
) -> tuple[float, float]:
    """Return the next position and velocity. The `slope` is cos(3·position)."""
    pushed = velocity + ((choice - 1.0) * sim.force - sim.gravity * slope)
    pushed = min(max(pushed, -TOP_SPEED), TOP_SPEED)
    position += velocity if sim.forward_euler else pushed
    if rarely(position <= LEFT_WALL):
        return LEFT_WALL, max(pushed, 0.0)
    return min(position, RIGHT_WALL), pushed


@helper
def _judge(
    sim: MountainCarState, position: float, velocity: float, steps: float
) -> tuple[float, int]:
    """Return the reward and the outcome."""
    if rarely(position >= GOAL and velocity >= 0):
        return sim.arrival_reward, TERMINATED
    return -1.0, TRUNCATED if steps >= sim.max_steps else RUNNING


@step.register(MountainCarState)
@kernel
def step_mountain_car(sim: MountainCarState, exchange: Exchange, rng: Array) -> int:
    car, slope = sim.car, math.cos(3 * sim.car[POSITION])
    position, velocity = _drive(sim, car[POSITION], car[VELOCITY], exchange.action[0, 0], slope)
    car[POSITION] = exchange.observation[0, POSITION] = position
    car[VELOCITY] = exchange.observation[0, VELOCITY] = velocity
    car[ELAPSED] += 1
    exchange.reward[0], outcome = _judge(sim, position, velocity, car[ELAPSED])
    return outcome


_SINE_SERIES = np.array([(-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(12))])


@helper
def _cosine(angle: float) -> float:
    """Return cos(angle) to 5e-16 within ±3.6, by a series, which vectorises as `cos` does not."""
    rest, series = math.pi / 2 - abs(angle), 0.0
    for n in range(len(_SINE_SERIES)):
        series = series * (rest * rest) + _SINE_SERIES[n]
    return series * rest


@step_each.register(MountainCarState)
@helper
def step_each_car(
    sims: MountainCarState, exchanges: Exchange, rngs: Array, outcomes: Array
) -> None:
    """Cars that have ended step too, which is harmless and keeps the loop free of branches."""
    # Flat views let LLVM see the strides.
    cars, seen, choices = sims.car.flat, exchanges.observation.flat, exchanges.action.flat
    for n in range(len(outcomes)):
        position, velocity = cars[3 * n + POSITION], cars[3 * n + VELOCITY]
        position, velocity = _drive(sims, position, velocity, choices[n], _cosine(3 * position))
        cars[3 * n + POSITION] = seen[2 * n + POSITION] = position
        cars[3 * n + VELOCITY] = seen[2 * n + VELOCITY] = velocity
        cars[3 * n + ELAPSED] = steps = cars[3 * n + ELAPSED] + 1
        exchanges.reward.flat[n], outcome = _judge(sims, position, velocity, steps)
        outcomes[n] = outcome if outcomes[n] == RUNNING else IDLE
