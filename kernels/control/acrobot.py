"""Sutton's acrobot (1996): two links that hang from a pivot, with a motor only at their joint."""

import math
from typing import NamedTuple

from ..compiler.jit import Array, f32, helper, kernel
from ..core.protocol import RUNNING, TERMINATED, TRUNCATED, Exchange, Sizes, reset, step
from ..core.rng import uniform

TOP_SHOULDER_SPIN, TOP_ELBOW_SPIN, GOAL_HEIGHT = 4 * math.pi, 9 * math.pi, 1.0
SHOULDER, ELBOW, SHOULDER_SPIN, ELBOW_SPIN, ELAPSED = range(5)

_GRAVITY, _SECONDS = 9.8, 0.2

Motion = tuple[float, float, float, float]
"""The two angles and their spins, or how fast each of those changes."""


class AcrobotState(NamedTuple):
    """A simulator's state, from `Acrobot.build`."""

    arm: Array
    """float64 (5,): the SHOULDER and ELBOW angles, the SPIN of each, and the steps ELAPSED."""
    torque: float
    max_steps: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(inputs=6)


@helper
def _rates(motion: Motion, torque: float) -> Motion:
    """The equations of motion of links of 1 m, 1 kg and 1 kg·m², each balanced at its middle."""
    shoulder, elbow, shoulder_spin, elbow_spin = motion
    cos, sin = math.cos(elbow), math.sin(elbow)
    inertia, coupling = 3.5 + cos, 1.25 + cos / 2
    forearm_weight = _GRAVITY / 2 * math.sin(shoulder + elbow)
    at_elbow = torque - sin / 2 * shoulder_spin**2 - forearm_weight
    at_shoulder = sin * elbow_spin * (elbow_spin / 2 + shoulder_spin)
    at_shoulder -= 1.5 * _GRAVITY * math.sin(shoulder) + forearm_weight
    elbow_rate = (inertia * at_elbow - coupling * at_shoulder) / (1.25 * inertia - coupling**2)
    return shoulder_spin, elbow_spin, (at_shoulder - coupling * elbow_rate) / inertia, elbow_rate


@helper
def _moved(motion: Motion, rates: Motion, seconds: float) -> Motion:
    return (
        motion[0] + seconds * rates[0],
        motion[1] + seconds * rates[1],
        motion[2] + seconds * rates[2],
        motion[3] + seconds * rates[3],
    )


@helper
def _runge_kutta(start: Motion, torque: float) -> Motion:
    end = probe = start
    for share, reach in (1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0):
        rates = _rates(probe, torque)
        end, probe = _moved(end, rates, share * _SECONDS), _moved(start, rates, reach * _SECONDS)
    return end


@helper
def _observe(arm: Array, observation: Array) -> None:
    for joint in SHOULDER, ELBOW:
        observation[2 * joint] = math.cos(arm[joint])
        observation[2 * joint + 1] = math.sin(arm[joint])
        observation[4 + joint] = arm[SHOULDER_SPIN + joint]


@reset.register(AcrobotState)
@kernel
def reset_acrobot(sim: AcrobotState, exchange: Exchange, rng: Array) -> None:
    for i in range(ELAPSED):
        sim.arm[i] = f32(uniform(rng, -0.1, 0.1))
    sim.arm[ELAPSED] = 0
    _observe(sim.arm, exchange.observation[0])


@step.register(AcrobotState)
@kernel
def step_acrobot(sim: AcrobotState, exchange: Exchange, rng: Array) -> int:
    arm, torque = sim.arm, (exchange.action[0, 0] - 1.0) * sim.torque
    motion = _runge_kutta((arm[SHOULDER], arm[ELBOW], arm[SHOULDER_SPIN], arm[ELBOW_SPIN]), torque)
    for joint, top in (SHOULDER, TOP_SHOULDER_SPIN), (ELBOW, TOP_ELBOW_SPIN):
        arm[joint] = motion[joint] - 2 * math.pi * math.floor(motion[joint] / (2 * math.pi) + 0.5)
        arm[SHOULDER_SPIN + joint] = min(max(motion[SHOULDER_SPIN + joint], -top), top)
    arm[ELAPSED] += 1
    _observe(arm, exchange.observation[0])
    if -math.cos(arm[SHOULDER]) - math.cos(arm[SHOULDER] + arm[ELBOW]) > GOAL_HEIGHT:
        exchange.reward[0] = 0.0
        return TERMINATED
    exchange.reward[0] = -1.0
    return TRUNCATED if arm[ELAPSED] >= sim.max_steps else RUNNING
