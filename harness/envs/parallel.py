"""A simulator of many agents, such as a road network, as a PettingZoo parallel environment."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space
from pettingzoo import ParallelEnv

from fastcritic.envs.base import METADATA, OneCopy, action_space, checked_action, observation_space
from fastcritic.kernels import RUNNING, TERMINATED, TRUNCATED
from fastcritic.registry import SimLike

ByAgent = dict[str, Any]


class SimParallelEnv(OneCopy, ParallelEnv):
    """Each `info` holds the agent's `action_mask` and, at the end, the whole network's metrics."""

    metadata = METADATA | {"name": "fastcritic_v0", "is_parallelizable": True}

    def __init__(self, sim: SimLike, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(sim, settings, render_mode)
        self.possible_agents = self.sim.agent_names
        self.observation_spaces = {a: observation_space(self.sim) for a in self.possible_agents}
        self.action_spaces = {agent: action_space(self.sim) for agent in self.possible_agents}
        self.state_space = batch_space(observation_space(self.sim), len(self.possible_agents))
        self._choices = self.sim.spaces.choices

    @property
    def agents(self) -> list[str]:
        return list(self.possible_agents) if self.is_under_way else []

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self.start(seed, np.random.default_rng())
        return self._by_agent(self.state()), self._infos({})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        if not self.is_under_way:
            raise self.out_of_order()
        for row, agent in zip(self.exchange.action, self.possible_agents, strict=True):
            if agent not in actions:
                raise ValueError(f"there is no action for {agent}")
            row[:] = checked_action(actions[agent], self._choices, len(row))
        outcome = self._step()
        return (
            self._by_agent(self.state()),
            self._by_agent(self.exchange.reward.tolist()),
            dict.fromkeys(self.possible_agents, outcome == TERMINATED),
            dict.fromkeys(self.possible_agents, outcome == TRUNCATED),
            self._infos({} if outcome == RUNNING else self.end()),
        )

    def state(self) -> Any:
        """Return every agent's observation, as one array."""
        return self.exchange.observation.copy()

    def _infos(self, metrics: dict[str, float]) -> ByAgent:
        masks = self.exchange.allowed.astype(np.int8)
        return self._by_agent(
            ({"action_mask": m} if self._choices else {}) | metrics for m in masks
        )

    def _by_agent(self, values: Iterable[Any]) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))
