from itertools import pairwise

import naive
import numpy as np
import pytest
from naive import f32, random_rules, share_list, unpack
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic
from fastcritic import Agent, Spaces, kernels as k
from fastcritic.kernels.fuzzy import adapting, updates

X = f32([0.1, -0.2])


def test_rescaling_keeps_the_outputs():
    rules = random_rules(40, 2, 3, linear=True)
    scaling, wanted = f32([[0, 0], [1, 1]]), f32([[0.3, -5], [0.8, 1.2]])
    outputs = naive.outputs_at(rules, X)
    njit(adapting.rescale_rules)(rules, scaling, wanted, False)
    assert_array_equal(scaling, wanted)
    assert_allclose(naive.outputs_at(rules, (X - wanted[0]) * wanted[1]), outputs, atol=1e-4)


def test_steps_in_widths_are_a_positive_multiple_of_the_gradient():
    exact, relative = (random_rules(20, 2, 3, linear=True, widths=(0.5, 1)) for _ in range(2))
    before, share = unpack(exact), share_list(exact, X)
    value, size = naive.value(before, X), 100.0
    k.update_shapes(exact, share, X, value, -1, 0.1, 0.1, 1e-3)
    njit(adapting.update_shapes_in_widths)(relative, share, X, value, size, 10.0, 10.0, 1e-3)
    distance = (((X - before.centre) / before.width) ** 2).sum(axis=1, keepdims=True)
    for field in "centre", "width":
        moved, wanted = (
            getattr(unpack(r), field) - getattr(before, field) for r in (relative, exact)
        )
        assert_allclose(moved, wanted * before.width**2 / (1 + distance), atol=1e-6)


def test_a_traced_actor_credits_earlier_steps():
    traced, plain = (random_rules(40, 2, 3, linear=True) for _ in range(2))
    (trace, eligible), update = k.new_firing(traced, 2), njit(updates.update_traced_actor)
    for x, push, change, credit in (X, 2.0, 0.0, 2 * 0.5 * 0.3), (-X, -1.0, 0.3, -0.3):
        share = share_list(traced, x)
        k.update_critic(traced, share, trace, 0.0, 0.5, 0.0, 0.0, 0.0)
        update(traced, share, trace, eligible, 1, push, 0.5, change, 1.0)
        k.update_actor(plain, share, 1, credit)
    for field in "weight", "slope":
        assert_allclose(getattr(unpack(traced), field), getattr(unpack(plain), field), atol=1e-6)


def teach(agent, places, unit=1.0, pay=1.0):
    """Episodes of 20 steps, in which the best action is a V of the first input."""
    for episode in np.reshape(places, (-1, 21, 2)):
        for step, (last, x) in enumerate(pairwise(episode)):
            miss = agent.act(unit * last)[0] - abs(last[0])
            agent.learn(-pay * miss**2, unit * x, truncated=step == 19)


def new_agent(reach=1.0, **settings):
    spaces = Spaces(("x", "y"), (-reach,) * 2, (reach,) * 2, action_low=(-1,), action_high=(1,))
    quick = {"gamma": 0, "actor_rate": 1, "noise": 0.3}
    return Agent(spaces, "fuzzy", settings=quick | settings)


@pytest.mark.parametrize(("unit", "reach", "pay"), [(1, 1, 1), (1e-3, 10, 1e6), (50, 500, 1e-6)])
def test_the_general_defaults_learn_whatever_the_units_and_declared_ranges(unit, reach, pay):
    agent, random = new_agent(reach), np.random.default_rng(0)
    teach(agent, random.uniform(-0.9, 0.9, (500 * 21, 2)), unit, pay)
    points = random.uniform(-0.8, 0.8, (200, 2))
    assert np.abs(agent.policy()(unit * points)[:, 0] - np.abs(points[:, 0])).mean() < 0.1

    rules = fastcritic.Rules.from_saved(agent.spaces, agent.save())
    assert np.abs(rules.centres).max() == pytest.approx(0.9 * unit, rel=0.4)


@pytest.mark.parametrize(("idle_use", "moves"), [(0.1, True), (0.0, False)])
def test_a_full_base_makes_room_where_the_task_has_gone(idle_use, moves):
    agent, random = new_agent(10, max_rules=4, idle_use=idle_use), np.random.default_rng(0)
    teach(agent, random.uniform(-1, 1, (20 * 21, 2)))
    teach(agent, random.uniform(7, 9, (300 * 21, 2)))
    centres = fastcritic.Rules.from_saved(agent.spaces, agent.save()).centres
    assert (centres.min(axis=1) > 6).any() == moves


@pytest.mark.parametrize("traced", [False, True])
def test_an_adaptive_run_resumes_exactly(traced):
    adaptive = {"linear": True, "running_scales": True, "idle_use": 0.5, "episode_steps": 100}
    settings = adaptive | {"max_rules": 20, "centre_rate": 0.05, "traced_actor": traced}
    whole = fastcritic.train("mountain-car", settings=settings, episodes=150)
    part = fastcritic.train("mountain-car", settings=settings, episodes=70)
    resumed = fastcritic.resume(part, episodes=150).last.state()
    for name, rows in whole.last.state().items():
        assert_array_equal(resumed[name], rows)
    assert whole.total("merges") > 0
