import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.special import softmax

import fastcritic
from fastcritic import PPO, Agent, Spaces
from fastcritic.core.plan import default_length
from fastcritic.kernels.networks.surrogate import ADVANTAGE, TARGET
from fastcritic.registry import make_learner, make_sim

SMALL = {"batch": 64, "minibatch": 16, "persistence": 0}


def test_it_learns_mountain_car():
    assert fastcritic.train("mountain-car", "ppo", steps=1_000_000).last.final["return"][0] > -105


def test_a_half_filled_batch_resumes_exactly():
    options = {"settings": {"batch": 1024}, "final_episodes": 1, "seed": 3}
    whole = fastcritic.train("mountain-car", "ppo", episodes=30, record="all", **options)
    half = fastcritic.train("mountain-car", "ppo", episodes=13, eval_every=2, **options)
    assert len(half.last.state()["batch"]) == half.episodes["steps"].sum() % 1024 > 0
    assert_equal(fastcritic.resume(half, episodes=30).last.state(), whole.last.state())
    steps = whole.trajectory(episode=29)
    errors = steps["reward"][:-1] + 0.99 * steps["value"][1:] - steps["value"][:-1]
    assert_allclose(steps["td_error"][:-1], errors, atol=1e-3)


def test_advantages_follow_each_agent_and_stop_at_the_end_of_an_episode():
    random, agents, gamma, decay = np.random.default_rng(0), 2, 0.9, 0.8
    learner = PPO(**SMALL, gamma=gamma, trace_decay=decay)
    agent = Agent(Spaces(("x",), (0,), (1,), 2, agents=agents), learner)
    agent.state.progress["value_unit"] = 1  # A new critic says 0, until it has seen a batch.
    critic, rows = agent.policy(), []
    for step in range(32):
        seen, after = random.random((2, agents, 1))
        reward, terminated, truncated = random.normal(size=agents), step == 9, step == 20
        agent.act(seen)
        agent.learn(reward, after, terminated, truncated)
        value = critic.value(seen)
        error = reward + gamma * critic.value(after) * (not terminated) - value
        rows.append((value, error, terminated or truncated))
    advantages, later = [], 0
    for _, error, ended in reversed(rows):
        advantages.insert(0, later := error + gamma * decay * later * (not ended))
    advantages, facts, saved = np.ravel(advantages), agent.state.batch[:, 1:], agent.save()
    standard = (advantages - advantages.mean()) / advantages.std()
    assert_allclose(facts[:, ADVANTAGE], standard, atol=1e-4)
    targets = saved["usual_value"] + saved["value_unit"] * facts[:, TARGET]
    assert_allclose(targets, advantages + np.ravel([value for value, *_ in rows]), atol=1e-4)


def test_choices_are_drawn_by_their_chances_among_the_open_ones():
    agent = Agent(Spaces(("x",), (0,), (1,), 5, agents=4000), "ppo")
    weights, biases = agent.learner.matrices(agent.state)[-1]
    weights[:], biases[:], allowed = 0, [9, 0, 1, -1, 9], np.array([0, 1, 1, 1, 0], bool)
    counts = np.bincount(agent.act(np.zeros((4000, 1)), allowed), minlength=5)
    assert_allclose(counts / 4000, [0, *softmax([0, 1, -1]), 0], atol=0.02)
    assert not counts[~allowed].any()


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_agents_learn_together_in_any_units(unit):
    spaces = Spaces(("x",), (-1000 * unit,), (1000 * unit,), 0, (0,), (10,), agents=200)
    agent, random = Agent(spaces, PPO(gamma=0, persistence=0)), np.random.default_rng(0)
    x = random.uniform(2, 8, (200, 1))
    for _ in range(32 * 20):
        miss = agent.act(unit * x) - x
        x = random.uniform(2, 8, x.shape)
        agent.learn(unit * (100 - miss[:, 0] ** 2), unit * x)
    assert abs(agent.policy()(unit * x) - x).mean() < 0.25


def test_moving_the_scales_keeps_the_policy():
    learner = PPO(**SMALL, actor_rate=0, critic_rate=0)
    agent, random = (
        Agent(Spaces(("x",), (-9,), (9,), 0, (0,), (1,)), learner),
        np.random.default_rng(0),
    )
    agent.learner.matrices(agent.state)[-1][0][:] *= 50
    policies = []
    for spread in 1, 1, 3:
        for _ in range(64):
            agent.act([0])
            agent.learn(0, [spread * random.normal(1)])
        policies.append(agent.policy())
    _, before, after = policies
    assert after.saved["scaling"][1] < 0.6 * before.saved["scaling"][1]
    points = np.linspace(0, 1, 9)[:, None]
    assert_allclose(after(points), before(points), atol=1e-5)
    assert np.ptp(before(points)) > 0.01


def test_bad_sizes_are_refused():
    with pytest.raises(ValueError, match="larger than batch"):
        make_learner("ppo", {"batch": 64})
    spaces = fastcritic.MountainCar().spaces
    with pytest.raises(ValueError, match="other numbers of layers or units"):
        PPO(layers=3).build(spaces, PPO().save(PPO().build(spaces)))


@pytest.mark.parametrize(
    ("name", "learner", "length"),
    [
        ("mountain-car", "fuzzy", (500, None)),
        ("gym:MountainCar-v0", "fuzzy", (500, None)),
        ("gym:FrozenLake-v1", "ppo", (None, 1_000_000)),
    ],
)
def test_only_tasks_that_were_tuned_keep_another_default(name, learner, length):
    sim = make_sim(name, {})
    assert (sim.default_learner, default_length(sim, learner)) == (learner, length)
    assert default_length(sim, "ppo")[1] >= 1_000_000
