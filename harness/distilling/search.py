"""Finding the fewest rules that score as well as one teacher: insert, fit and score, then prune.

Each round, the rules act and the teacher says what it would have done (Ross et al., 2011), so they
learn to recover from their own mistakes.
"""

import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from fastcritic.core.scoring import Saved
from fastcritic.distilling.pupil import Pupil
from fastcritic.distilling.school import School
from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import FuzzyActorCritic

_GROWTH = 1.35
_ROUNDS = 3
_EXAM_BATCHES = 8


class Candidate(NamedTuple):
    size: int
    lead: float
    """How much better than the teacher it scores."""
    slack: float
    """A difference this small does not count."""
    saved: Saved
    snapshot: Any


class Search:
    def __init__(
        self, school: School, learner: FuzzyActorCritic, spaces: Spaces, tolerance: float, seed: int
    ) -> None:
        self._school, self._tolerance = school, tolerance
        self._learner, self._spaces = learner, spaces
        self._seed, self._lessons = seed, itertools.count(_EXAM_BATCHES)
        self._teacher: list[Array] = []
        self._candidates: list[Candidate] = []

    def run(self, most: int) -> Generator[None, None, Saved]:
        """Return the state of the fewest rules that do as well as the teacher, or as any others."""
        for number in range(_EXAM_BATCHES):
            self._teacher.append((yield from self._school.play(number)).merits)
        first = yield from self._school.play(next(self._lessons))
        self._pupil = pupil = Pupil(self._learner, self._spaces, first.lesson, self._seed)

        while len(pupil) < most and not self._is_matched:
            pupil.grow_to(min(max(len(pupil) + 1, round(len(pupil) * _GROWTH)), most))
            yield from self._study()
        while (chosen := self._chosen).size > 1:
            pupil.restore(chosen.snapshot)
            for _ in range(math.ceil(chosen.size / 8)):
                pupil.shrink()
            yield from self._study()
            if self._chosen.size >= chosen.size:
                break
        return self._chosen.saved

    @property
    def _bar(self) -> float:
        """The lead to aim for: the teacher's own, or else the best that any rules have had."""
        best = max((each.lead for each in self._candidates), default=-math.inf)
        return 0.0 if self._is_matched else best

    @property
    def _chosen(self) -> Candidate:
        good = [each for each in self._candidates if each.lead >= self._bar - each.slack]
        return min(good, key=lambda each: (each.size, -each.lead))

    @property
    def _is_matched(self) -> bool:
        return any(each.lead >= -each.slack for each in self._candidates)

    def _study(self) -> Generator[None, None, None]:
        """Fit the rules at their present number, until they match the teacher or time is up."""
        pupil = self._pupil
        for _ in range(_ROUNDS):
            pupil.fit()
            saved = pupil.saved()
            pupil.remember((yield from self._school.play(next(self._lessons), saved)).lesson)
            lead, slack = yield from self._examine(saved)
            self._candidates.append(Candidate(len(pupil), lead, slack, saved, pupil.snapshot()))
            if lead >= -slack:
                break

    def _examine(self, saved: Saved) -> Generator[None, None, tuple[float, float]]:
        """Return a lead and its slack. Stop early once the rules are clearly out of the running."""
        allowance = self._tolerance * abs(np.concatenate(self._teacher).mean())
        leads = np.empty(0)
        for number, theirs in enumerate(self._teacher):
            ours = (yield from self._school.play(number, saved, len(theirs))).merits
            leads = np.append(leads, ours - theirs[: len(ours)])
            lead, error = leads.mean(), leads.std(ddof=1) / math.sqrt(len(leads))
            if lead + 2 * error < self._bar - allowance:
                return lead, 0.0
        # The rules' own scatter must not excuse them: only the teacher's counts.
        noise = np.concatenate(self._teacher).std() * math.sqrt(2 / len(leads))
        return lead, max(allowance, min(error, noise))
