"""A learner's side of one step, for a plant or a loop that is someone else's."""

from typing import Any

from ..compiler.jit import Array, helper
from .protocol import (
    RUNNING,
    TERMINATED,
    Exchange,
    act,
    begin,
    finish,
    learn,
)

STARTED = -1
"""In place of an outcome: the observation is an episode's first."""

OBSERVED = -2
"""In place of an outcome: a newer observation, with no step since the last."""


@helper
def respond(learner: Any, exchange: Exchange, rng: Array, outcome: int, metrics: Array) -> None:
    """Write the action for the observation, exploring, and learn from the step that led to it.

    `outcome` is that step's, or STARTED, or OBSERVED. If it ends the episode, `metrics` receives
    the learner's figures. The learner's capacity stays as it is. Compiled code only.
    """
    if outcome == STARTED:
        begin(learner)
    act(learner, exchange, rng, outcome != TERMINATED)
    if outcome >= RUNNING:
        learn(learner, exchange, outcome == TERMINATED)
    if outcome > RUNNING:
        finish(learner, metrics)
