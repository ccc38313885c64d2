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
)
from ..core.protocol import Exchange, Sizes, act, begin, finish, learn
from ..core.rng import uniform
from ..core.scales import fit_scaling, scaled_reward, soften, track_inputs
from ..core.schedule import fade
from .goal_chain import (
    ChainPass,
    chain_backward,
    chain_forward,
    chain_input_gradient,
    critic_target,
    forward_choices,
    goal_target,
    printed_error,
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

PROGRESS = record(i8="episodes decisions", f8="actor_loss", f4="pace exploration")
TALLY = record(f8="loss signal", f4="miss")
"""One network of the chain: its sums over the episode, and how far it was from its last target."""

NOW, BEFORE = range(2)
CRITIC = 0
"""Its place in the chain. Goal m follows at place m."""

# Where repeated updates on one step stop early, after Si and Wang (2001).
_CRITIC_TOLERANCE, _ACTOR_TOLERANCE = 0.05, 0.005


def moment_dtype(inputs: int, outputs: int) -> np.dtype:
    """What an agent saw and did at one step.

    `x` ends with the constant input. `logits` are the actor's outputs before squashing, `plain` is
    its action as the chain would take it, and `u` is that after exploration by the `draws`.
    `value` is J of that action, and `outlook` is the J(t) that the critic learns from.
    """
    names = "logits", "plain", "draws", "u", "errors"
    vectors = [(name, np.float32, (outputs,)) for name in names]
    scalars = [(name, np.float32) for name in ("value", "outlook")]
    counts = [(name, np.int32) for name in ("choice", "wandering")]
    return np.dtype([("x", np.float32, (inputs + 1,)), *vectors, *scalars, *counts], align=True)


class HladpState(NamedTuple):
    """The networks, and the memory of each agent that shares them."""

    settings: Array
    """One record, with the fields of `HLADP`."""
    progress: Array
    actor: Array
    chain: Array
    scales: Array
    scaling: Array
    action_bounds: Array
    """float32 (2, outputs) for continuous actions, (2, 0) for discrete ones."""
    moments: Array
    """`moment_dtype` (agents, 2): NOW and BEFORE."""
    actor_hidden: Array
    """float32 (agents, units)."""
    signals: Array
    """float32 (agents, L): s_1(t) to s_L(t), from the same pass as the `outlook`."""
    work: ChainPass
    choices: Array
    """From `new_choices`."""
    weighed: Array
    """float32 (agents, L + 2, choices): the signals of each choice NOW, from `forward_choices`."""
    tallies: Array
    """`TALLY` records, one for each network of the chain."""

    @property
    def sizes(self) -> Sizes:
        outputs = self.actor.dtype["output"].shape[0]
        return Sizes(len(self.moments), self.scaling.shape[1], outputs, 2 * len(self.chain))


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
    progress.actor_loss = 0
    for tally in learner.tallies:
        tally.loss = tally.signal = 0


@helper
def _compares_choices(learner: HladpState) -> bool:
    return learner.action_bounds.size == 0 and learner.settings[0].compare_choices


@helper
def _encode(choice: int, u: Array) -> None:
    for k in range(len(u)):
        u[k] = k == choice


@helper
def _take_in(learner: HladpState, observation: Array, x: Array, training: bool) -> None:
    scale_inputs(observation, learner.scaling, x[:-1])
    if learner.settings[0].running_scales:
        for i in range(len(x) - 1):
            x[i] = soften(x[i])
        if training:
            track_inputs(learner.scales, observation)
    x[len(x) - 1] = learner.settings[0].bias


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
def _keep_outlook(learner: HladpState, agent: int, signals: Array) -> None:
    """Take the signals of this pass as J(t) and s(t)."""
    learner.moments[agent, NOW].outlook = signals[CRITIC]
    for goal in range(1, len(learner.chain)):
        learner.signals[agent, goal - 1] = signals[goal]


@act.register(HladpState)
@kernel
def act_hladp(learner: HladpState, exchange: Exchange, rng: Array, training: bool) -> None:
    exploration = learner.progress[0].exploration if training else f32(0)
    is_weighing = training and _compares_choices(learner)
    for agent in range(len(learner.moments)):
        now, allowed = learner.moments[agent, NOW], exchange.allowed[agent]
        learner.moments[agent, BEFORE] = now
        _take_in(learner, exchange.observation[agent], now.x, training)
        if is_weighing:
            forward_choices(learner.chain, now.x, learner.choices[0], learner.weighed[agent])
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
        if is_weighing:
            _keep_outlook(learner, agent, learner.weighed[agent, :, now.choice])
        else:
            chain_forward(learner.chain, now.x, now.u, learner.work)
            _keep_outlook(learner, agent, learner.work.signals)
        now.value = now.outlook
        # The loop watches the value for divergence, which a broken actor would not otherwise reach.
        exchange.value[agent] = now.value if math.isfinite(now.logits.sum()) else np.nan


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

    This makes the best choice's pass the outlook, and returns the actor's loss.
    """
    now = learner.moments[agent, NOW]
    values, best, worst = learner.weighed[agent, CRITIC], now.choice, now.value
    for k in range(len(now.u)):
        if allowed[k]:
            worst, best = min(worst, values[k]), k if values[k] > values[best] else best
    _keep_outlook(learner, agent, learner.weighed[agent, :, best])
    stake, loss = now.outlook - worst, f32(0)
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
    _keep_outlook(learner, agent, learner.work.signals)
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
        learner.progress[0].actor_loss += loss if repeat == 0 else 0
        if loss == 0 or (repeat > 0 and loss < _ACTOR_TOLERANCE):
            break
        hidden = learner.actor_hidden[agent]
        _descend(learner, learner.actor, now.x, hidden, now.errors, settings.actor_rate)


@helper
def _from_above(learner: HladpState, agent: int, m: int, reward: float) -> float:
    """Return s_m+1(t), which network m learns from. Above the top goal, that is the reward."""
    return reward if m == len(learner.chain) - 1 else learner.signals[agent, m]


@helper
def _printed_errors(learner: HladpState, agent: int, reward: float) -> None:
    """Descend each network's `printed_error` through J(t), after a pass at step t (eqs. 2-5)."""
    gamma, work = learner.settings[0].gamma, learner.work
    _keep_outlook(learner, agent, learner.work.signals)
    chain_backward(learner.chain, work)
    value, next_value = learner.moments[agent, BEFORE].value, learner.moments[agent, NOW].outlook
    for m in range(len(learner.chain)):
        error = printed_error(_from_above(learner, agent, m, reward), gamma, value, next_value)
        learner.tallies[m].miss = error
        work.errors[m, 0] *= gamma * error


@helper
def _semi_gradient_errors(learner: HladpState, agent: int, reward: float) -> None:
    """Move each network's output towards its target, after a pass at step t-1."""
    settings, work = learner.settings[0], learner.work
    for m in range(len(learner.chain)):
        above = _from_above(learner, agent, m, reward)
        if m == CRITIC:
            target = critic_target(above, settings.gamma, learner.moments[agent, NOW].outlook)
        else:
            target = goal_target(above, settings.goal_memory, learner.signals[agent, m - 1])
        excess = work.signals[m] - (f32(0) if settings.costs_only and target > 0 else target)
        learner.tallies[m].miss = -excess
        work.errors[m, 0] = excess * signal_slope(work, m)


@helper
def _train_chain(learner: HladpState, agent: int, reward: float) -> float:
    """Update the critic and the goals, and return the critic's TD error."""
    settings, chain, work = learner.settings[0], learner.chain, learner.work
    moment, td_error = learner.moments[agent, BEFORE if settings.semi_gradient else NOW], f32(0)
    for repeat in range(settings.critic_repeats):
        chain_forward(chain, moment.x, moment.u, work)
        if settings.semi_gradient:
            _semi_gradient_errors(learner, agent, reward)
        else:
            _printed_errors(learner, agent, reward)
        td_error, worst = learner.tallies[CRITIC].miss if repeat == 0 else td_error, f32(0)
        for m in range(len(chain)):
            tally = learner.tallies[m]
            loss = tally.miss * tally.miss * f32(0.5)
            if repeat == 0:
                tally.loss += loss
                tally.signal += work.signals[m]
            worst = max(worst, loss)
            rate = settings.critic_rate if m == CRITIC else settings.goal_rate
            _descend(learner, chain[m], work.inputs[m], work.hidden[m], work.errors[m], rate)
        if worst < _CRITIC_TOLERANCE:
            break
    return td_error


@learn.register(HladpState)
@kernel
def learn_hladp(learner: HladpState, exchange: Exchange, terminated: bool) -> None:
    for agent in range(len(learner.moments)):
        reward = scaled_reward(
            learner.scales, exchange.reward[agent], terminated, learner.settings[0]
        )
        if terminated:
            learner.moments[agent, NOW].outlook = 0
            learner.signals[agent].fill(reward)
        else:
            _train_actor(learner, agent, exchange.allowed[agent])
        exchange.td_error[agent] = _train_chain(learner, agent, reward)
    learner.progress[0].decisions += len(learner.moments)


@finish.register(HladpState)
@kernel
def finish_hladp(learner: HladpState, metrics: Array) -> None:
    """Write the mean loss of the actor and the critic, then each goal's loss and signal."""
    progress, tallies = learner.progress[0], learner.tallies
    decisions = max(progress.decisions, 1)
    metrics[0], metrics[1] = progress.actor_loss / decisions, tallies[CRITIC].loss / decisions
    for goal in range(1, len(tallies)):
        metrics[2 * goal] = tallies[goal].loss / decisions
        metrics[2 * goal + 1] = tallies[goal].signal / decisions
    progress.episodes += 1
    if learner.settings[0].running_scales:
        fit_scaling(learner.scales, learner.settings[0].input_gain, learner.scaling)
