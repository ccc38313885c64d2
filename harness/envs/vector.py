"""Many copies of a simulator as a Gymnasium vector environment, stepped in one compiled call."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fastcritic import kernels
from fastcritic.envs.base import (
    METADATA,
    Compiled,
    action_space,
    check_one_agent,
    draw_seed,
    observation_space,
    warn_of_ignored,
)
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.batch import REFUSED
from fastcritic.kernels.core.trees import named_arrays
from fastcritic.registry import SimLike, make_sim


class SimVectorEnv(Compiled, VectorEnv[Array, Array, Array]):
    """Behaves as a `SyncVectorEnv` of `SimEnv`s does, in each of Gymnasium's autoreset modes."""

    def __init__(
        self,
        sim: SimLike,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        if num_envs < 1:
            raise ValueError(f"num_envs={num_envs}: should be at least 1")
        if max_episode_steps is not None and max_episode_steps < 1:
            raise ValueError(f"max_episode_steps={max_episode_steps}: should be at least 1")
        super().__init__(sim, settings, render_mode)
        self._limit = None if "max_steps" in settings else max_episode_steps
        if self._limit and "max_steps" in type(self.sim).model_fields:
            self.sim, self._limit = make_sim(self.sim, {"max_steps": self._limit}), None
        self.elapsed = np.zeros(num_envs if self._limit else 0, np.int64)
        """Each copy's steps, where the simulator has no `max_steps` to count them against."""
        check_one_agent(self.sim)
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = observation_space(self.sim)
        self.single_action_space = action_space(self.sim)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        spaces = self.sim.spaces
        self._exchanges = kernels.stack(kernels.new_exchange(spaces), num_envs)
        self._batch = kernels.new_batch(num_envs, len(self.sim.metrics), spaces.choices)
        states = kernels.stack(self.sim.for_training(), num_envs)
        self.arrays = states, self._exchanges, self._batch
        self._action_type = np.dtype(np.int64 if spaces.choices else np.float32)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Copy n gets `seed + n`. `options["reset_mask"]` picks the copies to reset."""
        warn_of_ignored((options or {}).keys() - {"reset_mask"})
        everyone = np.ones(self.num_envs, np.bool_)
        chosen = np.array((options or {}).get("reset_mask", everyone), np.bool_)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else seed
        if chosen.shape != everyone.shape or len(seeds) != self.num_envs:
            raise ValueError(f"a reset_mask or a list of seeds needs {self.num_envs} entries")
        if not (self.is_seeded or chosen.all()):
            raise self.out_of_order()
        for n in np.flatnonzero(chosen).tolist():
            if (own := seeds[n]) is not None or not self.is_seeded:
                fresh = draw_seed(self.np_random) if own is None else own
                self._batch.rngs[n] = kernels.seed_rng(fresh)
        self._restart(chosen)
        self.is_seeded = True
        self.is_under_way = not (self._resets_by_hand and self._batch.outcomes.any())
        return self._observations.copy(), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if not self.is_under_way:
            raise self.out_of_order()
        actions = np.asarray(actions)
        if actions.dtype != self._action_type and np.can_cast(
            actions.dtype, self._action_type, "same_kind"
        ):
            actions = actions.astype(self._action_type)
        fits = actions.dtype == self._action_type and actions.size == self._exchanges.action.size
        ends = np.empty((2, self.num_envs), np.bool_)
        if self._limit:
            is_stepping = self._batch.outcomes == kernels.RUNNING
        ended = self._step(actions.ravel(), ends) if fits else REFUSED
        if ended == REFUSED:
            raise ValueError(f"the actions are not {self.num_envs} of {self.single_action_space}")
        rewards = self._exchanges.reward.flatten()
        summarised = ends[0] | ends[1] if ended else None
        if self._limit:
            ended += self._cut_short(is_stepping, ends)
        infos = self._close_episodes(ends[0] | ends[1], summarised) if ended else {}
        return self._observations.copy(), rewards, ends[0], ends[1], infos

    def render(self) -> Any:
        return tuple(map(self._draw_copy, range(self.num_envs))) if self.render_mode else None

    def action_masks(self) -> Array:
        """Return which choices are open now in each copy."""
        return self._exchanges.allowed[:, 0].copy()

    def _draw_copy(self, n: int) -> Array:
        one = self.sim.build(), kernels.new_exchange(self.sim.spaces)
        kernels.restore_arrays(one, {name: rows[n] for name, rows in named_arrays(self.arrays[:2])})
        return self._draw(*one)

    def _restart(self, chosen: Array) -> None:
        self._reset(chosen)
        if self._limit:
            self.elapsed[chosen] = 0

    def _cut_short(self, is_stepping: Array, ends: Array) -> int:
        """Truncate the copies that are at the limit, as `TimeLimit` does. Return how many."""
        self.elapsed[:] = np.where(is_stepping, self.elapsed + 1, 0)
        ends[1] |= (is_cut := self.elapsed == self._limit)
        self._batch.outcomes[is_cut] = kernels.TRUNCATED
        return int(is_cut.sum())

    def _close_episodes(self, ended: Array, summarised: Array | None) -> dict[str, Any]:
        """Only the episodes that the simulator itself has ended are `summarised`."""
        infos: dict[str, Any] = {}
        if summarised is not None:
            for name, column in zip(self.sim.metrics, self._batch.metrics.T, strict=False):
                infos |= {name: np.where(summarised, column, 0), f"_{name}": summarised.copy()}
        self.is_under_way = not self._resets_by_hand
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return infos
        last = np.full(self.num_envs, None)
        for n in np.flatnonzero(ended):
            last[n] = self._observations[n].copy()
        self._restart(ended)
        marks = {"_final_obs": ended, "_final_info": ended.copy()}
        return {"final_obs": last, "final_info": infos} | marks

    @property
    def _resets_by_hand(self) -> bool:
        return self.autoreset_mode == AutoresetMode.DISABLED

    @cached_property
    def _observations(self) -> Array:
        return self._exchanges.observation[:, 0]

    @cached_property
    def _reset(self) -> Callable[[Array], None]:
        return self.bind(kernels.reset_batch, np.zeros(1, np.bool_))

    @cached_property
    def _step(self) -> Callable[[Array, Array], int]:
        examples = np.zeros(1, self._action_type), np.zeros((2, 2), np.bool_)
        return self.bind(kernels.step_batch, *examples)
