import gymnasium
import numpy as np
import pytest
from hypothesis import example, given, strategies as st

from fastcritic import MountainCar, MountainCarPaper, kernels as k


def started(sim, seed=0):
    arguments = sim.build(), k.new_exchange(sim.spaces), k.seed_rng(seed)
    k.reset(*arguments)
    return arguments


@given(st.floats(-1.2, 0.6), st.floats(-0.07, 0.07), st.integers(0, 2**32))
@example(-1.19, -0.07, 0)
@example(0.59, 0.07, 0)
@example(0.55, -0.01, 0)
def test_every_step_is_gymnasiums(position, velocity, seed):
    env = gymnasium.make("MountainCar-v0")
    env.reset()
    state, exchange, rng = started(MountainCar())
    state.car[:2] = env.unwrapped.state = position, velocity
    for action in np.random.default_rng(seed).integers(3, size=20).repeat(10):
        observation, reward, terminated, truncated, _ = env.step(action)
        exchange.action[0] = action
        outcome = k.step(state, exchange, rng)
        assert tuple(state.car[:2]) == tuple(env.unwrapped.state)
        assert (exchange.observation[0].tolist(), exchange.reward[0]) == (
            observation.tolist(),
            reward,
        )
        assert outcome == (k.TERMINATED if terminated else k.TRUNCATED if truncated else k.RUNNING)
        if outcome != k.RUNNING:
            break
    assert outcome != k.RUNNING


def test_starts_are_at_rest_and_span_gymnasiums_range():
    starts = np.array([started(MountainCar(), seed)[1].observation[0] for seed in range(300)])
    assert [starts[:, 0].min(), starts[:, 0].max()] == pytest.approx([-0.6, -0.4], abs=0.005)
    assert not starts[:, 1].any()


def test_the_papers_car_moves_by_its_old_velocity_and_arrives_free():
    state, exchange, rng = started(MountainCarPaper())
    exchange.action[0] = 2
    k.step(state, exchange, rng)
    assert state.car[:2] == pytest.approx([-0.5, 0.001 - 0.0025 * np.cos(-1.5)])
    assert exchange.reward[0] == -1
    state.car[:2] = 0.49, 0.02
    assert (k.step(state, exchange, rng), exchange.reward[0]) == (k.TERMINATED, 0)
