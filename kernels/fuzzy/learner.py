"""The adaptive fuzzy actor-critic: the rule kernels put together as a learner."""

import math

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, kernel, rarely
from ..compiler.vectors import LANES
from ..core.exploration import (
    choose_continuous,
    choose_discrete,
    noise_from_value,
    scale_inputs,
    shaped_reward,
)
from ..core.protocol import Exchange, act, begin, has_room, learn
from ..core.rng import uniform
from ..core.scales import TARGETS, deviation, track, track_inputs
from ..core.schedule import fade
from . import upkeep  # noqa: F401  (for its `finish`)
from .adapting import count_use, local_square_error, update_shapes_in_widths
from .growth import distance_to_centres, inherit_slopes, insert_rule, is_strained, strongest_rule
from .layout import refit_boxes
from .rules import fire, infer, normalise
from .state import BEFORE, NOW, STEPS_PER_USE, TRACE, FuzzyState, agents_of
from .updates import (
    clear_trace,
    forget,
    prune_trace,
    review,
    td_error,
    track_errors,
    update_actor,
    update_critic,
    update_shapes,
    update_traced_actor,
)

_STEPS_PER_PRUNING = 16
_STEPS_PER_BOX_FIT = 256
# Once their rates have faded below this share, shapes stop learning and rules stop merging.
_SETTLED = 1e-3
# A new linear rule's continuous outputs start within this.
_LARGEST_HERITAGE = 2.0
_ERROR_MEMORY = 20_000
# Under running scales, no δ counts as more than this many times the usual one.
_LARGEST_SURPRISE = 3.0
# The usual δ then counts as this for a policy gradient, so that α_a keeps its usual range.
_ACTOR_ERROR_SIZE = 0.01


@begin.register(FuzzyState)
@kernel
def begin_fuzzy(learner: FuzzyState) -> None:
    settings, progress = learner.settings[0], learner.progress[0]
    unit, power = settings.episode_steps, settings.fade_power
    age = progress.lifetime / unit if unit else progress.episodes
    progress.error_size = deviation(learner.scales[TARGETS]) if settings.running_scales else 1
    rate_age = age / settings.rate_half_life
    progress.critic_rate = settings.critic_rate * fade(rate_age, power, settings.critic_end)
    progress.actor_rate = settings.actor_rate * fade(rate_age, power, settings.actor_end)
    pace = fade(age / settings.shape_half_life, power, settings.shape_end)
    progress.shape_pace = pace if pace > _SETTLED else 0
    if progress.episodes < settings.critic_episodes:
        progress.actor_rate = progress.shape_pace = 0
    noise_age = age / settings.noise_half_life
    progress.noise = settings.noise * fade(noise_age, power, settings.noise_end)
    progress.inheritance = 1 - (1 - settings.inheritance) * fade(noise_age, power, 0.0)
    # Comparing distances spares every step an exponential.
    progress.gap = -2 * math.log(settings.coverage)
    progress.strained_gap = -2 * math.log(settings.strained_coverage)
    progress.insertions = progress.steps = 0
    # Starting at another step in each episode spreads the shape updates along a repeated path.
    progress.shape_wait = 1 + progress.episodes % settings.shape_interval
    refit_boxes(learner.rules)
    for agent in range(agents_of(learner)):
        clear_trace(learner.firing[agent, TRACE])
        for eligible in learner.firing[agent, TRACE + 1 :]:
            for b in range(len(eligible)):
                forget(eligible[b])
        learner.moments[agent, NOW].draws.fill(0)


@helper
def _needs_rule(learner: FuzzyState, firing: Array, nearest: float) -> bool:
    """The if-part criterion alone or, at a finer coverage, with the TD-error one (eqs. 12, 13)."""
    settings, progress, count = learner.settings[0], learner.progress[0], learner.rules.size[0]
    if count >= settings.max_rules:
        return False
    if nearest > progress.gap or count == 0:
        return True
    return nearest > progress.strained_gap and is_strained(
        learner.rules,
        strongest_rule(firing),
        settings.strain_ratio * progress.error_size,
        settings.strain_floor * progress.error_size * progress.error_size,
        settings.signed_strain,
    )


