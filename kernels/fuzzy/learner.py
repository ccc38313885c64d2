"""The adaptive fuzzy actor-critic: the rule kernels put together as a learner."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, kernel, rarely, record
from ..compiler.vectors import LANES
from ..core.exploration import (
    choose_continuous,
    choose_discrete,
    noise_from_value,
    scale_inputs,
    shaped_reward,
)
from ..core.protocol import Exchange, Spaces, act, begin, finish, has_room, learn
from ..core.rng import uniform
from ..core.schedule import fade
from .growth import (
    distance_to_centres,
    find_twin,
    inherit_slopes,
    insert_rule,
    is_strained,
    merge_rules,
    strongest_rule,
)
from .layout import refit_boxes, sort_rules
from .rules import RuleBase, fire, infer, normalise
from .updates import (
    clear_trace,
    prune_trace,
    review,
    td_error,
    track_errors,
    update_actor,
    update_critic,
    update_shapes,
)

FUZZY_METRICS = ("rules", "insertions", "merges")

PROGRESS = record(
    i8="episodes merge_cursor misplaced unsorted insertions steps shape_wait",
    f4="critic_rate actor_rate shape_pace noise inheritance gap strained_gap",
)
"""Since the last sort, `misplaced` rules have come or gone, and `unsorted` sums them over steps.
A gap is a square distance that calls for a rule."""

# Looking for one rule's twin costs about half a step, so merging stays a few percent of the work.
_STEPS_PER_MERGE_CHECK = 32
_STEPS_PER_PRUNING = 16
_STEPS_PER_BOX_FIT = 256
# Sorting one rule costs about as much as leaving one misplaced for this many steps.
_STEPS_PER_SORTED_RULE = 128
# Once their rates have faded below this share, shapes stop learning and rules stop merging.
_SETTLED = 1e-3


def moment_dtype(spaces: Spaces) -> np.dtype:
    """What an agent saw, thought and did at one step.

    `estimate` is what the TD error compares: V, plus m·A of a discrete choice. `revised` and
    `overlap` are from `review`, a step later. The shapes of `draws` and `shared` tell the compiler
    whether actions are discrete and whether the agent is alone.
    """
    fields = [
        ("x", np.float32, (spaces.inputs,)),
        ("outputs", np.float32, (spaces.outputs,)),
        ("draws", np.float32, (len(spaces.action_low),)),
        ("strength", np.float32),
        ("value", np.float32),
        ("estimate", np.float32),
        ("revised", np.float32),
        ("overlap", np.float32),
        ("choice", np.int32),
        ("shared", np.float32, (int(spaces.agents > 1),)),
    ]
    return np.dtype(fields, align=True)


class FuzzyState(NamedTuple):
    """One rule base, and the memory of each agent that shares it."""

    settings: Array
    """One record, with the fields of `FuzzyActorCritic`."""
    progress: Array
    """One `PROGRESS` record: counters, and what `begin` works out for the episode."""
    rules: RuleBase
    scaling: Array
    """float32 (2, inputs): the middle of each input's range, and 2 over its span."""
    action_bounds: Array
    """float32 (2, outputs) for continuous actions, (2, 0) for discrete ones."""
    moments: Array
    """`moment_dtype` (agents, 2): NOW and BEFORE."""
    firing: Array
    """`new_firing` (agents, 3): φ NOW, Φ BEFORE, and the TRACE."""


NOW, BEFORE, TRACE = range(3)


@helper
def _agents(learner: FuzzyState) -> int:
    return len(learner.moments) if len(learner.moments[0, NOW].shared) else 1


@begin.register(FuzzyState)
@kernel
def begin_fuzzy(learner: FuzzyState) -> None:
    settings, progress = learner.settings[0], learner.progress[0]
    age, power = progress.episodes, settings.fade_power
    rate_age = age / settings.rate_half_life
    progress.critic_rate = settings.critic_rate * fade(rate_age, power, settings.critic_end)
    progress.actor_rate = settings.actor_rate * fade(rate_age, power, settings.actor_end)
    pace = fade(age / settings.shape_half_life, power, settings.shape_end)
    progress.shape_pace = pace if pace > _SETTLED else 0
    noise_age = age / settings.noise_half_life
    progress.noise = settings.noise * fade(noise_age, power, settings.noise_end)
    progress.inheritance = 1 - (1 - settings.inheritance) * fade(noise_age, power, 0.0)
    # Comparing distances spares every step an exponential.
    progress.gap = -2 * math.log(settings.coverage)
    progress.strained_gap = -2 * math.log(settings.strained_coverage)
    progress.insertions = progress.steps = 0
    # Starting at another step in each episode spreads the shape updates along a repeated path.
    progress.shape_wait = 1 + age % settings.shape_interval
    refit_boxes(learner.rules)
    for agent in range(_agents(learner)):
        clear_trace(learner.firing[agent, TRACE])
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
        settings.strain_ratio,
        settings.strain_floor,
        settings.signed_strain,
    )


