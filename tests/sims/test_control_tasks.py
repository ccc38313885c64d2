import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import fastcritic
from fastcritic import Acrobot, MountainCarContinuous, Pendulum, kernels as k
from fastcritic.envs import SimEnv


def pumping(sim, observation, random):
    """Mostly push along the motion, which reaches walls, goals and top speeds. Some overshoot."""
    push = np.sign(observation[-1]) if random.random() < 0.8 else random.choice([-1, 0, 1])
    if sim.spaces.choices:
        return int(push) + 1
    return np.float32([push * random.uniform(0, 1.5) * sim.spaces.action_high[0]])


# The last bits may differ: the acrobot's equations are arranged differently, and Gymnasium's car
# changes precision when it clips a throttle.
@pytest.mark.parametrize(
    ("sim", "tolerance"), [(Acrobot(), 1e-9), (Pendulum(), 0), (MountainCarContinuous(), 2e-7)]
)
def test_every_step_is_gymnasiums(sim, tolerance):
    ours, theirs, random = SimEnv(sim), gymnasium.make(sim.gym_id), np.random.default_rng(0)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    motion, endings = ours.arrays[0][0][:-1], set()
    for episode in range(12):
        (observation, _), _, over = ours.reset(seed=episode), theirs.reset(), False
        while not over:
            theirs.unwrapped.state = motion.copy()
            action = pumping(sim, observation * (episode > 0), random)
            observation, reward, *ended, _ = ours.step(action)
            expected, expected_reward, *expected_end, _ = theirs.step(action)
            assert_allclose(motion, theirs.unwrapped.state, rtol=0, atol=tolerance)
            assert_allclose(observation, expected, rtol=0, atol=1e-6)
            assert (reward, ended) == (approx(expected_reward, abs=1e-9), expected_end)
            over = any(ended)
        endings.add(tuple(ended))
    assert len(endings) == (1 if isinstance(sim, Pendulum) else 2)


@pytest.mark.parametrize("sim", [Acrobot(), Pendulum(), MountainCarContinuous()])
def test_starts_span_gymnasiums(sim):
    ours, theirs = (
        np.percentile([env.reset(seed=seed)[0] for seed in range(1000)], [1, 99], axis=0)
        for env in (SimEnv(sim), gymnasium.make(sim.gym_id))
    )
    assert (np.abs(ours - theirs) <= 0.05 * np.ptp(theirs, axis=0)).all()


@pytest.mark.parametrize(
    ("sim", "floor"), [("acrobot", -85), ("pendulum", -165), ("mountain-car-continuous", 95)]
)
def test_the_default_learner_learns(sim, floor):
    run = fastcritic.train(sim, seeds=2, record="none", eval_every=0, final_episodes=1000)
    assert run.final["return"].min() > floor


def test_draws_stay_standard_and_remember():
    rng, draws = k.seed_rng(0), [0.0]
    for _ in range(50_000):
        draws.append(k.next_draw(draws[-1], 0.8, rng))
    assert (np.std(draws), np.corrcoef(draws[1:], draws[:-1])[0, 1]) == approx((1, 0.8), abs=0.03)
