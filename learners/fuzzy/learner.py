"""The adaptive fuzzy actor-critic of Wang, Cheng and Yi (2006)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import LANES, FuzzyState, Spaces, new_firing, new_rules
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.scales import new_scales
from fastcritic.kernels.fuzzy.state import FUZZY_METRICS, PROGRESS, moment_dtype
from fastcritic.learners.base import (
    Learner,
    Ranges,
    action_bounds,
    columns_first,
    input_scaling,
    restore_scales,
    save_scales,
)
from fastcritic.learners.fuzzy.rules import Rules
from fastcritic.learners.ranges import learned_spaces

# Each doubling is a trip through Python, which a short run feels.
_FIRST_CAPACITY = 128
_COUNTERS = "episodes", "merge_cursor", "misplaced", "unsorted"
_RULE_FIELDS = "centre", "inverse_width", "weight", "value"
_SLOPE_FIELDS = "slope", "value_slope"
_ERROR_FIELDS = "mean_error", "mean_square_error"

_PAPER = {
    "linear": False,
    "running_scales": False,
    "idle_use": 0.0,
    "traced_actor": False,
    "critic_episodes": 0,
    "gamma": 0.98,
    "reward_scale": 1.0,
    "usual_reward": 0.0,
    "critic_rate": 0.2,
    "actor_rate": 0.3,
    "trace_decay": 0.0,
    "advantage_weight": 0.0,
    "noise": 1.0,
    "noise_from_value": True,
    "min_firing": 1e-12,
    "coverage": 0.0,
    "strained_coverage": 0.1354,
    "error_rate": 0.35,
    "strain_ratio": 3.0,
    "strain_floor": 0.01,
    "signed_strain": True,
    "overlap": 0.45,
    "cover_width": 1.0,
    "random_width": True,
    "min_width": 0.001,
    "max_new_width": 1000.0,
    "inheritance": 0.0,
    "initial_spread": 1.0,
    "merge_distance": 0.01,
    "merge_tolerance": 1e9,
    "sum_on_merge": True,
    "centre_rate": 0.05,
    "width_rate": 0.03,
    "shape_interval": 1,
    "exact_gradient": False,
    "critic_end": 1.0,
    "actor_end": 1.0,
    "shape_end": 1.0,
    "noise_end": 1.0,
}

_COMPACT = {
    "max_rules": 64,
    "gamma": 0.988,
    "critic_rate": 0.29,
    "actor_rate": 0.011,
    "trace_decay": 0.99,
    "noise": 0.05,
    "coverage": 0.48,
    "overlap": 0.47,
    "cover_width": 0.146,
    "min_width": 0.076,
    "inheritance": 0.85,
    "merge_tolerance": 0.3,
    "centre_rate": 1.7e-5,
    "width_rate": 2e-7,
    "rate_half_life": 1400,
}

_RUNNING_RANGES = {
    "critic_rate": (0.02, 0.8),
    "coverage": (0.03, 0.6),
    "overlap": (0.15, 0.6),
    "centre_rate": (0.003, 0.3),
    "width_rate": (0.003, 0.1),
}


class FuzzyActorCritic(Learner):
    """Gaussian rules that serve as both actor and critic, and that grow, move and merge.

    Inputs are scaled to [-1, 1], and widths and distances are in those units.
    """

    name = "fuzzy"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER, "compact": _COMPACT}
    sizes: ClassVar[Mapping[str, str]] = {"rules": "value"}
    schedules = "rate_half_life", "noise_half_life", "shape_half_life"

    gamma: float = Field(default=0.9895, ge=0, le=1)
    """γ, the discount."""
    usual_reward: float = Field(default=0.0, ge=-1e9, le=1e9)
    """Values are measured from that of this reward for ever. It needs a discount below 1."""
    reward_scale: float = Field(default=1.0, gt=0, le=1e9)
    """Rewards are multiplied by this. The other defaults suit rewards of about 1."""
    running_scales: bool = False
    """Measure inputs and TD errors by their running deviations, so no setting depends on units.

    Then η_μ and η_σ are shares of a width, and θ_L, θ_g, `merge_tolerance` and the noise on
    advantages are in deviations of δ."""
    locality: float = Field(default=0.9, ge=0, le=1)
    """With running scales, how far a TD error is judged by those near it, and not by all."""
    critic_rate: float = Field(default=0.76, ge=0, le=1e6)
    """α_c, the learning rate of the rules' values."""
    actor_rate: float = Field(default=0.023, ge=0, le=1e6)
    """α_a, the learning rate of the rules' action weights."""
    trace_decay: float = Field(default=0.92, ge=0, le=1)
    """λ of the critic's eligibility traces."""
    traced_actor: bool = False
    """The actor follows the policy gradient with traces of that λ, which suits a rough critic."""
    critic_episodes: int = Field(default=0, ge=0, le=10**9)
    """In this many first episodes, the actor and the shapes wait while the critic learns."""
    advantage_weight: float = Field(default=1.0, ge=0, le=1e3)
    """m: with choices and an untraced actor, the TD error is that of V + m·A, for the chosen A."""
    noise: float = Field(default=0.04, ge=0, le=1e6)
    """The deviation of the exploration noise on each output."""
    noise_memory: float = Field(default=0.0, ge=0, lt=1)
    """With continuous actions, the correlation of the noise from one step to the next."""
    excess_penalty: float = Field(default=0.0, ge=0, le=1e3)
    """Pulls a continuous output back from beyond its bounds, where noise would teach nothing."""
    noise_from_value: bool = False
    """Scale the noise by 1 / (1 + exp(2V))."""

    linear: bool = False
    """Each rule's outputs and value are linear in the inputs (Takagi-Sugeno), not constant."""
    slope_rate: float = Field(default=0.5, ge=0, le=1e3)
    """How fast linear rules' slopes learn, as a multiple of α_c and α_a."""

    rules: tuple[str, ...] = ()
    """IF-THEN sentences that a new learner starts with. With `--set`, a file that holds them."""
    max_rules: int = Field(default=256, ge=1, le=2**20)
    """Insertion stops at this many rules."""
    idle_use: float = Field(default=0.0, ge=0, le=1)
    """A full base makes room: it drops rules that fire less than this part of an even share."""
    min_firing: float = Field(default=0.01, ge=1e-15, le=0.1)
    """Weaker firing counts as none, which lets a step skip most rules."""
    coverage: float = Field(default=0.58, ge=0, lt=1)
    """Insert a rule wherever none fires this strongly. 0 turns that off."""
    strained_coverage: float = Field(default=0.0, ge=0, lt=1)
    """ε: the same, but only where the strongest rule is strained. 0 turns that off."""
    error_rate: float = Field(default=0.1, ge=0, le=1)
    """γ_c, the rate at which each rule's f and g follow δ and δ²."""
    strain_ratio: float = Field(default=0.5, ge=0, le=1e9)
    """θ_L: a strained rule has g / |f| above this."""
    strain_floor: float = Field(default=3.1, ge=0, le=1e9)
    """θ_g: a strained rule has g above this."""
    signed_strain: bool = False
    """Test g / f, not g / |f|."""
    overlap: float = Field(default=0.65, gt=0, le=1e3)
    """τ, a new rule's width over its distance to the nearest centre."""
    cover_width: float = Field(default=0.092, gt=0, le=1e3)
    """The first rule's width, and the least of one inserted for coverage."""
    random_width: bool = False
    """Draw the first rule's width from (0, cover_width]."""
    min_width: float = Field(default=0.046, ge=0.001, le=1e3)
    """No rule is narrower."""
    max_new_width: float = Field(default=1.0, ge=0.001, le=1e3)
    """No new rule is wider."""
    inheritance: float = Field(default=0.72, ge=0, le=1)
    """A new rule starts from this share of the outputs at its centre."""
    initial_spread: float = Field(default=0.0, ge=0, le=1e6)
    """A new rule's value and weights also get uniform noise of up to this size."""

    merge_distance: float = Field(default=0.072, ge=0, le=1e3)
    """d_c: rules whose centres and widths lie this close may merge. 0 turns merging off."""
    merge_tolerance: float = Field(default=2.8, ge=0, le=1e9)
    """They merge only if their values differ by at most this."""
    sum_on_merge: bool = False
    """Sum the action weights of merged rules, in place of averaging them."""

    centre_rate: float = Field(default=0.00021, ge=0, le=1e6)
    """η_μ, the learning rate of the centres."""
    width_rate: float = Field(default=2.3e-05, ge=0, le=1e6)
    """η_σ, the learning rate of the widths."""
    shape_interval: int = Field(default=4, ge=1, le=10**6)
    """f, g, centres and widths learn from one step in this many."""
    exact_gradient: bool = True
    """Move centres and widths along the gradient of V, not by the printed equations."""

    fade_power: float = Field(default=2.1, gt=0, le=16)
    """p: a setting that fades is scaled by end + (1 - end) / (1 + (episode / half_life)^p)."""
    episode_steps: int = Field(default=0, ge=0, le=10**9)
    """Half-lives count this many steps as an episode. With 0, they count real episodes."""
    rate_half_life: float = Field(default=310, ge=1e-3, le=1e12)
    """The episode by which α_c and α_a are halfway to their ends."""
    critic_end: float = Field(default=0.45, ge=0, le=1e3)
    """The multiple of α_c that remains for ever."""
    actor_end: float = Field(default=0.002, ge=0, le=1e3)
    """The multiple of α_a that remains for ever."""
    shape_half_life: float = Field(default=1000, ge=1e-3, le=1e12)
    """The episode by which η_μ, η_σ and d_c are halfway to their end."""
    shape_end: float = Field(default=0.0, ge=0, le=1e3)
    """The multiple of η_μ, η_σ and d_c that remains for ever."""
    noise_half_life: float = Field(default=240, ge=1e-3, le=1e12)
    """The episode by which the noise is halfway to its end, and the inheritance halfway to 1."""
    noise_end: float = Field(default=0.63, ge=0, le=1e3)
    """The multiple of the noise that remains for ever."""

    @property
    def metrics(self) -> Mapping[str, type]:
        return dict.fromkeys(FUZZY_METRICS, np.int32)

    def search_ranges(self, spaces: Spaces) -> Ranges:
        ranges: dict[str, tuple[float, float]] = {
            "gamma": (0.9, 0.999),
            "critic_rate": (0.02, 3),
            "actor_rate": (0.003, 3),
            "trace_decay": (0.05, 0.99),
            "noise": (0.02, 6),
            "coverage": (0.25, 0.9),
            "cover_width": (0.07, 1.5),
            "overlap": (0.2, 1),
            "inheritance": (0.5, 0.995),
            "centre_rate": (1e-6, 0.01),
            "rate_half_life": (50, 30_000),
            "noise_half_life": (50, 30_000),
        }
        ranges |= _RUNNING_RANGES if self.running_scales else {}
        ranges |= {} if spaces.choices else {"noise_memory": (0.1, 0.9)}
        return ranges | ({"slope_rate": (0.03, 3)} if self.linear else {})

    def build(
        self, spaces: Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0
    ) -> FuzzyState:
        spaces = learned_spaces(spaces, saved)
        linear = self.linear
        if self.rules:
            given = Rules.parse(spaces, self.rules)
            linear |= given.is_linear
            saved = saved or given.tiled(self.cover_width, self.max_rules // 2).to_saved()
        if saved and "slope" in saved and not linear:
            raise ValueError("the learner starts with linear rules, and linear=false")
        count = len(saved["value"]) if saved else 0
        if count > self.max_rules:
            raise ValueError(
                f"the learner starts with {count} rules, and max_rules={self.max_rules}"
            )
        capacity = max(count, min(self.max_rules, _FIRST_CAPACITY))
        rules = new_rules(capacity, spaces.inputs, spaces.outputs, self.min_firing, linear)
        state = FuzzyState(
            settings=self.as_record(),
            progress=np.zeros(1, PROGRESS),
            rules=rules,
            scaling=input_scaling(spaces),
            wanted_scaling=input_scaling(spaces),
            scales=new_scales(spaces),
            action_bounds=action_bounds(spaces),
            moments=np.zeros((spaces.agents, 2), moment_dtype(spaces)),
            firing=new_firing(rules, spaces.agents, 3 + self.traced_actor * spaces.outputs),
        )
        if saved:
            rules.size[0], in_use = count, np.divmod(np.arange(count), LANES)
            for field in _RULE_FIELDS:
                columns_first(rules.blocks[field])[in_use] = saved[field]
            for field in *_SLOPE_FIELDS, *_ERROR_FIELDS:
                columns_first(rules.blocks[field])[in_use] = saved.get(field, 0)
            columns_first(rules.blocks["use"])[in_use] = saved.get("use", 1)
            restore_scales(state, saved)
            for counter in *_COUNTERS, "lifetime":
                state.progress[counter] = saved.get(counter, count if counter == "misplaced" else 0)
        return state

    def save(self, state: FuzzyState) -> dict[str, Array]:
        in_use = np.divmod(np.arange(state.rules.size[0]), LANES)
        fields = [*_RULE_FIELDS, *_ERROR_FIELDS, *_SLOPE_FIELDS * _is_linear(state)]
        fields += ["use"] if self.idle_use else []
        counters = [*_COUNTERS, "lifetime"] if self.episode_steps else _COUNTERS
        saved = {field: columns_first(state.rules.blocks[field])[in_use] for field in fields}
        saved |= {counter: state.progress[counter].copy() for counter in counters}
        return saved | save_scales(state)

    def grow(self, state: FuzzyState) -> FuzzyState:
        return self._enlarged(state, 2 * len(state.rules.blocks) * LANES)

    def reserve(self, state: FuzzyState) -> FuzzyState:
        return self._enlarged(state, max(self.max_rules, len(state.rules.blocks) * LANES))

    def _enlarged(self, state: FuzzyState, capacity: int) -> FuzzyState:
        old = state.rules
        inputs, outputs = (old.blocks[field].shape[1] for field in ("centre", "weight"))
        rules = new_rules(capacity, inputs, outputs, self.min_firing, _is_linear(state))
        firing = new_firing(rules, *state.firing.shape[:-1])
        for larger, array in zip((*rules[:-1], firing), (*old[:-1], state.firing), strict=True):
            larger[..., : array.shape[-1]] = array
        return state._replace(rules=rules, firing=firing)


def _is_linear(state: FuzzyState) -> bool:
    return state.rules.blocks["slope"].size > 0
