"""Learners' settings for a task that nobody has tuned them on, from its sizes and its rewards.

They were tuned on several tasks at once. docs/gymnasium.md has what they achieve.
"""

from typing import Any

import numpy as np

from fastcritic.kernels import TERMINATED, Spaces
from fastcritic.plugins.probe import Probe
from fastcritic.sims.base import FIXED_SHAPES

# By learner, and by whether actions are discrete. They suit four inputs, and rewards of about 1.
_SETTINGS: dict[tuple[str, bool], dict[str, Any]] = {
    ("fuzzy", True): {
        **FIXED_SHAPES,
        "max_rules": 512,
        "gamma": 0.9943,
        "critic_rate": 1.2,
        "actor_rate": 1.1,
        "trace_decay": 0.073,
        "noise": 0.1,
        "coverage": 0.68,
        "cover_width": 0.2,
        "overlap": 0.46,
        "inheritance": 0.78,
        "critic_end": 1.3,
        "actor_end": 0.00054,
        "noise_end": 1.7,
    },
    ("fuzzy", False): {
        **FIXED_SHAPES,
        "max_rules": 512,
        "gamma": 0.9922,
        "critic_rate": 1.0,
        "actor_rate": 0.26,
        "trace_decay": 0.67,
        "noise": 0.9,
        "noise_memory": 0.4,
        "excess_penalty": 0.6,
        "coverage": 0.76,
        "cover_width": 0.23,
        "overlap": 0.28,
        "inheritance": 0.985,
        "critic_end": 0.18,
        "actor_end": 0.1,
        "noise_end": 0.13,
        "reward_scale": 1.5,
    },
    ("hladp", True): {
        "gamma": 0.9905,
        "reward_scale": 0.21,
        "input_gain": 4.0,
        "initial_spread": 1.2,
        "exploration": 0.11,
        "exploration_end": 4.1,
        "actor_rate": 0.00066,
        "critic_rate": 0.0027,
        "goal_rate": 0.0021,
        "logit_penalty": 0.00067,
        "rmsprop_memory": 0.9999,
        "half_life": 330.0,
        "rate_end": 0.031,
        "persistence": 3,
    },
    ("hladp", False): {
        "gamma": 0.968,
        "reward_scale": 0.4,
        "input_gain": 5.7,
        "initial_spread": 0.61,
        "exploration": 2.6,
        "exploration_end": 0.36,
        "noise_memory": 0.65,
        "actor_rate": 0.0053,
        "critic_rate": 0.0048,
        "goal_rate": 0.0045,
        "logit_penalty": 0.0024,
        "rmsprop_memory": 0.9993,
        "half_life": 65.0,
        "rate_end": 0.0078,
    },
}
_TUNED_INPUTS = 4
# What a fall costs in steps' rewards, at the discounts that the learners use.
_HORIZON = 100


def general_defaults(learner: str, spaces: Spaces, probe: Probe | None = None) -> dict[str, Any]:
    """Return a learner's settings. Without a probe, rewards are taken to be of about 1."""
    is_discrete, size = bool(spaces.choices), spaces.inputs / _TUNED_INPUTS
    if (learner, is_discrete) not in _SETTINGS:
        return {}
    settings = dict(_SETTINGS[learner, is_discrete])
    if learner == "hladp":
        settings["initial_spread"] /= size**0.5
    elif is_discrete and spaces.inputs <= 2:
        settings = {}  # The fuzzy learner's own defaults are for this case.
    else:
        settings["cover_width"] *= size
        settings["max_new_width"] = max(settings["cover_width"], 1.0)
    if probe is not None:
        settings["usual_reward"], spread = _reward_sizes(probe)
        settings["reward_scale"] = float(f"{settings.get('reward_scale', 1) / spread:.3g}")
    return settings


def _reward_sizes(probe: Probe) -> tuple[float, float]:
    """Return a usual reward that makes a new critic hopeful, and the size of rewards beyond it."""
    usual = max(float(np.median(probe.rewards)), 0.0)
    beyond = probe.rewards - usual * np.where(probe.outcomes == TERMINATED, _HORIZON, 1)[:, None]
    return usual, float(np.sqrt(np.mean(beyond**2))) or 1.0
