"""A learner that takes one step at a time, for a live plant or any loop in Python."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastcritic import kernels
from fastcritic.core.policy import Policy, Port
from fastcritic.core.rollout import Stream, seed_rngs
from fastcritic.kernels import OBSERVED, RUNNING, STARTED, TERMINATED, TRUNCATED, Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.loop import LEARNER_RNG
from fastcritic.learners import Learner
from fastcritic.learners.ranges import RANGES, learned_spaces, ranges_of
from fastcritic.plugins.general_defaults import general_defaults
from fastcritic.plugins.spaces import check_spaces
from fastcritic.registry import (
    LearnerLike,
    SimLike,
    default_learner,
    fit_sim,
    make_learner,
    make_sim,
    split_settings,
)
from fastcritic.storage.run import Run


class Agent:
    """Call `act`, apply its action, and tell `learn` what came of it.

    All memory is reserved and all code compiled on construction, so no step waits for either.
    """

    def __init__(
        self,
        task: "Spaces | SimLike | Run",
        learner: LearnerLike | None = None,
        *,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        saved: Mapping[str, Array] | None = None,
    ) -> None:
        """A simulator lends its spaces and defaults, and a run also what its `seed` has learned.

        `saved` is from `save`. It holds no settings, so give those that it was learned with.
        """
        if isinstance(task, Run):
            if learner is not None or saved is not None:
                raise ValueError("a run brings its own learner and saved state")
            learner, saved, task = task.plan.learner, task.policy(seed).saved, task.plan.sim
        self.spaces, self.learner = _spaces_and_learner(task, learner, settings or {})
        if saved:
            _check_saved(self.learner, self.spaces, saved)
            self.spaces = learned_spaces(self.spaces, saved)
        self.state = self.learner.reserve(self.learner.build(self.spaces, saved, seed or 0))
        fresh = seed_rngs(seed or 0, Stream.TRAINING)
        self._rngs = np.array((saved or {}).get("rngs", fresh), np.uint64)
        self._port, self._metrics = Port(self.spaces), np.zeros(len(self.learner.metrics))
        self._arguments = self.state, self._port.exchange, self._rngs.reshape(2, 4)[LEARNER_RNG]
        self._respond = kernels.compile_cached(kernels.respond, *self._arguments, 0, self._metrics)
        self._under_way = self._acted = False

    def act(self, observation: Any, allowed: Any = True) -> int | Array:
        """Return an action, with exploration, among the `allowed` choices if a mask is given."""
        exchange = self._port.exchange
        before = exchange.observation.tobytes(), exchange.allowed.tobytes()
        self._port.observe(observation, allowed)
        if not self._under_way:
            self._advance(STARTED)
        elif before != (exchange.observation.tobytes(), exchange.allowed.tobytes()):
            self._advance(OBSERVED)  # Otherwise `learn` has already chosen.
        self._check_finite()
        self._under_way = self._acted = True
        return self._port.action()

    def learn(
        self,
        reward: ArrayLike,
        observation: Any,
        terminated: bool = False,
        truncated: bool = False,
        allowed: Any = True,
    ) -> None:
        """Learn from the reward and the observation that followed the last action.

        After `terminated` or `truncated`, the next `act` starts an episode. A plant that never
        stops should still be `truncated` now and then, as rates fade and rules merge by episode.
        """
        if not self._acted:
            raise ValueError("`learn` must follow `act`")
        self._port.exchange.reward[...] = reward
        if not math.isfinite(sum(self._port.exchange.reward.tolist())):
            raise ValueError(f"the reward {reward!r} is not finite")
        # No choice follows termination, and that mask often allows none.
        self._port.observe(observation, True if terminated else allowed)
        self._advance(TERMINATED if terminated else TRUNCATED if truncated else RUNNING)
        self._under_way, self._acted = not (terminated or truncated), False
        self._check_finite()

    @property
    def metrics(self) -> dict[str, float]:
        """The learner's figures for the last whole episode."""
        return dict(zip(self.learner.metrics, self._metrics.tolist(), strict=True))

    def save(self) -> dict[str, Array]:
        """Return what has been learned as plain arrays, which `np.savez` can store."""
        ours = {"rngs": self._rngs.copy(), RANGES: ranges_of(self.spaces)}
        return self.learner.save(self.state) | ours

    def policy(self) -> Policy:
        """Return a frozen, greedy copy of the policy as it stands."""
        return Policy(self.learner, self.spaces, self.save())

    def _advance(self, outcome: int) -> None:
        self._respond(*self._arguments, outcome, self._metrics)

    def _check_finite(self) -> None:
        exchange = self._port.exchange
        numbers = exchange.value.tolist() + exchange.td_error.tolist()
        if not math.isfinite(sum(numbers + exchange.action.ravel().tolist())):
            raise FloatingPointError("the learner has diverged: lower its rates or reward_scale")


def _spaces_and_learner(
    task: "Spaces | SimLike", learner: LearnerLike | None, settings: Mapping[str, Any]
) -> tuple[Spaces, Learner]:
    if isinstance(task, Spaces):
        spaces, given = check_spaces(task), make_learner(learner or "fuzzy", settings)
        defaults = general_defaults(given.name, spaces)
        unset = {k: v for k, v in defaults.items() if k not in given.model_fields_set}
        return spaces, make_learner(given, unset)
    for_sim, own = split_settings(settings)
    sim = make_sim(task, for_sim)
    learner = make_learner(learner or default_learner(sim, own), own, sim=sim)
    return fit_sim(sim, learner).spaces, learner


def _check_saved(learner: Learner, spaces: Spaces, saved: Mapping[str, Array]) -> None:
    """Only the first axis of an array, such as the number of rules, may differ from a new one's."""
    new = learner.save(learner.build(spaces))
    for name in sorted(saved.keys() - {"rngs", RANGES}):
        if name not in new or np.shape(saved[name])[1:] != new[name].shape[1:]:
            raise ValueError(f"the saved {name} is not that of {learner.name} on these spaces")
