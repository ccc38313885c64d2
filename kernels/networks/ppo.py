"""Proximal policy optimisation (Schulman et al., 2017), with Generalised Advantage Estimation.

A decision is one row of float32: the scaled inputs, then the facts that `surrogate` names, then
whether the episode went on. Until its batch is full, ADVANTAGE holds the TD error, and TARGET the
value.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, f32, helper, rarely, record, subroutine
from ..compiler.vectors import LANES, load, store
from ..core.exploration import choose_continuous, choose_discrete, scale_inputs
from ..core.protocol import Exchange, Sizes, act, begin, finish, learn
from ..core.rng import normal, random_bits, uniform
from ..core.scales import (
    KNEE,
    MEAN,
    TARGETS,
    deviation,
    fit_scaling,
    soften,
    track,
    track_inputs,
)
from ..core.schedule import fade
from .deep import (
    DeepNet,
    DeepPass,
    adam_step,
    change_output,
    change_unit,
    deep_backward,
    deep_forward,
    deep_predict,
    free_row,
)
from .matrices import transpose
from .surrogate import (
    ADVANTAGE,
    LOG_CHANCE,
    TARGET,
    choice_gradient,
    gaussian_gradient,
    sample_choice,
    sample_gaussian,
    value_gradient,
)

PPO_METRICS = "critic_loss", "entropy"
PROGRESS = record(
    i8="steps updates filled", f4="critic_loss entropy persistence gamma usual_value value_unit"
)
"""`steps` counts the rows of past batches, `filled` this one's, and `updates` Adam's steps."""

ACTOR, CRITIC = range(2)
NOW, BEFORE = range(2)

_LEAST_LOG_NOISE, _MOST_LOG_NOISE = -5.0, 0.5
# In batches. A plant that is being tamed cuts its costs by orders of magnitude in a few.
_VALUE_MEMORY = 1.5
# The critic's unit stays put while it is between these multiples of its targets' deviation.
_LEAST_UNIT, _MOST_UNIT = 2 / 3, 3.0


class PpoState(NamedTuple):
    """The networks, and the batch that all agents fill."""

    settings: Array
    """One record, with the fields of `PPO`."""
    progress: Array
    nets: tuple[DeepNet, DeepNet]
    """The ACTOR, whose free parameters are the logs of its noise, and the CRITIC."""
    scales: Array
    scaling: Array
    fitted: Array
    """The next `scaling`."""
    action_bounds: Array
    """float32 (2, outputs) for continuous actions, (2, 0) for discrete ones."""
    moments: Array
    """Rows (agents, 2): NOW and BEFORE."""
    draws: Array
    """float32 (agents, outputs): the random numbers behind the last actions, or at first NaN."""
    activity: Array
    """float32 (2, layers, width), and `outputs` (2, outputs): each network on one observation."""
    outputs: Array
    batch: Array
    """Rows, a step after another and within that an agent after another."""
    order: Array
    """int32: the batch's rows, shuffled."""
    rng: Array
    """For shuffling."""
    samples: Array
    """The rows of one minibatch."""
    facts: Array
    work: DeepPass

    @property
    def sizes(self) -> Sizes:
        return Sizes(len(self.moments), self.scaling.shape[1], self.draws.shape[1], metrics=2)


