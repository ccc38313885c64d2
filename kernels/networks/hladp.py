"""Hierarchical adaptive dynamic programming (Lin and Li, 2017): an actor, goals and a critic."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, kernel, record
from ..core.exploration import (
    choose_continuous,
    choose_discrete,
    next_draw,
    scale_inputs,
    shaped_reward,
)
from ..core.protocol import Exchange, act, begin, finish, learn
from ..core.rng import uniform
from ..core.schedule import fade
from .goal_chain import (
    ChainPass,
    chain_backward,
    chain_forward,
    chain_input_gradient,
    signal_slope,
)
from .mlp import (
    backward,
    forward,
    limit_weights,
    rmsprop_step,
    sgd_step,
    squash,
)

PROGRESS = record(i8="episodes decisions", f4="pace exploration")

NOW, BEFORE = range(2)
LOSS, SIGNAL = range(2)
ACTOR = -1

# Where repeated updates on one step stop early, after Si and Wang (2001).
_CRITIC_TOLERANCE, _ACTOR_TOLERANCE = 0.05, 0.005


def moment_dtype(inputs: int, outputs: int) -> np.dtype:
    """What an agent saw and did at one step.

    `x` ends with the constant input. `logits` are the actor's outputs before squashing, `plain` is
    its action as the chain would take it, and `u` is that after exploration by the `draws`.
    """
    names = "logits", "plain", "draws", "u", "errors"
    vectors = [(name, np.float32, (outputs,)) for name in names]
    scalars = [("value", np.float32), ("choice", np.int32), ("wandering", np.int32)]
    return np.dtype([("x", np.float32, (inputs + 1,)), *vectors, *scalars], align=True)


class HladpState(NamedTuple):
    """The networks, and the memory of each agent that shares them."""

    settings: Array
    """One record, with the fields of `HLADP`."""
    progress: Array
    actor: Array
    chain: Array
    scaling: Array
    action_bounds: Array
    """float32 (2, outputs) for continuous actions, (2, 0) for discrete ones."""
    moments: Array
    """`moment_dtype` (agents, 2): NOW and BEFORE."""
    actor_hidden: Array
    """float32 (agents, units)."""
    ahead: Array
    """float32 (agents, L + 2): J and s_1 to s_L now, then the reward."""
    work: ChainPass
    sums: Array
    """float64 (L + 2, 2): the episode's LOSS and SIGNAL of each network, with the ACTOR last."""


@begin.register(HladpState)
@kernel
def begin_hladp(learner: HladpState) -> None:
    settings, progress = learner.settings[0], learner.progress[0]
    age = progress.episodes / settings.half_life
    progress.pace = fade(age, settings.fade_power, settings.rate_end)
    daring = fade(age, settings.fade_power, settings.exploration_end)
    progress.exploration, progress.decisions = settings.exploration * daring, 0
    for agent in range(len(learner.moments)):
        learner.moments[agent, NOW].wandering = 0
        learner.moments[agent, NOW].draws.fill(0)
    for network in range(len(learner.sums)):
        learner.sums[network, LOSS] = learner.sums[network, SIGNAL] = 0


@helper
def _compares_choices(learner: HladpState) -> bool:
    return learner.action_bounds.size == 0 and learner.settings[0].compare_choices


@helper
def _encode(choice: int, u: Array) -> None:
    for k in range(len(u)):
        u[k] = k == choice


@helper
def _run_actor(learner: HladpState, agent: int) -> None:
    now = learner.moments[agent, NOW]
    forward(learner.actor, now.x, learner.actor_hidden[agent], now.logits)
    for k in range(len(now.logits)):
        now.plain[k] = squash(now.logits[k])


@helper
def _choose(learner: HladpState, now: Record, allowed: Array, chance: float, rng: Array) -> None:
    """Take the actor's choice or, by `chance`, wander: hold a random one for some steps."""
    if now.wandering > 0 and allowed[now.choice] and chance > 0:
        now.wandering -= 1
    elif chance > 0 and uniform(rng, 0.0, 1.0) < chance:
        now.choice = choose_discrete(now.logits, allowed, 1e9, rng)
        now.wandering = int(uniform(rng, 0.0, learner.settings[0].persistence))
    else:
        now.choice, now.wandering = choose_discrete(now.logits, allowed, 0.0, rng), 0
    _encode(now.choice, now.u)


