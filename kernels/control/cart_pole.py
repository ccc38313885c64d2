"""The cart and pole of Barto, Sutton and Anderson (1983), with Gymnasium's constants."""

import math
from typing import NamedTuple

from ..compiler.jit import Array, kernel
from ..core.protocol import RUNNING, TERMINATED, TRUNCATED, Exchange, Sizes, reset, step
from ..core.rng import uniform

TRACK_END, FALLEN = 2.4, 12 * 2 * math.pi / 360
POSITION, VELOCITY, ANGLE, SPIN, ELAPSED = range(5)

_GRAVITY, _POLE_MASS, _HALF_LENGTH, _SECONDS = 9.8, 0.1, 0.5, 0.02
_TOTAL_MASS, _MOMENT = _POLE_MASS + 1.0, _POLE_MASS * _HALF_LENGTH


class CartPoleState(NamedTuple):
    """A simulator's state, from `CartPole.build`."""

    cart: Array
    """float64 (5,): POSITION, VELOCITY, the pole's ANGLE and SPIN, and the steps ELAPSED."""
    force: float
    step_reward: float
    failure_reward: float
    max_steps: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(inputs=4)


@reset.register(CartPoleState)
@kernel
def reset_cart_pole(sim: CartPoleState, exchange: Exchange, rng: Array) -> None:
    for i in range(ELAPSED):
        sim.cart[i] = exchange.observation[0, i] = uniform(rng, -0.05, 0.05)
    sim.cart[ELAPSED] = 0


@step.register(CartPoleState)
@kernel
def step_cart_pole(sim: CartPoleState, exchange: Exchange, rng: Array) -> int:
    cart = sim.cart
    force = sim.force if exchange.action[0, 0] == 1 else -sim.force
    cos, sin = math.cos(cart[ANGLE]), math.sin(cart[ANGLE])
    thrust = (force + _MOMENT * cart[SPIN] ** 2 * sin) / _TOTAL_MASS
    inertia = _HALF_LENGTH * (4 / 3 - _POLE_MASS * cos**2 / _TOTAL_MASS)
    spin_up = (_GRAVITY * sin - cos * thrust) / inertia
    speed_up = thrust - _MOMENT * spin_up * cos / _TOTAL_MASS

    for i, change in enumerate((cart[VELOCITY], speed_up, cart[SPIN], spin_up)):
        cart[i] += _SECONDS * change
        exchange.observation[0, i] = cart[i]
    cart[ELAPSED] += 1
    if abs(cart[POSITION]) > TRACK_END or abs(cart[ANGLE]) > FALLEN:
        exchange.reward[0] = sim.failure_reward
        return TERMINATED
    exchange.reward[0] = sim.step_reward
    return TRUNCATED if cart[ELAPSED] >= sim.max_steps else RUNNING