@helper
def _copy_row(row: Array, out: Array) -> None:
    for block in range(len(row) // LANES):
        store(out, block, load(row, block))


@helper
def _goes_on(learner: PpoState) -> int:
    return learner.nets[ACTOR].inputs + len(learner.facts)


@helper
def _faded(learner: PpoState, half_life: float, end: float) -> float:
    return fade(learner.progress[0].steps / half_life, learner.settings[0].fade_power, end)


@helper
def _follow_schedules(learner: PpoState) -> None:
    settings, progress = learner.settings[0], learner.progress[0]
    progress.persistence = settings.persistence * max(1 - progress.steps / settings.roaming, 0)
    shortfall = max(settings.gamma - settings.first_gamma, 0)
    progress.gamma = settings.gamma - shortfall * _faded(learner, settings.half_life, 0.0)


@begin.register(PpoState)
@helper
def begin_ppo(learner: PpoState) -> None:
    _follow_schedules(learner)
    for agent in range(len(learner.draws)):
        learner.draws[agent, 0] = np.nan


@helper
def _draw(learner: PpoState, draws: Array, rng: Array) -> None:
    """Keeping the last draws makes exploration go further, and leaves each step's odds alone."""
    persistence = learner.progress[0].persistence
    if persistence > 0 and not math.isnan(draws[0]) and uniform(rng, 0.0, 1.0) < persistence:
        return
    if learner.action_bounds.size == 0:
        draws[0] = f32(np.int64(random_bits(rng) >> np.uint64(41))) * f32(2.0**-23)
    else:
        for k in range(len(draws)):
            draws[k] = normal(rng)


@act.register(PpoState)
@helper
def act_ppo(learner: PpoState, exchange: Exchange, rng: Array, training: bool) -> None:
    actor, progress = learner.nets[ACTOR], learner.progress[0]
    hidden, outputs, value = learner.activity, learner.outputs[ACTOR], learner.outputs[CRITIC]
    for agent in range(len(learner.moments)):
        now, allowed = learner.moments[agent, NOW], exchange.allowed[agent]
        x, facts, draws = now[: actor.inputs], now[actor.inputs :], learner.draws[agent]
        _copy_row(now, learner.moments[agent, BEFORE])
        scale_inputs(exchange.observation[agent], learner.scaling, x)
        for i in range(len(x)):
            x[i] = soften(x[i])
        deep_predict(actor, x, hidden[ACTOR], outputs)
        deep_predict(learner.nets[CRITIC], x, hidden[CRITIC], value)
        facts[TARGET] = progress.usual_value + progress.value_unit * value[0]
        # The loop watches the value for divergence, which a broken actor would not otherwise reach.
        exchange.value[agent] = facts[TARGET] if math.isfinite(outputs[0]) else np.nan

        if training:
            track_inputs(learner.scales, exchange.observation[agent])
            _draw(learner, draws, rng)
        if learner.action_bounds.size > 0:
            if training:
                sample_gaussian(outputs, actor.weights[free_row(actor) :], draws, facts)
            choose_continuous(
                outputs, learner.action_bounds, 0.0, rng, value, exchange.action[agent]
            )
        elif training:
            exchange.action[agent, 0] = sample_choice(outputs, allowed, draws[0], facts)
        else:
            exchange.action[agent, 0] = choose_discrete(outputs, allowed, 0.0, rng)


@helper
def _fit_value_scale(learner: PpoState) -> None:
    """The critic gives values as so many units from the usual one. Move both only as they must.

    Values survive a growing unit, as in PopArt (van Hasselt et al., 2016). They shrink with a
    shrinking one, as then do their errors, which would otherwise drown the smaller rewards.
    """
    progress, targets = learner.progress[0], learner.scales[TARGETS]
    old_usual, old_unit = progress.usual_value, progress.value_unit
    usual, unit = targets[MEAN], deviation(targets)
    if progress.steps > 0:
        unit = f32(min(max(old_unit, _LEAST_UNIT * unit), _MOST_UNIT * unit))
        usual = f32(min(max(old_usual, usual - unit), usual + unit))
        if unit >= old_unit:
            change_output(learner.nets[CRITIC], old_unit / unit, (old_usual - usual) / unit)
    progress.usual_value, progress.value_unit = usual, unit


@helper
def _estimate_advantages(learner: PpoState) -> None:
    """Turn TD errors into advantages, and values into targets. Standardise both."""
    settings, batch, agents = learner.settings[0], learner.batch, len(learner.moments)
    inputs, goes_on, targets = (
        learner.nets[ACTOR].inputs,
        _goes_on(learner),
        learner.scales[TARGETS],
    )
    advantage, target = inputs + ADVANTAGE, inputs + TARGET
    decay, memory = learner.progress[0].gamma * settings.trace_decay, _VALUE_MEMORY * len(batch)
    progress = learner.progress[0]
    sums = squares = surprise = 0.0
    for row in range(len(batch) - 1, -1, -1):
        if row + agents < len(batch):
            batch[row, advantage] += decay * batch[row, goes_on] * batch[row + agents, advantage]
        batch[row, target] += batch[row, advantage]
        track(targets, batch[row, target], memory)
        sums += batch[row, advantage]
        squares += np.float64(batch[row, advantage]) ** 2
        surprise -= batch[row, inputs + LOG_CHANCE]
    mean = sums / len(batch)
    advantage_gain = 1 / math.sqrt(max(squares / len(batch) - mean * mean, 1e-60))
    _fit_value_scale(learner)
    target_gain = 1 / progress.value_unit
    for row in range(len(batch)):
        batch[row, advantage] = (batch[row, advantage] - mean) * advantage_gain
        batch[row, target] = (batch[row, target] - progress.usual_value) * target_gain
    constant = learner.action_bounds.shape[1] * math.log(2 * math.pi) / 2
    progress.entropy = surprise / len(batch) + constant


@helper
def _deal(learner: PpoState, first: int) -> None:
    """Fill the minibatch with rows that this epoch has not used, by Fisher and Yates's shuffle."""
    order = learner.order
    for sample in range(len(learner.samples)):
        place = np.uint64(first + sample)
        left = np.uint64(len(order)) - place
        other = place + ((random_bits(learner.rng) >> np.uint64(32)) * left >> np.uint64(32))
        row = order[other]
        order[other], order[place] = order[place], row
        _copy_row(learner.batch[row], learner.samples[sample])
    transpose(learner.samples[:, learner.nets[ACTOR].inputs :], learner.facts)


@helper
def _descend(learner: PpoState, role: int, rate: float, daring: float) -> float:
    """Take one step of one network on the minibatch, and return the critic's loss or 0."""
    settings, net, outputs = learner.settings[0], learner.nets[role], learner.work.outputs
    log_noise, loss = net.weights[free_row(net) :], f32(0)
    deep_forward(net, learner.samples, learner.work)
    if role == CRITIC:
        loss = value_gradient(outputs, learner.facts)
    elif learner.action_bounds.size == 0:
        choice_gradient(outputs, learner.facts, settings.clip, daring * settings.entropy)
    else:
        slopes, penalty = net.gradient[free_row(net) :], settings.excess_penalty
        gaussian_gradient(outputs, learner.facts, settings.clip, penalty, log_noise, slopes)
        for k in range(net.outputs):
            slopes.flat[k] -= daring * settings.noise_bonus
    deep_backward(net, learner.samples, learner.work)
    adam_step(net, rate, learner.progress[0].updates, settings.gradient_limit)
    for k in range(net.outputs):
        log_noise.flat[k] = min(max(log_noise.flat[k], _LEAST_LOG_NOISE), _MOST_LOG_NOISE)
    return loss


@helper
def _rescale(learner: PpoState) -> None:
    """Take up the running scales. Networks that have learned anything keep their outputs."""
    old, new = learner.scaling, learner.fitted
    fit_scaling(learner.scales, KNEE, new)
    for i in range(old.shape[1]):
        if learner.progress[0].updates > 0:
            for net in learner.nets:
                change_unit(net, i, old[1, i] / new[1, i], (new[0, i] - old[0, i]) * old[1, i])
        old[0, i], old[1, i] = new[0, i], new[1, i]


@subroutine
def _update(learner: PpoState) -> None:
    """Learn from the full batch, and empty it. The very first only sets the scales."""
    settings, progress, rows = learner.settings[0], learner.progress[0], len(learner.batch)
    pace = _faded(learner, settings.half_life, settings.rate_end)
    daring = f32(_faded(learner, settings.entropy_half_life, settings.entropy_end))
    _estimate_advantages(learner)
    for row in range(rows):
        learner.order[row] = row
    minibatches, loss = rows // len(learner.samples), 0.0
    turns = settings.epochs * minibatches if progress.steps > 0 else 0
    for turn in range(turns):
        _deal(learner, turn % minibatches * len(learner.samples))
        progress.updates += 1
        for role in range(len(learner.nets)):
            rate = settings.actor_rate if role == ACTOR else settings.critic_rate
            loss += _descend(learner, role, pace * rate, daring) / turns
    if settings.running_scales:
        _rescale(learner)
    progress.steps, progress.filled, progress.critic_loss = progress.steps + rows, 0, loss
    _follow_schedules(learner)


@learn.register(PpoState)
@helper
def learn_ppo(learner: PpoState, exchange: Exchange, terminated: bool) -> None:
    progress, inputs = learner.progress[0], learner.nets[ACTOR].inputs
    gamma = f32(0) if terminated else progress.gamma
    for agent in range(len(learner.moments)):
        before, row = learner.moments[agent, BEFORE], learner.batch[progress.filled + agent]
        td_error = exchange.reward[agent] + gamma * exchange.value[agent] - before[inputs + TARGET]
        _copy_row(before, row)
        row[inputs + ADVANTAGE], row[_goes_on(learner)] = td_error, 1
        exchange.td_error[agent] = td_error
    progress.filled += len(learner.moments)
    if rarely(progress.filled == len(learner.batch)):
        _update(learner)


@finish.register(PpoState)
@helper
def finish_ppo(learner: PpoState, metrics: Array) -> None:
    """Write the figures of the latest batch."""
    progress = learner.progress[0]
    for row in range(max(progress.filled - len(learner.moments), 0), progress.filled):
        learner.batch[row, _goes_on(learner)] = 0
    metrics[0], metrics[1] = progress.critic_loss, progress.entropy
