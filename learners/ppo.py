"""Proximal policy optimisation, after Schulman et al. (2017)."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fastcritic.kernels import LANES, Spaces, aligned_zeros
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.compiler.vectors import blocks_for
from fastcritic.kernels.core.scales import KNEE, new_scales
from fastcritic.kernels.networks.deep import (
    DeepNet,
    bias_row,
    first_row,
    free_row,
    new_deep_net,
    new_deep_pass,
)
from fastcritic.kernels.networks.ppo import ACTOR, PPO_METRICS, PROGRESS, PpoState
from fastcritic.kernels.networks.surrogate import TAKEN
from fastcritic.learners.base import Learner, Ranges, action_bounds, input_scaling, weight_rng
from fastcritic.learners.ranges import learned_spaces

_ROLES = "actor", "critic"
_COUNTERS = "steps", "updates", "usual_value", "value_unit", *PPO_METRICS
# A first policy that hardly depends on its inputs explores evenly.
_HEAD_GAINS = 0.01, 1.0
_FIRST_SLOPES, _FIRST_REACH = (0.4, 4.0), 1.2
# However many agents fill a batch, advantages need a run of steps from each.
_LEAST_STEPS = 32

# More learning from each step, for when steps are slow or dear. It suits about a million.
_FRUGAL = {
    "units": 64,
    "batch": 2048,
    "epochs": 10,
    "actor_rate": 0.001,
    "critic_rate": 0.001,
    "entropy": 0.05,
    "roaming": 60_000.0,
    "half_life": 250_000.0,
    "entropy_half_life": 150_000.0,
}

Layer = tuple[Array, Array]
"""Weights (inputs, outputs), and biases (outputs,)."""


class PPO(Learner):
    """A deep actor and critic, which learn from batches of steps by a clipped policy gradient."""

    name = "ppo"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"frugal": _FRUGAL}
    schedules = "half_life", "entropy_half_life", "roaming"

    layers: int = Field(default=2, ge=1, le=16)
    """Hidden layers in the actor, and in the critic."""
    units: int = Field(default=32, ge=1, le=1024)
    """Units in each hidden layer. They cost as much as the next multiple of 32."""
    running_scales: bool = True
    """Scale each input by the part of its declared range in which it moves."""

    gamma: float = Field(default=0.9995, ge=0, le=1)
    """γ, the discount."""
    first_gamma: float = Field(default=0.99, ge=0, le=1)
    """If it is lower, the discount starts here, as a short horizon is easier, and rises to γ."""
    trace_decay: float = Field(default=0.95, ge=0, le=1)
    """λ of the advantages and of the critic's targets."""

    batch: int = Field(default=4096, ge=LANES, le=2**22)
    """Decisions between updates, counting every agent's. It holds at least 32 steps."""
    minibatch: int = Field(default=128, ge=LANES, le=2**16, multiple_of=LANES)
    """Decisions behind each step of Adam."""
    epochs: int = Field(default=4, ge=1, le=1000)
    """Passes over each batch."""
    clip: float = Field(default=0.2, gt=0, le=2)
    """ε: an action gains nothing once its chance has changed by this share."""
    actor_rate: float = Field(default=0.002, ge=0, le=1e6)
    """The actor's learning rate."""
    critic_rate: float = Field(default=0.002, ge=0, le=1e6)
    """The critic's learning rate."""
    gradient_limit: float = Field(default=0.5, gt=0, le=1e9)
    """Each network's gradient is cut to this norm."""

    entropy: float = Field(default=0.12, ge=0, le=1e3)
    """The weight of the bonus for the entropy of choices."""
    noise_bonus: float = Field(default=0.02, ge=0, le=1e3)
    """The same, for continuous actions."""
    noise: float = Field(default=0.6, ge=0.01, le=1.5)
    """The first deviation of a continuous action, in half ranges. It is learned from there."""
    excess_penalty: float = Field(default=0.1, ge=0, le=1e3)
    """Pulls a continuous output back from beyond its bounds, where noise would teach nothing."""
    persistence: float = Field(default=0.9, ge=0, lt=1)
    """At first, the chance that a step explores with the last one's random numbers."""
    roaming: float = Field(default=300_000, ge=1, le=1e15)
    """The persistence falls evenly to 0 over this many decisions."""

    half_life: float = Field(default=1_200_000, ge=1, le=1e15)
    """The decision by which the rates and the discount are halfway to their ends."""
    entropy_half_life: float = Field(default=500_000, ge=1, le=1e15)
    """The same, for the entropy bonus."""
    fade_power: float = Field(default=2.0, gt=0, le=16)
    """p: a setting that fades is scaled by end + (1 - end) / (1 + (decisions / half_life)^p)."""
    rate_end: float = Field(default=0.005, ge=0, le=1e3)
    """The multiple of the rates that remains for ever."""
    entropy_end: float = Field(default=0.0, ge=0, le=1e3)
    """The multiple of the entropy bonus that remains for ever."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.minibatch > self.batch:
            raise ValueError(f"minibatch={self.minibatch} is larger than batch={self.batch}")
        return self

    @property
    def metrics(self) -> Mapping[str, type]:
        return dict.fromkeys(PPO_METRICS, np.float32)

    def search_ranges(self, spaces: Spaces) -> Ranges:
        ranges: dict[str, tuple[float, float]] = {
            "gamma": (0.9, 0.9998),
            "trace_decay": (0.6, 0.99),
            "batch": (512, 16_384),
            "clip": (0.08, 0.5),
            "actor_rate": (2e-4, 0.02),
            "critic_rate": (2e-4, 0.02),
            "persistence": (0.2, 0.97),
            "half_life": (3e4, 3e7),
        }
        continuous = {"noise": (0.15, 1.5), "noise_bonus": (1e-3, 0.1)}
        return ranges | ({"entropy": (2e-3, 0.5)} if spaces.choices else continuous)

    def allocate(self, spaces: Spaces, seed: int) -> PpoState:
        inputs, outputs, agents = spaces.inputs, spaces.outputs, spaces.agents
        actor, critic = (new_deep_net(inputs, self.layers, self.units, n) for n in (outputs, 1))
        rows = agents * max(math.ceil(self.batch / agents), _LEAST_STEPS)
        columns = LANES * blocks_for(_row_length(actor))
        random = weight_rng(seed)
        state = PpoState(
            settings=self.as_record(),
            progress=np.zeros(1, PROGRESS),
            nets=(actor, critic),
            scales=new_scales(spaces),
            scaling=input_scaling(spaces, KNEE),
            fitted=input_scaling(spaces, KNEE),
            action_bounds=action_bounds(spaces),
            moments=aligned_zeros((agents, 2, columns)),
            draws=np.zeros((agents, outputs), np.float32),
            activity=aligned_zeros((2, self.layers, actor.weights.shape[1])),
            outputs=np.zeros((2, outputs), np.float32),
            batch=aligned_zeros((rows, columns)),
            order=np.zeros(rows, np.int32),
            rng=random.integers(2**64, size=4, dtype=np.uint64),
            samples=aligned_zeros((self.minibatch, columns)),
            facts=aligned_zeros((TAKEN + outputs, self.minibatch)),
            work=new_deep_pass(actor, self.minibatch),
        )
        for role, head_gain in zip(_ROLES, _HEAD_GAINS, strict=True):
            _start_weights(self.matrices(state, role), head_gain, random)
        _log_noise(actor)[:] = math.log(self.noise)
        return state

    def build(
        self, spaces: Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0
    ) -> PpoState:
        spaces = learned_spaces(spaces, saved)
        state = self.allocate(spaces, seed)
        if not saved:
            return state
        for name, array in self._lasting(state).items():
            if np.shape(saved.get(name, ())) != array.shape:
                raise ValueError("the saved networks have other numbers of layers or units")
            array[...] = saved[name]
        # With other agents or a smaller batch, the steps that were waiting are let go.
        waiting = saved["batch"]
        if saved["agents"][0] == spaces.agents and len(waiting) < len(state.batch):
            state.batch[: len(waiting), : waiting.shape[1]] = waiting
            state.progress["filled"] = len(waiting)
        return state

    def save(self, state: PpoState) -> dict[str, Array]:
        waiting = state.batch[: state.progress[0]["filled"], : _row_length(state.nets[ACTOR])]
        arrays = self._lasting(state) | {"batch": waiting, "agents": np.array([len(state.moments)])}
        return {name: array.copy() for name, array in arrays.items()}

    def matrices(self, state: PpoState, role: str = "actor") -> list[Layer]:
        """Return each layer of the actor or the critic, as views that can be read or written.

        A layer gives `x @ weights + biases`, and all but the last then take the tanh.
        """
        net = state.nets[_ROLES.index(role)]
        return self._layers(net, net.weights)

    def _layers(self, net: DeepNet, matrix: Array) -> list[Layer]:
        layers = []
        for layer in range(self.layers):
            rows = matrix[first_row(net, layer) : first_row(net, layer + 1), : self.units]
            layers.append((rows[: self.units if layer else net.inputs], rows[-1]))
        head = matrix[first_row(net, self.layers) :][: net.outputs, : self.units]
        return [*layers, (head.T, matrix[bias_row(net) :].ravel()[: net.outputs])]

    def _lasting(self, state: PpoState) -> dict[str, Array]:
        """Return views of all that outlasts a batch."""
        arrays = {name: state.progress[name] for name in _COUNTERS}
        arrays |= {"scales": state.scales, "scaling": state.scaling, "shuffling": state.rng}
        for role, net in zip(_ROLES, state.nets, strict=True):
            for n, (weights, biases) in enumerate(self._layers(net, net.weights)):
                arrays |= {f"{role}_weights{n}": weights, f"{role}_biases{n}": biases}
            arrays[f"{role}_adam"] = net.means
        return arrays | {"log_noise": _log_noise(state.nets[ACTOR])}


def _log_noise(actor: DeepNet) -> Array:
    return actor.weights[free_row(actor) :].ravel()[: actor.outputs]


def _row_length(actor: DeepNet) -> int:
    return actor.inputs + TAKEN + actor.outputs + 1


def _start_weights(layers: list[Layer], head_gain: float, random: np.random.Generator) -> None:
    """Give the first layer gentle and sharp units, which turn all over the inputs' windows."""
    for weights, _ in layers:
        weights[:] = _orthogonal(random, *weights.shape)
    (first, biases), (head, _) = layers[0], layers[-1]
    slopes = np.geomspace(*_FIRST_SLOPES, len(biases))
    first *= slopes / np.linalg.norm(first, axis=0)
    biases[:] = slopes * random.uniform(-_FIRST_REACH, _FIRST_REACH, len(biases))
    head *= head_gain


def _orthogonal(random: np.random.Generator, rows: int, columns: int) -> Array:
    """Return a random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    q, r = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(r.diagonal())
    return q if rows >= columns else q.T
