import gymnasium
import numpy as np
import pytest
from naive_hladp import chain_signals, finite_differences, outputs_of, squash, weights_of
from numba import njit
from numpy.testing import assert_allclose, assert_equal

import fastcritic
from fastcritic import HLADP, CartPole, kernels as k
from fastcritic.core.rollout import Rollout

LEVERS = k.Spaces(("x",), (-1,), (1,), action_low=(0, -4), action_high=(4, 4))
ONE_PLAIN_STEP = {
    "goals": 2,
    "units": 5,
    "bias": 1,
    "input_gain": 1,
    "initial_spread": 1,
    "exploration": 0,
    "logit_penalty": 0,
    "rmsprop": False,
    "actor_repeats": 1,
    "critic_repeats": 1,
    "weight_limit": 0,
    **dict.fromkeys(["actor_rate", "critic_rate", "goal_rate"], 0.5),
}
EARLIER, LATER, REWARD = 0.6, -0.3, -0.4


@njit
def observe(learner, exchange, rng, first):
    if first:
        k.begin(learner)
    k.act(learner, exchange, rng, True)
    if not first:
        k.learn(learner, exchange, False)


class OneStep:
    """The networks before one step of learning, and the gradient that the step descended."""

    def __init__(self, learner):
        state, exchange, rng = learner.build(LEVERS), k.new_exchange(LEVERS), k.seed_rng(0)
        self.actor, *self.chain = before = [weights_of(mlp) for mlp in (state.actor, *state.chain)]
        for first, x in (True, EARLIER), (False, LATER):
            exchange.observation[0], exchange.reward[0] = x, REWARD
            observe(state, exchange, rng, first)
        self.td_error = exchange.td_error[0]
        self.descents = [
            [(old - new) / 0.5 for old, new in zip(weights, weights_of(mlp), strict=True)]
            for weights, mlp in zip(before, (state.actor, *state.chain), strict=True)
        ]

    def signals(self, x):
        return chain_signals(self.chain, [x, 1, *squash(outputs_of(self.actor, [x, 1]))])

    def assert_descended(self, network, loss):
        for layer, descent in zip(
            [self.actor, *self.chain][network], self.descents[network], strict=True
        ):
            assert abs(descent).max() > 1e-4
            assert_allclose(descent, finite_differences(loss, layer), atol=1e-5)


def test_the_paper_preset_descends_the_printed_errors():
    step = OneStep(HLADP.preset("paper", **ONE_PLAIN_STEP))
    earlier = step.signals(EARLIER)[0]

    def errors():  # Equations 4 and 2: the critic's, then each goal's.
        critic, *goals = step.signals(LATER)
        return 0.95 * critic - (earlier - np.array([*goals, REWARD]))

    assert step.td_error == pytest.approx(errors()[0], abs=1e-5)
    step.assert_descended(0, lambda: step.signals(LATER)[0] ** 2 / 2)
    for m in range(3):
        step.assert_descended(m + 1, lambda m=m: errors()[m] ** 2 / 2)


def test_the_defaults_descend_the_semi_gradient():
    step = OneStep(HLADP(gamma=0.9, goal_memory=0.25, reward_scale=1, **ONE_PLAIN_STEP))
    critic, first, second = step.signals(LATER)
    targets = first + 0.9 * critic, 0.75 * second + 0.25 * first, 0.75 * REWARD + 0.25 * second
    step.assert_descended(0, lambda: -step.signals(LATER)[0])
    for m, target in enumerate(targets):
        step.assert_descended(m + 1, lambda m=m, t=target: (step.signals(EARLIER)[m] - t) ** 2 / 2)


def test_it_learns_a_continuous_action():
    learner = HLADP(
        goals=0, gamma=0, logit_penalty=0.001, exploration=0.4, actor_rate=0.001, critic_rate=0.005
    )
    state, exchange, rng = learner.build(LEVERS), k.new_exchange(LEVERS), k.seed_rng(0)

    def misses():
        return (exchange.action[0] - exchange.observation[0] * [1, -2] - [2, 0]) / [2, 4]

    for step, x in enumerate(np.random.default_rng(0).uniform(-1, 1, 20_000)):
        exchange.reward[0], exchange.observation[0] = -(misses() ** 2).sum(), x
        observe(state, exchange, rng, step == 0)
    for exchange.observation[0] in -0.7, 0.1, 0.6:
        k.act(state, exchange, rng, False)
        assert abs(misses()).max() < 0.2


