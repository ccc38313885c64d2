import copy
import pickle

import numpy as np
import pytest
from numba import njit
from numba.core.runtime import _nrt_python, rtsys
from numpy.testing import assert_equal

from fastcritic import Agent, FuzzyActorCritic, MountainCar, kernels as k
from fastcritic.envs import SimEnv

SPACES = MountainCar().spaces


def drive(agent, env, episodes):
    for _ in range(episodes):
        (observation, _), over = env.reset(), False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            agent.learn(reward, observation, terminated, truncated)
            over = terminated or truncated


def test_step_by_step_gives_the_runs_bits_across_a_save(trained):
    env, agent = SimEnv("mountain-car"), Agent("mountain-car", seed=10)
    env.reset()
    env.arrays[-1][:] = k.seed_rng(10)
    drive(agent, env, 200)
    drive(agent := Agent("mountain-car", saved=agent.save()), env, 300)
    assert_equal(agent.save() | {"rngs": 0}, trained.state(10) | {"rngs": 0})
    assert agent.metrics["rules"] == trained.episodes["rules"][0, -1]


def test_a_newer_observation_or_mask_gets_its_own_action(trained):
    agent = Agent("mountain-car", saved=trained.state(), settings={"noise": 0})
    forwards, backwards = [-0.5, 0.03], [-0.5, -0.03]
    agent.act(forwards)
    agent.learn(-1, forwards)
    assert [agent.act(forwards), agent.act(backwards)] == [2, 0]
    assert agent.act(backwards, allowed=[False, True, False]) == 1


def test_misuse_and_divergence_are_reported():
    agent = Agent(SPACES, settings={"critic_rate": 1e6})
    with pytest.raises(ValueError, match="must follow `act`"):
        agent.learn(0, [0, 0])
    with pytest.raises(ValueError, match="allows no choice"):
        agent.act([0, 0], allowed=[False] * 3)
    agent.act([0, 0])
    with pytest.raises(ValueError, match="reward nan"):
        agent.learn(np.nan, [0, 0])
    with pytest.raises(FloatingPointError, match="diverged"):
        drive(agent, SimEnv("mountain-car"), 5)


@njit
def wander(learner, exchange, rng, metrics, steps, allocate):
    for n in range(steps):
        exchange.observation[0, 0] = k.uniform(rng, -1.2, 0.6)
        exchange.reward[0] = np.ones(n + 1).sum() if allocate else -1.0
        outcome = k.STARTED if n % 50 == 0 else k.TRUNCATED if n % 50 == 49 else k.RUNNING
        k.respond(learner, exchange, rng, outcome, metrics)


def test_a_full_learner_goes_on_learning_and_never_allocates():
    fuzzy = FuzzyActorCritic(max_rules=21, overlap=0.1, cover_width=0.02, merge_distance=0)
    learner = fuzzy.reserve(fuzzy.build(SPACES))
    arguments = learner, k.new_exchange(SPACES), k.seed_rng(0), np.zeros(3)

    def allocations(steps, allocate=False):
        before = rtsys.get_allocation_stats().alloc
        wander(*arguments, steps, allocate)
        return rtsys.get_allocation_stats().alloc - before

    wander(*arguments, 500, False)
    values = fuzzy.save(learner)["value"]
    _nrt_python.memsys_enable_stats()
    # Passing arrays in from Python counts, so the comparison is with a call that does nothing.
    assert allocations(5000) == allocations(0)
    assert len(values) == learner.rules.size[0] == 21
    assert fuzzy.save(learner)["value"].mean() < values.mean()
    assert allocations(50, allocate=True) > allocations(0)


def test_an_agent_goes_on_from_a_run_with_its_settings(trained):
    agent = Agent(trained, seed=11, settings={"noise": 0})
    assert agent.learner == trained.plan.learner.model_copy(update={"noise": 0})
    assert_equal(agent.save(), trained.state(11))


@pytest.mark.parametrize(("task", "learner"), [("mountain-car", "hladp"), ("cart-pole", "fuzzy")])
def test_a_state_from_another_learner_or_task_is_refused(trained, task, learner):
    with pytest.raises(ValueError, match=f"the saved centre is not that of {learner}"):
        Agent(task, learner, saved=trained.state())


def test_a_used_policy_can_be_pickled_and_wants_a_whole_mask(trained):
    policy, point = trained.policy(), [-0.5, 0.03]
    assert policy.value(point) == pickle.loads(pickle.dumps(policy)).value(point)
    for indices in [2], [0, 2]:
        with pytest.raises(ValueError, match="a flag for each of 3"):
            policy(point, indices)


def test_a_copy_of_an_agent_acts_for_itself(trained):
    agent = copy.deepcopy(Agent(trained, settings={"noise": 0}))
    assert [agent.act([-0.5, 0.03]), agent.act([-0.5, -0.03])] == [2, 0]
