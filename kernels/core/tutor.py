"""Two frozen policies as one learner: either acts, and the teacher's advice is noted down."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, record
from .protocol import Exchange, act, begin
from .rng import random_bits

PROGRESS = record(i8="decisions", b1="pupil_acts")


class Lesson(NamedTuple):
    """What a teacher would do. The first axis of each array is the example."""

    observation: Array
    allowed: Array
    action: Array


class TutorState(NamedTuple):
    progress: Array
    """One `PROGRESS` record."""
    teacher: Any
    pupil: Any
    lesson: Lesson
    """A uniform sample of the decisions so far, by Vitter's reservoir."""


@begin.register(TutorState)
@helper
def begin_tutor(tutor: TutorState) -> None:
    begin(tutor.teacher)
    begin(tutor.pupil)


@helper
def _note(lesson: Lesson, row: int, exchange: Exchange, agent: int) -> None:
    for i in range(lesson.observation.shape[1]):
        lesson.observation[row, i] = exchange.observation[agent, i]
    for k in range(lesson.allowed.shape[1]):
        lesson.allowed[row, k] = exchange.allowed[agent, k]
    for k in range(lesson.action.shape[1]):
        lesson.action[row, k] = exchange.action[agent, k]


@act.register(TutorState)
@helper
def act_tutor(tutor: TutorState, exchange: Exchange, rng: Array, training: bool) -> None:
    progress, room = tutor.progress[0], len(tutor.lesson.action)
    act(tutor.teacher, exchange, rng, False)
    for agent in range(len(exchange.action) if training else 0):
        row = progress.decisions
        progress.decisions += 1
        if row >= room:
            row = np.int64(random_bits(rng) >> np.uint64(1)) % progress.decisions
        if row < room:
            _note(tutor.lesson, row, exchange, agent)
    if progress.pupil_acts:
        act(tutor.pupil, exchange, rng, False)