@helper
def _add_rule(learner: FuzzyState, now: Record, firing: Array, nearest: float, rng: Array) -> None:
    """Insert a rule at this moment's input. Its outputs serve as scratch space."""
    settings, progress = learner.settings[0], learner.progress[0]
    if learner.rules.size[0] == 0:
        width = settings.cover_width * (uniform(rng, 1.0, 0.0) if settings.random_width else 1.0)
    else:
        width = settings.overlap * distance_to_centres(learner.rules, now.x)
        width = max(width, settings.cover_width) if nearest > progress.gap else width
    width = min(max(width, settings.min_width), settings.max_new_width)
    spread = settings.initial_spread
    value = progress.inheritance * now.value + uniform(rng, -spread, spread)
    for k in range(len(now.outputs)):
        now.outputs[k] = progress.inheritance * now.outputs[k] + uniform(rng, -spread, spread)
        if len(now.draws) and len(firing[0].lever):  # A plane may have run far past the bounds.
            now.outputs[k] = min(max(now.outputs[k], -_LARGEST_HERITAGE), _LARGEST_HERITAGE)
    if insert_rule(learner.rules, now.x, width, value, now.outputs):
        progress.insertions += 1
        if nearest < 2 * learner.rules.reach:  # Slopes from farther away say nothing.
            inherit_slopes(learner.rules, firing, progress.inheritance / now.strength)


@act.register(FuzzyState)
@kernel
def act_fuzzy(learner: FuzzyState, exchange: Exchange, rng: Array, training: bool) -> None:
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    for agent in range(agents_of(learner)):
        now, firing = learner.moments[agent, NOW], learner.firing[agent, NOW]
        before, share = learner.moments[agent, BEFORE], learner.firing[agent, BEFORE]
        learner.moments[agent, BEFORE] = now
        # `learn` needs these. Here, their latency hides behind that of firing.
        normalise(firing, now.strength, share)
        before.revised, before.overlap = review(rules, share, learner.firing[agent, TRACE])

        scale_inputs(exchange.observation[agent], learner.scaling, now.x)
        may_grow = training
        while True:
            now.strength, nearest = fire(rules, now.x, firing)
            now.value = infer(rules, firing, now.strength, now.outputs)
            if not rarely(may_grow and _needs_rule(learner, firing, nearest)):
                break
            _add_rule(learner, now, firing, nearest, rng)
            may_grow = False

        noise = progress.noise if training else f32(0)
        if rarely(settings.noise_from_value):
            noise *= noise_from_value(now.value)
        exchange.value[agent] = now.estimate = now.value
        if len(now.draws) == 0:
            if rarely(settings.traced_actor):
                now.rival = choose_discrete(now.outputs, exchange.allowed[agent], noise, rng)
            else:  # These outputs are advantages, in the units of δ.
                noise *= progress.error_size
            choice = choose_discrete(now.outputs, exchange.allowed[agent], noise, rng)
            # The CPU guesses that the choice stays the same, and so goes on without waiting for it.
            if rarely(exchange.action[agent, 0] != choice):
                exchange.action[agent, 0] = choice
            now.choice = np.int32(exchange.action[agent, 0])
            weight = f32(0) if settings.traced_actor else settings.advantage_weight
            now.estimate += weight * now.outputs[np.uint32(now.choice)]
        else:
            bounds, action = learner.action_bounds, exchange.action[agent]
            memory = settings.noise_memory
            choose_continuous(now.outputs, bounds, noise, rng, now.draws, action, memory)


@helper
def _error_size(learner: FuzzyState, share: Array, error: float) -> float:
    """Return the usual size of δ, partly as it is around this input, or more if this δ is large."""
    overall, locality = learner.progress[0].error_size, learner.settings[0].locality
    square = locality * local_square_error(learner.rules, share)
    square += (f32(1) - locality) * overall * overall
    return math.sqrt(square + error * error * f32(_LARGEST_SURPRISE**-2) + f32(1e-30))


@helper
def _take_stock(learner: FuzzyState, observation: Array, share: Array, error: float) -> None:
    settings, rules = learner.settings[0], learner.rules
    if settings.strained_coverage > 0 or settings.running_scales:
        track_errors(rules, share, error, settings.error_rate)
    if rarely(settings.idle_use > 0):
        count_use(rules, share, settings.shape_interval / STEPS_PER_USE)
    if rarely(settings.running_scales):
        track_inputs(learner.scales, observation)
        track(learner.scales[TARGETS], error, _ERROR_MEMORY)
        learner.progress[0].error_size = deviation(learner.scales[TARGETS])


