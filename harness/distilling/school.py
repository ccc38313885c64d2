"""Episodes in which a teacher or its pupil acts, for examples and for scores.

They are training episodes, on streams of their own, so none is among a seed's final ones.
"""

import math
from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastcritic import kernels
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.core.scoring import Saved, merits
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.tutor import PROGRESS, Lesson, TutorState
from fastcritic.learners import Learner
from fastcritic.plugins.gym_sim import GymSimulator
from fastcritic.sims import Simulator

_LESSON_ROWS = 4096
# The decisions in a batch of episodes. Python takes far longer over each.
_BATCH, _PYTHON_BATCH = 25_000, 4000
_MOST_EPISODES = 1000
# A pupil's batch ends early if it is this many times as long as the teacher's.
_PATIENCE = 3


class Tutor(Learner):
    """A teacher and a pupil, as the one learner that the loop runs."""

    teacher: Learner
    pupil: Learner

    def build(
        self, spaces: kernels.Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0
    ) -> TutorState:
        """`saved` is the teacher's."""
        one = kernels.new_exchange(spaces._replace(agents=_LESSON_ROWS))
        lesson = Lesson(one.observation, one.allowed, one.action)
        policies = self.teacher.build(spaces, saved), self.pupil.build(spaces)
        return TutorState(np.zeros(1, PROGRESS), *policies, lesson)


class Batch(NamedTuple):
    merits: Array
    """One for each episode. Higher is better."""
    lesson: Lesson


class School:
    """Batch n has the same starts whoever acts."""

    def __init__(
        self, sim: Simulator, tutor: Tutor, teacher: Saved, seed: int, loop: Callable[..., int]
    ) -> None:
        self._sim, self._pupil, self._seed = sim, tutor.pupil, seed
        self._rollout = Rollout(sim, tutor, teacher, loop)
        self._decisions = _PYTHON_BATCH if isinstance(sim, GymSimulator) else _BATCH

    def play(
        self, number: int, pupil: Saved | None = None, episodes: int | None = None
    ) -> Generator[None, None, Batch]:
        """Run a batch, in which the teacher acts unless the pupil is given.

        A batch of `episodes` is to be set beside the teacher's of that length.
        """
        rollout, logs = self._rollout, self._rollout.new_logs(_MOST_EPISODES)
        tutor: Any = rollout.learner_state
        tutor.progress[0], rollout.diverged = (0, pupil is not None), False
        if pupil is not None:
            rollout.learner_state = tutor._replace(pupil=self._pupil.build(self._sim.spaces, pupil))
        rngs, scores = self._rngs(number), [np.empty(0)]
        enough = self._decisions * (_PATIENCE if episodes else 1) / self._sim.spaces.agents
        # However long the first episode is, it takes a second to show how scores scatter.
        for until, steps in (1, math.inf), (episodes or _MOST_EPISODES, enough):
            for rows, _ in rollout.run(rngs, logs, until, True, steps):
                scores.append(merits(self._sim, rows))
                yield
        if rollout.diverged:
            raise ValueError("cannot distil a policy whose values are not finite")
        noted = slice(tutor.progress[0]["decisions"])
        return Batch(np.concatenate(scores), Lesson(*(rows[noted].copy() for rows in tutor.lesson)))

    def _rngs(self, number: int) -> Array:
        entropy = np.random.SeedSequence(self._seed, spawn_key=[number])
        return seed_rngs(int(entropy.generate_state(1, np.uint64)[0] >> 2), Stream.TUNING)