@helper
def _add_rule(learner: FuzzyState, now: Record, firing: Array, uncovered: bool, rng: Array) -> None:
    """Insert a rule at this moment's input. Its outputs serve as scratch space."""
    settings, progress = learner.settings[0], learner.progress[0]
    if learner.rules.size[0] == 0:
        width = settings.cover_width * (uniform(rng, 1.0, 0.0) if settings.random_width else 1.0)
    else:
        width = settings.overlap * distance_to_centres(learner.rules, now.x)
        width = max(width, settings.cover_width) if uncovered else width
    width = min(max(width, settings.min_width), settings.max_new_width)
    spread = settings.initial_spread
    value = progress.inheritance * now.value + uniform(rng, -spread, spread)
    for k in range(len(now.outputs)):
        now.outputs[k] = progress.inheritance * now.outputs[k] + uniform(rng, -spread, spread)
    if insert_rule(learner.rules, now.x, width, value, now.outputs):
        progress.insertions += 1
        inherit_slopes(learner.rules, firing, progress.inheritance / now.strength)


@act.register(FuzzyState)
@kernel
def act_fuzzy(learner: FuzzyState, exchange: Exchange, rng: Array, training: bool) -> None:
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    for agent in range(_agents(learner)):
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
            _add_rule(learner, now, firing, nearest > progress.gap, rng)
            may_grow = False

        noise = progress.noise if training else f32(0)
        if rarely(settings.noise_from_value):
            noise *= noise_from_value(now.value)
        exchange.value[agent] = now.estimate = now.value
        if len(now.draws) == 0:
            choice = choose_discrete(now.outputs, exchange.allowed[agent], noise, rng)
            # The CPU guesses that the choice stays the same, and so goes on without waiting for it.
            if rarely(exchange.action[agent, 0] != choice):
                exchange.action[agent, 0] = choice
            now.choice = np.int32(exchange.action[agent, 0])
            now.estimate += settings.advantage_weight * now.outputs[np.uint32(now.choice)]
        else:
            bounds, action = learner.action_bounds, exchange.action[agent]
            memory = settings.noise_memory
            choose_continuous(now.outputs, bounds, noise, rng, now.draws, action, memory)


@helper
def _learn_shapes(learner: FuzzyState, before: Record, share: Array, error: float) -> None:
    settings, rules, pace = learner.settings[0], learner.rules, learner.progress[0].shape_pace
    if settings.strained_coverage > 0:
        track_errors(rules, share, error, settings.error_rate)
    if pace * (settings.centre_rate + settings.width_rate) > 0:
        output = -1 if settings.exact_gradient else before.choice
        centres, widths = settings.centre_rate * pace * error, settings.width_rate * pace * error
        update_shapes(
            rules, share, before.x, before.revised, output, centres, widths, settings.min_width
        )


@learn.register(FuzzyState)
@kernel
def learn_fuzzy(learner: FuzzyState, exchange: Exchange, terminated: bool) -> None:
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    progress.steps += 1
    progress.shape_wait -= 1
    reshaping = progress.shape_wait == 0
    if reshaping:
        progress.shape_wait = settings.shape_interval
    for agent in range(_agents(learner)):
        before = learner.moments[agent, BEFORE]
        share, trace = learner.firing[agent, BEFORE], learner.firing[agent, TRACE]
        ahead = f32(0) if terminated else learner.moments[agent, NOW].estimate
        reward = shaped_reward(exchange.reward[agent], terminated, settings)
        drift = before.revised - before.value
        error = td_error(reward, settings.gamma, before.estimate + drift, ahead)
        exchange.td_error[agent] = error

        if reshaping:
            _learn_shapes(learner, before, share, error)

        if rarely(progress.steps % _STEPS_PER_PRUNING == 0):
            prune_trace(trace)
        rate, decay = progress.critic_rate, settings.gamma * settings.trace_decay
        slope_rate = settings.slope_rate
        update_critic(rules, share, trace, rate, decay, error, drift, before.overlap, slope_rate)
        change = progress.actor_rate * error
        if len(before.draws) == 0:
            update_actor(rules, share, before.choice, change, slope_rate)
        else:
            for k in range(len(before.draws)):
                excess = before.outputs[k] - min(max(before.outputs[k], f32(-1)), f32(1))
                recoil = progress.actor_rate * settings.excess_penalty * excess
                update_actor(rules, share, k, change * before.draws[k] - recoil, slope_rate)
    if rarely(progress.steps % _STEPS_PER_BOX_FIT == 0):
        refit_boxes(rules)


@finish.register(FuzzyState)
@kernel
def finish_fuzzy(learner: FuzzyState, metrics: Array) -> None:
    """Merge twins, taking the rules in turn so that the cost stays linear in their number."""
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    count = rules.size[0]
    refit_boxes(rules)
    reach = settings.merge_distance * progress.shape_pace
    for _ in range(min(count, 1 + progress.steps // _STEPS_PER_MERGE_CHECK) if reach > 0 else 0):
        rule = progress.merge_cursor = (progress.merge_cursor + 1) % rules.size[0]
        twin = find_twin(rules, rule, reach, settings.merge_tolerance)
        if twin >= 0:
            merge_rules(rules, rule, twin, settings.sum_on_merge)

    merges = count - rules.size[0]
    progress.misplaced += progress.insertions + merges
    # Shapes that drift count as one more.
    progress.unsorted += progress.steps * (progress.misplaced + (progress.shape_pace > 0))
    if progress.unsorted > _STEPS_PER_SORTED_RULE * count:
        sort_rules(rules)
        progress.misplaced = progress.unsorted = 0
    progress.episodes += 1
    metrics[0], metrics[1], metrics[2] = rules.size[0], progress.insertions, merges


@has_room.register(FuzzyState)
@kernel
def fuzzy_has_room(learner: FuzzyState) -> bool:
    wanted = learner.rules.size[0] + _agents(learner)
    return min(wanted, learner.settings[0].max_rules) <= len(learner.rules.blocks) * LANES
