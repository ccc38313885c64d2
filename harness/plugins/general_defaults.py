"""Learners' settings for a task that nobody has tuned them on, from its sizes and its rewards.

They were tuned on several tasks at once. docs/own-tasks.md has what they achieve.
"""

from typing import Any

import numpy as np

from fastcritic.kernels import TERMINATED, Spaces
from fastcritic.learners import PPO, FuzzyActorCritic
from fastcritic.plugins.probe import Probe
from fastcritic.sims.base import affordable_share

_ADAPTIVE_RULES = {
    "linear": True,
    "running_scales": True,
    "max_rules": 128,
    "idle_use": 0.1,
    "min_firing": 0.02,
    "cover_width": 0.3,
    "max_new_width": 1000.0,
    "width_rate": 0.02,
    "episode_steps": 1000,
    "fade_power": 1.5,
    "critic_end": 0.15,
    "actor_end": 0.03,
    "shape_end": 0.1,
}

# By learner, and by whether actions are discrete. They suit four inputs, and rewards of about 1.
_SETTINGS: dict[tuple[str, bool], dict[str, Any]] = {
    ("fuzzy", True): {
        **_ADAPTIVE_RULES,
        "gamma": 0.993,
        "critic_rate": 0.38,
        "actor_rate": 0.05,
        "trace_decay": 0.62,
        "noise": 0.3,
        "noise_end": 0.5,
        "coverage": 0.2,
        "overlap": 0.28,
        "inheritance": 0.64,
        "centre_rate": 0.06,
        **dict.fromkeys(FuzzyActorCritic.schedules, 200.0),
    },
    ("fuzzy", False): {
        **_ADAPTIVE_RULES,
        "traced_actor": True,
        "gamma": 0.978,
        "critic_rate": 0.09,
        "actor_rate": 0.3,
        "trace_decay": 0.88,
        "noise": 1.1,
        "noise_end": 0.15,
        "noise_memory": 0.2,
        "excess_penalty": 1.5,
        "overlap": 0.43,
        "locality": 0.995,
        "coverage": 0.08,
        "inheritance": 0.99,
        "centre_rate": 0.03,
        **dict.fromkeys(FuzzyActorCritic.schedules, 500.0),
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
    """Return a learner's settings. Without a probe, fuzzy takes rewards to be of about 1."""
    if learner == PPO.name:
        return {name: getattr(PPO(), name) * affordable_share(spaces) for name in PPO.schedules}
    is_discrete, size = bool(spaces.choices), spaces.inputs / _TUNED_INPUTS
    if (learner, is_discrete) not in _SETTINGS:
        return {}
    settings = dict(_SETTINGS[learner, is_discrete])
    if learner == "hladp":
        settings["initial_spread"] /= size**0.5
        return settings | {"running_scales": True}
    has_hints = probe is not None and np.ptp(probe.rewards) > 0
    if is_discrete and spaces.inputs <= 2 and not has_hints:
        settings = {}  # Its own fine grid of hopeful rules finds a distant goal more surely.
    else:
        width = settings["cover_width"] = round(settings["cover_width"] * size**0.75, 3)
        settings |= {"min_width": round(0.15 * width, 4), "merge_distance": round(0.3 * width, 4)}
    if probe is not None:
        settings["usual_reward"], spread = _reward_sizes(probe)
        settings["reward_scale"] = float(f"{settings.get('reward_scale', 1) / spread:.3g}")
    return settings


def _reward_sizes(probe: Probe) -> tuple[float, float]:
    """Return a usual reward that makes a new critic hopeful, and the size of rewards beyond it."""
    usual = max(float(np.median(probe.rewards)), 0.0)
    beyond = probe.rewards - usual * np.where(probe.outcomes == TERMINATED, _HORIZON, 1)[:, None]
    return usual, float(np.sqrt(np.mean(beyond**2))) or 1.0
