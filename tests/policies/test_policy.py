import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcritic import MountainCar, Policy

SPACES = MountainCar().spaces
POINTS = np.random.default_rng(0).uniform(SPACES.low, SPACES.high, (600, 2))
MASKS = np.random.default_rng(0).permuted([[True, True, False]] * 600, axis=1)


def test_threads_that_share_a_policy_get_their_own_actions(trained):
    policy, interval = trained.policy(), sys.getswitchinterval()

    def answers(order):
        return [(policy(POINTS[n], MASKS[n]), policy.value(POINTS[n])) for n in order]

    orders = [np.random.default_rng(seed).permutation(600) for seed in range(4)]
    alone = list(map(answers, orders))
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(answers, orders)) == alone
    finally:
        sys.setswitchinterval(interval)


def test_a_batch_gets_what_each_observation_would(trained):
    policy = trained.policy()
    assert_array_equal(policy(POINTS), list(map(policy, POINTS)), strict=True)
    assert_array_equal(policy(POINTS, MASKS), list(map(policy, POINTS, MASKS)))
    assert_array_equal(policy(POINTS, MASKS[0]), [policy(x, MASKS[0]) for x in POINTS])
    assert_array_equal(policy.value(POINTS), list(map(policy.value, POINTS)))
    assert policy(POINTS.reshape(20, 30, 2)).shape == (20, 30)
    assert [policy(POINTS[:count]).shape for count in (0, 1)] == [(0,), (1,)]


def test_a_batch_of_several_agents_keeps_their_axis(trained):
    one = trained.policy()
    three = Policy(one.learner, SPACES._replace(agents=3), one.saved)
    assert_array_equal(three(POINTS.reshape(-1, 3, 2)), one(POINTS).reshape(-1, 3))
    with pytest.raises(ValueError, match="axis of 3 agents"):
        three(POINTS)


def test_a_bad_batch_is_explained(trained):
    policy = trained.policy()
    with pytest.raises(ValueError, match=r"\[0.0, nan\] is not finite"):
        policy([*POINTS, [0, np.nan]])
    with pytest.raises(ValueError, match=r"\(5,\) masks for \(600,\) observations"):
        policy(POINTS, MASKS[:5])
    with pytest.raises(ValueError, match=r"shape \(2, 600\), not \(2,\)"):
        policy(POINTS.T)
