"""What the fuzzy actor-critic does between episodes, when it may renumber its rules."""

import math

from ..compiler.jit import Array, helper, kernel
from ..core.protocol import finish
from ..core.scales import fit_scaling
from .adapting import fade_use, idlest_rule, rescale_rules
from .growth import find_twin, merge_rules, remove_rule
from .layout import refit_boxes, sort_rules
from .state import STEPS_PER_USE, FuzzyState, agents_of

# Looking for one rule's twin costs about half a step, so merging stays a few percent of the work.
_STEPS_PER_MERGE_CHECK = 32
_STEPS_PER_DROPPED_RULE = 256
# Sorting one rule costs about as much as leaving one misplaced for this many steps.
_STEPS_PER_SORTED_RULE = 128
# Rules are restated once an input's scale is out by this share, or its middle by this much.
_SCALE_SLACK = 0.2


@helper
def _merge_twins(learner: FuzzyState) -> None:
    """Take the rules in turn, so that the cost stays linear in their number."""
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    reach = settings.merge_distance * progress.shape_pace
    checks = min(rules.size[0], 1 + progress.steps // _STEPS_PER_MERGE_CHECK) if reach > 0 else 0
    for _ in range(checks):
        rule = progress.merge_cursor = (progress.merge_cursor + 1) % rules.size[0]
        twin = find_twin(rules, rule, reach, settings.merge_tolerance * progress.error_size)
        if twin >= 0:
            merge_rules(rules, rule, twin, settings.sum_on_merge)


@helper
def _make_room(learner: FuzzyState) -> None:
    settings, rules = learner.settings[0], learner.rules
    steps = learner.progress[0].steps * agents_of(learner)
    fade_use(rules, math.exp(-steps / (STEPS_PER_USE * settings.max_rules)))
    if rules.size[0] >= settings.max_rules:
        for _ in range(min(1 + steps // _STEPS_PER_DROPPED_RULE, rules.size[0] - 1)):
            rule = idlest_rule(rules, settings.idle_use)
            if rule < 0:
                break
            remove_rule(rules, rule)


@helper
def _follow_scales(learner: FuzzyState) -> None:
    scaling, wanted = learner.scaling, learner.wanted_scaling
    fit_scaling(learner.scales, 1.0, wanted)
    miss = 0.0
    for i in range(scaling.shape[1]):
        shift = (scaling[0, i] - wanted[0, i]) * wanted[1, i]
        miss = max(miss, abs(wanted[1, i] / scaling[1, i] - 1), abs(shift))
    if miss > _SCALE_SLACK:
        # Rules that were sized by ranges far too wide would cover everything for ever.
        are_new = learner.rules.size[0] <= max(learner.progress[0].insertions, 1)
        rescale_rules(learner.rules, scaling, wanted, are_new and learner.settings[0].coverage > 0)


@finish.register(FuzzyState)
@kernel
def finish_fuzzy(learner: FuzzyState, metrics: Array) -> None:
    """Merge twins, drop idle rules from a full base, follow the inputs' scales, and sort."""
    settings, progress, rules = learner.settings[0], learner.progress[0], learner.rules
    count = rules.size[0]
    refit_boxes(rules)
    _merge_twins(learner)
    if settings.idle_use > 0:
        _make_room(learner)
    if settings.running_scales:
        _follow_scales(learner)

    merges = count - rules.size[0]
    progress.misplaced += progress.insertions + merges
    # Shapes that drift count as one more.
    progress.unsorted += progress.steps * (progress.misplaced + (progress.shape_pace > 0))
    if progress.unsorted > _STEPS_PER_SORTED_RULE * count:
        sort_rules(rules)
        progress.misplaced = progress.unsorted = 0
    progress.episodes += 1
    progress.lifetime += progress.steps
    metrics[0], metrics[1], metrics[2] = rules.size[0], progress.insertions, merges
