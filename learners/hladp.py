"""Hierarchical adaptive dynamic programming, after Lin and Li (2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import LANES, HladpState, Spaces, aligned_zeros, new_mlp, new_pass
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.scales import new_scales
from fastcritic.kernels.networks.goal_chain import new_choices
from fastcritic.kernels.networks.hladp import PROGRESS, TALLY, moment_dtype
from fastcritic.kernels.networks.mlp import MLP_FIELDS
from fastcritic.learners.base import (
    Learner,
    Ranges,
    action_bounds,
    columns_first,
    input_scaling,
    restore_scales,
    save_scales,
    weight_rng,
)
from fastcritic.learners.ranges import learned_spaces

# The paper gives no constants. These are the usual ones of direct HDP (Si and Wang, 2001).
_PAPER = {
    "goals": 2,
    "units": 6,
    "bias": 0.0,
    "input_gain": 1.0,
    "initial_spread": 1.0,
    "running_scales": False,
    "gamma": 0.95,
    "reward_scale": 1.0,
    "usual_reward": 0.0,
    "semi_gradient": False,
    "compare_choices": False,
    "squared_objective": True,
    "logit_penalty": 0.0,
    "exploration": 0.0,
    "rmsprop": False,
    "actor_rate": 0.3,
    "critic_rate": 0.3,
    "goal_rate": 0.3,
    "rate_end": 0.017,
    "half_life": 30.0,
    "fade_power": 2.0,
    "actor_repeats": 100,
    "critic_repeats": 50,
    "weight_limit": 1.5,
}


class HLADP(Learner):
    """An actor and a critic, with a chain of goal networks that pass the reward down to it."""

    name = "hladp"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER}
    schedules = ("half_life",)

    goals: int = Field(default=1, ge=0, le=64)
    """L, the number of goal networks. With none, this is plain action-dependent HDP."""
    units: int = Field(default=16, ge=1, le=4096)
    """Hidden units in each network."""
    bias: float = Field(default=0.7, ge=0, le=1e3)
    """The constant input of every network. 0 leaves them without biases."""
    input_gain: float = Field(default=2.0, gt=0, le=1e3)
    """Each input's range is mapped onto ± this."""
    running_scales: bool = False
    """Follow the sizes of inputs and rewards as they come, not ranges and `usual_reward`."""
    initial_spread: float = Field(default=0.45, gt=0, le=1e3)
    """Weights start uniform within ± this."""

    gamma: float = Field(default=0.9, ge=0, le=1)
    """α, the discount."""
    usual_reward: float = Field(default=0.0, ge=-1e9, le=1e9)
    """Values are measured from that of this reward for ever. It needs a discount below 1."""
    reward_scale: float = Field(default=0.45, gt=0, le=1e9)
    """Rewards are multiplied by this. A goal's signal can follow them only within ±1."""
    semi_gradient: bool = True
    """Move the last step's outputs towards their targets, not this step's J as printed."""
    goal_memory: float = Field(default=0.1, ge=0, le=1)
    """With the semi-gradient, a goal's target is this much its own next signal."""
    costs_only: bool = False
    """No reward is above the usual one, so cap targets at 0. That stops J drifting upwards."""
    compare_choices: bool = True
    """Score each discrete choice, and train the actor towards the best, not along a gradient."""
    squared_objective: bool = False
    """Along the gradient, the actor minimises J²/2, not -J. That suits only costs."""
    logit_penalty: float = Field(default=0.05, ge=0, le=1e3)
    """Keeps the actor's outputs from saturating."""

    exploration: float = Field(default=0.3, ge=0, le=10)
    """When comparing choices, the chance of a random one. Otherwise the deviation of the noise."""
    persistence: int = Field(default=1, ge=1, le=10**6)
    """A random choice is held for up to this many steps."""
    noise_memory: float = Field(default=0.0, ge=0, lt=1)
    """When not comparing choices, the correlation of the noise from one step to the next."""

    rmsprop: bool = True
    """Use RMSProp, not plain gradient descent."""
    rmsprop_memory: float = Field(default=0.99, ge=0, lt=1)
    """The share of the mean square gradient that each step keeps."""
    actor_rate: float = Field(default=0.0016, ge=0, le=1e6)
    """The actor's learning rate."""
    critic_rate: float = Field(default=0.012, ge=0, le=1e6)
    """The critic's learning rate."""
    goal_rate: float = Field(default=0.005, ge=0, le=1e6)
    """The goal networks' learning rate."""
    actor_repeats: int = Field(default=1, ge=1, le=1000)
    """The actor takes up to this many updates on each step, until its loss is small."""
    critic_repeats: int = Field(default=1, ge=1, le=1000)
    """The critic and the goals take up to this many."""
    weight_limit: float = Field(default=0.0, ge=0, le=1e6)
    """A layer with a larger weight is divided by it. 0 turns that off."""

    half_life: float = Field(default=50, ge=1e-3, le=1e12)
    """The episode by which the rates and the exploration are halfway to their ends."""
    fade_power: float = Field(default=2.0, gt=0, le=16)
    """p: a setting that fades is scaled by end + (1 - end) / (1 + (episode / half_life)^p)."""
    rate_end: float = Field(default=0.015, ge=0, le=1e3)
    """The multiple of the rates that remains for ever."""
    exploration_end: float = Field(default=0.5, ge=0, le=1e3)
    """The multiple of the exploration that remains for ever."""

    @property
    def metrics(self) -> Mapping[str, type]:
        goals = [f"goal{m + 1}_{part}" for m in range(self.goals) for part in ("loss", "signal")]
        return dict.fromkeys(["actor_loss", "critic_loss", *goals], np.float32)

    def search_ranges(self, spaces: Spaces) -> Ranges:
        ranges: dict[str, tuple[float, float]] = {
            "gamma": (0.8, 0.999),
            "reward_scale": (0.02, 2),
            "input_gain": (0.5, 10),
            "initial_spread": (0.15, 3),
            "actor_rate": (1e-4, 0.03),
            "critic_rate": (3e-4, 0.03),
            "logit_penalty": (1e-4, 0.2),
            "rmsprop_memory": (0.98, 0.9999),
            "half_life": (10, 10_000),
            "rate_end": (0.002, 0.5),
            "exploration_end": (0.05, 5),
        }
        ranges |= {"goal_rate": (3e-4, 0.03)} if self.goals else {}
        if spaces.choices and self.compare_choices:
            return ranges | {"exploration": (0.02, 1), "persistence": (1, 30)}
        return ranges | {"exploration": (0.1, 5), "noise_memory": (0.1, 0.95)}

    def build(
        self, spaces: Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0
    ) -> HladpState:
        spaces = learned_spaces(spaces, saved)
        inputs, outputs, agents = spaces.inputs + 1, spaces.outputs, spaces.agents
        actor = new_mlp(self.units, inputs, outputs)
        chain = new_mlp(self.units, inputs + outputs + 1, 1, self.goals + 1)
        state = HladpState(
            settings=self.as_record(),
            progress=np.zeros(1, PROGRESS),
            actor=actor,
            chain=chain,
            scales=new_scales(spaces),
            scaling=input_scaling(spaces, self.input_gain),
            action_bounds=action_bounds(spaces),
            moments=np.zeros((agents, 2), moment_dtype(spaces.inputs, outputs)),
            actor_hidden=aligned_zeros((agents, len(actor) * LANES)),
            signals=np.zeros((agents, self.goals), np.float32),
            work=new_pass(chain),
            choices=new_choices(outputs),
            weighed=np.zeros((agents, self.goals + 2, outputs), np.float32),
            tallies=np.zeros(self.goals + 1, TALLY),
        )
        weights, in_use = self._weights(state), self._in_use
        if saved is None:
            random = weight_rng(seed)
            for name, array in weights.items():
                if not name.endswith("power"):
                    array[in_use] = self.initial_spread * random.uniform(-1, 1, array[in_use].shape)
            return state

        shapes = {name: rows.shape for name, rows in saved.items() if name.endswith(MLP_FIELDS)}
        if shapes != {name: array[in_use].shape for name, array in weights.items()}:
            raise ValueError("the saved networks have other numbers of goals or units")
        for name, array in weights.items():
            array[in_use] = saved[name]
        state.progress["episodes"] = saved["episodes"]
        restore_scales(state, saved)
        return state

    def save(self, state: HladpState) -> dict[str, Array]:
        weights = {name: array[self._in_use] for name, array in self._weights(state).items()}
        return weights | save_scales(state) | {"episodes": state.progress["episodes"].copy()}

    @property
    def _in_use(self) -> tuple[Array, Array]:
        return np.divmod(np.arange(self.units), LANES)

    def _weights(self, state: HladpState) -> dict[str, Array]:
        """Return every field of every network as a (block, column, row) view."""
        networks = {"actor": state.actor, "critic": state.chain[0]}
        networks |= {f"goal{m}": state.chain[m] for m in range(1, self.goals + 1)}
        return {
            f"{name}_{field}": columns_first(network[field])
            for name, network in networks.items()
            for field in MLP_FIELDS
        }