@helper
def _learn_shapes(
    learner: FuzzyState, before: Record, share: Array, error: float, size: float
) -> None:
    settings, rules, pace = learner.settings[0], learner.rules, learner.progress[0].shape_pace
    if pace * (settings.centre_rate + settings.width_rate) > 0:
        x, value, least = before.x, before.revised, settings.min_width
        centres, widths = settings.centre_rate * pace * error, settings.width_rate * pace * error
        if rarely(settings.running_scales):
            update_shapes_in_widths(rules, share, x, value, size, centres, widths, least)
        else:
            output = -1 if settings.exact_gradient else before.choice
            update_shapes(rules, share, x, value, output, centres, widths, least)


@helper
def _learn_actions(learner: FuzzyState, agent: int, error: float, surprise: float) -> None:
    """`surprise` is δ, over its usual size if scales are running."""
    settings, rules, rate = learner.settings[0], learner.rules, learner.progress[0].actor_rate
    before, share = learner.moments[agent, BEFORE], learner.firing[agent, BEFORE]
    pace = rate * f32(_ACTOR_ERROR_SIZE) if settings.running_scales else rate
    change, slope_rate = pace * surprise, settings.slope_rate
    if rarely(settings.traced_actor):
        trace, decay = learner.firing[agent, TRACE], settings.gamma * settings.trace_decay
        for k in range(len(before.outputs)):
            # Like the noise, this averages to 0, so that a biased critic pushes no way.
            push = f32(k == before.choice) - f32(k == before.rival)
            push = before.draws[k] if len(before.draws) else push
            own = learner.firing[agent, TRACE + 1 + k]
            update_traced_actor(rules, share, trace, own, k, push, decay, change, slope_rate)
        change = f32(0)
    elif len(before.draws) == 0:
        update_actor(rules, share, before.choice, rate * error, slope_rate)
    for k in range(len(before.draws)):
        excess = before.outputs[k] - min(max(before.outputs[k], f32(-1)), f32(1))
        recoil = pace * settings.excess_penalty * excess
        update_actor(rules, share, k, change * before.draws[k] - recoil, slope_rate)


@learn.register(FuzzyState)
@kernel
def learn_fuzzy(learner: FuzzyState, exchange: Exchange, terminated: bool) -> None:
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    progress.steps += 1
    progress.shape_wait -= 1
    reshaping = progress.shape_wait == 0
    if reshaping:
        progress.shape_wait = settings.shape_interval
    for agent in range(agents_of(learner)):
        before = learner.moments[agent, BEFORE]
        share, trace = learner.firing[agent, BEFORE], learner.firing[agent, TRACE]
        ahead = f32(0) if terminated else learner.moments[agent, NOW].estimate
        reward = shaped_reward(exchange.reward[agent], terminated, settings)
        drift = before.revised - before.value
        error = td_error(reward, settings.gamma, before.estimate + drift, ahead)
        exchange.td_error[agent] = error

        size, surprise = f32(1), error
        if rarely(settings.running_scales):
            size = _error_size(learner, share, error)
            surprise = error / size
        if reshaping:
            _take_stock(learner, exchange.observation[agent], share, error)
            _learn_shapes(learner, before, share, surprise, size)

        if rarely(progress.steps % _STEPS_PER_PRUNING == 0):
            prune_trace(trace)
        rate, decay = progress.critic_rate, settings.gamma * settings.trace_decay
        slope_rate = settings.slope_rate
        update_critic(rules, share, trace, rate, decay, error, drift, before.overlap, slope_rate)
        _learn_actions(learner, agent, error, surprise)
    if rarely(progress.steps % _STEPS_PER_BOX_FIT == 0):
        refit_boxes(rules)


@has_room.register(FuzzyState)
@kernel
def fuzzy_has_room(learner: FuzzyState) -> bool:
    wanted = learner.rules.size[0] + agents_of(learner)
    return min(wanted, learner.settings[0].max_rules) <= len(learner.rules.blocks) * LANES
