import gymnasium
import naive
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

import fastcritic
from fastcritic import FuzzyActorCritic, MountainCar, kernels as k

PLANE = k.Spaces(("x", "y"), (-1, -1), (1, 1), choices=3)


def saved_from(rules):
    counters = FuzzyActorCritic().save(FuzzyActorCritic().build(PLANE))
    return counters | {name: getattr(naive.unpack(rules), name) for name in naive.FIELDS}


@njit
def observe(learner, exchange, rng, first, terminated):
    if first:
        k.begin(learner)
    k.act(learner, exchange, rng, True)
    if not first:
        k.learn(learner, exchange, terminated)


def test_the_paper_preset_follows_the_printed_equations():
    settings = FuzzyActorCritic.preset("paper", max_rules=20)
    state = settings.build(PLANE, saved_from(naive.random_rules(20, 2, 3, widths=(0.5, 0.9))))
    exchange, rng, random = k.new_exchange(PLANE), k.seed_rng(0), np.random.default_rng(0)
    x = exchange.observation[0] = random.uniform(-1, 1, 2)
    observe(state, exchange, rng, True, False)
    fired = naive.unpack(state.rules)

    ahead = random.uniform(-1, 1, 2)
    action, exchange.observation[0], exchange.reward[0] = int(exchange.action[0, 0]), ahead, -1
    error = -1 + 0.98 * naive.value(fired, ahead) - naive.value(fired, x)
    observe(state, exchange, rng, False, False)
    naive.printed_update(fired, x, action, error, settings)

    assert exchange.td_error[0] == pytest.approx(error, abs=1e-4)
    learned = naive.unpack(state.rules)
    for field in "centre", "width", "weight", "value", "mean_error", "mean_square_error":
        assert_allclose(getattr(learned, field), getattr(fired, field), atol=5e-5, err_msg=field)


@pytest.mark.parametrize("terminated", [True, False])
def test_only_termination_drops_the_next_value(terminated):
    settings = FuzzyActorCritic(max_rules=1, gamma=0.5, advantage_weight=0)
    state = settings.build(PLANE, saved_from(naive.random_rules(1, 2, 3)))
    exchange, rng, value = k.new_exchange(PLANE), k.seed_rng(0), naive.unpack(state.rules).value[0]
    observe(state, exchange, rng, True, False)
    observe(state, exchange, rng, False, terminated)
    assert exchange.td_error[0] == pytest.approx(-value if terminated else -value / 2, abs=1e-5)


def test_agents_that_share_rules_learn_a_continuous_action():
    spaces = k.Spaces(("x",), (-1,), (1,), action_low=(0, -4), action_high=(4, 4), agents=4)
    learner = FuzzyActorCritic(gamma=0, noise=0.2, actor_rate=0.1, min_width=0.15)
    state, exchange, rng = learner.build(spaces), k.new_exchange(spaces), k.seed_rng(0)
    random = np.random.default_rng(0)

    def misses():
        return (exchange.action - exchange.observation * [1, -2] - [2, 0]) / [2, 4]

    for step in range(3000):
        while not k.has_room(state):
            state = learner.grow(state)
        exchange.reward[:] = -(misses() ** 2).sum(axis=1)
        exchange.observation[:] = random.uniform(-1, 1, (4, 1))
        observe(state, exchange, rng, step == 0, False)

    exchange.observation[:, 0] = -0.8, -0.2, 0.3, 0.7
    k.act(state, exchange, rng, False)
    assert abs(misses()).max() < 0.1


def test_the_defaults_solve_mountain_car_in_gymnasium(trained):
    env = gymnasium.make("MountainCar-v0")
    for seed in trained.seeds:
        policy, steps = trained.policy(seed), 0
        for episode in range(30):
            observation, over = env.reset(seed=episode)[0], False
            while not over:
                observation, _, terminated, truncated, _ = env.step(policy(observation))
                over, steps = terminated or truncated, steps + 1
        assert steps / 30 < 110


def test_the_defaults_meet_the_papers_claim_and_its_preset_does_not():
    defaults = fastcritic.train("mountain-car-paper", seeds=20)
    assert (defaults.final["steps"] < 100).sum() >= 19
    assert (defaults.episodes["steps"][:, 59:] < 100).all(axis=1).sum() >= 18
    printed = fastcritic.train("mountain-car-paper", seeds=10, preset="paper")
    assert not (printed.final["steps"] < 100).any()


def test_a_long_run_does_not_collapse():
    assert fastcritic.train("mountain-car", episodes=30_000, seeds=2).final["return"].min() > -101


def test_logged_insertions_and_merges_add_up_to_the_rules(trained):
    log = trained.episodes
    assert log["merges"].sum() > 0
    np.testing.assert_array_equal((log["insertions"] - log["merges"]).cumsum(axis=1), log["rules"])


def test_td_errors_insert_rules_that_coverage_alone_does_not():
    def insertions(**settings):
        return fastcritic.train("mountain-car", settings={"coverage": 0, **settings}).total(
            "insertions"
        )

    assert insertions() == insertions(strained_coverage=0.5, strain_floor=1e9) == 1
    assert insertions(strained_coverage=0.5, strain_floor=0.01, strain_ratio=0.01) > 10


def test_max_rules_holds():
    run = fastcritic.train(MountainCar(), FuzzyActorCritic(max_rules=21), episodes=100)
    assert run.episodes["rules"].max() == 21


@pytest.mark.parametrize("far", [50.0, -1e9, 1e38, 1e300])
def test_observations_far_outside_the_bounds_give_finite_outputs(trained, far):
    policy = trained.policy()
    assert policy([far, -far]) in (0, 1, 2)
    assert np.isfinite(policy.value([far, 0]))
