"""Linear rules that are being fitted to a teacher's examples."""

from typing import Any

import numpy as np

from fastcritic import kernels
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.scales import fit_scaling, measure_inputs
from fastcritic.kernels.core.tutor import Lesson
from fastcritic.kernels.fuzzy import fitting
from fastcritic.learners import FuzzyActorCritic
from fastcritic.learners.base import input_scaling
from fastcritic.learners.fuzzy.rules import WIDEST
from fastcritic.support.workers import interruptibly

_REMEMBERED_LESSONS = 12
_EXAMPLES = 250_000
# With many inputs or rules, a fit sees fewer examples: this many over a base's rows of planes.
_ROWS_OF_WORK, _LEAST_EXAMPLES = 40_000_000, 30_000
_SHAPE_RATE = 0.004
# A choice is made by logits, which must grow far steeper than an action does.
_AMOUNT_RATE, _CHOICE_RATE = 0.01, 0.15
_COHESION = 0.005
_OVERLAP = 0.45
_JUDGED_EXAMPLES, _INSERTION_SITES, _SITE_WIDTH = 2048, 48, 0.4
# A condition this wide hardly matters, and a sentence is better without it.
_NEEDLESS_WIDTH = 8.0


class Pupil:
    """Its inputs are scaled to suit the first lesson, and it studies the latest ones with that."""

    def __init__(
        self, learner: FuzzyActorCritic, spaces: kernels.Spaces, first: Lesson, seed: int
    ) -> None:
        self._learner, self._spaces, self._discrete = learner, spaces, bool(spaces.choices)
        self._random, self._rng = np.random.default_rng(seed), kernels.seed_rng(seed)
        self._state = state = learner.reserve(learner.build(spaces))
        self._rules, seen = state.rules, first.observation.astype(np.float64)
        measure_inputs(state.scales, seen)
        fit_scaling(state.scales, 1.0, state.scaling)
        moments = kernels.aligned_zeros((3, len(state.rules.blocks)), state.rules.blocks.dtype)
        outputs = np.zeros((2, spaces.outputs), np.float32)
        varies = np.zeros(spaces.inputs, np.bool_)
        self._work = fitting.Fitting(moments, varies, kernels.new_firing(state.rules), *outputs)
        self._lessons: list[Lesson] = []
        self._compiled: dict[Any, Any] = {}
        self.remember(first)

    def __len__(self) -> int:
        return int(self._rules.size[0])

    def remember(self, lesson: Lesson) -> None:
        (middle, scale), action = self._state.scaling, lesson.action
        if not self._discrete:
            low, high = self._state.action_bounds
            action = 2 * (action - low) / (high - low) - 1
        x = ((lesson.observation - middle) * scale).clip(-WIDEST, WIDEST)
        self._lessons.append(Lesson(x, lesson.allowed, action))
        self._work.varies[:] |= (x != self._lessons[0].observation[0]).any(axis=0)
        del self._lessons[1:-_REMEMBERED_LESSONS]
        self._pool = Lesson(*map(np.concatenate, zip(*self._lessons, strict=True)))

    def fit(self) -> None:
        blocks, rows = -(-len(self) // kernels.LANES), len(self._rules.blocks[0]["rows"])
        examples = np.clip(_ROWS_OF_WORK // (blocks * rows), _LEAST_EXAMPLES, _EXAMPLES * blocks)
        rates = _CHOICE_RATE if self._discrete else _AMOUNT_RATE, _SHAPE_RATE
        self._work.moments["rows"] = 0
        arguments = self._pool, self._discrete, self._work, self._rng, int(examples), rates
        self._call(fitting.fit_rules, *arguments, _COHESION if len(self) > 1 else 0.0)

    def grow_to(self, count: int) -> None:
        """Insert each rule where most of the loss is, and then look away from there."""
        sample = self._sample()
        x, losses = sample.observation, self._losses(sample).astype(np.float64) + 1e-30
        while len(self) < count:
            sites = x[self._random.choice(len(x), _INSERTION_SITES, p=losses / losses.sum())]
            distances = np.array([((x - site) ** 2).mean(axis=1) for site in sites])
            nearness = np.exp(-distances / _SITE_WIDTH**2 * 2)
            best = (nearness @ losses).argmax()
            self._call(fitting.add_rule_at, sites[best], _OVERLAP, self._work)
            losses *= 1.001 - nearness[best]

    def shrink(self) -> None:
        """Merge or drop the one rule that is missed the least."""
        sample, whole = self._sample(), self.snapshot()

        def loss_after(move: tuple[int, bool]) -> float:
            self.restore(whole)
            self._call(fitting.shed_rule, *move)
            return float(self._losses(sample).sum())

        moves = [(rule, merges) for rule in range(len(self)) for merges in (True, False)]
        loss_after(min(moves, key=loss_after))

    def snapshot(self) -> tuple[Array, int]:
        return self._rules.blocks["rows"].copy(), len(self)

    def restore(self, snapshot: tuple[Array, int]) -> None:
        self._rules.blocks["rows"], self._rules.size[0] = snapshot

    def saved(self) -> dict[str, Array]:
        """Return the learner's state, without needless conditions."""
        saved = self._learner.save(self._state)
        ignored = input_scaling(self._spaces)[1] / self._state.scaling[1] / np.float32(WIDEST)
        is_needed = saved["inverse_width"] > 1 / _NEEDLESS_WIDTH
        is_needed &= self._work.varies & (len(self) > 1)
        saved["inverse_width"] = np.where(is_needed, saved["inverse_width"], ignored)
        for field in ("weight", "slope") if self._discrete else ():
            saved[field] = saved[field] - saved[field][:, :1]  # Only differences make a choice.
        return saved

    def _sample(self) -> Lesson:
        rows = self._random.integers(len(self._pool.action), size=_JUDGED_EXAMPLES)
        return Lesson(*(column[rows] for column in self._pool))

    def _losses(self, sample: Lesson) -> Array:
        losses = np.zeros(len(sample.action), np.float32)
        self._call(fitting.measure_losses, sample, self._discrete, self._work, losses)
        return losses.clip(min=0)

    def _call(self, kernel: Any, *arguments: Any) -> None:
        if kernel not in self._compiled:
            example = self._rules, *arguments
            self._compiled[kernel] = interruptibly(kernels.compile_cached, kernel, *example)
        self._compiled[kernel](self._rules, *arguments)