def test_cart_pole_is_gymnasiums_step_for_step():
    env, sim = gymnasium.make("CartPole-v1"), CartPole()
    state, exchange, rng = sim.build(), k.new_exchange(sim.spaces), k.seed_rng(0)
    random, endings = np.random.default_rng(0), set()
    for skill in (0, 0.5, 1) * 3:
        env.reset()
        k.reset(state, exchange, rng)
        assert abs(state.cart[:4]).max() <= 0.05
        outcome = k.RUNNING
        while outcome == k.RUNNING:
            env.unwrapped.state = state.cart[:4].copy()
            balance = state.cart[:4] @ [0.1, 0.5, 10, 2] > 0
            action = exchange.action[0] = int(
                balance if random.random() < skill else random.integers(2)
            )
            _, reward, terminated, truncated, _ = env.step(action)
            outcome = k.step(state, exchange, rng)
            assert_allclose(state.cart[:4], env.unwrapped.state, rtol=1e-13, atol=1e-15)
            assert exchange.reward[0] == reward
            assert outcome == (k.TERMINATED if terminated else k.TRUNCATED if truncated else 0)
        endings.add(outcome)
    assert endings == {k.TERMINATED, k.TRUNCATED}


@pytest.mark.parametrize(
    ("preset", "reward", "solved"),
    [
        (None, "gymnasium", True),
        (None, "failure", True),
        ("paper", "failure", True),
        (None, "none", False),
    ],
)
def test_it_balances_the_pole_only_with_a_reward(preset, reward, solved):
    run = fastcritic.train(
        "cart-pole", "hladp", seeds=6, preset=preset, settings={"sim.reward": reward}
    )
    count = (run.final["steps"] >= 475).sum()
    assert count >= 4 if solved else count <= 1


def test_it_climbs_the_mountain_and_logs_every_network():
    run = fastcritic.train("mountain-car", "hladp", seeds=4, settings={"goals": 2})
    assert (run.final["steps"] < 200).sum() >= 3
    for name in "actor_loss", "critic_loss", "goal1_loss", "goal2_loss":
        assert (run.episodes[name][:, 0] > 0).all()
    # Every reward is -1, and each goal learns to pass it down.
    for name in "goal1_signal", "goal2_signal":
        assert_allclose(run.episodes[name][:, -1], -run.plan.learner.reward_scale, rtol=0.2)


@pytest.mark.parametrize("sim", ["cart-pole", "intersection"])
def test_a_saved_state_is_all_that_an_exact_resume_needs(sim):
    half, whole = (fastcritic.train(sim, "hladp", episodes=n, threads=n) for n in (3, 8))
    saved = half.state()
    rollout = Rollout(half.plan.sim, half.plan.learner, saved)
    list(rollout.run(saved["rngs"], rollout.new_logs(5), 5, training=True))
    assert_equal(rollout.save() | {"rngs": saved["rngs"]}, whole.state())


def test_a_warm_start_refuses_networks_of_another_size():
    run = fastcritic.train("cart-pole", "hladp", episodes=2)
    for settings in {"goals": 0}, {"units": 8}:
        with pytest.raises(ValueError, match="goals or units"):
            fastcritic.train("cart-pole", "hladp", init=run, settings=settings)
    with pytest.raises(ValueError, match="not those of mountain-car"):
        fastcritic.train("mountain-car", init=run)


@pytest.mark.parametrize("rate", ["actor_rate", "critic_rate"])
def test_a_runaway_rate_diverges(rate):
    run = fastcritic.train("intersection", episodes=5, settings={"rmsprop": False, rate: 1e5})
    assert run.status == ["diverged"]