@helper
def _keep_signals(learner: HladpState, agent: int) -> None:
    for m in range(len(learner.chain)):
        learner.ahead[agent, m] = learner.work.signals[m]


@act.register(HladpState)
@kernel
def act_hladp(learner: HladpState, exchange: Exchange, rng: Array, training: bool) -> None:
    exploration = learner.progress[0].exploration if training else f32(0)
    for agent in range(len(learner.moments)):
        now, allowed = learner.moments[agent, NOW], exchange.allowed[agent]
        learner.moments[agent, BEFORE] = now
        scale_inputs(exchange.observation[agent], learner.scaling, now.x[:-1])
        now.x[len(now.x) - 1] = learner.settings[0].bias
        _run_actor(learner, agent)

        if _compares_choices(learner):
            _choose(learner, now, allowed, exploration, rng)
        else:
            for k in range(len(now.u)):
                if exploration > 0:
                    now.draws[k] = next_draw(now.draws[k], learner.settings[0].noise_memory, rng)
                now.u[k] = min(max(now.plain[k] + exploration * now.draws[k], f32(-1)), f32(1))
            now.choice = choose_discrete(now.u, allowed, 0.0, rng)
        if learner.action_bounds.size == 0:
            exchange.action[agent, 0] = now.choice
        else:
            action = exchange.action[agent]
            choose_continuous(now.u, learner.action_bounds, 0.0, rng, now.errors, action)
        now.value = chain_forward(learner.chain, now.x, now.u, learner.work)
        # The loop watches the value for divergence, which a broken actor would not otherwise reach.
        exchange.value[agent] = now.value if math.isfinite(now.logits.sum()) else np.nan
        _keep_signals(learner, agent)


@helper
def _descend(
    learner: HladpState, mlp: Array, x: Array, hidden: Array, errors: Array, rate: float
) -> None:
    """Take one optimiser step, given the gradient at the network's outputs."""
    settings, delta = learner.settings[0], learner.work.delta[0]
    backward(mlp, hidden, errors, delta)
    rate *= learner.progress[0].pace
    if settings.rmsprop:
        rmsprop_step(mlp, x, hidden, errors, delta, rate, settings.rmsprop_memory)
    else:
        sgd_step(mlp, x, hidden, errors, delta, rate)
    if settings.weight_limit > 0:
        limit_weights(mlp, settings.weight_limit)


@helper
def _errors_towards_best(learner: HladpState, agent: int, allowed: Array) -> float:
    """Pull the actor towards the critic's best choice, the harder the more that choice matters.

    This leaves the best choice's signals in `ahead`, and returns the actor's loss.
    """
    now, ahead = learner.moments[agent, NOW], learner.ahead[agent]
    best, worst = now.choice, ahead[0]
    for k in range(len(now.u)):
        if allowed[k] and k != now.choice:
            _encode(k, now.errors)
            value = chain_forward(learner.chain, now.x, now.errors, learner.work)
            worst = min(worst, value)
            if value > ahead[0]:
                best = k
                _keep_signals(learner, agent)
    stake, loss = ahead[0] - worst, f32(0)
    for k in range(len(now.u)):
        miss = now.plain[k] - (f32(1) if k == best else f32(-1)) if allowed[k] else f32(0)
        now.errors[k] = stake * (miss + learner.settings[0].logit_penalty * now.logits[k])
        loss += stake * miss * miss * f32(0.5)
    return loss


@helper
def _errors_through_chain(learner: HladpState, agent: int) -> float:
    """Back-propagate J²/2, or -J, to the actor's outputs, and return that loss."""
    settings, now = learner.settings[0], learner.moments[agent, NOW]
    value = chain_forward(learner.chain, now.x, now.plain, learner.work)
    _keep_signals(learner, agent)
    chain_backward(learner.chain, learner.work)
    pull = value if settings.squared_objective else f32(-1)
    for k in range(len(now.u)):
        slope = chain_input_gradient(learner.chain, learner.work, len(now.x) + k)
        slope *= f32(0.5) - f32(0.5) * now.plain[k] * now.plain[k]
        now.errors[k] = pull * slope + settings.logit_penalty * now.logits[k]
    return value * value * f32(0.5) if settings.squared_objective else -value


