"""What a fuzzy actor-critic holds."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, record
from ..core.protocol import Sizes, Spaces
from .rules import RuleBase

FUZZY_METRICS = ("rules", "insertions", "merges")

PROGRESS = record(
    i8="episodes lifetime merge_cursor misplaced unsorted insertions steps shape_wait",
    f4="critic_rate actor_rate shape_pace noise inheritance gap strained_gap error_size",
)
"""Since the last sort, `misplaced` rules have come or gone, and `unsorted` sums them over steps.
A gap is a square distance that calls for a rule. `lifetime` counts the steps of past episodes, and
`error_size` is the deviation of δ under running scales, or else 1."""

STEPS_PER_USE = 256
"""A rule's use is 1 if it gets an even share of a full base's firing. It looks back this many steps
for each rule that the base may hold."""


def moment_dtype(spaces: Spaces) -> np.dtype:
    """What an agent saw, thought and did at one step.

    `estimate` is what the TD error compares: V, plus m·A of a discrete choice. `revised` and
    `overlap` are from `review`, a step later. The `rival` is a second draw of the choice. The
    shapes of `draws` and `shared` tell the compiler whether actions are discrete and whether the
    agent is alone.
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
        ("rival", np.int32),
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
    """float32 (2, inputs): the middle of each input's range, and 2 over its span. With running
    scales, the range is the window in which each input moves."""
    wanted_scaling: Array
    """Room for another."""
    scales: Array
    """From `new_scales`. The row TARGETS follows δ."""
    action_bounds: Array
    """float32 (2, outputs) for continuous actions, (2, 0) for discrete ones."""
    moments: Array
    """`moment_dtype` (agents, 2): NOW and BEFORE."""
    firing: Array
    """`new_firing` (agents, 3): φ NOW, Φ BEFORE, and the TRACE. A traced actor adds a trace for
    each output."""

    @property
    def sizes(self) -> Sizes:
        outputs = self.rules.blocks.dtype["weight"].shape[0]
        return Sizes(len(self.moments), self.scaling.shape[1], outputs, metrics=3)


NOW, BEFORE, TRACE = range(3)


@helper
def agents_of(learner: FuzzyState) -> int:
    return len(learner.moments) if len(learner.moments[0, NOW].shared) else 1