@helper
def _train_actor(learner: HladpState, agent: int, allowed: Array) -> None:
    settings, now = learner.settings[0], learner.moments[agent, NOW]
    for repeat in range(settings.actor_repeats):
        if repeat > 0:
            _run_actor(learner, agent)
        if _compares_choices(learner):
            loss = _errors_towards_best(learner, agent, allowed)
        else:
            loss = _errors_through_chain(learner, agent)
        learner.sums[ACTOR, LOSS] += loss if repeat == 0 else 0
        if loss == 0 or (repeat > 0 and loss < _ACTOR_TOLERANCE):
            break
        hidden = learner.actor_hidden[agent]
        _descend(learner, learner.actor, now.x, hidden, now.errors, settings.actor_rate)


@helper
def _train_chain(learner: HladpState, agent: int, reward: float) -> float:
    """Update the critic and the goals, and return the critic's TD error.

    As printed (eqs. 2-5), e_m = αJ(t) - [J(t-1) - s_m+1(t)] is descended through J(t), with the
    critic as m = 0. The semi-gradient instead moves J(t-1) towards s_1(t) + αJ(t), and s_m(t-1)
    towards a blend of s_m+1(t) and s_m(t).
    """
    settings, chain, work = learner.settings[0], learner.chain, learner.work
    before, ahead, top = learner.moments[agent, BEFORE], learner.ahead[agent], len(chain) - 1
    moment = learner.moments[agent, BEFORE if settings.semi_gradient else NOW]
    ahead[top + 1], td_error = reward, f32(0)
    for repeat in range(settings.critic_repeats):
        chain_forward(chain, moment.x, moment.u, work)
        if not settings.semi_gradient:
            _keep_signals(learner, agent)
            chain_backward(chain, work)
        worst = f32(0)
        for m in range(len(chain)):
            if not settings.semi_gradient:
                error = before.value - (settings.gamma * ahead[0] + ahead[m + 1])
                work.errors[m, 0] *= -settings.gamma * error
            else:
                own = settings.gamma if m == 0 else settings.goal_memory
                above = f32(1) if m == 0 else f32(1) - settings.goal_memory
                target = own * ahead[m] + above * ahead[m + 1]
                error = work.signals[m] - (f32(0) if settings.costs_only and target > 0 else target)
                work.errors[m, 0] = error * signal_slope(work, m)
            loss = error * error * f32(0.5)
            if repeat == 0:
                learner.sums[m, LOSS] += loss
                learner.sums[m, SIGNAL] += work.signals[m]
                td_error = -error if m == 0 else td_error
            worst = max(worst, loss)
            rate = settings.critic_rate if m == 0 else settings.goal_rate
            _descend(learner, chain[m], work.inputs[m], work.hidden[m], work.errors[m], rate)
        if worst < _CRITIC_TOLERANCE:
            break
    return td_error


@learn.register(HladpState)
@kernel
def learn_hladp(learner: HladpState, exchange: Exchange, terminated: bool) -> None:
    for agent in range(len(learner.moments)):
        reward = shaped_reward(exchange.reward[agent], terminated, learner.settings[0])
        if terminated:
            for m in range(len(learner.chain)):
                learner.ahead[agent, m] = reward if m > 0 else 0
        else:
            _train_actor(learner, agent, exchange.allowed[agent])
        exchange.td_error[agent] = _train_chain(learner, agent, reward)
    learner.progress[0].decisions += len(learner.moments)


@finish.register(HladpState)
@kernel
def finish_hladp(learner: HladpState, metrics: Array) -> None:
    """Write the mean loss of the actor and the critic, then each goal's loss and signal."""
    sums, decisions = learner.sums, max(learner.progress[0].decisions, 1)
    metrics[0], metrics[1] = sums[ACTOR, LOSS] / decisions, sums[0, LOSS] / decisions
    for m in range(1, len(learner.chain)):
        metrics[2 * m], metrics[2 * m + 1] = sums[m, LOSS] / decisions, sums[m, SIGNAL] / decisions
    learner.progress[0].episodes += 1
